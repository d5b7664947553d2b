// The optimal constant logits of each kind of head, and the intercepts that calibrate its logits.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "heads/link.h"
#include "heads/metrics.h"
#include "heads/single_head.h"

namespace adagrow {
namespace {

/// Returns the total weight assumed for an outcome that never occurs: half of the lightest row's.
double ComputePseudoCount(ConstMatrixView weights) {
  float min_weight = HUGE_VALF;
  for (size_t r = 0; r < weights.rows; ++r) {
    if (weights(r, 0) > 0) min_weight = std::min(min_weight, weights(r, 0));
  }
  return std::isfinite(min_weight) ? min_weight / 2.0 : 1;
}

std::vector<float> ComputeClassPrior(Targets targets, size_t class_count) {
  std::vector<double> log_counts(class_count);
  for (size_t r = 0; r < targets.row_count(); ++r) {
    if (targets.labels.columns == 1) {
      log_counts[static_cast<size_t>(targets.labels(r, 0))] += targets.weights(r, 0);
      continue;
    }
    for (size_t c = 0; c < class_count; ++c)
      log_counts[c] += targets.weights(r, c) * targets.labels(r, c);
  }
  const double pseudo_count = ComputePseudoCount(targets.weights);
  for (double& count : log_counts) count = std::log(count > 0 ? count : pseudo_count);
  const double mean =
      std::accumulate(log_counts.begin(), log_counts.end(), 0.0) / static_cast<double>(class_count);
  for (double& logit : log_counts) logit -= mean;
  return {log_counts.begin(), log_counts.end()};
}

/// Returns, for each level in `spec.quantiles`, that weighted quantile of label - logit.
std::vector<float> ComputeResidualQuantiles(const HeadSpec& spec, ConstMatrixView logits,
                                            Targets targets) {
  const double total_weight = SumRowWeights(targets.weights);
  std::vector<float> quantiles(spec.dimension);
  std::vector<std::pair<float, float>> residuals;
  for (size_t c = 0; c < quantiles.size(); ++c) {
    residuals.clear();
    for (size_t r = 0; r < targets.row_count(); ++r) {
      const float residual = targets.labels(r, 0) - logits(r, c);
      if (std::isfinite(residual)) residuals.emplace_back(residual, targets.weights(r, 0));
    }
    std::ranges::sort(residuals);
    double cumulative_weight = 0;
    for (auto entry = residuals.begin();
         entry != residuals.end() && cumulative_weight < spec.quantiles[c] * total_weight;
         ++entry) {
      quantiles[c] = entry->first;
      cumulative_weight += entry->second;
    }
  }
  return quantiles;
}

/// Returns the prior of a logit that corresponds to exactly one label column.
float ComputeColumnPrior(const HeadSpec& spec, Targets column) {
  const double mean = ComputeWeightedMean(column, column.labels);
  if (spec.task == Task::kRegression && !spec.has_log_link) return static_cast<float>(mean);
  const double pseudo_count = ComputePseudoCount(column.weights);
  const double min_mean = pseudo_count / (SumRowWeights(column.weights) + (2 * pseudo_count));
  if (mean <= 0) return ApplyLink(spec, min_mean);
  return ApplyLink(spec, mean >= 1 && !HasLogLink(spec) ? 1 - min_mean : mean);
}

/// Minimizes a custom loss with Rprop, which uses only the sign of the gradient and so makes no
/// assumption about the scale or smoothness of the loss.
std::vector<float> OptimizePrior(const HeadSpec& spec, Targets targets) {
  constexpr int kRounds = 100;
  std::vector<float> prior(spec.dimension);
  std::vector<float> steps(spec.dimension, 0.1F);
  Matrix logits(targets.row_count(), spec.dimension);
  Matrix gradient = logits;
  for (int round = 0; round < kRounds; ++round) {
    FillRows(prior, logits);
    ComputeWeightedLoss(spec, logits, targets, 1, gradient);
    for (size_t c = 0; c < prior.size(); ++c) {
      const double derivative = SumRowWeights(gradient.AsView().SliceColumns(c, 1));
      if (derivative == 0) continue;
      steps[c] *= derivative * steps[c] < 0 ? 1.4F : -0.4F;
      prior[c] += steps[c];
    }
  }
  return prior;
}

std::vector<float> ComputePartPrior(const HeadSpec& spec, Targets targets) {
  if (spec.loss_fn) return OptimizePrior(spec, targets);
  if (spec.task == Task::kMulticlass) return ComputeClassPrior(targets, spec.dimension);
  std::vector<float> prior(spec.dimension);
  if (spec.task == Task::kQuantile) {
    return ComputeResidualQuantiles(spec, {prior.data(), targets.row_count(), prior.size(), 0},
                                    targets);
  }
  for (size_t c = 0; c < prior.size(); ++c)
    prior[c] = ComputeColumnPrior(spec, targets.SliceColumns(c, 1));
  return prior;
}

/// Returns the offsets that equate the mean prediction with the mean label, by iterative scaling.
/// Unlike Newton's method it barely moves a confident classifier, whose maximum-likelihood
/// intercepts would depend on its few errors.
std::vector<float> MatchMeans(const HeadSpec& spec, ConstMatrixView logits, Targets targets) {
  constexpr int kMaxPasses = 6;
  constexpr float kTolerance = 1e-4F;
  std::vector<float> offsets(spec.dimension);
  Matrix shifted = ToMatrix(logits);
  for (int pass = 0; pass < kMaxPasses; ++pass) {
    const Matrix predictions = ApplyInverseLink(spec, shifted);
    Array2D<double> sums(3, spec.dimension);  // Of the weights, labels and predictions.
    for (size_t r = 0; r < logits.rows; ++r) {
      for (size_t c = 0; c < spec.dimension; ++c) {
        const double weight = GetTargetWeight(targets, r, c);
        if (weight == 0) continue;
        sums(0, c) += weight;
        sums(1, c) += weight * GetTargetValue(spec, targets, r, c);
        sums(2, c) += weight * predictions(r, c);
      }
    }
    float max_step = 0;
    for (size_t c = 0; c < spec.dimension; ++c) {
      const double mean = DivideOrZero(sums(1, c), sums(0, c));
      const bool is_constant =
          (mean == 0 || (mean == 1 && !HasLogLink(spec))) && !IsStandardized(spec.task);
      const float step =
          ApplyLink(spec, mean) - ApplyLink(spec, DivideOrZero(sums(2, c), sums(0, c)));
      if (is_constant || !std::isfinite(step)) continue;
      offsets[c] += step;
      max_step = std::max(max_step, std::abs(step));
      for (size_t r = 0; r < logits.rows; ++r) shifted(r, c) += step;
    }
    if (max_step < kTolerance) break;
  }
  return offsets;
}

/// The total of a heavy-tailed label may rest on a few rows. Returns the offset that matches it if
/// its relative standard error is well below 5%, and else the one that minimizes the deviance.
float ComputeLogLinkOffset(const HeadSpec& spec, ConstMatrixView logits, Targets targets) {
  constexpr double kMaxRelativeError = 0.05;
  const Matrix means = ApplyInverseLink(spec, logits);
  const auto average = [&](auto get_value) {
    return ComputeWeightedMean(targets, [&](size_t r, size_t c) {
      return get_value(double{targets.labels(r, c)}, std::max(1e-30, double{means(r, c)}),
                       double{targets.weights(r, c)});
    });
  };
  const double label_mean = ComputeWeightedMean(targets, targets.labels);
  const double mean_offset = std::log(label_mean / ComputeWeightedMean(targets, means.AsView()));
  const double deviance_offset =
      std::log(average([](double y, double mean, double) { return y / std::sqrt(mean); }) /
               average([](double, double mean, double) { return std::sqrt(mean); }));
  const double variance = average([](double y, double mean, double weight) {
                            return weight * (y - mean) * (y - mean);
                          }) /
                          SumRowWeights(targets.weights);
  const double fraction = 1 / (1 + (variance / std::pow(kMaxRelativeError * label_mean, 2)));
  const double offset = std::lerp(deviance_offset, mean_offset, fraction);
  return std::isfinite(offset) ? static_cast<float>(offset) : 0;
}

std::vector<float> ComputePartOffsets(const HeadSpec& spec, ConstMatrixView logits,
                                      Targets targets) {
  if (!HasBuiltInLink(spec)) return {};
  if (spec.task == Task::kQuantile) return ComputeResidualQuantiles(spec, logits, targets);
  if (spec.has_log_link) return {ComputeLogLinkOffset(spec, logits, targets)};
  return MatchMeans(spec, logits, targets);
}

}  // namespace

std::vector<float> Head::ComputePrior(Targets targets) const {
  ValidateHeadShapes(*this, {nullptr, targets.row_count(), dimension_}, targets);
  std::vector<float> prior;
  for (const HeadPart& part : parts()) {
    std::ranges::copy(ComputePartPrior(part.spec, part.Slice(targets)), std::back_inserter(prior));
  }
  return prior;
}

std::vector<float> Head::ComputeCalibrationOffsets(ConstMatrixView logits, Targets targets) const {
  ValidateHeadShapes(*this, logits, targets);
  std::vector<float> offsets(dimension_);
  for (const HeadPart& part : parts()) {
    std::ranges::copy(ComputePartOffsets(part.spec, part.Slice(logits), part.Slice(targets)),
                      &offsets[part.logit_offset]);
  }
  return offsets;
}

}  // namespace adagrow
