#include "distill/row_synthesizer.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>
#include <unordered_map>

#include "features/cell_parser.h"
#include "features/sentinel_values.h"
#include "kernels/blas1.h"
#include "kernels/matmul.h"
#include "support/checksum.h"

namespace adagrow {
namespace {

constexpr size_t kNeighborCount = 8;
constexpr float kMaxReplaceProbability = 0.7F;
/// The fraction of replaced cells that come from a random row instead of a neighbor.
constexpr float kRandomDonorProbability = 0.15F;
constexpr float kInterpolationProbability = 0.5F;
/// The probability of an out-of-vocabulary category, so the student learns the teacher's response.
constexpr float kUnseenProbability = 0.005F;
/// Out-of-vocabulary categories vary, since a teacher that hashes ids distinguishes them.
constexpr size_t kUnseenValueCount = 256;
/// Each vocabulary entry that the table lacks also gets kUnseenProbability, up to this total.
constexpr float kMaxAbsentProbability = 0.1F;
constexpr size_t kMinContinuousValues = 50;

/// Returns one point per row: the numeric features, followed by 8 values of ±0.25 per categorical
/// column, derived from a hash of its code.
Matrix EmbedRows(const Features& features) {
  constexpr size_t kSignCount = 8;
  const size_t numeric_count = features.numeric.columns();
  Matrix points(features.numeric.rows(),
                std::max<size_t>(1, numeric_count + (kSignCount * features.categorical.columns())));
  CopyRows(features.numeric, points.AsView().SliceColumns(0, numeric_count));
  for (size_t r = 0; r < points.rows(); ++r) {
    for (size_t j = 0; j < features.categorical.columns(); ++j) {
      const uint64_t bits = DeriveSeed(j, static_cast<uint64_t>(features.categorical(r, j)));
      for (size_t k = 0; k < kSignCount; ++k)
        points(r, numeric_count + (j * kSignCount) + k) = ((bits >> k) & 1) != 0 ? 0.25F : -0.25F;
    }
  }
  return points;
}

/// Returns each row's nearest neighbors within a random pool, whose size keeps the time linear.
Array2D<uint32_t> FindNearestNeighbors(const Matrix& points, Random& random) {
  constexpr size_t kBlockRows = 512;
  const size_t row_count = points.rows();
  const size_t pool_row_count =
      std::min(row_count,
               std::clamp<size_t>(20'000'000'000 / row_count / (100 + points.columns()), 64, 8192));
  std::vector<size_t> order(row_count);
  std::ranges::iota(order, 0);
  Matrix pool(pool_row_count, points.columns());
  Matrix products(kBlockRows, pool_row_count);
  std::vector<float> half_squared_norms(pool_row_count);
  Array2D<uint32_t> neighbors(row_count, std::min(kNeighborCount, pool_row_count - 1));
  std::vector<std::pair<float, size_t>> nearest(neighbors.columns());
  for (size_t first_row = 0; first_row < row_count && !nearest.empty(); first_row += kBlockRows) {
    for (size_t i = 0; i < pool_row_count; ++i)
      std::swap(order[i], order[i + random.SampleIndex(row_count - i)]);
    GatherRows(points, std::span(order).first(pool_row_count), pool);
    for (size_t i = 0; i < pool_row_count; ++i)
      half_squared_norms[i] = static_cast<float>(
          ComputeDotProduct(pool.AsView().GetRow(i), pool.AsView().GetRow(i)) / 2);
    const size_t block_row_count = std::min(kBlockRows, row_count - first_row);
    MultiplyByTransposed(points.AsView().SliceRows(first_row, block_row_count), pool,
                         products.AsView().SliceRows(0, block_row_count));
    for (size_t r = 0; r < block_row_count; ++r) {
      std::ranges::fill(nearest, std::pair(HUGE_VALF, first_row + r));
      for (size_t i = 0; i < pool_row_count; ++i) {
        // Half the squared distance, minus a term that is constant for row `r`.
        const float distance = half_squared_norms[i] - products(r, i);
        if (distance >= nearest.front().first || order[i] == first_row + r) continue;
        std::ranges::pop_heap(nearest);
        nearest.back() = {distance, order[i]};
        std::ranges::push_heap(nearest);
      }
      for (size_t k = 0; k < nearest.size(); ++k)
        neighbors(first_row + r, k) = static_cast<uint32_t>(nearest[k].second);
    }
  }
  return neighbors;
}

/// Returns the fraction of rows that have a duplicate.
double ComputeDuplicateFraction(const Features& features) {
  const size_t row_count = features.numeric.rows();
  std::unordered_map<uint64_t, size_t> counts;
  for (size_t r = 0; r < row_count; ++r) {
    ++counts[Checksum()
                 .AddValues(features.numeric.AsView().GetRow(r))
                 .AddValues(features.categorical.AsView().GetRow(r))
                 .value()];
  }
  const auto unique_count =
      std::ranges::count_if(counts, [](const auto& row) { return row.second == 1; });
  return 1 - (static_cast<double>(unique_count) / static_cast<double>(row_count));
}

std::vector<std::string_view> FindAbsentValues(const Vocabulary& vocabulary,
                                               Array2DView<const int32_t> codes) {
  std::vector<bool> occurs(1 + vocabulary.size());
  for (size_t r = 0; r < codes.rows; ++r) occurs[static_cast<size_t>(codes(r, 0))] = true;
  std::vector<std::string_view> absent;
  for (size_t i = 0; i < vocabulary.size(); ++i) {
    if (!occurs[1 + i]) absent.emplace_back(vocabulary.entries()[i]);
  }
  return absent;
}

}  // namespace

RowSynthesizer::RowSynthesizer(const Table& table, const FeaturePipeline& pipeline,
                               const Features& features, uint64_t seed)
    : table_(table),
      random_(seed),
      continuous_columns_(table.columns().size()),
      absent_values_(table.columns().size()),
      neighbors_(FindNearestNeighbors(EmbedRows(features), random_)),
      duplicate_probability_(std::min(0.5, ComputeDuplicateFraction(features))) {
  const std::vector<const Column*> input_columns = pipeline.FindColumns(table);
  for (size_t i = 0; i < input_columns.size(); ++i) {
    const ColumnSpec& spec = pipeline.columns()[i];
    // A declared feature may reject a value that never occurred in its column.
    if (spec.kind == ColumnKind::kIgnored || pipeline.feature_columns().GetColumnKind(spec.name))
      continue;
    const auto column_index = static_cast<size_t>(input_columns[i] - table.columns().data());
    if (spec.kind == ColumnKind::kCategorical)
      absent_values_[column_index] = FindAbsentValues(
          spec.vocabulary,
          features.categorical.AsView().SliceColumns(pipeline.GetFeatureIndices(i).categorical, 1));
    if (spec.kind != ColumnKind::kNumeric || spec.unit_symbols.size() > 1) continue;
    std::optional<Column> storage;
    const Column& column =
        MaskSentinels(table, *input_columns[i], spec.missing_value_sentinels, storage);
    std::vector<double> values = ParseNumbers(table, column, spec.unit).values;
    if (CountDistinctValues(values, kMinContinuousValues) < kMinContinuousValues) continue;
    const std::vector<double> sorted = SortNonMissingValues(values);
    continuous_columns_[column_index] = {std::move(values), sorted.front(), sorted.back(),
                                         AreAllIntegers(sorted)};
  }
}

Table RowSynthesizer::GenerateRows(size_t row_count) {
  std::vector<RowPlan> plans(row_count);
  for (RowPlan& plan : plans) {
    plan.base_row = random_.SampleIndex(table_.row_count());
    plan.replace_probability = random_.SampleUniform() < duplicate_probability_
                                   ? 0
                                   : kMaxReplaceProbability * random_.SampleUniform();
  }
  std::vector<Column> columns;
  columns.reserve(continuous_columns_.size());
  for (size_t c = 0; c < continuous_columns_.size(); ++c)
    columns.push_back(continuous_columns_[c].values.empty() ? GenerateDiscreteColumn(c, plans)
                                                            : GenerateContinuousColumn(c, plans));
  return Table(std::move(columns),
               "the synthetic rows derived from " + table_.sources().front().name,
               table_.sources().front().decimal_mark);
}

size_t RowSynthesizer::SampleDonorRow(const RowPlan& plan) {
  if (random_.SampleUniform() >= plan.replace_probability) return plan.base_row;
  if (neighbors_.columns() == 0 || random_.SampleUniform() < kRandomDonorProbability)
    return random_.SampleIndex(table_.row_count());
  return neighbors_(plan.base_row, random_.SampleIndex(neighbors_.columns()));
}

Column RowSynthesizer::GenerateDiscreteColumn(size_t column_index, std::span<const RowPlan> plans) {
  const Column& source = table_.columns()[column_index];
  std::vector<size_t> donors(plans.size());
  for (size_t i = 0; i < plans.size(); ++i) donors[i] = SampleDonorRow(plans[i]);
  const auto& absent = absent_values_[column_index];
  if (!absent) return source.SelectRows(donors);
  const float absent_probability =
      std::min(kMaxAbsentProbability, kUnseenProbability * static_cast<float>(absent->size()));
  Column cells(source.name());
  for (size_t i = 0; i < donors.size(); ++i) {
    const float draw = plans[i].replace_probability > 0 ? random_.SampleUniform() : 1;
    if (draw < kUnseenProbability) {
      cells.Append(fmt::format("\x01unseen {}", i % kUnseenValueCount));
    } else if (draw < kUnseenProbability + absent_probability) {
      cells.Append((*absent)[random_.SampleIndex(absent->size())]);
    } else {
      cells.Append(source.FormatCell(donors[i]));
    }
  }
  return cells;
}

Column RowSynthesizer::GenerateContinuousColumn(size_t column_index,
                                                std::span<const RowPlan> plans) {
  const auto& [values, min_value, max_value, is_integer] = continuous_columns_[column_index];
  std::vector<double> numbers;
  for (const RowPlan& plan : plans) {
    const double base_value = values[plan.base_row];
    const double difference = values[SampleDonorRow(plan)] - base_value;
    double number = std::isfinite(difference) ? base_value + difference : base_value;
    if (std::isfinite(difference) && difference != 0 &&
        random_.SampleUniform() < kInterpolationProbability) {
      number = std::clamp(base_value + (difference * ((1.5 * random_.SampleUniform()) - 0.5)),
                          min_value, max_value);
      if (is_integer) number = std::round(number);
    }
    numbers.push_back(number);
  }
  return {table_.columns()[column_index].name(), std::move(numbers)};
}

}  // namespace adagrow
