#include "heads/head_diagnostics.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "heads/decision_rule.h"
#include "heads/single_head.h"
#include "support/alignment.h"

namespace adagrow {
namespace {

constexpr size_t kProbabilityBinCount = 10;
constexpr size_t kRegressionBinCount = 20;
constexpr size_t kResidualBinCount = 41;
constexpr size_t kMaxMisclassifications = 10;
/// A calibration bin of a numeric label averages at least this many rows, so it reveals no label.
constexpr size_t kMinRowsPerBin = 10;
/// Predictions are computed in blocks of this many logits.
constexpr size_t kLogitsPerBlock = size_t{1} << 18;
/// Numeric predictions are subsampled at a fixed stride to at most this many rows before sorting.
constexpr size_t kMaxSortedRows = 100'000;

class CalibrationAccumulator {
 public:
  explicit CalibrationAccumulator(size_t bin_count) : sums_(bin_count) {}

  void Add(size_t bin, double weight, double predicted, double observed) {
    sums_[bin].weight_fraction += weight;
    sums_[bin].predicted += weight * predicted;
    sums_[bin].observed += weight * observed;
    total_weight_ += weight;
  }

  void AddProbability(double weight, double probability, double observed) {
    if (std::isnan(probability)) return;
    const auto bin = static_cast<size_t>(probability * static_cast<double>(sums_.size()));
    Add(std::min(bin, sums_.size() - 1), weight, probability, observed);
  }

  /// Returns the non-empty bins.
  [[nodiscard]] std::vector<CalibrationBin> GetBins() const {
    std::vector<CalibrationBin> bins;
    for (const auto& [weight, predicted, observed] : sums_) {
      if (weight > 0)
        bins.push_back({weight / total_weight_, predicted / weight, observed / weight});
    }
    return bins;
  }

 private:
  std::vector<CalibrationBin> sums_;
  double total_weight_ = 0;
};

/// Total weights, keyed by (actual class, predicted class).
using ConfusionWeights = std::map<std::pair<size_t, size_t>, double>;

void FillConfusionMatrix(const ConfusionWeights& confusion_weights, size_t class_count,
                         HeadDiagnostics& out) {
  std::vector<double> weights(class_count);
  for (const auto& [pair, weight] : confusion_weights) weights[pair.first] += weight;
  out.classes.resize(class_count);
  std::ranges::iota(out.classes, 0);
  const bool shows_all_classes = class_count <= HeadDiagnostics::kMaxClasses;
  if (!shows_all_classes) {
    std::ranges::stable_sort(out.classes, std::greater{}, [&](size_t c) { return weights[c]; });
    out.classes.resize(HeadDiagnostics::kMaxClasses / 2);
    std::ranges::sort(out.classes);
  }
  const auto find_index = [&](size_t c) {
    return static_cast<size_t>(std::ranges::find(out.classes, c) - out.classes.begin());
  };
  const size_t size = out.classes.size() + (shows_all_classes ? 0 : 1);
  out.confusion.assign(size, std::vector<double>(size));
  for (const auto& [pair, weight] : confusion_weights) {
    out.confusion[find_index(pair.first)][find_index(pair.second)] += weight;
    if (!shows_all_classes && pair.first != pair.second)
      out.misclassifications.push_back({pair.first, pair.second, weight});
  }
  std::ranges::stable_sort(out.misclassifications, std::greater{}, &ConfusionCell::weight);
  out.misclassifications.resize(std::min(out.misclassifications.size(), kMaxMisclassifications));
}

/// Returns the probability column whose calibration is measured for `label_column`.
size_t GetCalibrationColumn(const HeadSpec& spec, std::span<const float> logits,
                            size_t label_column) {
  if (spec.task == Task::kMultilabel) return label_column;
  return spec.task == Task::kBinary ? 1 : ArgMax(logits);
}

HeadDiagnostics ComputeClassificationDiagnostics(const HeadSpec& spec, ConstMatrixView logits,
                                                 Targets targets) {
  CalibrationAccumulator calibration(kProbabilityBinCount);
  ConfusionWeights confusion_weights;
  const size_t block_row_count = std::max<size_t>(1, kLogitsPerBlock / logits.columns);
  for (size_t first_row = 0; first_row < logits.rows; first_row += block_row_count) {
    const ConstMatrixView block_logits =
        logits.SliceRows(first_row, std::min(block_row_count, logits.rows - first_row));
    const Array2D<double> probabilities = PredictValues(spec, block_logits);
    const Array2D<uint8_t> decisions = ApplyDecisionRule(spec, block_logits);
    for (size_t r = 0; r < block_logits.rows; ++r) {
      for (size_t c = 0; c < targets.labels.columns; ++c) {
        const double weight = targets.weights(first_row + r, c);
        const auto label = static_cast<size_t>(targets.labels(first_row + r, c));
        if (weight <= 0) continue;
        const size_t calibration_column = GetCalibrationColumn(spec, block_logits.GetRow(r), c);
        const bool is_multilabel = spec.task == Task::kMultilabel;
        const bool is_observed = label == (is_multilabel ? 1 : calibration_column);
        calibration.AddProbability(weight, probabilities(r, calibration_column),
                                   static_cast<double>(is_observed));
        confusion_weights[{label, is_multilabel ? decisions(r, c)
                                                : ArgMax(decisions.AsView().GetRow(r))}] += weight;
      }
    }
  }
  HeadDiagnostics out{.calibration = calibration.GetBins()};
  FillConfusionMatrix(confusion_weights, spec.task == Task::kMulticlass ? spec.dimension : 2, out);
  return out;
}

struct WeightedPrediction {
  double predicted;
  double observed;
  double weight;

  [[nodiscard]] double absolute_error() const { return std::abs(observed - predicted); }
};

/// Pairs column `column` of the predictions with the first label column.
std::vector<WeightedPrediction> SampleWeightedPredictions(const HeadSpec& spec,
                                                          ConstMatrixView logits, Targets targets,
                                                          size_t column) {
  std::vector<WeightedPrediction> outcomes;
  const size_t stride = (logits.rows / kMaxSortedRows) + 1;
  const Array2D<double> values = PredictValues(
      spec,
      {logits.data, RoundUp(logits.rows, stride) / stride, logits.columns, logits.stride * stride});
  for (size_t r = 0; r < values.rows(); ++r) {
    const WeightedPrediction outcome{
        values(r, column), GetLabelScaler(spec, 0).Unstandardize(targets.labels(r * stride, 0)),
        targets.weights(r * stride, 0)};
    if (outcome.weight > 0 && std::isfinite(outcome.absolute_error())) outcomes.push_back(outcome);
  }
  return outcomes;
}

void FillResidualHistogram(std::vector<WeightedPrediction> outcomes, HeadDiagnostics& out) {
  const auto percentile_98 = outcomes.begin() + (std::ssize(outcomes) * 98 / 100);
  std::ranges::nth_element(outcomes, percentile_98, {}, &WeightedPrediction::absolute_error);
  const double magnitude =
      std::pow(10, std::floor(std::log10(std::max(percentile_98->absolute_error(), 1e-300))));
  out.residual_range =
      std::max(std::ceil(percentile_98->absolute_error() / magnitude), 1.0) * magnitude;
  out.residuals.resize(kResidualBinCount);
  double total_weight = 0;
  for (const auto& [predicted, observed, weight] : outcomes) {
    const double position =
        (((observed - predicted) / out.residual_range) + 1) / 2 * kResidualBinCount;
    out.residuals[static_cast<size_t>(std::clamp(position, 0.0, kResidualBinCount - 1.0))] +=
        weight;
    total_weight += weight;
  }
  for (double& fraction : out.residuals) fraction /= total_weight;
}

std::vector<CalibrationBin> ComputeQuantileCoverage(const HeadSpec& spec, ConstMatrixView logits,
                                                    Targets targets) {
  CalibrationAccumulator calibration(spec.quantiles.size());
  for (size_t q = 0; q < spec.quantiles.size(); ++q) {
    for (const auto& [predicted, observed, weight] :
         SampleWeightedPredictions(spec, logits, targets, q))
      calibration.Add(q, weight, spec.quantiles[q], observed <= predicted ? 1 : 0);
  }
  return calibration.GetBins();
}

HeadDiagnostics ComputeRegressionDiagnostics(const HeadSpec& spec, ConstMatrixView logits,
                                             Targets targets) {
  const auto median_quantile =
      std::ranges::min_element(spec.quantiles, {}, [](double q) { return std::abs(q - 0.5); });
  std::vector<WeightedPrediction> outcomes = SampleWeightedPredictions(
      spec, logits, targets, static_cast<size_t>(median_quantile - spec.quantiles.begin()));
  HeadDiagnostics out;
  if (outcomes.size() < kMinRowsPerBin) return out;
  if (spec.task == Task::kQuantile && !IsMedian(spec)) {
    out.calibration = ComputeQuantileCoverage(spec, logits, targets);
  } else {
    std::ranges::stable_sort(outcomes, {}, &WeightedPrediction::predicted);
    const size_t bin_count = std::min(kRegressionBinCount, outcomes.size() / kMinRowsPerBin);
    CalibrationAccumulator calibration(bin_count);
    for (size_t i = 0; const auto& [predicted, observed, weight] : outcomes)
      calibration.Add(i++ * bin_count / outcomes.size(), weight, predicted, observed);
    out.calibration = calibration.GetBins();
  }
  FillResidualHistogram(std::move(outcomes), out);
  return out;
}

}  // namespace

std::vector<HeadDiagnostics> ComputeHeadDiagnostics(const Head& head, ConstMatrixView logits,
                                                    Targets targets) {
  std::vector<HeadDiagnostics> diagnostics;
  for (const HeadPart& part : head.parts()) {
    const auto diagnose = HasClasses(part.spec.task) ? ComputeClassificationDiagnostics
                                                     : ComputeRegressionDiagnostics;
    diagnostics.push_back(diagnose(part.spec, part.Slice(logits), part.Slice(targets)));
  }
  return diagnostics;
}

}  // namespace adagrow
