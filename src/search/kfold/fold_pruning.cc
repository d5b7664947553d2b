#include "search/kfold/fold_pruning.h"

#include "ensemble/ensemble_outputs.h"
#include "heads/loss_scale.h"
#include "kernels/blas1.h"

namespace adagrow {

size_t CountFoldsBeforePruning(const IterationPlan& plan) {
  constexpr size_t kMinHeldOutRows = 2500;
  constexpr size_t kMinFoldsForSingleFoldPruning = 8;
  if (!plan.search.pruning_min_gain || plan.iteration_number == 0 || plan.IsNewCandidateRequired())
    return 0;
  const std::vector<Fold>& folds = plan.problem.folds;
  for (size_t fold_count = 1, row_count = 0; 2 * fold_count <= folds.size(); ++fold_count) {
    row_count += folds[fold_count - 1].held_out.size();
    // Waiting for a single fold idles a second thread, which is acceptable only with many folds.
    if (row_count >= kMinHeldOutRows &&
        (fold_count > 1 || folds.size() >= kMinFoldsForSingleFoldPruning))
      return fold_count;
  }
  return 0;
}

double EstimateBlendingGain(const IterationPlan& plan, std::span<const FoldResult* const> results) {
  constexpr auto kBlendWeights = std::to_array({0.F, 0.05F, 0.15F, 0.4F, 0.8F});
  const Problem& problem = plan.problem;
  const Matrix previous_logits =
      ComputeOutOfFoldLogits(plan.previous, problem.training->features.AsView());
  std::array<double, kBlendWeights.size()> losses{};
  for (size_t k = 0; k < results.size(); ++k) {
    const std::vector<size_t>& rows = problem.folds[k].held_out;
    const Labels labels = GatherLabels(problem.training->labels, rows);
    const double min_loss_sum = ComputeMinLoss(problem.head, labels.AsView()) *
                                problem.head.ComputeTotalWeight(labels.AsView());
    Matrix blended_logits(rows.size(), previous_logits.columns());
    for (size_t i = 0; i < kBlendWeights.size(); ++i) {
      GatherRows(previous_logits, rows, blended_logits);
      Axpby(kBlendWeights.at(i), results[k]->held_out_logits.AsSpan(), 1 - kBlendWeights.at(i),
            blended_logits.AsSpan());
      losses.at(i) += problem.head.ComputeLossSum(blended_logits, labels.AsView()) - min_loss_sum;
    }
  }
  return (losses.front() - std::ranges::min(losses)) / std::max(std::abs(losses.front()), 1e-30);
}

}  // namespace adagrow
