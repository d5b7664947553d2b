// Gradient-boosted decision trees as a Fitter.
#pragma once

#include <memory>
#include <vector>

#include "adagrow/fitter.h"

namespace adagrow {

struct BoostingSpec {
  double learning_rate = 0.1;
  size_t max_leaves = 31;
  size_t min_samples_leaf = 20;
  double feature_fraction = 1;  ///< Fraction of the columns that each tree may split on.
  double row_fraction = 1;
  double l2 = 1;
  bool random_thresholds = false;
  size_t max_bins = 255;
  size_t max_rounds = 2000;
  size_t expected_round_count = 200;  ///< Estimate used for scheduling and progress.
  /// Constraints on the leading columns: 1 for non-decreasing, -1 for non-increasing, 0 for none.
  std::vector<int> monotone_constraints;
};

/// Returns the estimated cost of one round on one fold, in the unit of FitResult::cost_flops.
[[nodiscard]] double EstimateRoundCostFlops(const BoostingSpec& spec, const Problem& problem,
                                            size_t column_count);

/// Returns a Fitter that boosts the head's loss with LightGBM. The network must have values named
/// "columns" and "logits". Boosting starts from the network's logits without trees, plus the head's
/// prior unless `has_offset`, and keeps the rounds up to the lowest held-out loss.
[[nodiscard]] std::shared_ptr<const Fitter> MakeBoostingFitter(BoostingSpec spec,
                                                               const Problem& problem,
                                                               size_t column_count,
                                                               bool has_offset);

}  // namespace adagrow
