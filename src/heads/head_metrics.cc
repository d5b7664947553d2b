// The evaluation metrics of each kind of head.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "heads/decision_rule.h"
#include "heads/link.h"
#include "heads/metrics.h"
#include "heads/single_head.h"
#include "kernels/loss.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

/// One head's spec, with its columns of the logits and targets.
struct EvaluationData {
  const HeadSpec& spec;
  ConstMatrixView logits;
  Targets targets;

  [[nodiscard]] EvaluationData SliceRows(size_t first_row, size_t row_count) const {
    return {spec, logits.SliceRows(first_row, row_count), targets.SliceRows(first_row, row_count)};
  }
  [[nodiscard]] EvaluationData SliceColumn(size_t column) const {
    return {spec, logits.SliceColumns(column, 1), targets.SliceColumns(column, 1)};
  }
};

std::string MakeMetricKey(const std::string& key, const std::string& name) {
  return name.empty() ? key : key + "/" + name;
}

/// Returns Σ weight * loss, in the label's units.
double ComputeLossInLabelUnits(const EvaluationData& data) {
  const HeadSpec& spec = data.spec;
  if (spec.task != Task::kRegression || spec.loss_fn) {
    const double scale = spec.task == Task::kQuantile ? GetLabelScaler(spec, 0).scale : 1;
    return scale * ComputeWeightedLoss(spec, data.logits, data.targets);
  }
  double total = 0;
  for (size_t c = 0; c < spec.dimension; ++c) {
    const EvaluationData column = data.SliceColumn(c);
    total += std::pow(GetLabelScaler(spec, c).scale, 2) *
             ComputeSquaredLoss(column.logits, column.targets, 0, {});
  }
  return total;
}

/// Adds the RMSE, MAE and mean R² of `column_count` label dimensions to `metrics`.
void AddRegressionErrors(const EvaluationData& data, const Array2D<double>& predicted,
                         size_t first_column, size_t column_count, const std::string& suffix,
                         Metrics& metrics) {
  const auto label = [&](size_t r, size_t c) {
    return GetLabelScaler(data.spec, c).Unstandardize(data.targets.labels(r, c));
  };
  const auto error = [&](size_t r, size_t c) { return std::abs(predicted(r, c) - label(r, c)); };
  const auto mean = [&](size_t offset, size_t width, auto value) {
    return ComputeWeightedMean(data.targets.SliceColumns(offset, width),
                               [&](size_t r, size_t c) { return value(r, offset + c); });
  };
  // Errors are divided by `scale` first, since in the label's units a square could overflow or
  // underflow.
  const auto mean_square = [&](size_t offset, size_t width, double scale) {
    return mean(offset, width,
                [&](size_t r, size_t c) { return std::pow(error(r, c) / scale, 2); });
  };
  double scale = 0;
  for (size_t c = first_column; c < first_column + column_count; ++c)
    scale = std::max(scale, GetLabelScaler(data.spec, c).scale);
  metrics[MakeMetricKey("rmse", suffix)] =
      scale * std::sqrt(mean_square(first_column, column_count, scale));
  metrics[MakeMetricKey("mae", suffix)] = mean(first_column, column_count, error);
  double unexplained_fraction_sum = 0;
  for (size_t c = first_column; c < first_column + column_count; ++c) {
    const ConstMatrixView labels = data.targets.labels;
    const double label_mean = mean(c, 1, labels);
    const double variance =
        mean(c, 1, [&](size_t r, size_t k) { return std::pow(labels(r, k) - label_mean, 2); });
    if (variance <= 1e-12) return;
    unexplained_fraction_sum += mean_square(c, 1, GetLabelScaler(data.spec, c).scale) / variance;
  }
  metrics[MakeMetricKey("r2", suffix)] =
      1 - (unexplained_fraction_sum / static_cast<double>(column_count));
}

double ComputeLabelMean(const EvaluationData& data) {
  return ComputeWeightedMean(data.targets, [&](size_t r, size_t c) {
    return GetLabelScaler(data.spec, c).Unstandardize(data.targets.labels(r, c));
  });
}

Metrics ComputeRegressionMetrics(const EvaluationData& data) {
  const Array2D<double> predicted = PredictValues(data.spec, data.logits);
  Metrics metrics = {{"label/mean", ComputeLabelMean(data)},
                     {"prediction/mean", ComputeWeightedMean(data.targets, predicted.AsView())}};
  AddRegressionErrors(data, predicted, 0, predicted.columns(), "", metrics);
  const std::vector<std::string>& names = data.spec.label_names;
  for (size_t c = 0; names.size() > 1 && c < names.size(); ++c) {
    AddRegressionErrors(data, predicted, c, 1, names[c], metrics);
  }
  return metrics;
}

Metrics ComputeQuantileMetrics(const EvaluationData& data) {
  const HeadSpec& spec = data.spec;
  const ConstMatrixView labels = data.targets.labels;
  Metrics metrics = {{"label/mean", ComputeLabelMean(data)}};
  for (size_t q = 0; q < spec.dimension; ++q) {
    const std::string name = fmt::format("quantile_{}", spec.quantiles[q]);
    const double loss = ComputePinballLoss(data.logits.SliceColumns(q, 1), data.targets,
                                           static_cast<float>(spec.quantiles[q]), 0, {});
    metrics["pinball_loss/" + name] =
        GetLabelScaler(spec, 0).scale * DivideOrZero(loss, SumRowWeights(data.targets.weights));
    metrics["coverage/" + name] = ComputeWeightedMean(
        data.targets, [&](size_t r, size_t c) { return labels(r, c) <= data.logits(r, q); });
  }
  if (spec.dimension > 1) {
    metrics["coverage"] = ComputeWeightedMean(data.targets, [&](size_t r, size_t c) {
      const auto bounds = data.logits.GetRow(r);
      return bounds.front() <= labels(r, c) && labels(r, c) <= bounds.back();
    });
  }
  if (IsMedian(spec)) metrics.merge(ComputeRegressionMetrics(data));
  return metrics;
}

Matrix ComputeSigmoids(ConstMatrixView logits) {
  Matrix probabilities = CopyMatrixAs<float>(logits);
  ComputeSigmoid(probabilities.AsSpan(), probabilities.AsSpan());
  return probabilities;
}

/// Adds the accuracy, precision and recall of predicting positive where a score exceeds
/// `threshold`.
void AddThresholdMetrics(ConstMatrixView scores, float threshold, Targets targets,
                         const std::string& suffix, Metrics& metrics) {
  const auto mean = [&](auto value) { return ComputeWeightedMean(targets, value); };
  const auto is_predicted = [&](size_t r, size_t c) { return scores(r, c) > threshold; };
  const auto is_positive = [&](size_t r, size_t c) { return targets.labels(r, c) > 0.5F; };
  const double true_positives =
      mean([&](size_t r, size_t c) { return is_predicted(r, c) && is_positive(r, c); });
  metrics[MakeMetricKey("accuracy", suffix)] =
      mean([&](size_t r, size_t c) { return is_predicted(r, c) == is_positive(r, c); });
  metrics[MakeMetricKey("precision", suffix)] = DivideOrZero(true_positives, mean(is_predicted));
  metrics[MakeMetricKey("recall", suffix)] = DivideOrZero(true_positives, mean(is_positive));
}

/// Maps each logit to a bucket: the number of evenly spaced thresholds below its probability.
Matrix BucketizeProbabilities(ConstMatrixView logits, size_t threshold_count) {
  std::vector<float> thresholds;
  for (size_t i = 1; i + 1 < threshold_count; ++i) {
    thresholds.push_back(static_cast<float>(i) / static_cast<float>(threshold_count - 1));
  }
  Matrix buckets = ComputeSigmoids(logits);
  for (float& value : buckets.AsSpan()) {
    value = static_cast<float>(std::ranges::lower_bound(thresholds, value) - thresholds.begin());
  }
  return buckets;
}

void AddRankingMetrics(const EvaluationData& data, const std::string& suffix, Metrics& metrics) {
  const size_t threshold_count = data.spec.auc_thresholds;
  const Matrix scores = threshold_count == 0 ? CopyMatrixAs<float>(data.logits)
                                             : BucketizeProbabilities(data.logits, threshold_count);
  if (const auto ranking = ComputeRankingMetrics(scores.AsSpan(), data.targets)) {
    metrics[MakeMetricKey("auc", suffix)] = ranking->auc;
    metrics[MakeMetricKey("auc_precision_recall", suffix)] = ranking->auc_precision_recall;
    if (suffix.empty()) metrics["average_precision"] = ranking->average_precision;
  }
}

/// Returns the metrics of a binary or multi-label head.
Metrics ComputeSigmoidMetrics(const EvaluationData& data) {
  const HeadSpec& spec = data.spec;
  const Matrix probabilities = ComputeSigmoids(data.logits);
  Metrics metrics;
  AddRankingMetrics(data, "", metrics);
  for (const double threshold : spec.thresholds) {
    AddThresholdMetrics(probabilities, static_cast<float>(threshold), data.targets,
                        fmt::format("positive_threshold_{:g}", threshold), metrics);
  }
  for (const size_t c : spec.classes_for_class_based_metrics) {
    const std::string name =
        spec.label_vocabulary.empty() ? fmt::format("class{}", c) : spec.label_vocabulary[c];
    metrics["probability_mean/" + name] =
        ComputeWeightedMean(data.SliceColumn(c).targets, probabilities.AsView().SliceColumns(c, 1));
    AddRankingMetrics(data.SliceColumn(c), name, metrics);
  }
  if (spec.task == Task::kBinary) {
    AddThresholdMetrics(
        CopyMatrixAs<float>(ApplyDecisionRule(spec, data.logits).AsView().SliceColumns(1, 1)), 0.5F,
        data.targets, "", metrics);
    const double positive_fraction = ComputeLabelMean(data);
    metrics["label/mean"] = positive_fraction;
    metrics["accuracy_baseline"] = std::max(positive_fraction, 1 - positive_fraction);
    metrics["prediction/mean"] = ComputeWeightedMean(data.targets, probabilities.AsView());
  }
  return metrics;
}

/// Adds the macro-averaged one-vs-rest AUC, over the classes for which the AUC is defined.
void AddMacroAuc(const EvaluationData& data, Metrics& metrics) {
  const Array2D<double> probabilities = PredictValues(data.spec, data.logits);
  Matrix is_member(probabilities.rows(), 1);
  double auc_sum = 0;
  double class_count = 0;
  for (size_t c = 0; c < probabilities.columns(); ++c) {
    for (size_t r = 0; r < is_member.rows(); ++r) {
      is_member(r, 0) = data.targets.labels(r, 0) == static_cast<float>(c) ? 1 : 0;
    }
    const Matrix scores = CopyMatrixAs<float>(probabilities.AsView().SliceColumns(c, 1));
    if (const auto ranking =
            ComputeRankingMetrics(scores.AsSpan(), {is_member, data.targets.weights})) {
      auc_sum += ranking->auc;
      metrics["auc"] = auc_sum / ++class_count;
    }
  }
}

Metrics ComputeTaskMetrics(const EvaluationData& data) {
  if (data.spec.task == Task::kQuantile) return ComputeQuantileMetrics(data);
  if (!HasClasses(data.spec.task)) return ComputeRegressionMetrics(data);
  const auto compute_metric = [&](Metric metric) {
    return ComputeDecisionMetric(data.spec, metric, data.logits, data.targets);
  };
  Metrics metrics = {{"f1", compute_metric(Metric::kF1)}};
  if (data.spec.task != Task::kMulticlass) {
    metrics.merge(ComputeSigmoidMetrics(data));
    return metrics;
  }
  metrics["accuracy"] = compute_metric(Metric::kAccuracy);
  // The AUC sorts the rows once for each class, so it is computed only if it is the target metric.
  if (data.spec.metric == Metric::kAuc) AddMacroAuc(data, metrics);
  return metrics;
}

/// Returns the task's metrics, plus this head's `average_loss` and `loss`.
Metrics ComputePartMetrics(const EvaluationData& data, std::span<const size_t> batch_sizes) {
  Metrics metrics = ComputeTaskMetrics(data);
  double total_loss = 0;
  double reduced_loss = 0;
  for (size_t first_row = 0; const size_t batch_size : batch_sizes) {
    const double loss = ComputeLossInLabelUnits(data.SliceRows(first_row, batch_size));
    total_loss += loss;
    reduced_loss += loss * GetReductionFactor(data.spec, batch_size);
    first_row += batch_size;
  }
  const auto term_count = static_cast<double>(GetLossTermsPerRow(data.spec));
  metrics["average_loss"] =
      DivideOrZero(total_loss, term_count * SumRowWeights(data.targets.weights));
  metrics["loss"] = reduced_loss / static_cast<double>(batch_sizes.size());
  return metrics;
}

/// As ComputePartMetrics, but a regression or quantile loss is that of the predictions, which
/// differ from the logits by the log link, sorting and clamping.
Metrics ComputePredictionMetrics(const EvaluationData& data, std::span<const size_t> batch_sizes) {
  if (!IsStandardized(data.spec.task) || !HasBuiltInLink(data.spec))
    return ComputePartMetrics(data, batch_sizes);
  HeadSpec identity_spec = data.spec;
  identity_spec.has_log_link = false;
  return ComputePartMetrics({identity_spec, ApplyInverseLink(data.spec, data.logits), data.targets},
                            batch_sizes);
}

}  // namespace

Metrics Head::ComputeMetrics(ConstMatrixView logits, Targets targets,
                             std::span<const size_t> batch_sizes,
                             std::span<const double> regularization_losses) const {
  ValidateHeadShapes(*this, logits, targets);
  if (batch_sizes.empty()) batch_sizes = {&logits.rows, 1};
  if (const size_t row_count = std::reduce(batch_sizes.begin(), batch_sizes.end());
      row_count != logits.rows) {
    ThrowInputError("batch_sizes sum to {}; expected {}, the row count of the logits", row_count,
                    logits.rows);
  }
  double loss = std::reduce(regularization_losses.begin(), regularization_losses.end());
  Metrics metrics;
  if (!regularization_losses.empty()) metrics[MakeMetricKey("regularization_loss", name())] = loss;
  for (const HeadPart& part : parts()) {
    Metrics part_metrics =
        ComputePredictionMetrics({part.spec, part.Slice(logits), part.Slice(targets)}, batch_sizes);
    loss += part.spec.head_weight * part_metrics.at("loss");
    if (!is_multi_) part_metrics.erase("loss");
    for (const auto& [key, value] : part_metrics) metrics[MakeMetricKey(key, part.name)] = value;
  }
  metrics["loss"] = loss;
  return metrics;
}

Metrics Head::ComputeMetricsWithLoss(ConstMatrixView logits, Targets targets,
                                     std::span<const size_t> batch_sizes) const {
  Metrics metrics = ComputeMetrics(logits, targets, batch_sizes);
  double average = 0;
  for (const HeadPart& part : parts()) {
    average += part.spec.head_weight * metrics.at(MakeMetricKey("average_loss", part.name));
  }
  metrics["average_loss"] = average;
  return metrics;
}

}  // namespace adagrow
