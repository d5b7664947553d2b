// Computes metrics and diagnostics on held-out rows.
#pragma once

#include "adagrow/iteration.h"
#include "search/scorer.h"

namespace adagrow {

/// Logits with their labels. A row that is not scored has weight 0.
struct ScoredRows {
  Matrix logits;
  Labels labels;
};

/// Scores ensembles and subnetworks on the validation rows if there are any, and else out of fold.
/// Ignores class weights.
class HeldOutScorer {
 public:
  [[nodiscard]] static bool HasHeldOutRows(const Problem& problem) {
    return problem.validation || problem.is_kfold();
  }

  /// `max_batches` limits the number of validation batches.
  HeldOutScorer(const Search& search, const Problem& problem, std::optional<size_t> max_batches,
                size_t thread_count);

  /// Sets the logits from which out-of-fold scores are computed; see ComputeUnbiasedLogits.
  void SetCrossFittedLogits(CrossFittedLogits logits);

  /// Requires k-fold training. The result is valid until the next call of any method.
  [[nodiscard]] const ScoredRows& ScoreOutOfFoldRows(const Ensemble& ensemble);

  /// Requires validation rows.
  [[nodiscard]] ScoredRows ScoreValidationRows(const Ensemble& ensemble);

  /// Returns the head with its decision rules tuned for `ensemble`, as ComputeMetrics uses it.
  /// Tuning is out of fold in k-fold training, so that the validation rows remain unseen.
  [[nodiscard]] Head TuneHead(const Ensemble& ensemble);

  /// Caches the last result, since both a checkpoint and its evaluation request it.
  [[nodiscard]] const Metrics& ComputeMetrics(const Ensemble& ensemble);
  [[nodiscard]] Metrics ComputeMetrics(const std::shared_ptr<const Member>& subnetwork,
                                       const Ensemble* offset);

  /// `head` supplies the decision rules.
  [[nodiscard]] std::vector<HeadDiagnostics> ComputeDiagnostics(const Ensemble& ensemble,
                                                                const Head& head);

 private:
  const Problem& problem_;
  bool is_out_of_fold_;
  Scorer scorer_;
  std::shared_ptr<const Member> cached_mixture_;
  Metrics cached_metrics_;
  CrossFittedLogits cross_fitted_logits_;
  std::shared_ptr<const Member> out_of_fold_mixture_;  ///< The mixture of `out_of_fold_rows_`.
  ScoredRows out_of_fold_rows_;
};

}  // namespace adagrow
