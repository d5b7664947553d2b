#include "features/label_scaling.h"

#include <algorithm>
#include <cmath>

#include "heads/single_head.h"

namespace adagrow {
namespace {

/// Returns the weighted mean and standard deviation of column `c`. Zero-weight rows have no effect.
LabelScaler FitLabelStandardization(const Array2D<double>& labels, const Array2D<double>& weights,
                                    size_t c) {
  const auto sum = [&](auto value) {
    long double total = 0;
    for (size_t r = 0; r < labels.rows(); ++r) {
      if (weights(r, c) > 0) total += weights(r, c) * value(static_cast<long double>(labels(r, c)));
    }
    return total;
  };
  const long double total_weight = sum([](long double) { return 1.0L; });
  if (total_weight == 0) return {};
  const long double mean = sum([](long double y) { return y; }) / total_weight;
  const long double variance =
      sum([&](long double y) { return (y - mean) * (y - mean); }) / total_weight;
  const auto scale = static_cast<double>(std::sqrt(variance));
  return {.mean = static_cast<double>(mean), .scale = scale > 0 ? scale : 1};
}

using WeightedValues = std::vector<std::pair<double, double>>;

/// Requires non-empty `values`, which it sorts.
double ComputeWeightedMedian(WeightedValues& values) {
  std::ranges::sort(values);
  double remaining_weight = 0;
  for (const auto& entry : values) remaining_weight += entry.second / 2;
  for (const auto& [value, weight] : values) {
    remaining_weight -= weight;
    if (remaining_weight <= 0) return value;
  }
  return values.back().first;
}

/// Returns the median, and the root mean square of the deviations from it after clipping them at a
/// multiple of the median nonzero deviation.
std::optional<LabelScaler> FitRobustStandardization(const Array2D<double>& labels,
                                                    const Array2D<double>& weights) {
  constexpr double kMaxRelativeDeviation = 10;
  WeightedValues values;
  double total_weight = 0;
  for (size_t r = 0; r < labels.rows(); ++r) {
    if (weights(r, 0) > 0) total_weight += values.emplace_back(labels(r, 0), weights(r, 0)).second;
  }
  const double median = ComputeWeightedMedian(values);
  for (auto& entry : values) entry.first = std::abs(entry.first - median);
  std::erase_if(values, [](const auto& entry) { return entry.first == 0; });
  if (values.empty()) return {};
  const double unit = ComputeWeightedMedian(values);
  double squares = 0;
  for (const auto& [deviation, weight] : values)
    squares += weight * std::pow(std::min(deviation / unit, kMaxRelativeDeviation), 2);
  return LabelScaler{.mean = median, .scale = unit * std::sqrt(squares / total_weight)};
}

/// Whether enough labels were seen that a negative one is unlikely.
bool IsClearlyNonNegative(const Array2D<double>& labels, const Array2D<double>& weights, size_t c) {
  constexpr size_t kMinRowCount = 30;
  size_t row_count = 0;
  for (size_t r = 0; r < labels.rows(); ++r) {
    if (weights(r, c) == 0) continue;
    if (labels(r, c) < 0) return false;
    ++row_count;
  }
  return row_count >= kMinRowCount;
}

}  // namespace

void FitLabelScaling(const Array2D<double>& labels, const Array2D<double>& weights,
                     HeadSpec& spec) {
  constexpr double kMaxScaleRatio = 3;
  for (size_t c = 0; c < labels.columns(); ++c) {
    LabelScaler scaler = FitLabelStandardization(labels, weights, c);
    if (spec.task == Task::kQuantile) {
      const std::optional<LabelScaler> robust = FitRobustStandardization(labels, weights);
      if (robust && scaler.scale > kMaxScaleRatio * robust->scale) scaler = *robust;
    }
    spec.label_mean.push_back(scaler.mean);
    spec.label_scale.push_back(scaler.scale);
    if (IsClearlyNonNegative(labels, weights, c)) spec.non_negative_columns.push_back(c);
  }
}

std::optional<HeadSpec> ProposeLabelScaling(const Array2D<double>& labels,
                                            const Array2D<double>& weights, const HeadSpec& spec) {
  // An exponential distribution has a coefficient of variation of 1.
  constexpr double kMinCoefficientOfVariation = 1.2;
  if (spec.label_scale.size() != 1) return {};
  const auto [mean, deviation] = FitLabelStandardization(labels, weights, 0);
  HeadSpec proposal = spec;
  if (spec.task == Task::kQuantile) {
    if (deviation == spec.label_scale.front()) return {};
    proposal.label_mean = {mean};
    proposal.label_scale = {deviation};
    return proposal;
  }
  if (spec.metric || !IsNonNegative(spec, 0) || mean == 0 ||
      deviation < kMinCoefficientOfVariation * mean)
    return {};
  proposal.has_log_link = true;
  proposal.label_mean = {0};
  proposal.label_scale = {mean};
  return proposal;
}

bool ClipQuantileOutliers(const Head& head, Labels& labels) {
  constexpr float kMinBound = 30;
  constexpr float kMaxPriorMultiple = 4;
  bool has_changed = false;
  for (const HeadPart& part : head.parts()) {
    if (part.spec.task != Task::kQuantile || part.spec.label_scale.empty()) continue;
    float bound = kMinBound;
    const std::vector<float> prior = head.ComputePrior(labels.AsView());
    for (const float quantile : std::span(prior).subspan(part.logit_offset, part.dimension))
      bound = std::max(bound, kMaxPriorMultiple * std::abs(quantile));
    for (size_t r = 0; r < labels.values.rows(); ++r) {
      float& label = labels.values(r, part.label_offset);
      has_changed = has_changed || std::abs(label) > bound;
      label = std::clamp(label, -bound, bound);
    }
  }
  return has_changed;
}

}  // namespace adagrow
