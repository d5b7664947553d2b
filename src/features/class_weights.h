// Resolves --class-weight into one weight per class, for imbalanced classification.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "features/label_source.h"

namespace adagrow {

/// Returns one weight per class. `entries` is either {"balanced"} or CLASS=WEIGHT items such as
/// "yes=5"; if it is empty, so is the result. `labels` were read from `table` by `source`.
[[nodiscard]] std::vector<double> ComputeClassWeights(const Table& table, const LabelSource& source,
                                                      const Array2D<double>& labels,
                                                      std::span<const std::string> entries);

}  // namespace adagrow
