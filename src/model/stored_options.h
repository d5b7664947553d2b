// Makes the overrides of one prediction call part of a model.
#pragma once

#include "adagrow/model.h"

namespace adagrow {

/// Returns a copy of `model` that stores `decision_threshold` and the date order of `read_options`,
/// if they are set, so that its exports and students keep them. The separator and the decimal mark
/// become its hints for ambiguous files. Throws an InputError if no head of `model` has a
/// threshold.
[[nodiscard]] Model CopyWithStoredOptions(const Model& model,
                                          std::optional<double> decision_threshold,
                                          const ReadOptions& read_options);

/// Returns a copy of `model` that records that its classes were given as strings.
[[nodiscard]] Model CopyWithStringClasses(const Model& model);

}  // namespace adagrow
