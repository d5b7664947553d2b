// A head's losses and their gradients.
#include "kernels/loss.h"

#include <algorithm>
#include <cmath>

#include "heads/metrics.h"
#include "heads/single_head.h"

namespace adagrow {
namespace {

double ComputeCustomLoss(const HeadSpec& spec, ConstMatrixView logits, Targets targets, float scale,
                         MatrixView gradient) {
  const size_t term_count = GetLossTermsPerRow(spec);
  const size_t logits_per_term = logits.columns / term_count;
  const size_t labels_per_term = targets.labels.columns / term_count;
  double total = 0;
  for (size_t r = 0; r < logits.rows; ++r) {
    for (size_t i = 0; i < term_count; ++i) {
      const auto term_gradient =
          gradient.empty() ? std::span<float>() : gradient.GetRow(r).subspan(i, logits_per_term);
      std::ranges::fill(term_gradient, 0);
      const float weight = std::ranges::min(targets.weights.GetRow(r).subspan(i, labels_per_term));
      if (weight == 0) continue;  // The label may be a placeholder that is invalid for loss_fn.
      total += weight * spec.loss_fn(targets.labels.GetRow(r).subspan(i, labels_per_term),
                                     logits.GetRow(r).subspan(i, logits_per_term), term_gradient);
      for (float& derivative : term_gradient) derivative *= scale * weight;
    }
  }
  return total;
}

/// Returns the weighted cross-entropy between softmax(logits) and label rows that sum to 1.
double ComputeSoftLabelLoss(ConstMatrixView logits, Targets targets, float scale,
                            MatrixView gradient) {
  double total = 0;
  for (size_t r = 0; r < logits.rows; ++r) {
    const float weight = targets.weights(r, 0);
    const float max_logit = std::ranges::max(logits.GetRow(r));
    float sum = 0;
    float expected_logit = 0;
    for (size_t c = 0; c < logits.columns; ++c) {
      const float exponential = std::exp(logits(r, c) - max_logit);
      sum += exponential;
      expected_logit += targets.labels(r, c) * (logits(r, c) - max_logit);
      if (!gradient.empty()) gradient(r, c) = exponential;
    }
    total += weight * (std::log(sum) - expected_logit);
    for (size_t c = 0; !gradient.empty() && c < logits.columns; ++c)
      gradient(r, c) = scale * weight * ((gradient(r, c) / sum) - targets.labels(r, c));
  }
  return total;
}

double ComputeQuantileLoss(const HeadSpec& spec, ConstMatrixView logits, Targets targets,
                           float scale, MatrixView gradient) {
  double total = 0;
  for (size_t c = 0; c < logits.columns; ++c) {
    total += ComputePinballLoss(logits.SliceColumns(c, 1), targets,
                                static_cast<float>(spec.quantiles[c]), scale,
                                gradient.empty() ? gradient : gradient.SliceColumns(c, 1));
  }
  return total;
}

/// Returns one head's contribution to Head::ComputeLossSum.
double ComputePartLossSum(const HeadSpec& spec, ConstMatrixView logits, Targets targets,
                          MatrixView gradient) {
  const double scale = spec.head_weight / static_cast<double>(GetLossTermsPerRow(spec));
  if (spec.task == Task::kPoisson && !spec.loss_fn) {
    return scale * ComputeFullPoissonLoss(logits, targets, static_cast<float>(scale), gradient);
  }
  return scale * ComputeWeightedLoss(spec, logits, targets, scale, gradient);
}

}  // namespace

size_t GetLossTermsPerRow(const HeadSpec& spec) {
  return HasLossPerDimension(spec.task) || spec.task == Task::kQuantile ? spec.dimension : 1;
}

double GetReductionFactor(const HeadSpec& spec, size_t row_count) {
  if (spec.loss_reduction == LossReduction::kSum) return 1;
  return DivideOrZero(1, static_cast<double>(row_count * GetLossTermsPerRow(spec)));
}

double ComputeWeightedLoss(const HeadSpec& spec, ConstMatrixView logits, Targets targets,
                           double scale, MatrixView gradient) {
  const auto factor = static_cast<float>(scale);
  if (spec.loss_fn) return ComputeCustomLoss(spec, logits, targets, factor, gradient);
  switch (spec.task) {
    case Task::kRegression:
      return (spec.has_log_link ? ComputeTweedieLoss : ComputeSquaredLoss)(logits, targets, factor,
                                                                           gradient);
    case Task::kMulticlass:
      return (spec.soft_labels ? ComputeSoftLabelLoss : ComputeSoftmaxLoss)(logits, targets, factor,
                                                                            gradient);
    case Task::kPoisson:
      return (spec.compute_full_loss ? ComputeFullPoissonLoss : ComputePoissonLoss)(
          logits, targets, factor, gradient);
    case Task::kQuantile:
      return ComputeQuantileLoss(spec, logits, targets, factor, gradient);
    default:
      const auto class_count = static_cast<float>(spec.dimension);
      return ComputeLogisticLoss(logits, targets, factor / class_count, gradient) / class_count;
  }
}

double Head::ComputeLoss(ConstMatrixView logits, Targets targets, MatrixView gradient) const {
  ValidateHeadShapes(*this, logits, targets, gradient);
  double total = 0;
  for (const HeadPart& part : parts()) {
    const double scale = part.spec.head_weight * GetReductionFactor(part.spec, logits.rows);
    total += scale * ComputeWeightedLoss(part.spec, part.Slice(logits), part.Slice(targets), scale,
                                         part.Slice(gradient));
  }
  return total;
}

double Head::ComputeAverageLoss(ConstMatrixView logits, Targets targets) const {
  ValidateHeadShapes(*this, logits, targets);
  double total = 0;
  for (const HeadPart& part : parts()) {
    const Targets part_targets = part.Slice(targets);
    total += DivideOrZero(ComputePartLossSum(part.spec, part.Slice(logits), part_targets, {}),
                          ComputeTotalWeight(part_targets));
  }
  return total;
}

double Head::ComputeLossSum(ConstMatrixView logits, Targets targets, MatrixView gradient) const {
  ValidateHeadShapes(*this, logits, targets, gradient);
  double total = 0;
  for (const HeadPart& part : parts()) {
    total += ComputePartLossSum(part.spec, part.Slice(logits), part.Slice(targets),
                                part.Slice(gradient));
  }
  return total;
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): pairs with ComputeLossSum.
double Head::ComputeTotalWeight(Targets targets) const { return SumRowWeights(targets.weights); }

}  // namespace adagrow
