// Prunes a k-fold subnetwork based on its first folds.
#pragma once

#include "search/iteration_trainer.h"
#include "search/kfold/fit_fold.h"

namespace adagrow {

/// Returns the number of folds that a subnetwork trains before it may be pruned, chosen to hold out
/// enough rows for a reliable estimate. Returns 0 if pruning is disabled in this iteration.
[[nodiscard]] size_t CountFoldsBeforePruning(const IterationPlan& plan);

/// Returns the relative reduction of the previous ensemble's loss that blending in `results`
/// achieves on the held-out rows of the first `results.size()` folds.
[[nodiscard]] double EstimateBlendingGain(const IterationPlan& plan,
                                          std::span<const FoldResult* const> results);

}  // namespace adagrow
