// Measures a model's size, latency and metrics.
#pragma once

#include "adagrow/distill.h"

namespace adagrow {

/// Times `model` on rows of `table`, which must not be empty, and evaluates it on `validation`.
[[nodiscard]] ModelProfile ProfileModel(const Model& model, const Table& table,
                                        const std::optional<Table>& validation,
                                        PredictOptions options);

}  // namespace adagrow
