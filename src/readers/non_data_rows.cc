#include "readers/non_data_rows.h"

#include <algorithm>
#include <cmath>

#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/cell_type.h"

namespace adagrow {
namespace {

/// Counts the cells of `column` that equal the cell at `row`, including that cell.
size_t CountEqualCells(const Column& column, size_t row) {
  size_t count = 0;
  for (size_t other_row = 0; other_row < column.size(); ++other_row)
    count += column.GetText(other_row) == column.GetText(row) ? 1 : 0;
  return count;
}

void ValidateNoRepeatedHeader(const Table& table, std::span<const std::string> column_names) {
  const auto columns = table.columns();
  if (columns.size() < 2) return;
  std::vector<size_t> header_rows;
  for (size_t row = 0; row < table.row_count(); ++row) {
    // A byte order mark may precede the first name.
    size_t match_count = 1;
    while (match_count < column_names.size() &&
           columns[match_count].GetText(row) == column_names[match_count])
      ++match_count;
    if (match_count == column_names.size() && columns[0].GetText(row).ends_with(column_names[0]))
      header_rows.push_back(row);
  }
  // With a header such as A,B or 0,1, a matching row may be data. Its values then recur elsewhere.
  for (size_t i = 0; i < column_names.size() && !header_rows.empty(); ++i) {
    if (ClassifyCell(column_names[i]) == CellType::kText &&
        CountEqualCells(columns[i], header_rows[0]) <= header_rows.size()) {
      ThrowInputError(
          "{}, row {} repeats the header; remove it, or pass the concatenated files separately",
          table.DescribeSources(), table.sources()[0].first_row + header_rows[0] + 1);
    }
  }
}

/// Whether the cells after the first are numbers, dates or missing, and at least two are present.
bool HasValuesAfterFirstRow(const Column& column) {
  constexpr size_t kMaxSampledRows = 20;
  size_t value_count = 0;
  for (size_t row = 1; row < std::min(column.size(), kMaxSampledRows); ++row) {
    const CellType cell_type = ClassifyCell(column.GetText(row));
    if (cell_type == CellType::kText) return false;
    value_count += cell_type == CellType::kNumberOrDate ? 1 : 0;
  }
  return value_count >= 2;
}

/// Throws if the first row looks like units: it has no number or date, no text that recurs in its
/// column, and text in a column that otherwise holds numbers or dates.
void ValidateNoUnitRow(const Table& table) {
  const Column* unit_column = nullptr;
  for (const Column& column : table.columns()) {
    const CellType cell_type = ClassifyCell(column.GetText(0));
    if (cell_type == CellType::kMissing) continue;
    if (cell_type == CellType::kNumberOrDate || CountEqualCells(column, 0) > 1) return;
    if (unit_column == nullptr && HasValuesAfterFirstRow(column)) unit_column = &column;
  }
  if (unit_column == nullptr) return;
  ThrowInputError(
      "{}: {} precedes numbers or dates, so this looks like a row of units or a second header; "
      "remove the row, or set --header-row if it contains the column names",
      table.FormatCellLocation(0, *unit_column), Quote(unit_column->GetText(0)));
}

/// Whether the number at `last_row` equals the sum of the earlier rows, and exceeds each of them in
/// magnitude by a factor above `min_ratio`.
bool IsSumOfEarlierRows(const Column& column, size_t last_row, DecimalMark decimal_mark,
                        double min_ratio) {
  const double total = ParseNumber(column.GetText(last_row), decimal_mark).value_or(0);
  double sum = 0;
  for (size_t row = 0; row < last_row && total != 0; ++row) {
    const double value = ParseNumber(column.GetText(row), decimal_mark).value_or(0);
    if (std::abs(value) * min_ratio >= std::abs(total)) return false;
    sum += value;
  }
  return std::abs(sum - total) < 1e-4 * std::abs(total);
}

bool IsTotalLabel(std::string_view cell) {
  const std::string folded = FoldCase(cell.substr(0, cell.find(':')));
  const auto total_labels = {"total", "totals", "grand total", "subtotal", "sum"};
  return std::ranges::contains(total_labels, folded);
}

/// Throws if the last non-empty row holds totals. A "Total" label may be data and a matching sum
/// may be a coincidence, so either needs additional evidence.
void ValidateNoTotalRow(const Table& table) {
  const auto columns = table.columns();
  size_t last_row = table.row_count() - 1;
  const auto is_empty = [&](const Column& column) { return column.GetText(last_row).empty(); };
  while (last_row > 0 && std::ranges::all_of(columns, is_empty)) --last_row;
  if (last_row < 2) return;
  const bool has_total_label = std::ranges::any_of(columns, [&](const Column& column) {
    return IsTotalLabel(column.GetText(last_row)) && CountEqualCells(column, last_row) == 1;
  });
  if (!has_total_label && last_row < 20) return;
  for (const Column& column : columns) {
    const CellType cell_type = ClassifyCell(column.GetText(last_row));
    const bool differs_in_type = cell_type != ClassifyCell(column.GetText(0)) &&
                                 cell_type != ClassifyCell(column.GetText(last_row - 1));
    if ((has_total_label && differs_in_type) ||
        IsSumOfEarlierRows(column, last_row, table.sources()[0].decimal_mark,
                           has_total_label ? 1 : 5)) {
      ThrowInputError("{}, row {} contains the totals of the preceding rows; remove it",
                      table.DescribeSources(), table.sources()[0].first_row + last_row + 1);
    }
  }
}

}  // namespace

void ValidateDataRows(const Table& table, std::span<const std::string> column_names,
                      bool is_last_chunk) {
  if (table.row_count() == 0) return;
  ValidateNoRepeatedHeader(table, column_names);
  if (table.sources()[0].first_row == 0) ValidateNoUnitRow(table);
  if (is_last_chunk) ValidateNoTotalRow(table);
}

}  // namespace adagrow
