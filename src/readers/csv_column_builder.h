// Parses the data rows of a CSV file into text columns, in parallel.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "adagrow/table.h"
#include "readers/csv_layout.h"

namespace adagrow {

/// Accumulates the cells of the rows after a CSV header. `layout` and `path` must outlive it.
class CsvColumnBuilder {
 public:
  /// Text to buffer per `ConsumeRows` call when parsing in parallel: enough for many threads.
  static constexpr size_t kParallelBufferBytes = size_t{4} << 20;

  CsvColumnBuilder(const CsvLayout& layout, const std::string& path, size_t first_row,
                   size_t thread_count);
  ~CsvColumnBuilder();

  /// Number of data rows in the file so far, including the `first_row` rows of earlier chunks.
  [[nodiscard]] size_t row_count() const {
    return first_row_ + columns_.front().end_offsets.size();
  }
  [[nodiscard]] size_t cell_count() const { return (row_count() - first_row_) * columns_.size(); }
  [[nodiscard]] bool EndsInEmptyRow() const {
    return cell_count() > 0 && IsEmptyRow(row_count() - first_row_ - 1);
  }

  /// Parses the complete rows at the start of `text`, and returns the number of bytes consumed.
  size_t ConsumeRows(std::string_view text);
  /// Reserves capacity for `factor` times the current content.
  void Reserve(double factor);
  /// Returns the columns. If `may_have_stray_quotes`, throws an InputError for a column in which
  /// every multi-line cell looks like rows merged by stray quotes.
  [[nodiscard]] std::vector<Column> Finish(bool may_have_stray_quotes) &&;

 private:
  struct Block;
  struct ColumnBuffer {
    std::string string_data;
    std::vector<uint32_t> end_offsets;
    std::optional<size_t> first_multiline_row;
    bool has_multiline_text = false;  ///< Whether any multi-line cell is text, not merged rows.
  };

  /// Whether `row` has only separators. Always false for one column, where it is a missing value.
  [[nodiscard]] bool IsEmptyRow(size_t row) const;
  /// Splits `text` into blocks, parses them into a prefix of `blocks_`, and returns their count.
  size_t ParseBlocks(std::string_view text);
  /// Throws for a parse error, and records multi-line cells. `block` starts at `first_row`.
  void ValidateBlock(const Block& block, size_t first_row);
  void AppendBlockColumn(const Block& block, size_t column);

  const CsvLayout& layout_;
  const std::string& path_;
  size_t first_row_;
  size_t thread_count_;
  std::vector<ColumnBuffer> columns_;
  std::vector<Block> blocks_;  ///< Retained between calls to reuse their buffers.
};

}  // namespace adagrow
