#include "heads/running_metrics.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "heads/metrics.h"
#include "heads/single_head.h"
#include "kernels/random.h"

namespace adagrow {
namespace {

// Bins are uniform in logit space, so that probabilities near 0 are resolved as finely as others.
constexpr double kMaxHistogramLogit = 32;
constexpr double kBinsPerLogitUnit = 2048;
constexpr auto kHistogramBinCount = static_cast<size_t>(2 * kMaxHistogramLogit * kBinsPerLogitUnit);
constexpr double kCalibrationGroupCount = 20;

constexpr auto kMeanMetricNames = std::to_array<std::string_view>(
    {"average_loss", "accuracy", "mae", "rmse", "coverage", "label/mean", "prediction/mean"});

std::string MakePartMetricKey(std::string_view metric, const HeadPart& part) {
  return std::string(metric) + (part.name.empty() ? "" : "/" + part.name);
}

size_t GetMaxSampleRows(const Head& head) {
  const size_t width = head.dimension() + (2 * head.label_width());
  return std::clamp<size_t>((size_t{1} << 24) / width, size_t{1} << 14, size_t{1} << 20);
}

}  // namespace

Metrics ComputeGroupAuc(const Head& head, ConstMatrixView logits, Targets targets,
                        std::span<const uint64_t> user_keys) {
  std::vector<size_t> order(user_keys.size());
  std::ranges::iota(order, 0);
  std::erase_if(order, [&](size_t row) { return user_keys[row] == 0; });
  std::ranges::stable_sort(order, {}, [&](size_t row) { return user_keys[row]; });
  Metrics metrics;
  for (const HeadPart& part : head.parts()) {
    if (part.spec.task != Task::kBinary) continue;
    Matrix sorted(3, order.size());
    for (size_t i = 0; i < order.size(); ++i) {
      sorted(0, i) = logits(order[i], part.logit_offset);
      sorted(1, i) = targets.labels(order[i], part.label_offset);
      sorted(2, i) = targets.weights(order[i], part.label_offset);
    }
    double weighted_auc_sum = 0;
    double total_weight = 0;
    double user_count = 0;
    for (size_t begin = 0, end = 0; begin < order.size(); begin = end) {
      while (end < order.size() && user_keys[order[end]] == user_keys[order[begin]]) ++end;
      const Targets user_targets{{&sorted(1, begin), end - begin, 1},
                                 {&sorted(2, begin), end - begin, 1}};
      const auto ranking = ComputeRankingMetrics({&sorted(0, begin), end - begin}, user_targets);
      if (!ranking) continue;
      weighted_auc_sum += SumRowWeights(user_targets.weights) * ranking->auc;
      total_weight += SumRowWeights(user_targets.weights);
      ++user_count;
    }
    if (user_count > 0) metrics[MakePartMetricKey("gauc", part)] = weighted_auc_sum / total_weight;
    metrics[MakePartMetricKey("gauc_users", part)] = user_count;
  }
  return metrics;
}

RunningMetrics::RunningMetrics(Head head)
    : head_(std::move(head)),
      sample_(head_.dimension(), head_.label_width(), GetMaxSampleRows(head_)),
      user_sample_(sample_) {
  for (const HeadPart& part : head_.parts()) {
    HeadSpec single_spec = part.spec;
    single_spec.head_weight = 1;
    accumulators_.push_back(
        {.head = Head(std::move(single_spec)),
         .bins = std::vector<Bin>(part.spec.task == Task::kBinary ? 2 * kHistogramBinCount : 0)});
  }
}

void RunningMetrics::Add(ConstMatrixView logits, Targets targets,
                         std::span<const uint64_t> user_keys) {
  for (size_t row = 0; row < logits.rows; ++row) {
    sample_.Add(DeriveSeed(0, row_count_++), logits, targets, row);
    if (!user_keys.empty() && user_keys[row] != 0)
      user_sample_.Add(user_keys[row], logits, targets, row);
  }
  for (size_t i = 0; const HeadPart& head_part : head_.parts()) {
    HeadAccumulator& part = accumulators_[i++];
    const Targets part_targets = head_part.Slice(targets);
    const double weight = SumRowWeights(part_targets.weights);
    if (weight == 0) continue;
    part.weight += weight;
    const Metrics metrics = part.head.ComputeMetrics(head_part.Slice(logits), part_targets);
    for (const std::string_view name : kMeanMetricNames) {
      const auto found = metrics.find(MakePartMetricKey(name, head_part));
      if (found == metrics.end()) continue;
      part.sums[std::string(name)] += weight * std::pow(found->second, name == "rmse" ? 2 : 1);
    }
    for (size_t row = 0; !part.bins.empty() && row < logits.rows; ++row) {
      const double logit = logits(row, head_part.logit_offset);
      const double interval = std::fmin(
          std::fmax((logit + kMaxHistogramLogit) * kBinsPerLogitUnit, 0), kHistogramBinCount - 1);
      Bin& bin = part.bins[(2 * static_cast<size_t>(interval)) +
                           (part_targets.labels(row, 0) > 0.5F ? 1 : 0)];
      bin.weight += part_targets.weights(row, 0);
      bin.weighted_logit_sum += part_targets.weights(row, 0) * logit;
    }
  }
}

Metrics RunningMetrics::ComputeHistogramMetrics(const HeadAccumulator& part) const {
  const HeadPart& head_part = part.head.parts().front();
  std::vector<float> rows;  // A (logit, label, weight) row for each class of each non-empty bin.
  std::array<double, 2> class_totals{};
  std::vector<double> group_errors(static_cast<size_t>(kCalibrationGroupCount) + 1);
  double tied_pair_weight = 0;
  for (size_t bin_index = 0; bin_index < part.bins.size(); bin_index += 2) {
    const Bin& negative = part.bins[bin_index];
    const Bin& positive = part.bins[bin_index + 1];
    const double weight = negative.weight + positive.weight;
    if (weight == 0) continue;
    const double logit = (negative.weighted_logit_sum + positive.weighted_logit_sum) / weight;
    group_errors[static_cast<size_t>(kCalibrationGroupCount * (class_totals[0] + class_totals[1]) /
                                     part.weight)] +=
        (weight / (1 + std::exp(-logit))) - positive.weight;
    tied_pair_weight += negative.weight * positive.weight;
    for (const size_t label : {0, 1}) {
      const double class_weight = part.bins[bin_index + label].weight;
      class_totals.at(label) += class_weight;
      for (const double value : {logit, static_cast<double>(label), class_weight / part.weight})
        rows.push_back(static_cast<float>(value));
    }
  }
  Metrics metrics;
  if (sample_.sampling_fraction() < 1) {
    const ConstMatrixView table{rows.data(), rows.size() / 3, 3};
    metrics = part.head.ComputeMetrics(table.SliceColumns(0, 1),
                                       {table.SliceColumns(1, 1), table.SliceColumns(2, 1)});
    // Only pairs within one bin can be misranked, and each is counted as half correct.
    metrics[MakePartMetricKey("auc_error_bound", head_part)] =
        DivideOrZero(tied_pair_weight / 2, class_totals[0] * class_totals[1]);
  }
  for (const double value : group_errors)
    metrics[MakePartMetricKey("calibration_error", head_part)] += std::abs(value) / part.weight;
  if (class_totals[1] > 0)
    metrics[MakePartMetricKey("calibration", head_part)] =
        part.sums.at("prediction/mean") / class_totals[1];
  return metrics;
}

Metrics RunningMetrics::ComputeMetrics(std::span<const double> weight_factors) const {
  const bool is_complete = sample_.sampling_fraction() == 1;
  Metrics metrics = head_.ComputeMetricsWithLoss(sample_.logits(), sample_.targets());
  double loss = 0;
  double average_loss = 0;
  for (size_t i = 0; i < accumulators_.size(); ++i) {
    const HeadAccumulator& part = accumulators_[i];
    const HeadPart& head_part = head_.parts()[i];
    if (!part.bins.empty() && part.weight > 0) {
      for (const auto& [key, value] : ComputeHistogramMetrics(part)) metrics[key] = value;
    } else if (!is_complete) {
      metrics["sampled_rows"] = static_cast<double>(sample_.keys().size());
    }
    for (const auto& [name, sum] : is_complete ? Metrics{} : part.sums)
      metrics[MakePartMetricKey(name, head_part)] =
          std::pow(sum / part.weight, name == "rmse" ? 0.5 : 1);
    const double average = metrics.at(MakePartMetricKey("average_loss", head_part));
    const double part_loss = average * static_cast<double>(GetLossTermsPerRow(head_part.spec)) *
                             part.weight * weight_factors[i] *
                             GetReductionFactor(head_part.spec, row_count_);
    if (head_.is_multi()) metrics[MakePartMetricKey("loss", head_part)] = part_loss;
    loss += head_part.spec.head_weight * part_loss;
    average_loss += head_part.spec.head_weight * average;
  }
  metrics["loss"] = loss;
  metrics["average_loss"] = average_loss;
  if (user_sample_.keys().empty()) return metrics;
  metrics.merge(
      ComputeGroupAuc(head_, user_sample_.logits(), user_sample_.targets(), user_sample_.keys()));
  metrics["gauc_user_share"] = user_sample_.sampling_fraction();
  return metrics;
}

}  // namespace adagrow
