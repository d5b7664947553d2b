// The interface for reading one file in chunks, and the factory function of each file format.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>

#include "adagrow/table.h"

namespace arrow {
class Array;
}  // namespace arrow

namespace adagrow {

inline constexpr std::string_view kStreamOptionHint =
    "set --stream to train without loading the data into memory";

/// The position of a chunk in a file, with the reader state needed to resume there.
struct ReadCursor {
  uint64_t offset = 0;  ///< Byte offset, or row group index for Parquet.
  size_t row = 0;
  std::optional<DecimalMark> decimal_mark;
  size_t buffered_bytes =
      0;  ///< Bytes buffered past `offset`, which affect later chunk boundaries.
};

class FileReader {
 public:
  virtual ~FileReader() = default;

  /// Returns the next chunk, or `nullopt` at the end. The first call always returns a table.
  [[nodiscard]] virtual std::optional<Table> Next() = 0;
  /// Returns the position of the next chunk, or `nullopt` if another reader cannot seek to it.
  [[nodiscard]] virtual std::optional<ReadCursor> Tell() const = 0;
  virtual void Seek(const ReadCursor& cursor) = 0;
  /// Whether the reader holds a buffer per column, and so uses much more memory.
  [[nodiscard]] virtual bool is_columnar() const { return false; }
  /// Returns the unconverted values of the last chunk's column or struct `name`, which must be
  /// among `ReadRequest::key_names`. Returns null if there is none, or if the format has no Arrow
  /// types.
  [[nodiscard]] virtual std::shared_ptr<arrow::Array> FindKeyArray(
      std::string_view /*name*/) const {
    return nullptr;
  }
};

enum class ReadMode : uint8_t { kChunked, kWholeFile };

struct ReadRequest {
  std::string path;
  ReadOptions options;
  ReadMode mode = ReadMode::kChunked;
  size_t thread_count = 1;
  bool is_shard = false;               ///< Whether the file may be empty, since there are others.
  std::vector<std::string> key_names;  ///< The columns that `FileReader::FindKeyArray` may return.

  /// A chunk ends once it reaches approximately `GetMaxChunkRows` rows or `GetMaxChunkBytes` bytes.
  [[nodiscard]] size_t GetMaxChunkRows(size_t column_count) const {
    if (mode == ReadMode::kWholeFile) return SIZE_MAX;
    return std::clamp<size_t>((size_t{1} << 18) / std::max<size_t>(column_count, 1), 64, 32'768);
  }
  [[nodiscard]] size_t GetMaxChunkBytes() const {
    return mode == ReadMode::kWholeFile ? SIZE_MAX : size_t{8} << 20;
  }
};

/// A file's content, after any decompression.
struct ByteSource {
  std::function<std::string()> read;   ///< Returns the next block; empty at the end of the file.
  std::function<void(uint64_t)> seek;  ///< Null for a pipe and for compressed or transcoded input.
  uint64_t size = 0;                   ///< In bytes; 0 if unknown.
  bool may_have_stray_quotes = true;
};

/// Returns the maximum cell count of a table: `limits::kMaxCells`, or less if memory is the bound.
[[nodiscard]] size_t GetMaxCellCount();
[[nodiscard]] std::string FormatCellLimitError(size_t max_cell_count);

/// Detects the file format from the content, and returns the matching reader. Returns null for a
/// shard that is empty. A CSV header without rows is not empty, since it may be a row of data.
[[nodiscard]] std::unique_ptr<FileReader> OpenFileReader(ReadRequest request);

/// Returns a reader whose columns are all text.
[[nodiscard]] std::unique_ptr<FileReader> OpenCsvReader(ByteSource source, ReadRequest request);
/// Whether `text` starts like JSON Lines or a JSON array of objects.
[[nodiscard]] bool StartsWithJsonRows(std::string_view text);
[[nodiscard]] std::unique_ptr<FileReader> OpenJsonReader(ByteSource source, ReadRequest request);
/// Separates the path from the sheet name, as in `book.xlsx#March`.
inline constexpr char kSheetNameSeparator = '#';
/// `bytes` is a complete xlsx file. An empty `sheet_name` selects the only visible table.
[[nodiscard]] std::unique_ptr<FileReader> OpenXlsxReader(std::string bytes,
                                                         const std::string& sheet_name,
                                                         ReadRequest request);
/// Returns a reader of `tf.train.Example` or `tf.train.SequenceExample` records.
[[nodiscard]] std::unique_ptr<FileReader> OpenTfRecordReader(ByteSource source,
                                                             ReadRequest request);

/// Returns a lower bound on the memory for training on the regular file `path`, in bytes.
[[nodiscard]] double EstimateMinTrainingBytes(const std::string& path);

}  // namespace adagrow
