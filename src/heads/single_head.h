// Helpers that operate on a single HeadSpec. Unless a function takes a Head, its `logits` and
// `targets` hold only the columns of that one head.
#pragma once

#include <string>
#include <vector>

#include "adagrow/head.h"

namespace adagrow {

[[nodiscard]] constexpr bool HasClasses(Task task) {
  return task == Task::kBinary || task == Task::kMulticlass || task == Task::kMultilabel;
}

/// Whether each class is predicted by comparing its probability with a threshold.
[[nodiscard]] constexpr bool HasThreshold(Task task) {
  return task == Task::kBinary || task == Task::kMultilabel;
}

/// Whether each dimension of the label contributes a separate loss term.
[[nodiscard]] constexpr bool HasLossPerDimension(Task task) {
  return task == Task::kRegression || task == Task::kPoisson;
}

[[nodiscard]] constexpr bool IsStandardized(Task task) {
  return task == Task::kRegression || task == Task::kQuantile;
}

/// Whether a prediction is the exponential of its logit, up to the label's scale.
[[nodiscard]] inline bool HasLogLink(const HeadSpec& spec) {
  return spec.task == Task::kPoisson || spec.has_log_link;
}

/// Whether the predictions of logit `index` are clamped to at least 0.
[[nodiscard]] inline bool IsNonNegative(const HeadSpec& spec, size_t index) {
  return std::ranges::contains(spec.non_negative_columns, spec.task == Task::kQuantile ? 0 : index);
}

/// Whether the head is a median regression, which optimizes MAE.
[[nodiscard]] inline bool IsMedian(const HeadSpec& spec) { return spec.metric == Metric::kMae; }

/// Whether a head for `task` can optimize `metric`.
[[nodiscard]] bool IsMetricSupported(Metric metric, Task task);

/// Returns the number of label columns.
[[nodiscard]] size_t GetLabelWidth(const HeadSpec& spec);

/// Requires `HasClasses(spec.task)`.
[[nodiscard]] inline size_t GetClassCount(const HeadSpec& spec) {
  return spec.task == Task::kBinary ? 2 : spec.dimension;
}

/// Returns `label_vocabulary`, or else the decimal class ids. Empty for a numeric label.
[[nodiscard]] std::vector<std::string> GetClassNames(const HeadSpec& spec);

/// The standardization of one dimension of a numeric label.
struct LabelScaler {
  double mean = 0;
  double scale = 1;

  [[nodiscard]] float Standardize(double label) const;
  [[nodiscard]] double Unstandardize(float standardized) const {
    return mean + (scale * standardized);
  }
};
[[nodiscard]] LabelScaler GetLabelScaler(const HeadSpec& spec, size_t column);

/// Returns the prediction of a regression or quantile head for logit `index`, before any custom
/// inverse link. For other heads it returns `logit`.
[[nodiscard]] double ConvertToLabelUnits(const HeadSpec& spec, size_t index, double logit);

/// The closed interval of valid labels for a task.
struct LabelRange {
  double min_value;
  double max_value;
  std::string_view description;

  [[nodiscard]] bool Contains(double label) const {
    return label >= min_value && label <= max_value;
  }
};
[[nodiscard]] LabelRange GetLabelRange(Task task);

/// Throws an InputError unless the shapes match those of the complete `head`.
void ValidateHeadShapes(const Head& head, ConstMatrixView logits);
void ValidateHeadShapes(const Head& head, ConstMatrixView logits, Targets targets,
                        ConstMatrixView gradient = {});

/// Returns the number of loss terms in each row, which a mean loss is divided by.
[[nodiscard]] size_t GetLossTermsPerRow(const HeadSpec& spec);

/// Returns the factor that converts Σ weight * loss to the reduced loss of a batch.
[[nodiscard]] double GetReductionFactor(const HeadSpec& spec, size_t row_count);

/// Returns Σ weight * loss. Unless `gradient` is empty, it receives `scale` times the derivative.
double ComputeWeightedLoss(const HeadSpec& spec, ConstMatrixView logits, Targets targets,
                           double scale = 0, MatrixView gradient = {});

/// Returns the class probabilities or, for a numeric label, predictions in the label's units.
[[nodiscard]] Array2D<double> PredictValues(const HeadSpec& spec, ConstMatrixView logits);

/// Returns a contiguous copy of `values`, converted to the element type `To`.
template <class To, class From>
[[nodiscard]] Array2D<To> CopyMatrixAs(Array2DView<From> values) {
  Array2D<To> copy(values.rows, values.columns);
  for (size_t r = 0; r < values.rows; ++r) {
    std::ranges::copy(values.GetRow(r), copy.AsView().GetRow(r).begin());
  }
  return copy;
}

/// Sorts each row to remove quantile crossing, which never increases the pinball loss.
[[nodiscard]] Matrix SortQuantiles(ConstMatrixView logits);

/// Returns the index of the first maximum of `values`.
template <class T>
[[nodiscard]] size_t ArgMax(std::span<T> values) {
  return static_cast<size_t>(std::ranges::max_element(values) - values.begin());
}

}  // namespace adagrow
