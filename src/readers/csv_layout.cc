#include "readers/csv_layout.h"

#include <arrow/csv/parser.h>

#include <algorithm>
#include <map>
#include <span>
#include <unordered_set>

#include "readers/csv_tokenizer.h"
#include "table/cell_type.h"

namespace adagrow {
namespace {

using CsvRowSpan = std::span<const CsvRow>;

constexpr size_t kMaxTitleRows = 30;
/// A separator that does not occur in text, used for single-column files.
constexpr char kNoSeparator = '\x1f';

/// Returns the most frequent cell count above 1 among `rows`, or 1 if there is none.
size_t FindModalCellCount(CsvRowSpan rows) {
  std::map<size_t, size_t> frequencies;
  std::pair<size_t, size_t> mode = {0, 1};
  for (const CsvRow& row : rows) {
    const size_t column_count = row.cells.size();
    if (column_count > 1) mode = std::max(mode, {++frequencies[column_count], column_count});
  }
  return mode.second;
}

size_t CountCellsOfType(const CsvRow& row, CellType cell_type) {
  return static_cast<size_t>(std::ranges::count(row.cells, cell_type, ClassifyCell));
}

/// The first cell always counts as non-empty, because an index column has no name.
size_t CountNonEmptyCells(const CsvRow& row) {
  return row.cells.size() -
         static_cast<size_t>(std::count(row.cells.begin() + 1, row.cells.end(), ""));
}

/// Whether `rows.front()` is a plausible header of the remaining rows: it contains only text and
/// years, and no name recurs in its own column.
bool IsPlausibleHeader(CsvRowSpan rows) {
  const std::vector<std::string>& names = rows.front().cells;
  const bool has_values_below =
      rows.size() > 1 && CountCellsOfType(rows[1], CellType::kNumberOrDate) > 0;
  for (size_t i = 0; i < names.size(); ++i) {
    const bool is_year = names[i].size() == 4 && names[i] >= "1900" && names[i] < "2100";
    if (names[i].empty() || is_year) continue;
    const auto repeats_name = [&](const CsvRow& row) {
      const bool is_repeated_header = has_values_below && row.cells == names;
      return i < row.cells.size() && row.cells[i] == names[i] && !is_repeated_header;
    };
    if (ClassifyCell(names[i]) == CellType::kNumberOrDate ||
        std::ranges::any_of(rows.subspan(1), repeats_name)) {
      return false;
    }
  }
  // A few rows of text alone are not enough evidence: any such row would pass the checks.
  return has_values_below || rows.size() > 10;
}

/// Returns the index of the header: 0, unless a later row is a plausible header and all earlier
/// rows look like titles.
size_t FindHeaderRow(CsvRowSpan rows, size_t column_count) {
  size_t header_index = 0;
  // A single-column file may contain the separator in a few cells.
  const auto full_row_count =
      std::ranges::count(rows, column_count, [](auto& row) { return row.cells.size(); });
  if (static_cast<size_t>(full_row_count) * 2 < rows.size() && rows.back().cells.size() == 1)
    return header_index;
  for (size_t i = 1; i < std::min(rows.size(), kMaxTitleRows + 1); ++i) {
    const CsvRow& row = rows[i];
    if (row.cells.size() > column_count || row.cells.size() + 1 < column_count) continue;
    const auto is_title = [&](const CsvRow& earlier_row) {
      if (earlier_row.cells.size() > column_count ||
          CountNonEmptyCells(earlier_row) < CountNonEmptyCells(row))
        return true;
      const size_t text_cell_count = CountCellsOfType(earlier_row, CellType::kText);
      return CountNonEmptyCells(earlier_row) == CountNonEmptyCells(row) &&
             (earlier_row.cells[0].starts_with("# ") ||
              (text_cell_count > 0 && text_cell_count < CountCellsOfType(row, CellType::kText)));
    };
    if (std::ranges::all_of(rows.first(i), is_title) && IsPlausibleHeader(rows.subspan(i)))
      header_index = i;
  }
  return header_index;
}

/// Whether the first cells of `rows` are unique, like the row names that R omits from the header.
/// Comma-separated files need `require_quotes`, because decimal commas also add a cell to each row,
/// whereas R quotes its row names.
bool HasRowNameColumn(CsvRowSpan rows, bool require_quotes) {
  std::unordered_set<std::string_view> row_names;
  return std::ranges::all_of(rows, [&](const CsvRow& row) {
    return (row.is_first_cell_quoted || !require_quotes) && row_names.insert(row.cells[0]).second;
  });
}

/// Adjusts `layout` if all `data_rows` have one more cell than the header, or lack its trailing
/// unnamed columns.
void AlignHeaderWithData(CsvRowSpan data_rows, CsvLayout& layout) {
  std::vector<std::string>& names = layout.column_names;
  const auto differs_in_width = [&](auto& row) {
    return row.cells.size() != data_rows[0].cells.size();
  };
  if (data_rows.empty() || std::ranges::any_of(data_rows, differs_in_width)) return;
  const size_t column_count = data_rows[0].cells.size();
  while (names.size() > column_count && names.back().empty()) names.pop_back();
  if (names.size() + 1 != column_count) return;
  if (std::ranges::all_of(data_rows, [](auto& row) { return row.cells.back().empty(); })) {
    layout.has_trailing_separator = true;
  } else if (HasRowNameColumn(data_rows, layout.separator == ',' || names.size() == 1)) {
    names.emplace(names.begin());
  }
}

struct LayoutCandidate {
  CsvLayout layout;
  size_t mismatch_count = 0;  ///< Title rows, plus rows whose cell count is not the most frequent.
};

LayoutCandidate EvaluateSeparator(std::string_view text, char separator, bool is_header_first) {
  const std::vector<CsvRow> rows =
      ParseFirstCsvRows(std::string(text), separator, kCsvSampleRowCount);
  LayoutCandidate candidate{.layout = {.separator = separator}};
  if (rows.empty()) return candidate;
  const size_t column_count = FindModalCellCount(rows);
  const size_t header_index = is_header_first ? 0 : FindHeaderRow(rows, column_count);
  const CsvRowSpan data_rows = CsvRowSpan(rows).subspan(header_index + 1);
  candidate.layout.column_names = rows[header_index].cells;
  candidate.layout.data_offset = rows[header_index].end_offset;
  AlignHeaderWithData(data_rows, candidate.layout);
  candidate.mismatch_count = header_index;
  for (const CsvRow& row : data_rows)
    candidate.mismatch_count += row.cells.size() == column_count ? 0 : 1;
  const bool header_matches =
      candidate.layout.column_names.size() + (candidate.layout.has_trailing_separator ? 1 : 0) ==
      column_count;
  candidate.mismatch_count += header_matches ? 0 : 1;
  return candidate;
}

CsvLayout SelectBestLayout(std::string_view text, std::optional<char> expected_separator,
                           bool is_header_first) {
  std::optional<LayoutCandidate> best;
  // The comma is the most likely to occur inside a cell, so it loses ties.
  for (const char separator : {expected_separator.value_or(0), '\t', ';', '|', ',', ' '}) {
    if (separator == 0) continue;
    if (separator == ' ' && expected_separator != ' ' && (best || !text.starts_with('"')))
      break;  // Spaces are a last resort, for the quoted output of R's write.table.
    LayoutCandidate candidate = EvaluateSeparator(text, separator, is_header_first);
    if (candidate.layout.column_names.size() > 1 &&
        (!best || candidate.mismatch_count < best->mismatch_count)) {
      best = std::move(candidate);
    }
  }
  return (best ? *best : EvaluateSeparator(text, kNoSeparator, true)).layout;
}

}  // namespace

CsvLayout DetectCsvLayout(std::string_view text, const ReadOptions& options) {
  const auto* const start = reinterpret_cast<const uint8_t*>(text.data());
  const uint8_t* header_start = start;
  const size_t skipped_line_count = std::max<size_t>(options.header_row.value_or(1), 1) - 1;
  arrow::csv::SkipRows(start, static_cast<uint32_t>(text.size()),
                       static_cast<int32_t>(skipped_line_count), &header_start);
  const auto skipped_bytes = static_cast<size_t>(header_start - start);
  text.remove_prefix(skipped_bytes);
  const bool has_explicit_header_row = options.header_row.has_value();
  CsvLayout layout =
      options.separator
          ? EvaluateSeparator(text, *options.separator, has_explicit_header_row).layout
          : SelectBestLayout(text, options.expected.separator, has_explicit_header_row);
  layout.data_offset += skipped_bytes;
  if (options.header_row == 0U) {
    layout.data_offset = 0;
    for (size_t i = 0; std::string& name : layout.column_names)
      name = "column_" + std::to_string(++i);
  }
  return layout;
}

}  // namespace adagrow
