#include <algorithm>

#include "adagrow/limits.h"
#include "readers/csv_column_builder.h"
#include "readers/csv_layout.h"
#include "readers/csv_tokenizer.h"
#include "readers/decimal_mark.h"
#include "readers/file_reader.h"
#include "readers/non_data_rows.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/arrow_conversion.h"
#include "table/text_encoding.h"

namespace adagrow {
namespace {

/// The bytes of a file that have been read but not yet parsed.
struct CsvInputBuffer {
  const ByteSource& source;
  const std::string& path;
  std::string text;
  bool at_eof = false;
  uint64_t offset = 0;  ///< Byte offset of `text` in the file.

  void Consume(size_t byte_count) {
    text.erase(0, byte_count);
    offset += byte_count;
  }

  /// Appends the next block. At the end of the file, appends the final line break if it is missing.
  void ReadNextBlock() {
    do {
      const std::string block = source.read();
      if (block.contains('\0')) {
        ThrowInputError(
            "{} contains NUL bytes, so it is not UTF-8 text or Parquet; set --encoding, or save it "
            "as one of these",
            MakePrintable(path));
      }
      if (IsNonLatinLegacyEncoding(block)) {
        ThrowInputError(
            "{} is neither UTF-8 nor Western European text, but in an encoding such as Shift-JIS, "
            "GBK or Windows-1251; set --encoding, or save it as UTF-8",
            MakePrintable(path));
      }
      text += block;
      at_eof = block.empty();
    } while (!at_eof && text.ends_with('\r'));  // Do not split a CRLF pair.
    if (at_eof && text.ends_with('\x1a')) text.pop_back();  // DOS end-of-file marker.
    if (at_eof && !text.empty() && !text.ends_with('\n')) text += '\n';
  }

  [[nodiscard]] size_t CountLines() const {
    return static_cast<size_t>(
        std::max(std::ranges::count(text, '\n'), std::ranges::count(text, '\r')));
  }
};

[[noreturn]] void ThrowUnterminatedRow(const CsvInputBuffer& buffer, std::string_view location) {
  if (buffer.text.size() <= limits::kMaxRowBytes) {
    ThrowInputError("{}, {}: a double quote is never closed; close or remove it",
                    MakePrintable(buffer.path), location);
  }
  ThrowInputError("{}, {} exceeds the limit of 8 MiB per row, or has a quote that is never closed",
                  MakePrintable(buffer.path), location);
}

/// Detects the layout, and consumes `buffer` up to the end of the header.
CsvLayout ReadCsvHeader(CsvInputBuffer& buffer, const ReadOptions& options) {
  std::string& text = buffer.text;
  const size_t min_line_count = options.header_row.value_or(1) + kCsvSampleRowCount;
  while (!buffer.at_eof && buffer.CountLines() < min_line_count &&
         text.size() < 2 * limits::kMaxRowBytes) {
    buffer.ReadNextBlock();
  }
  if (text.starts_with(kByteOrderMark)) buffer.Consume(kByteOrderMark.size());
  const std::string_view trimmed = Trim(text);
  if (trimmed.find_first_of("[{") == 0 && Trim(trimmed.substr(1)).find_first_of("{\"") == 0) {
    ThrowInputError("{} is JSON, but not one object per row; save it as JSON Lines or CSV",
                    MakePrintable(buffer.path));
  }
  if (options.header_row > buffer.CountLines()) {
    ThrowInputError("{} ends before line {}; set --header-row to at most {}",
                    MakePrintable(buffer.path), min_line_count - kCsvSampleRowCount,
                    buffer.CountLines());
  }
  CsvLayout layout = DetectCsvLayout(text, options);
  if (layout.column_names.empty()) {
    if (text.size() > limits::kMaxRowBytes || std::ranges::count(text, '"') % 2 == 1) {
      ThrowUnterminatedRow(buffer, "the header");
    }
    ThrowInputError("{} is empty; expected a header followed by data rows",
                    MakePrintable(buffer.path));
  }
  ValidateColumnCount(layout.column_names.size(), buffer.path);
  buffer.Consume(layout.data_offset);
  return layout;
}

class CsvReader final : public FileReader {
 public:
  CsvReader(ByteSource source, ReadRequest request)
      : source_(std::move(source)),
        request_(std::move(request)),
        buffer_{.source = source_, .path = request_.path},
        layout_(ReadCsvHeader(buffer_, request_.options)),
        decimal_mark_(request_.options.decimal_mark) {}

  std::optional<Table> Next() override {
    if (std::exchange(has_started_, true) && at_end()) return {};
    const size_t first_row = next_row_;
    std::vector<Column> columns = ReadChunkColumns();
    if (first_row > 0 && next_row_ == first_row) return {};
    const std::string& path = request_.path;
    if (!decimal_mark_)
      decimal_mark_ =
          DetectDecimalMark(columns, layout_.separator, request_.options.expected, path, first_row);
    Table table(std::move(columns), {.name = path,
                                     .decimal_mark = decimal_mark_.value_or(DecimalMark::kPoint),
                                     .first_row = first_row});
    ValidateDataRows(table, layout_.column_names, at_end());
    return table;
  }

  [[nodiscard]] std::optional<ReadCursor> Tell() const override {
    if (!source_.seek) return {};
    return ReadCursor{buffer_.offset, next_row_, decimal_mark_,
                      buffer_.at_eof ? SIZE_MAX : buffer_.text.size()};
  }

  void Seek(const ReadCursor& cursor) override {
    source_.seek(cursor.offset);
    buffer_.text.clear();
    buffer_.offset = cursor.offset;
    buffer_.at_eof = false;
    while (!buffer_.at_eof && buffer_.text.size() < cursor.buffered_bytes) buffer_.ReadNextBlock();
    if (buffer_.text.size() > cursor.buffered_bytes) {
      buffer_.text.resize(cursor.buffered_bytes);
      buffer_.at_eof = false;
      source_.seek(cursor.offset + cursor.buffered_bytes);
    }
    next_row_ = cursor.row;
    decimal_mark_ = cursor.decimal_mark;
  }

 private:
  [[nodiscard]] bool at_end() const { return buffer_.at_eof && buffer_.text.empty(); }

  std::vector<Column> ReadChunkColumns() {
    CsvColumnBuilder builder(layout_, request_.path, next_row_, request_.thread_count);
    const uint64_t start_offset = buffer_.offset;
    const bool is_whole_file = request_.mode == ReadMode::kWholeFile;
    // A row of totals stays in the last chunk, where it is detected, even if empty rows follow it.
    const auto is_chunk_full = [&] {
      return builder.row_count() > next_row_ && !builder.EndsInEmptyRow() &&
             (builder.row_count() - next_row_ >=
                  request_.GetMaxChunkRows(layout_.column_names.size()) ||
              buffer_.offset - start_offset >= request_.GetMaxChunkBytes());
    };
    for (std::string& text = buffer_.text; !at_end() && !is_chunk_full();) {
      while (request_.thread_count > 1 && !buffer_.at_eof &&
             text.size() < CsvColumnBuilder::kParallelBufferBytes)
        buffer_.ReadNextBlock();
      MovePaddingIntoQuotes(text, layout_.separator);
      const size_t consumed_bytes = builder.ConsumeRows(text);
      if (consumed_bytes == 0 && (buffer_.at_eof || text.size() > limits::kMaxRowBytes)) {
        ThrowUnterminatedRow(buffer_, fmt::format("row {}", builder.row_count() + 1));
      }
      if (builder.cell_count() > max_cell_count_)
        ThrowInputError("{}, row {}: {}", MakePrintable(request_.path), builder.row_count(),
                        FormatCellLimitError(max_cell_count_));
      if (is_whole_file && buffer_.offset == start_offset && !buffer_.at_eof)
        ReserveForFile(builder, consumed_bytes);
      buffer_.Consume(consumed_bytes);
      if (!buffer_.at_eof) buffer_.ReadNextBlock();
    }
    next_row_ = builder.row_count();
    return std::move(builder).Finish(source_.may_have_stray_quotes);
  }

  /// Reserves capacity for the whole file by extrapolating from its first `consumed_bytes` bytes.
  void ReserveForFile(CsvColumnBuilder& builder, size_t consumed_bytes) const {
    constexpr double kMargin = 1.125;
    if (builder.cell_count() == 0) return;
    const double factor =
        kMargin * static_cast<double>(source_.size) / static_cast<double>(consumed_bytes);
    if (factor * static_cast<double>(builder.cell_count()) <= static_cast<double>(max_cell_count_))
      builder.Reserve(factor);
  }

  ByteSource source_;
  ReadRequest request_;
  CsvInputBuffer buffer_;
  CsvLayout layout_;
  std::optional<DecimalMark> decimal_mark_;  ///< Unset until a cell determines it.
  size_t max_cell_count_ = GetMaxCellCount();
  size_t next_row_ = 0;
  bool has_started_ = false;
};

}  // namespace

std::unique_ptr<FileReader> OpenCsvReader(ByteSource source, ReadRequest request) {
  return std::make_unique<CsvReader>(std::move(source), std::move(request));
}

}  // namespace adagrow
