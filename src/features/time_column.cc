#include "features/time_column.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "features/cell_parser.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

/// Parses periods that start with the year and share one pattern, such as 2024-03 or 2024-Q1. The
/// value is the concatenation of the digits, which sorts chronologically.
ParsedCells ParsePeriods(const Column& column) {
  ParsedCells cells{.values = std::vector<double>(column.size(), NAN)};
  std::string first_pattern;
  for (size_t row = 0; row < column.size(); ++row) {
    std::string pattern = column.FormatCell(row);
    double digits = 0;
    for (char& c : pattern) {
      if (c >= '0' && c <= '9') digits = (10 * digits) + (std::exchange(c, '0') - '0');
    }
    if (first_pattern.empty() && pattern.starts_with("0000") &&
        std::ranges::count(pattern, '0') <= 6)
      first_pattern = pattern;
    if (first_pattern.empty() || pattern != first_pattern) continue;
    cells.values[row] = digits;
    ++cells.valid_count;
  }
  return cells;
}

}  // namespace

std::vector<double> ParseTimeColumn(const Table& table, const Column& column,
                                    std::optional<DateOrder> order) {
  ParsedCells cells = ParseNumbers(table, column);
  if (!cells.invalid_rows.empty()) {
    ParsedDates dates = ParseDatesInferringOrder(column, order, {});
    ValidateDateOrder(dates, table, column);
    if (const int max_year = InferMaxYear(dates.cells.values); max_year != kDefaultMaxYear) {
      dates.cells = ParseDates(column, dates.order.value_or(DateOrder::kDayFirst), max_year);
    }
    if (!dates.cells.utc_values.empty()) dates.cells.values.swap(dates.cells.utc_values);
    if (dates.cells.valid_count > cells.valid_count) cells = std::move(dates.cells);
  }
  if (cells.valid_count < column.size() && column.is_text()) {
    if (ParsedCells periods = ParsePeriods(column); periods.valid_count > cells.valid_count)
      cells = std::move(periods);
  }
  for (size_t row = 0; row < column.size(); ++row) {
    if (!std::isnan(cells.values[row])) continue;
    ThrowInputError(
        "{}: {} is not a date or number, which --time requires in every row; fix or remove the row",
        table.FormatCellLocation(row, column), Quote(column.FormatCell(row)));
  }
  return std::move(cells.values);
}

}  // namespace adagrow
