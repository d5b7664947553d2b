// Reads the files of a data set, with their Hive partitions as columns.
#pragma once

#include <span>

#include "readers/dataset_files.h"
#include "readers/file_reader.h"

namespace adagrow {

/// Reads one file, and appends a column for each of its partitions that it has no column for.
class DatasetFileReader final : public FileReader {
 public:
  /// Overwrites `request.path` and `request.is_shard` with those of `file`.
  DatasetFileReader(const DatasetFile& file, ReadRequest request);

  /// Returns no chunk at all for an empty shard.
  [[nodiscard]] std::optional<Table> Next() override;
  [[nodiscard]] std::optional<ReadCursor> Tell() const override;
  void Seek(const ReadCursor& cursor) override;
  [[nodiscard]] bool is_columnar() const override { return reader_ && reader_->is_columnar(); }
  [[nodiscard]] std::shared_ptr<arrow::Array> FindKeyArray(std::string_view name) const override;

  /// The number of partition columns at the end of the last chunk.
  [[nodiscard]] size_t partition_column_count() const { return partition_column_count_; }

 private:
  std::vector<PartitionValue> partition_;
  std::unique_ptr<FileReader> reader_;  ///< Null for an empty shard.
  size_t partition_column_count_ = 0;
};

/// Reads the chunks of several files in order.
class DatasetReader {
 public:
  /// `request` applies to each of `files`, which must not be empty.
  DatasetReader(std::vector<DatasetFile> files, ReadRequest request)
      : files_(std::move(files)), request_(std::move(request)) {}

  /// Returns the next chunk, or `nullopt` after the last file. The first call always returns a
  /// table: if all shards are empty, it reads the first as if it were the only file.
  [[nodiscard]] std::optional<Table> Next();
  /// The reader of the last chunk.
  [[nodiscard]] const FileReader& file_reader() const { return *file_reader_; }

 private:
  std::vector<DatasetFile> files_;
  ReadRequest request_;
  size_t next_file_index_ = 0;
  std::unique_ptr<DatasetFileReader> file_reader_;
  bool has_returned_chunk_ = false;
};

/// Like `ReadTable`, for files that are already listed.
[[nodiscard]] Table ReadDataset(std::vector<DatasetFile> files, const ReadOptions& options,
                                size_t thread_count);

/// Returns the file's size and a checksum of its first and last MiB, independent of its name.
/// Throws an InputError unless it is a regular file, which can be read more than once.
[[nodiscard]] std::string ComputeFileFingerprint(const DatasetFile& file);

/// Throws an InputError that recommends --stream if a lower bound on the memory for training on
/// `paths` exceeds the process's limit. Reads only file sizes, signatures and Parquet footers.
void ValidateTrainingMemory(const std::vector<std::filesystem::path>& paths);

}  // namespace adagrow
