#include "search/kfold/unbiased_logits.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dataset/folds.h"
#include "ensemble/ensemble_outputs.h"
#include "ensemble/frozen_graph.h"
#include "ensemble/mixture_loss.h"
#include "ensemble/quadratic_solver.h"
#include "heads/metrics.h"
#include "kernels/blas1.h"

namespace adagrow {
namespace {

/// The inverse variance of the normal prior on each weight, around equal weights.
constexpr double kWeightPriorPrecision = 8;

std::vector<bool> FindScoredRows(const Problem& problem, const Ensemble& ensemble,
                                 const CrossFittedLogits& candidates) {
  std::vector<bool> is_scored = FindHeldOutRows(problem.folds, problem.training->row_count());
  for (const auto& member : ensemble.members) {
    const auto found = candidates.find(member->name);
    for (size_t row = 0; found != candidates.end() && row < is_scored.size(); ++row)
      is_scored[row] = is_scored[row] && !std::isnan((*found->second)(row, 0));
  }
  return is_scored;
}

Matrix ApplyMixture(const Problem& problem, const Ensemble& ensemble,
                    const CrossFittedLogits& candidates) {
  const FeatureView features = problem.training->features.AsView();
  const MemberOutput logits(ensemble.mixture);
  FrozenGraph graph({&logits, 1}, features.row_count(), [&](const MemberOutput& output) {
    const auto found = candidates.find(output.member->name);
    return (found != candidates.end() ? *found->second : output.member->out_of_fold_logits)
        .AsView();
  });
  graph.Run(features);
  return ToMatrix(graph.GetResult(0));
}

/// Returns Σ gradient² / Σ Hessian at `logits`: the factor by which the Hessian of the summed loss
/// overstates the precision of a parameter.
double EstimateResidualDispersion(const Head& head, const Matrix& logits, Targets targets) {
  Matrix gradient = logits;
  head.ComputeLossSum(logits, targets, gradient);
  // Alternating signs, because a softmax's Hessian maps a constant direction to 0.
  Matrix direction = logits;
  for (size_t r = 0; r < logits.rows(); ++r) {
    for (size_t c = 0; c < logits.columns(); ++c) direction(r, c) = c % 2 == 0 ? 1 : -1;
  }
  Matrix product = logits;
  head.ComputeHessianVectorProducts(logits, targets, std::array{std::as_const(direction).AsView()},
                                    std::array{product.AsView()});
  double squared_gradients = 0;
  for (size_t r = 0; r < logits.rows(); ++r) {
    squared_gradients +=
        std::pow(ComputeDotProduct(gradient.AsView().GetRow(r), direction.AsView().GetRow(r)), 2);
  }
  return DivideOrZero(squared_gradients, ComputeDotProduct(product.AsSpan(), direction.AsSpan()));
}

/// Adds to `logits` the effect of replacing the weights by their posterior mean.
void ShrinkWeights(const Problem& problem, const Ensemble& ensemble,
                   const CrossFittedLogits& candidates, Matrix& logits) {
  std::vector<ConstMatrixView> candidate_logits;
  std::vector<double> weights;
  for (const auto& [name, values] : candidates) {
    const auto member = std::ranges::find(ensemble.members, name, &Member::name);
    const std::vector<float> weight =
        member == ensemble.members.end()
            ? std::vector{0.F}
            : ensemble.WeightOf(static_cast<size_t>(member - ensemble.members.begin()));
    if (weight.empty() || std::ranges::count(weight, weight.front()) != std::ssize(weight)) return;
    candidate_logits.emplace_back(*values);
    weights.push_back(weight.front());
  }
  const Labels labels = problem.MakeOutOfFoldLabels();
  const std::vector<float> prior = problem.head.ComputePrior(problem.training->labels.AsView());
  Array2D<double> precision =
      MixtureLoss(problem.head, labels.AsView(), logits, candidate_logits, prior)
          .ComputeExpansion(std::vector<double>(weights.size()))
          .hessian;
  // In the units of the mean loss, as `precision` is.
  const double prior_precision = kWeightPriorPrecision *
                                 EstimateResidualDispersion(problem.head, logits, labels.AsView()) /
                                 problem.head.ComputeTotalWeight(labels.AsView());
  const double mean_weight =
      std::reduce(weights.begin(), weights.end()) / static_cast<double>(weights.size());
  std::vector<double> linear;
  for (size_t j = 0; j < weights.size(); ++j) {
    precision(j, j) = (precision(j, j) * (1 + 1e-6)) + prior_precision;
    linear.push_back(prior_precision * (weights[j] - mean_weight));
  }
  const std::vector<double> steps = MinimizeUnconstrained(precision, linear);
  const double total_step = std::reduce(steps.begin(), steps.end());
  if (!std::isfinite(total_step)) return;
  for (size_t j = 0; j < steps.size(); ++j)
    AddScaledMatrix(static_cast<float>(steps[j]), candidate_logits[j], logits);
  for (size_t r = 0; r < logits.rows(); ++r)
    Axpby(-static_cast<float>(total_step), prior, 1, logits.AsView().GetRow(r));
}

/// Averaging the fold models removes noise that a single model's score includes, and early stopping
/// profits from the same noise. Where the optimism is a small part of the ensemble's gain over a
/// constant, this moves `logits` back toward the plain ones, so that 40% of the correction remains.
void AllowForBagging(const Problem& problem, const Ensemble& ensemble, Matrix& logits) {
  constexpr double kMinCorrectionFraction = 0.4;
  const Labels labels = problem.MakeOutOfFoldLabels();
  const auto compute_loss = [&](const Matrix& values) {
    return problem.head.ComputeAverageLoss(values, labels.AsView());
  };
  const Matrix plain_logits = ApplyMixture(problem, ensemble, {});
  const double plain_loss = compute_loss(plain_logits);
  const double gain = BuildConstantEnsemble(problem).loss - plain_loss;
  const double optimism = std::max(0.0, compute_loss(logits) - plain_loss);
  if (!(gain > 0)) return;
  // The loss is about quadratic in the distance from the plain logits.
  const auto step = static_cast<float>(std::sqrt(kMinCorrectionFraction + (optimism / gain)));
  if (step < 1) Axpby(1 - step, plain_logits.AsSpan(), step, logits.AsSpan());
}

}  // namespace

UnbiasedLogits ComputeUnbiasedLogits(const Problem& problem, const Ensemble& ensemble,
                                     const CrossFittedLogits& candidates) {
  UnbiasedLogits result{ApplyMixture(problem, ensemble, candidates),
                        FindScoredRows(problem, ensemble, candidates)};
  if (!std::ranges::contains(result.is_scored, true))  // The members finished different folds.
    return ComputeUnbiasedLogits(problem, ensemble, {});
  const auto is_nan = [](float logit) { return std::isnan(logit); };
  if (std::ranges::any_of(result.logits.AsSpan(), is_nan)) {
    std::ranges::replace_if(result.logits.AsSpan(), is_nan, 0.F);
    return result;
  }
  CrossFittedLogits complete_candidates = candidates;
  std::erase_if(complete_candidates, [&](const auto& entry) {
    return std::ranges::any_of(entry.second->AsSpan(), is_nan);
  });
  if (complete_candidates.size() > 1 && !ensemble.members.empty())
    ShrinkWeights(problem, ensemble, complete_candidates, result.logits);
  if (!complete_candidates.empty()) AllowForBagging(problem, ensemble, result.logits);
  return result;
}

}  // namespace adagrow
