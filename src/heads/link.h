// Link functions: conversions between one head's logits and the encoded labels that they predict.
#pragma once

#include "adagrow/head.h"

namespace adagrow {

/// Whether the functions of this file apply to `spec`.
[[nodiscard]] inline bool HasBuiltInLink(const HeadSpec& spec) {
  return !spec.loss_fn && !spec.inverse_link_fn;
}

/// Returns one value for each logit, in the units of the encoded labels: a probability, a mean or a
/// quantile. Quantiles are sorted, and non-negative columns are clamped.
[[nodiscard]] Matrix ApplyInverseLink(const HeadSpec& spec, ConstMatrixView logits);

/// Returns the logit that predicts `value`, which is finite even at the limits of its range.
[[nodiscard]] float ApplyLink(const HeadSpec& spec, double value);

/// Returns the value that a perfect prediction of `row` has at logit `index`.
[[nodiscard]] inline float GetTargetValue(const HeadSpec& spec, Targets targets, size_t row,
                                          size_t index) {
  if (targets.labels.columns == spec.dimension) return targets.labels(row, index);
  const float label = targets.labels(row, 0);
  if (spec.task == Task::kQuantile) return label;
  return label == static_cast<float>(index) ? 1 : 0;
}

/// Returns the weight of `row` at logit `index`.
[[nodiscard]] inline float GetTargetWeight(Targets targets, size_t row, size_t index) {
  return targets.weights(row, targets.weights.columns == 1 ? 0 : index);
}

}  // namespace adagrow
