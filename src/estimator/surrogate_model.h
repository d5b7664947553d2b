// A small boosted model that answers questions about a run at a fraction of the search's cost.
#pragma once

#include <optional>
#include <span>

#include "adagrow/problem.h"

namespace adagrow {

/// Trains on `fold.training`, stops early on `fold.held_out`, and returns the logits of `rows`.
/// Returns nullopt if `budget_flops` allows too few rounds, or if training diverges.
[[nodiscard]] std::optional<Matrix> PredictWithSurrogate(const Problem& problem, Fold fold,
                                                         std::span<const size_t> rows,
                                                         double budget_flops, uint64_t seed);

}  // namespace adagrow
