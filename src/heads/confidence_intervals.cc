#include "heads/confidence_intervals.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

namespace adagrow {
namespace {

/// Returns the range of the metric `key`, or nullopt if it does not measure a model's quality.
std::optional<ConfidenceInterval> GetMetricRange(std::string_view key) {
  const std::string_view name = key.substr(0, key.find('/'));
  const auto is_one_of = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::contains(names, name);
  };
  if (is_one_of({"accuracy", "auc", "auc_precision_recall", "average_precision", "coverage", "f1",
                 "precision", "recall"}))
    return ConfidenceInterval{0, 1};
  if (is_one_of({"average_loss", "mae", "pinball_loss", "rmse"}))
    return ConfidenceInterval{0, HUGE_VAL};
  if (name == "r2") return ConfidenceInterval{-HUGE_VAL, 1};
  return {};
}

/// The 97.5% quantile of Student's t distribution, by its Cornish-Fisher expansion.
double ComputeStudentQuantile(double degrees) {
  return 1.96 + ((2.372 + ((2.823 + (2.556 / degrees)) / degrees)) / degrees);
}

}  // namespace

std::map<std::string, ConfidenceInterval> ComputeConfidenceIntervals(
    const Head& head, ConstMatrixView logits, Targets targets, std::span<const uint32_t> blocks) {
  std::set<uint32_t> weighted_blocks;
  for (size_t row = 0; row < blocks.size(); ++row) {
    if (std::ranges::max(targets.weights.GetRow(row)) > 0) weighted_blocks.insert(blocks[row]);
  }
  if (weighted_blocks.size() < 2) return {};
  std::map<std::string, std::vector<double>> replicates;
  for (const uint32_t block : weighted_blocks) {
    Matrix weights = ToMatrix(targets.weights);
    for (size_t row = 0; row < blocks.size(); ++row) {
      if (blocks[row] == block) std::ranges::fill(weights.AsView().GetRow(row), 0.F);
    }
    for (const auto& [key, value] : head.ComputeMetricsWithLoss(logits, {targets.labels, weights}))
      replicates[key].push_back(value);
  }
  const auto count = static_cast<double>(weighted_blocks.size());
  std::map<std::string, ConfidenceInterval> intervals;
  for (const auto& [key, estimate] : head.ComputeMetricsWithLoss(logits, targets)) {
    const std::vector<double>& values = replicates[key];
    const std::optional<ConfidenceInterval> range = GetMetricRange(key);
    if (!range || values.size() < weighted_blocks.size()) continue;
    const double mean = std::reduce(values.begin(), values.end()) / count;
    double norm = 0;
    for (const double value : values) norm = std::hypot(norm, value - mean);
    const double margin = ComputeStudentQuantile(count - 1) * norm * std::sqrt((count - 1) / count);
    if (!std::isfinite(margin)) continue;
    // A custom loss may be negative.
    intervals[key] = {
        estimate < range->lower ? estimate - margin : std::max(range->lower, estimate - margin),
        std::min(range->upper, estimate + margin)};
  }
  return intervals;
}

}  // namespace adagrow
