#include "features/sentinel_values.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "features/cell_parser.h"
#include "support/text.h"

namespace adagrow {
namespace {

/// Matches 99, 999 and so on with either sign, and round negative numbers such as -200 and -1000.
bool HasSentinelPattern(double value) {
  if (std::abs(value) < 99 || std::abs(value) > 1e15 || value != std::floor(value)) return false;
  const std::string digits = fmt::format("{:.0f}", std::abs(value));
  return digits.find_first_not_of('9') == std::string::npos ||
         (value < 0 && digits.find_first_not_of('0', 1) == std::string::npos);
}

}  // namespace

std::string DescribeLikelySentinel(std::span<const double> values) {
  constexpr size_t kMinOccurrenceCount = 3;
  constexpr size_t kMinDistinctCount = 10;
  const auto compute_range_excluding = [&](double excluded) {
    std::pair range = {HUGE_VAL, -HUGE_VAL};
    for (const double value : values) {
      if (std::isfinite(value) && value != excluded)
        range = {std::min(range.first, value), std::max(range.second, value)};
    }
    return range;
  };
  const auto [lowest, highest] = compute_range_excluding(NAN);
  for (const double value : {lowest, highest}) {
    if (!HasSentinelPattern(value)) continue;
    const auto row_count = static_cast<size_t>(std::ranges::count(values, value));
    const auto [low, high] = compute_range_excluding(value);
    const bool is_outlier =
        (value < 0 && low >= 0) || std::max(low - value, value - high) > high - low;
    if (!is_outlier || row_count < kMinOccurrenceCount ||
        CountDistinctValues(values, kMinDistinctCount) < kMinDistinctCount)
      continue;
    return fmt::format(
        "{0} in {1} may be a sentinel value: if it means missing, set --missing-values {0}", value,
        FormatCount(row_count, "row"));
  }
  return "";
}

const Column& MaskSentinels(const Table& table, const Column& column,
                            std::span<const double> sentinels, std::optional<Column>& copy) {
  std::vector<double> values;
  if (!sentinels.empty()) values = ParseNumbers(table, column).values;
  const auto is_sentinel = [&](double value) { return std::ranges::contains(sentinels, value); };
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): the table owns `column`.
  if (std::ranges::none_of(values, is_sentinel)) return column;
  if (column.type() == ColumnType::kNumber) {
    std::ranges::replace_if(values, is_sentinel, NAN);
    return copy.emplace(column.name(), std::move(values));
  }
  copy.emplace(column.name());
  for (size_t row = 0; row < values.size(); ++row)
    copy->Append(is_sentinel(values[row]) ? "" : column.FormatCell(row));
  return *copy;
}

}  // namespace adagrow
