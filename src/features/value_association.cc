#include "features/value_association.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/random.h"

namespace adagrow {
namespace {

constexpr size_t kMaxAssociationRows = 5000;
constexpr size_t kMaxAssociationColumns = 200;
/// A value gets an indicator if it fills at least this fraction of its column.
constexpr double kMinIndicatorFraction = 0.03;
constexpr double kMinSeparableRows = 5;
/// Keeps a few rows of a rare indicator from looking significant.
constexpr double kMinStatisticVariance = 0.05;

/// Returns each value's mid-rank in (0, 1). A missing value gets 0.5.
std::vector<double> ComputeRankFractions(std::span<const double> values) {
  const std::vector<double> sorted = SortNonMissingValues(values);
  std::vector<double> ranks(values.size(), 0.5);
  for (size_t row = 0; row < values.size(); ++row) {
    if (std::isnan(values[row])) continue;
    const auto [first, last] = std::ranges::equal_range(sorted, values[row]);
    ranks[row] = static_cast<double>((first - sorted.begin()) + (last - sorted.begin())) /
                 static_cast<double>(2 * sorted.size());
  }
  return ranks;
}

/// Returns the polynomials of degree 0 to `degree` in the mid-rank of each value, orthonormal under
/// the weights `counts`.
std::vector<std::vector<double>> MakeTrendBasis(std::span<const double> counts, size_t degree) {
  std::vector<double> ranks;
  const double total_count = std::reduce(counts.begin(), counts.end());
  for (double count_below = 0; const double count : counts) {
    ranks.push_back((count_below + (count / 2)) / total_count);
    count_below += count;
  }
  const auto dot = [&](const std::vector<double>& a, const std::vector<double>& b) {
    double sum = 0;
    for (size_t i = 0; i < counts.size(); ++i) sum += counts[i] * a[i] * b[i];
    return sum;
  };
  std::vector<std::vector<double>> basis;
  for (size_t power = 0; power <= degree; ++power) {
    std::vector<double> polynomial = ranks;
    for (double& x : polynomial) x = std::pow(x, power);
    for (const std::vector<double>& earlier : basis) {
      const double projection = dot(polynomial, earlier);
      for (size_t i = 0; i < counts.size(); ++i) polynomial[i] -= projection * earlier[i];
    }
    const double norm = std::sqrt(dot(polynomial, polynomial));
    for (double& x : polynomial) x /= norm;
    basis.push_back(std::move(polynomial));
  }
  return basis;
}

}  // namespace

ValueAssociation::ValueAssociation(const DistinctCells& cells,
                                   std::span<const Column* const> other_columns)
    : counts_(cells.values.size()) {
  const size_t row_count = cells.codes.size();
  std::vector<size_t> rows(std::min(row_count, kMaxAssociationRows));
  Random random(0);  // A fixed stride could align with a period in the rows.
  for (size_t i = 0; i < rows.size(); ++i) {
    const size_t first_row = i * row_count / rows.size();
    rows[i] = first_row + random.SampleIndex(((i + 1) * row_count / rows.size()) - first_row);
    ++counts_[sample_codes_.emplace_back(cells.codes[rows[i]])];
  }
  const size_t column_count = std::min(other_columns.size(), kMaxAssociationColumns);
  for (size_t i = 0; i < column_count; ++i)
    AddColumn(other_columns[i * other_columns.size() / column_count]->SelectRows(rows));
}

void ValueAssociation::AddColumn(const Column& sample) {
  const ParsedCells numbers = ParseNumbers(Table({sample}), sample);
  const bool is_numeric = numbers.valid_count > numbers.invalid_rows.size();
  if (is_numeric) {
    std::vector<double> ranks = ComputeRankFractions(numbers.values);
    AddStatistic(ranks, true);
    for (double& rank : ranks) rank = std::abs((2 * rank) - 1);
    AddStatistic(ranks, false);
  }
  const DistinctCells distinct = FindDistinctCells(sample);
  std::vector<double> indicator(sample.size());
  for (uint32_t code = 0; code < distinct.counts.size(); ++code) {
    if (static_cast<double>(distinct.counts[code]) <
        std::max(kMinSeparableRows, kMinIndicatorFraction * static_cast<double>(sample.size())))
      continue;
    std::ranges::transform(distinct.codes, indicator.begin(),
                           [&](uint32_t row_code) { return row_code == code ? 1 : 0; });
    AddStatistic(indicator, !is_numeric);
  }
}

void ValueAssociation::AddStatistic(std::span<const double> values, bool is_monotone) {
  Statistic& statistic = statistics_.emplace_back(is_monotone, std::vector<double>(counts_.size()),
                                                  std::vector<double>(counts_.size()));
  for (size_t row = 0; row < values.size(); ++row) {
    statistic.sums[sample_codes_[row]] += values[row];
    statistic.squared_sums[sample_codes_[row]] += values[row] * values[row];
  }
}

bool ValueAssociation::AreSeparable(size_t a, size_t b) const {
  return IsSeparableFrom(a, {&b, 1});
}

bool ValueAssociation::IsSeparableFrom(size_t value, std::span<const size_t> others) const {
  const auto sum_others = [&](const std::vector<double>& by_value) {
    double sum = 0;
    for (const size_t other : others) sum += by_value[other];
    return sum;
  };
  const double count = counts_[value];
  const double other_count = sum_others(counts_);
  if (std::min(count, other_count) < kMinSeparableRows) return false;
  // Chance exceeds this squared z-score, in any of the statistics, less than once in 1,000 times.
  const double threshold = 2 * std::log(1000.0 * static_cast<double>(statistics_.size()));
  return std::ranges::any_of(statistics_, [&](const Statistic& statistic) {
    const double other_sum = sum_others(statistic.sums);
    const double mean = (statistic.sums[value] + other_sum) / (count + other_count);
    const double mean_square =
        (statistic.squared_sums[value] + sum_others(statistic.squared_sums)) /
        (count + other_count);
    const double variance = std::max(kMinStatisticVariance, mean_square - (mean * mean));
    const double difference = (statistic.sums[value] / count) - (other_sum / other_count);
    return difference * difference > threshold * variance * ((1 / count) + (1 / other_count));
  });
}

std::optional<bool> ValueAssociation::IsOrdered(std::span<const size_t> ordered_values) const {
  constexpr double kMaxResidualFraction = 0.2;
  std::vector<size_t> values(ordered_values.begin(), ordered_values.end());
  std::erase_if(values, [&](size_t value) { return counts_[value] == 0; });
  if (values.size() < 3) return {};
  std::vector<double> counts;
  counts.reserve(values.size());
  for (const size_t value : values) counts.push_back(counts_[value]);
  const double row_count = std::reduce(counts.begin(), counts.end());
  const auto basis = MakeTrendBasis(counts, values.size() > 6 ? 2 : 1);
  const auto between_degrees = static_cast<double>(values.size() - 1);
  const auto residual_degrees = static_cast<double>(values.size() - basis.size());
  // An analysis of variance of each statistic: the chi-squared between the values, and the part of
  // it that a trend leaves unexplained, both less what chance contributes.
  double between_excess = 0;
  double residual_excess = 0;
  double residual_variance = 0;
  for (const Statistic& statistic : statistics_) {
    double squared_sum = 0;
    double fitted_squared_sum = 0;
    std::vector<double> coefficients(basis.size());
    for (size_t i = 0; i < values.size(); ++i) {
      const double sum = statistic.sums[values[i]];
      squared_sum += statistic.squared_sums[values[i]];
      fitted_squared_sum += sum * sum / counts[i];
      for (size_t k = 0; k < basis.size(); ++k) coefficients[k] += sum * basis[k][i];
    }
    const double mean_squared_sum = coefficients[0] * coefficients[0];
    const double variance = (squared_sum - mean_squared_sum) / row_count;
    if (!statistic.is_monotone || variance < 1e-9) continue;
    const double excess = ((fitted_squared_sum - mean_squared_sum) / variance) - between_degrees;
    if (excess < 8 + (4 * std::sqrt(2 * between_degrees))) continue;
    const double trend_squared_sum =
        std::inner_product(coefficients.begin(), coefficients.end(), coefficients.begin(), 0.0);
    between_excess += excess;
    residual_excess += ((fitted_squared_sum - trend_squared_sum) / variance) - residual_degrees;
    residual_variance += 2 * residual_degrees;
  }
  if (between_excess == 0) return {};
  const double margin = residual_excess - (kMaxResidualFraction * between_excess);
  if (margin > 0 && margin < 2 * std::sqrt(residual_variance)) return {};
  return margin <= 0;
}

std::vector<const Column*> GetOtherColumns(const Table& table, const std::string& name) {
  std::vector<const Column*> columns;
  for (const Column& column : table.columns()) {
    if (column.name() != name) columns.push_back(&column);
  }
  return columns;
}

}  // namespace adagrow
