#include "estimator/surrogate_model.h"

#include <algorithm>
#include <cmath>

#include "search/kfold/fit_fold.h"
#include "search_spaces/tree_builder.h"

namespace adagrow {

std::optional<Matrix> PredictWithSurrogate(const Problem& problem, Fold fold,
                                           std::span<const size_t> rows, double budget_flops,
                                           uint64_t seed) {
  constexpr double kMinRounds = 10;
  constexpr double kMaxRounds = 150;
  const size_t encoding_count = problem.layout.single_target_encoding_count;
  const size_t column_count = CountTreeColumns(problem.layout, encoding_count);
  if (column_count == 0 || fold.training.empty() || fold.held_out.empty()) return {};
  BoostingSpec boosting{.learning_rate = 0.25,
                        .max_leaves = 16,
                        .min_samples_leaf = std::clamp<size_t>(fold.training.size() / 50, 1, 10),
                        .feature_fraction = std::min(1.0, 5 / std::sqrt(column_count)),
                        .max_bins = 127,
                        .monotone_constraints = problem.monotone_constraints};
  fold.is_scoring_fold = false;
  const Problem one_fold{.layout = problem.layout,
                         .head = problem.head,
                         .training = problem.training,
                         .training_mode = TrainingMode::kKFold,
                         .folds = {std::move(fold)},
                         .compute_target_encodings = problem.compute_target_encodings};
  const double round_count =
      budget_flops / EstimateRoundCostFlops(boosting, one_fold, column_count);
  if (round_count < kMinRounds) return {};
  boosting.max_rounds = static_cast<size_t>(std::min(round_count, kMaxRounds));
  const SubnetworkSpec spec = MakeSubnetworkSpec(
      MakeTreeBuilder("surrogate", {.method = boosting, .target_encoding_count = encoding_count}),
      {one_fold}, {});
  const FoldTask task{.subnetwork_spec = spec, .problem = one_fold, .seed = seed};
  std::atomic<double> progress;
  const std::optional<FoldResult> result = FitFold(task, {}, progress);
  if (!result || result->has_diverged) return {};
  return PredictWithFold(task, result->weights, rows);
}

}  // namespace adagrow
