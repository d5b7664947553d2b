#include "search/held_out_scorer.h"

#include "dataset/folds.h"
#include "heads/decision_rule.h"
#include "heads/head_diagnostics.h"
#include "search/kfold/unbiased_logits.h"

namespace adagrow {
namespace {

Labels MakeScoringLabels(const Problem& problem, const std::vector<bool>& is_scored) {
  Labels labels = problem.training->labels;
  if (problem.unclipped_labels) labels.values = *problem.unclipped_labels;
  RestrictToScoredRows(is_scored, labels);
  ApplyClassWeights(problem.head, -1, labels);
  return labels;
}

}  // namespace

HeldOutScorer::HeldOutScorer(const Search& search, const Problem& problem,
                             std::optional<size_t> max_batches, size_t thread_count)
    : problem_(problem),
      is_out_of_fold_(!problem.validation),
      scorer_(search, problem.head, is_out_of_fold_ ? problem.training : problem.validation,
              is_out_of_fold_ ? std::nullopt : max_batches, thread_count) {}

void HeldOutScorer::SetCrossFittedLogits(CrossFittedLogits logits) {
  if (logits == cross_fitted_logits_) return;
  cross_fitted_logits_ = std::move(logits);
  cached_mixture_ = out_of_fold_mixture_ = nullptr;
}

const ScoredRows& HeldOutScorer::ScoreOutOfFoldRows(const Ensemble& ensemble) {
  if (out_of_fold_mixture_ == ensemble.mixture) return out_of_fold_rows_;
  auto [logits, is_scored] = ComputeUnbiasedLogits(problem_, ensemble, cross_fitted_logits_);
  out_of_fold_rows_ = {std::move(logits), MakeScoringLabels(problem_, is_scored)};
  out_of_fold_mixture_ = ensemble.mixture;
  return out_of_fold_rows_;
}

ScoredRows HeldOutScorer::ScoreValidationRows(const Ensemble& ensemble) {
  const Targets targets = scorer_.targets();
  return {ToMatrix(scorer_.GetLogits(ensemble.mixture)),
          {ToMatrix(targets.labels), ToMatrix(targets.weights)}};
}

Head HeldOutScorer::TuneHead(const Ensemble& ensemble) {
  const Head& head = problem_.head;
  if (!HasTunableDecisionRule(head)) return head;
  if (!problem_.is_kfold())
    return TuneDecisionRules(head, scorer_.GetLogits(ensemble.mixture), scorer_.targets());
  const ScoredRows& rows = ScoreOutOfFoldRows(ensemble);
  return TuneDecisionRules(head, rows.logits, rows.labels.AsView());
}

const Metrics& HeldOutScorer::ComputeMetrics(const Ensemble& ensemble) {
  if (cached_mixture_ == ensemble.mixture) return cached_metrics_;
  scorer_.SetHead(TuneHead(ensemble));
  if (is_out_of_fold_) {
    const ScoredRows& rows = ScoreOutOfFoldRows(ensemble);
    scorer_.SetLabels(rows.labels);
    cached_metrics_ = scorer_.ComputeMetrics(rows.logits, ensemble.penalty);
  } else {
    cached_metrics_ = scorer_.ComputeMetrics(ensemble);
  }
  cached_mixture_ = ensemble.mixture;
  return cached_metrics_;
}

Metrics HeldOutScorer::ComputeMetrics(const std::shared_ptr<const Member>& subnetwork,
                                      const Ensemble* offset) {
  scorer_.SetHead(problem_.head);
  if (!is_out_of_fold_) return scorer_.ComputeMetrics(subnetwork, offset);
  scorer_.SetLabels(
      MakeScoringLabels(problem_, FindHeldOutRows(problem_.folds, problem_.training->row_count())));
  Metrics metrics = scorer_.ComputeMetrics(subnetwork->out_of_fold_logits, 0);
  metrics.erase("adanet_loss");
  return metrics;
}

std::vector<HeadDiagnostics> HeldOutScorer::ComputeDiagnostics(const Ensemble& ensemble,
                                                               const Head& head) {
  const ScoredRows rows =
      is_out_of_fold_ ? ScoreOutOfFoldRows(ensemble) : ScoreValidationRows(ensemble);
  return ComputeHeadDiagnostics(head, rows.logits, rows.labels.AsView());
}

}  // namespace adagrow
