// Heads convert logits to a loss, predictions and metrics. docs/reference/heads.md has the
// formulas.
//
//   const Head head({.task = Task::kMulticlass, .dimension = 3});
//   const double loss = head.ComputeLoss(logits, head.EncodeLabels(class_ids).AsView());
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "adagrow/choices.h"
#include "adagrow/labels.h"
#include "adagrow/tensor.h"

namespace adagrow {

/// Returns one unweighted loss and, unless `gradient` is empty, writes d loss / d logits to it.
/// Regression and Poisson heads call it once per row and dimension, other heads once per row. It is
/// called in every training step, concurrently from several threads.
using LossFn = std::function<double(std::span<const float> labels, std::span<const float> logits,
                                    std::span<float> gradient)>;

/// Maps a regression head's logit to its prediction.
using InverseLinkFn = std::function<double(double)>;

struct HeadSpec {
  Task task = Task::kRegression;
  std::string name;  ///< The suffix of the metric keys. Required in a multi-head.
  /// Logits per row: the number of label dimensions or classes, or 1 for a binary or logistic head.
  /// A quantile head overwrites it with `quantiles.size()`.
  size_t dimension = 1;
  std::vector<std::string> label_vocabulary;  ///< Class names; defaults to the decimal class ids.
  LossReduction loss_reduction = LossReduction::kSumOverBatchSize;
  std::vector<double> thresholds;  ///< Accuracy, precision and recall are reported at each.
  std::vector<double> quantiles;   ///< Strictly ascending.
  double head_weight = 1;          ///< The weight of this head's loss in a multi-head.
  /// Empty, or one for each label column. Regression and quantile heads train on
  /// (label - label_mean) / label_scale.
  std::vector<double> label_mean;
  std::vector<double> label_scale;
  /// A regression head predicts label_scale * exp(logit), and minimizes the Tweedie deviance of
  /// power 1.5. `label_mean` must be 0.
  bool has_log_link = false;
  /// The label columns of a regression or quantile head whose predictions are at least 0.
  std::vector<size_t> non_negative_columns;
  std::vector<std::string> label_names;  ///< Empty, or one for each dimension of a numeric label.
  std::vector<size_t> classes_for_class_based_metrics;
  bool compute_full_loss = true;  ///< Whether a Poisson loss includes Stirling's term.
  size_t auc_thresholds = 0;      ///< 0 computes the exact AUC. TensorFlow Estimator used 200.
  /// The metric to optimize. MAE requires a quantile head with the single quantile 0.5.
  std::optional<Metric> metric;
  /// Empty, or one for each class: multiplies the weights of that class's training rows.
  std::vector<double> class_weights;
  /// The probability above which a binary or multi-label head predicts a class. Defaults to 0.5.
  std::optional<double> decision_threshold;
  /// Empty, or one for each class: a multi-class head predicts argmax(probability * factor).
  std::vector<double> decision_factors;
  /// For distillation: a multi-class label is a row of class probabilities. Such a head supports
  /// the loss, the prior and the Hessian, but no metrics.
  bool soft_labels = false;
  LossFn loss_fn;
  InverseLinkFn inverse_link_fn;
};

/// One head of a multi-head, and its column ranges in the combined logits and labels.
struct HeadPart {
  std::string name;
  size_t logit_offset = 0;
  size_t dimension = 0;
  size_t label_offset = 0;
  size_t label_width = 0;
  HeadSpec spec;

  /// Returns this head's columns of the combined `logits`, which may be empty.
  template <class T>
  [[nodiscard]] Array2DView<T> Slice(Array2DView<T> logits) const {
    return logits.empty() ? Array2DView<T>{nullptr, 0, dimension}
                          : logits.SliceColumns(logit_offset, dimension);
  }
  [[nodiscard]] Targets Slice(Targets targets) const {
    return targets.SliceColumns(label_offset, label_width);
  }
};

enum class ExportKind : uint8_t { kRegression, kClassification, kPredict };
constexpr auto GetEnumNames(ExportKind /*any*/) {
  return std::to_array<std::string_view>({"regression", "classification", "predict"});
}

/// A serving signature. `outputs` holds `value` for kRegression, `scores` and `classes` for
/// kClassification, and every prediction for kPredict.
struct ExportOutput {
  ExportKind kind = ExportKind::kPredict;
  NamedTensors outputs;

  bool operator==(const ExportOutput&) const = default;
};
using ExportOutputs = std::map<std::string, ExportOutput>;

/// Immutable, cheap to copy and thread-safe. Logits have shape [rows, dimension()]. An invalid
/// setting or shape throws an InputError.
class Head {
 public:
  /// Constructs an empty head, with no parts.
  Head() = default;
  explicit Head(HeadSpec spec);
  /// Constructs a multi-head, whose logits and labels concatenate the columns of its heads.
  explicit Head(std::vector<HeadSpec> specs);

  [[nodiscard]] size_t dimension() const { return dimension_; }
  [[nodiscard]] size_t label_width() const { return label_width_; }
  [[nodiscard]] std::span<const HeadPart> parts() const {
    return parts_ ? std::span<const HeadPart>(*parts_) : std::span<const HeadPart>();
  }
  [[nodiscard]] bool is_multi() const { return is_multi_; }
  /// Returns the head's name or, for a multi-head, the names of its heads joined by `_`.
  [[nodiscard]] std::string name() const;

  /// Validates and standardizes the labels of a single head. Classes are integers, or strings if
  /// there is a `label_vocabulary`. A multi-label head accepts multi-hot rows, or rows of class
  /// names padded with empty strings. `weights` has shape [rows, 1] or, for a numeric label, may
  /// have one column for each dimension.
  [[nodiscard]] Labels EncodeLabels(const Tensor& labels,
                                    const std::optional<Tensor>& weights = {}) const;
  /// As above, keyed by head name. A head that is absent from `weights` uses a weight of 1.
  [[nodiscard]] Labels EncodeLabels(const NamedTensors& labels,
                                    const NamedTensors& weights = {}) const;

  /// Returns the reduced training loss of a batch, weighted by `head_weight`, in standardized
  /// units. Unless `gradient` is empty, it receives d loss / d logits. Does not allocate.
  // NOLINTNEXTLINE(modernize-use-nodiscard): a caller may need only the gradient.
  double ComputeLoss(ConstMatrixView logits, Targets targets, MatrixView gradient = {}) const;

  /// Returns the sum over heads of `head_weight` times the weighted mean loss, in standardized
  /// units. Here and in ComputeLossSum, a Poisson loss is always the full loss, so it is positive.
  [[nodiscard]] double ComputeAverageLoss(ConstMatrixView logits, Targets targets) const;

  /// Returns the unreduced loss, which is additive over blocks of rows. Divided by
  /// ComputeTotalWeight it equals ComputeAverageLoss, if all heads' weights have the same mean.
  // NOLINTNEXTLINE(modernize-use-nodiscard): a caller may need only the gradient.
  double ComputeLossSum(ConstMatrixView logits, Targets targets, MatrixView gradient = {}) const;
  [[nodiscard]] double ComputeTotalWeight(Targets targets) const;

  /// Sets `products[j]` to the Hessian of ComputeLossSum times `directions[j]`. For a quantile or
  /// custom loss, a smoothed diagonal approximates the Hessian.
  void ComputeHessianVectorProducts(ConstMatrixView logits, Targets targets,
                                    std::span<const ConstMatrixView> directions,
                                    std::span<const MatrixView> products) const;

  /// Returns the constant row of logits that best predicts `targets`, without using any feature.
  [[nodiscard]] std::vector<float> ComputePrior(Targets targets) const;

  /// Returns the offsets to add to each row of held-out `logits` so that the mean prediction equals
  /// the mean label, and every quantile attains its nominal coverage. They are 0 for a custom loss.
  [[nodiscard]] std::vector<float> ComputeCalibrationOffsets(ConstMatrixView logits,
                                                             Targets targets) const;

  /// Returns the keys that Predict accepts. A multi-head's keys have the form `head/key`.
  [[nodiscard]] std::vector<std::string> GetPredictionKeys() const;
  /// Returns predictions in the label's units: only those in `keys`, or all if `keys` is empty.
  [[nodiscard]] NamedTensors Predict(ConstMatrixView logits,
                                     std::span<const std::string> keys = {}) const;
  [[nodiscard]] ExportOutputs Export(ConstMatrixView logits) const;

  /// Returns metrics over all rows, in the label's units, omitting those that are undefined for
  /// these labels. `loss` is the unweighted mean of the batch losses; if `batch_sizes` is empty,
  /// all rows form one batch. The sum of `regularization_losses` is added to each batch loss.
  [[nodiscard]] Metrics ComputeMetrics(ConstMatrixView logits, Targets targets,
                                       std::span<const size_t> batch_sizes = {},
                                       std::span<const double> regularization_losses = {}) const;
  /// As ComputeMetrics, but includes the key `average_loss` even for a named head or a multi-head.
  [[nodiscard]] Metrics ComputeMetricsWithLoss(ConstMatrixView logits, Targets targets,
                                               std::span<const size_t> batch_sizes = {}) const;

  /// Converts a result of ComputeAverageLoss for display, such as to the RMSE in the label's units.
  [[nodiscard]] double ConvertLossToScore(double average_loss) const;
  [[nodiscard]] std::string GetScoreName() const;

 private:
  Head(std::vector<HeadSpec> specs, bool is_multi);

  std::shared_ptr<const std::vector<HeadPart>> parts_;
  size_t dimension_ = 0;
  size_t label_width_ = 0;
  bool is_multi_ = false;
};

/// Configures a head on a table's columns: one `[[head]]` section. See docs/reference/heads.md for
/// the keys.
struct HeadOptions {
  std::vector<std::string> label;
  std::optional<Task> task;
  std::string name;
  std::vector<std::string> weight;
  std::vector<std::string> label_vocabulary;
  std::optional<char> class_separator;
  LossReduction loss_reduction = LossReduction::kSumOverBatchSize;
  std::vector<double> thresholds;
  std::vector<double> quantiles;
  double head_weight = 1;
  std::vector<std::string> classes_for_class_based_metrics;
  bool compute_full_loss = true;
  size_t auc_thresholds = 0;
  std::optional<Metric> metric;
  std::vector<std::string> class_weight;  ///< "balanced", or entries such as "yes=5".
  std::optional<double> decision_threshold;
  bool standardize = true;
  /// Setting either function disables label standardization. A model does not store them.
  LossFn loss_fn;
  InverseLinkFn inverse_link_fn;
};

/// Describes the label that one head of a model predicts.
struct LabelReport {
  std::string name;
  std::vector<std::string> columns;
  Task task = Task::kRegression;
  std::vector<std::string> classes;
  std::vector<double> quantiles;
  std::vector<std::string> weight;
  // As in HeadSpec.
  std::optional<Metric> metric;
  std::vector<double> class_weights;
  std::optional<double> decision_threshold;
  std::vector<double> decision_factors;
  std::string note;  ///< Describes the training cells that were read as missing labels, if any.
};

}  // namespace adagrow
