// Copies key columns from the input to the output of predictions.
#pragma once

#include <span>

#include "model/prediction_writer.h"
#include "readers/dataset_reader.h"

namespace arrow {
class DataType;
}  // namespace arrow

namespace adagrow {

/// For CSV output a key is text. For Parquet output it has one type in all chunks: its Arrow type
/// in Parquet input, and otherwise `int64` if that loses nothing, `float64` or `utf8`.
class KeyExtractor {
 public:
  /// `flag` is the option that lists `names`, for messages. The name of a struct or object selects
  /// all of its fields.
  KeyExtractor(std::vector<std::string> names, std::string flag, OutputFormat format);

  /// Reads as much of `files` as is needed to find types that fit all of them. Does nothing for CSV
  /// output, or if a file is a pipe. The keys then get the types of the first chunk, except that
  /// text stays text.
  void InferTypes(std::span<const DatasetFile> files, const ReadOptions& options);
  /// Like the other overload, for an input that is all in `table`.
  void InferTypes(const Table& table);

  /// Returns the keys of `chunk`. `reader` is null, or has just read `chunk` with these
  /// `ReadRequest::key_names`. Throws an InputError if a key is absent or cannot be represented.
  [[nodiscard]] std::vector<KeyColumn> Extract(const Table& chunk, const FileReader* reader);

 private:
  struct Key {
    std::string name;                       ///< As spelled in the first chunk.
    std::shared_ptr<arrow::DataType> type;  ///< Null until a chunk determines it.
  };
  /// One key in one chunk. A struct has no `column`, and only Parquet input has an `array`.
  struct Source {
    const Column* column = nullptr;
    std::shared_ptr<arrow::Array> array;
  };

  void ResolveNames(const Table& chunk, const FileReader* reader);
  [[nodiscard]] Source FindSource(const Key& key, const Table& chunk,
                                  const FileReader* reader) const;
  void MergeTypes(const Table& chunk, const FileReader* reader);
  [[nodiscard]] std::shared_ptr<arrow::Array> Convert(const Key& key, const Source& source,
                                                      const Table& chunk) const;

  std::vector<std::string> names_;
  std::string flag_;
  OutputFormat format_;
  std::vector<Key> keys_;  ///< Empty until the first chunk.
};

/// Returns rows [first_row, first_row + row_count) of `keys`, without copying their values.
[[nodiscard]] std::vector<KeyColumn> SliceKeys(std::span<const KeyColumn> keys, size_t first_row,
                                               size_t row_count);

}  // namespace adagrow
