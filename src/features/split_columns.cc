#include "features/split_columns.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "features/data_splitter.h"
#include "features/identifier_detection.h"
#include "heads/metrics.h"
#include "support/text.h"

namespace adagrow {
namespace {

constexpr size_t kMinEntityIdCount = 10;
constexpr size_t kMinEntityCategoryCount = 30;

/// Whether `groups`, which count from 0, are at least `min_count`, none dominant, and often repeat.
bool AreEntities(std::span<const uint32_t> groups, size_t min_count) {
  std::vector<size_t> sizes(std::ranges::max(groups) + 1);
  for (const uint32_t group : groups) ++sizes[group];
  return sizes.size() >= min_count && 3 * std::ranges::max(sizes) <= groups.size() &&
         10 * sizes.size() <= 8 * groups.size();
}

/// A one-way analysis of variance.
struct VarianceAnalysis {
  double explained_fraction = 0;  ///< The adjusted R².
  double z_score = 0;
};

VarianceAnalysis AnalyzeVariance(std::span<const uint32_t> groups, std::span<const float> labels) {
  const auto row_count = static_cast<double>(labels.size());
  const double mean = std::reduce(labels.begin(), labels.end(), 0.0) / row_count;
  Array2D<double> sums(std::ranges::max(groups) + 1, 2);
  double total_squares = 0;
  for (size_t row = 0; row < labels.size(); ++row) {
    sums(groups[row], 0) += 1;
    sums(groups[row], 1) += labels[row] - mean;
    total_squares += std::pow(labels[row] - mean, 2);
  }
  double between_squares = 0;
  for (size_t group = 0; group < sums.rows(); ++group)
    between_squares += DivideOrZero(std::pow(sums(group, 1), 2), sums(group, 0));
  const auto degrees = static_cast<double>(sums.rows() - 1);
  const double variance = DivideOrZero(total_squares, row_count - 1);
  const double excess = DivideOrZero(between_squares, variance) - degrees;
  return {.explained_fraction = DivideOrZero(excess, row_count - 1 - degrees),
          .z_score = DivideOrZero(excess, std::sqrt(2 * degrees))};
}

/// Returns each row's period, of up to 20 with about equally many rows.
std::vector<uint32_t> AssignPeriods(const std::vector<double>& times) {
  constexpr size_t kPeriodCount = 20;
  std::vector<double> sorted = times;
  std::ranges::sort(sorted);
  std::vector<double> starts;
  for (size_t i = 1; i < kPeriodCount; ++i)
    starts.push_back(sorted[i * sorted.size() / kPeriodCount]);
  std::vector<double> periods;
  periods.reserve(times.size());
  for (const double time : times)
    periods.push_back(static_cast<double>(std::ranges::upper_bound(starts, time) - starts.begin()));
  return RenumberGroups(periods);
}

bool IsTimeColumn(const ColumnSpec& spec) {
  if (spec.kind != ColumnKind::kNumeric) return spec.kind == ColumnKind::kDate;
  const std::string name = FoldCase(spec.name);
  const double median = spec.scalers.front().median;
  if (name == "year") return median >= 1900 && median <= 2100;
  const auto is_unix_time = [](double seconds) { return seconds >= 5e8 && seconds <= 4e9; };
  return (name.contains("time") || name.contains("date") || name == "ts" ||
          name.ends_with("_at")) &&
         (is_unix_time(median) || is_unix_time(median / 1000));
}

/// Keeps the column that explains the largest fraction of the labels' variance.
struct BestSplitColumn {
  std::optional<SplitColumn> column;
  double explained_fraction = -HUGE_VAL;

  void Offer(SplitColumn candidate, const VarianceAnalysis& analysis) {
    if (analysis.explained_fraction <= explained_fraction) return;
    explained_fraction = analysis.explained_fraction;
    column = std::move(candidate);
  }
};

}  // namespace

std::vector<SplitColumn> ReadEntityIds(const Table& table,
                                       const std::vector<std::string>& target_names) {
  const std::vector<const Column*> targets = table.FindColumns(target_names);
  std::vector<SplitColumn> columns;
  for (const Column& column : table.columns()) {
    if (!IsIdColumnName(column.name()) || std::ranges::contains(targets, &column)) continue;
    std::vector<double> keys = ReadGroupIds(column);
    if (AreEntities(RenumberGroups(keys), kMinEntityIdCount))
      columns.emplace_back(ValidationScheme::kGroup, column.name(), std::move(keys));
  }
  return columns;
}

std::vector<SplitColumn> SelectSplitColumns(std::vector<SplitColumn> entity_ids,
                                            const FeaturePipeline& pipeline,
                                            const Features& features,
                                            std::span<const float> labels) {
  constexpr double kMinZScore = 4;
  constexpr uint32_t kMinPeriodCount = 3;
  BestSplitColumn time;
  BestSplitColumn entity;
  for (SplitColumn& column : entity_ids) {
    const VarianceAnalysis analysis = AnalyzeVariance(RenumberGroups(column.keys), labels);
    entity.Offer(std::move(column), analysis);
  }
  std::vector<double> keys;
  for (size_t i = 0; i < pipeline.columns().size(); ++i) {
    const ColumnSpec& spec = pipeline.columns()[i];
    keys.clear();
    if (IsTimeColumn(spec)) {
      for (size_t row = 0; row < labels.size(); ++row)
        keys.push_back(features.numeric(row, pipeline.GetNumericFeatureIndex(i)));
      const std::vector<uint32_t> periods = AssignPeriods(keys);
      if (std::ranges::max(periods) + 1 >= kMinPeriodCount)
        time.Offer({ValidationScheme::kTime, spec.name, keys}, AnalyzeVariance(periods, labels));
    } else if (spec.kind == ColumnKind::kCategorical &&
               spec.vocabulary.size() >= kMinEntityCategoryCount) {
      for (size_t row = 0; row < labels.size(); ++row) {  // Each rare value is its own group.
        const int32_t code = features.categorical(row, pipeline.GetFeatureIndices(i).categorical);
        keys.push_back(code > 0 ? code : -1 - static_cast<double>(row));
      }
      const std::vector<uint32_t> groups = RenumberGroups(keys);
      const VarianceAnalysis analysis = AnalyzeVariance(groups, labels);
      if (AreEntities(groups, kMinEntityCategoryCount) && analysis.z_score >= kMinZScore)
        entity.Offer({ValidationScheme::kGroup, spec.name, keys}, analysis);
    }
  }
  std::vector<SplitColumn> columns;
  if (time.column) columns.push_back(*std::move(time.column));
  if (entity.column) columns.push_back(*std::move(entity.column));
  return columns;
}

}  // namespace adagrow
