#include "readers/csv_column_builder.h"

#include <arrow/csv/parser.h>
#include <arrow/memory_pool.h>

#include <algorithm>

#include "readers/csv_tokenizer.h"
#include "support/memory.h"
#include "support/parallel.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/arrow_conversion.h"
#include "table/column_size_limit.h"
#include "table/text_encoding.h"

namespace adagrow {
namespace {

/// Two stray quotes merge the rows between them into one cell. Such a cell has `column_count - 1`
/// separators per line break, which free text has only by chance.
bool LooksLikeMergedRows(std::string_view cell, char separator, size_t column_count) {
  size_t line_break_count = 0;
  for (size_t i = 1; i <= cell.size(); ++i) {
    const auto is_line_break = [&](size_t index) {
      return cell[index] == '\n' || cell[index] == '\r';
    };
    line_break_count += is_line_break(i - 1) && (i == cell.size() || !is_line_break(i)) ? 1 : 0;
  }
  const bool is_prose = column_count < 4 && cell.contains(std::string{separator, ' '});
  return !is_prose && static_cast<size_t>(std::ranges::count(cell, separator)) ==
                          line_break_count * (column_count - 1);
}

/// Returns a prefix of `text` that fits in a core's cache. The prefix ends at a row boundary unless
/// a stray quote inverts the quote parity.
std::string_view GetFirstCsvBlock(std::string_view text) {
  constexpr size_t kMinBlockBytes = 256 << 10;
  ptrdiff_t quote_count = 0;
  for (size_t start = 0, end = text.find('\n', kMinBlockBytes);
       end != std::string::npos && end + (kMinBlockBytes / 2) < text.size();
       start = end, end = text.find('\n', end + 1)) {
    const std::string_view lines = text.substr(start, end - start);
    if (lines.contains('"')) quote_count += std::ranges::count(lines, '"');
    if (quote_count % 2 == 0) return text.substr(0, end + 1);
  }
  return text;
}

}  // namespace

/// A range of lines that is parsed independently. Row indices are relative to the block.
struct CsvColumnBuilder::Block {
  struct InvalidRow {
    size_t row;
    size_t cell_count;
    std::string text;
  };
  struct MultilineCell {
    size_t row;
    size_t column;
    bool looks_like_merged_rows;
  };

  void Parse(const CsvLayout& layout) {
    const size_t column_count =
        layout.column_names.size() + (layout.has_trailing_separator ? 1 : 0);
    row_count = consumed_bytes = 0;
    invalid_row.reset();
    multiline_cells.clear();
    auto parse_options = MakeCsvParseOptions(layout.separator);
    parse_options.ignore_empty_lines = column_count > 1;  // Otherwise it is a missing value.
    int64_t skipped_row_count = 0;
    parse_options.invalid_row_handler = [&](const arrow::csv::InvalidRow& row) {
      if (row.text.find_first_not_of(std::string{layout.separator} + " \t") == std::string::npos) {
        ++skipped_row_count;
        return arrow::csv::InvalidRowResult::Skip;
      }
      invalid_row = {static_cast<size_t>(row.number - skipped_row_count - 1),
                     static_cast<size_t>(row.actual_columns), std::string(row.text)};
      return arrow::csv::InvalidRowResult::Error;
    };
    // The system pool releases freed memory, whereas Arrow's default pool retains it.
    arrow::csv::BlockParser parser(arrow::system_memory_pool(), parse_options,
                                   static_cast<int32_t>(column_count), 1, INT32_MAX);
    status = parser.Parse(text, &consumed_bytes);
    if (status.ok()) CopyColumnMajor(parser, layout, column_count);
  }

  void CopyColumnMajor(const arrow::csv::BlockParser& parser, const CsvLayout& layout,
                       size_t column_count) {
    constexpr size_t kMaxExpansion = 3;  // UTF-8 bytes per Windows-1252 byte.
    const bool is_utf8 = IsUtf8(text.substr(0, consumed_bytes));
    row_count = static_cast<size_t>(parser.num_rows());
    string_data.resize(
        std::max(string_data.size(), consumed_bytes * (is_utf8 ? 1 : kMaxExpansion)));
    offsets.resize((row_count * column_count) + 1);
    uint32_t* end_offset = offsets.data();
    std::string transcoded;
    for (size_t column = 0; column < column_count && status.ok(); ++column) {
      size_t row = 0;
      status = parser.VisitColumn(
          static_cast<int32_t>(column), [&](const uint8_t* data, uint32_t size, bool quoted) {
            std::string_view cell(reinterpret_cast<const char*>(data), size);
            if (quoted && std::ranges::any_of(cell, [](char c) { return c == '\n' || c == '\r'; }))
              multiline_cells.push_back(
                  {row, column, LooksLikeMergedRows(cell, layout.separator, column_count)});
            cell = Trim(is_utf8 ? cell : transcoded = ToUtf8(cell));
            if (column == layout.column_names.size() && !cell.empty() && !invalid_row)
              invalid_row = {row, column_count, std::string(cell)};
            cell.copy(string_data.data() + *end_offset, cell.size());
            end_offset[1] = *end_offset + static_cast<uint32_t>(cell.size());
            ++end_offset;
            ++row;
            return arrow::Status::OK();
          });
    }
  }

  std::string_view text;
  uint32_t consumed_bytes = 0;  ///< Length of the complete rows in `text`.
  size_t row_count = 0;
  std::string string_data;        ///< The cells in column-major order.
  std::vector<uint32_t> offsets;  ///< 0, followed by the end offset of each cell.
  std::vector<MultilineCell> multiline_cells;
  std::optional<InvalidRow> invalid_row;
  arrow::Status status;
};

CsvColumnBuilder::CsvColumnBuilder(const CsvLayout& layout, const std::string& path,
                                   size_t first_row, size_t thread_count)
    : layout_(layout),
      path_(path),
      first_row_(first_row),
      thread_count_(thread_count),
      columns_(layout.column_names.size()) {}

CsvColumnBuilder::~CsvColumnBuilder() = default;

bool CsvColumnBuilder::IsEmptyRow(size_t row) const {
  return columns_.size() > 1 && std::ranges::all_of(columns_, [&](const ColumnBuffer& column) {
           return column.end_offsets[row] == (row == 0 ? 0 : column.end_offsets[row - 1]);
         });
}

size_t CsvColumnBuilder::ParseBlocks(std::string_view text) {
  size_t block_count = 0;
  for (std::string_view remaining = text; !remaining.empty();
       remaining.remove_prefix(blocks_[block_count++].text.size())) {
    blocks_.resize(std::max(blocks_.size(), block_count + 1));
    blocks_[block_count].text = GetFirstCsvBlock(remaining);
  }
  ParallelFor(block_count, thread_count_, [&](size_t i) { blocks_[i].Parse(layout_); });
  for (size_t i = 0; i + 1 < block_count; ++i) {
    Block& block = blocks_[i];
    if (block.consumed_bytes == block.text.size()) continue;
    // The split was inside a quoted cell, so later blocks are misaligned. Reparse the remainder.
    block.text = text.substr(static_cast<size_t>(block.text.data() - text.data()));
    block.Parse(layout_);
    return i + 1;
  }
  return block_count;
}

void CsvColumnBuilder::ValidateBlock(const Block& block, size_t first_row) {
  if (const auto& invalid_row = block.invalid_row) {
    ThrowInputError(
        "{}, row {} has {}, but the header has {}{}: {}; fix or remove the row, put cells that "
        "contain {} in double quotes, or set --separator or --header-row",
        MakePrintable(path_), first_row + invalid_row->row + 1,
        FormatCount(invalid_row->cell_count, "cell"), columns_.size(),
        layout_.has_trailing_separator ? " and other rows end in a separator" : "",
        Quote(ToUtf8(invalid_row->text)), Quote({&layout_.separator, 1}));
  }
  ValidateArrowStatus(block.status, path_);
  for (const auto& [row, column, looks_like_merged_rows] : block.multiline_cells) {
    if (column == columns_.size()) continue;
    ColumnBuffer& buffer = columns_[column];
    buffer.has_multiline_text |= !looks_like_merged_rows;
    if (!buffer.first_multiline_row) buffer.first_multiline_row = first_row + row;
  }
}

void CsvColumnBuilder::AppendBlockColumn(const Block& block, size_t column) {
  ColumnBuffer& buffer = columns_[column];
  const auto block_offsets =
      std::span(block.offsets).subspan(column * block.row_count, block.row_count + 1);
  const uint32_t shift = static_cast<uint32_t>(buffer.string_data.size()) - block_offsets.front();
  buffer.string_data.append(block.string_data, block_offsets.front(),
                            block_offsets.back() - block_offsets.front());
  ValidateColumnByteCount(buffer.string_data.size(), layout_.column_names[column]);
  buffer.end_offsets.insert(buffer.end_offsets.end(), block_offsets.begin() + 1,
                            block_offsets.end());
  for (uint32_t& end_offset : std::span(buffer.end_offsets).last(block.row_count))
    end_offset += shift;
}

size_t CsvColumnBuilder::ConsumeRows(std::string_view text) {
  const size_t block_count = ParseBlocks(text);
  const auto blocks = std::span(blocks_).first(block_count);
  size_t consumed_bytes = 0;
  for (size_t row = row_count(); const Block& block : blocks) {
    ValidateBlock(block, row);
    row += block.row_count;
    consumed_bytes += block.consumed_bytes;
  }
  ParallelFor(columns_.size(), std::min(thread_count_, block_count), [&](size_t column) {
    for (const Block& block : blocks) AppendBlockColumn(block, column);
  });
  return consumed_bytes;
}

void CsvColumnBuilder::Reserve(double factor) {
  const auto reserve = [&](auto& values) {
    values.reserve(static_cast<size_t>(static_cast<double>(values.size()) * factor));
    AdviseHugePages(values.data(), values.capacity() * sizeof values[0]);
  };
  for (ColumnBuffer& buffer : columns_) {
    reserve(buffer.string_data);
    reserve(buffer.end_offsets);
  }
}

std::vector<Column> CsvColumnBuilder::Finish(bool may_have_stray_quotes) && {
  std::vector<Column> columns;
  columns.reserve(columns_.size());
  for (ColumnBuffer& buffer : columns_) {
    const std::string& name = layout_.column_names[columns.size()];
    if (may_have_stray_quotes && buffer.first_multiline_row && !buffer.has_multiline_text) {
      ThrowInputError(
          "{}, row {}, column {}: an unmatched double quote merges the following rows into this "
          "cell; close or remove the quote",
          MakePrintable(path_), *buffer.first_multiline_row + 1, Quote(name));
    }
    columns.emplace_back(name, std::move(buffer.string_data), std::move(buffer.end_offsets));
  }
  return columns;
}

}  // namespace adagrow
