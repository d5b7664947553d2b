#include "readers/csv_tokenizer.h"

#include <arrow/csv/parser.h>
#include <arrow/memory_pool.h>

#include <algorithm>
#include <tuple>

#include "support/text.h"
#include "table/text_encoding.h"

namespace adagrow {

arrow::csv::ParseOptions MakeCsvParseOptions(char separator) {
  return {.delimiter = separator, .newlines_in_values = true};
}

void MovePaddingIntoQuotes(std::string& text, char separator) {
  if (separator == ' ') return;
  for (size_t quote_offset = text.find('"'); quote_offset != std::string::npos;
       quote_offset = text.find('"', quote_offset + 1)) {
    size_t padding_start = quote_offset;
    while (padding_start > 0 && text[padding_start - 1] == ' ') --padding_start;
    const char previous = padding_start == 0 ? separator : text[padding_start - 1];
    if (previous != separator && previous != '\n' && previous != '\r') continue;
    std::swap(text[padding_start], text[quote_offset]);
    quote_offset = text.find('"', quote_offset + 1);
    while (quote_offset != std::string::npos && text[quote_offset + 1] == '"')
      quote_offset = text.find('"', quote_offset + 2);
    if (quote_offset == std::string::npos) return;
  }
}

std::vector<CsvRow> ParseFirstCsvRows(std::string text, char separator, size_t max_row_count) {
  MovePaddingIntoQuotes(text, separator);
  std::vector<CsvRow> rows;
  for (size_t offset = 0; rows.size() < max_row_count;) {
    arrow::csv::BlockParser parser(arrow::system_memory_pool(), MakeCsvParseOptions(separator), -1,
                                   -1, 1);
    uint32_t consumed_bytes = 0;
    if (!parser.Parse(std::string_view(text).substr(offset), &consumed_bytes).ok() ||
        consumed_bytes == 0)
      break;
    offset += consumed_bytes;
    if (parser.num_rows() == 0) continue;
    CsvRow row{.end_offset = offset};
    std::ignore = parser.VisitLastRow([&](const uint8_t* data, uint32_t size, bool quoted) {
      if (row.cells.empty()) row.is_first_cell_quoted = quoted;
      row.cells.emplace_back(Trim(ToUtf8({reinterpret_cast<const char*>(data), size})));
      return arrow::Status::OK();
    });
    if (!std::ranges::all_of(row.cells, &std::string::empty)) rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace adagrow
