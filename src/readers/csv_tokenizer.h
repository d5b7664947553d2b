// Splits CSV text into cells with Arrow's parser.
#pragma once

#include <arrow/csv/options.h>

#include <string>
#include <string_view>
#include <vector>

namespace adagrow {

[[nodiscard]] arrow::csv::ParseOptions MakeCsvParseOptions(char separator);

/// Rewrites `a, "b"` as `a," b"`, because Arrow recognizes a quote only as the first byte of a
/// cell. `text` must start at a row boundary.
void MovePaddingIntoQuotes(std::string& text, char separator);

struct CsvRow {
  std::vector<std::string> cells;  ///< Trimmed.
  bool is_first_cell_quoted = false;
  size_t end_offset = 0;  ///< Byte offset of the next row.
};

/// Returns the first `max_row_count` complete, non-empty rows of `text`. Their widths may differ.
[[nodiscard]] std::vector<CsvRow> ParseFirstCsvRows(std::string text, char separator,
                                                    size_t max_row_count);

}  // namespace adagrow
