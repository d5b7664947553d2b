#include "readers/dataset_reader.h"

#include <arrow/buffer.h>

#include "readers/input_stream.h"
#include "support/checksum.h"
#include "support/memory.h"
#include "support/parallel.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/arrow_conversion.h"

namespace adagrow {

DatasetFileReader::DatasetFileReader(const DatasetFile& file, ReadRequest request)
    : partition_(file.partition) {
  request.path = file.path;
  request.is_shard = file.is_shard;
  reader_ = OpenFileReader(std::move(request));
}

std::optional<Table> DatasetFileReader::Next() {
  std::optional<Table> chunk = reader_ ? reader_->Next() : std::nullopt;
  if (!chunk || partition_.empty()) return chunk;
  std::vector<Column> columns(chunk->columns().begin(), chunk->columns().end());
  for (const auto& [name, value] : partition_) {
    if (chunk->FindColumns({&name, 1}).front() != nullptr) continue;
    Column& column = columns.emplace_back(name);
    for (size_t row = 0; row < chunk->row_count(); ++row) column.Append(value);
  }
  partition_column_count_ = columns.size() - chunk->columns().size();
  return Table(std::move(columns), chunk->sources().front());
}

std::optional<ReadCursor> DatasetFileReader::Tell() const {
  return reader_ ? reader_->Tell() : std::nullopt;
}

void DatasetFileReader::Seek(const ReadCursor& cursor) {
  if (reader_) reader_->Seek(cursor);
}

std::shared_ptr<arrow::Array> DatasetFileReader::FindKeyArray(std::string_view name) const {
  return reader_ ? reader_->FindKeyArray(name) : nullptr;
}

std::optional<Table> DatasetReader::Next() {
  std::optional<Table> chunk = file_reader_ ? file_reader_->Next() : std::nullopt;
  const auto open_file = [&](const DatasetFile& file) {
    file_reader_.reset();  // Frees its buffers before the next reader allocates.
    file_reader_ = std::make_unique<DatasetFileReader>(file, request_);
    chunk = file_reader_->Next();
  };
  while (!chunk && next_file_index_ < files_.size()) open_file(files_[next_file_index_++]);
  if (!std::exchange(has_returned_chunk_, true) && !chunk) {
    files_.front().is_shard = false;
    open_file(files_.front());
  }
  return chunk;
}

Table ReadDataset(std::vector<DatasetFile> files, const ReadOptions& options, size_t thread_count) {
  DatasetReader reader(std::move(files), {.options = options,
                                          .mode = ReadMode::kWholeFile,
                                          .thread_count = ResolveThreadCount(thread_count)});
  Table table = reader.Next().value();
  while (const std::optional<Table> next_table = reader.Next()) table.Extend(*next_table);
  return table;
}

std::string ComputeFileFingerprint(const DatasetFile& file) {
  constexpr uint64_t kEndBytes = uint64_t{1} << 20;
  if (!file.size) {
    if (!file.is_pipe)
      std::ignore = OpenFileReader({.path = file.path});  // Throws the more specific error.
    ThrowInputError(
        "{} is not a regular file, but --stream reads its input more than once; save the input to "
        "a file",
        MakePrintable(file.path));
  }
  const auto input = OpenRandomAccessFile(file.path);
  const auto block_size = static_cast<int64_t>(std::min(*file.size, kEndBytes));
  Checksum checksum;
  for (const int64_t offset : {int64_t{0}, static_cast<int64_t>(*file.size) - block_size})
    checksum.Add(std::string_view(*GetValueOrThrow(input->ReadAt(offset, block_size), file.path)));
  return fmt::format("{}-{}", *file.size, checksum.ToHex());
}

void ValidateTrainingMemory(const std::vector<std::filesystem::path>& paths) {
  const std::vector<DatasetFile> files = ListDatasetFiles(paths);
  double required_bytes = 0;
  for (const DatasetFile& file : files)
    required_bytes += file.size ? EstimateMinTrainingBytes(file.path) : 0;
  const auto available_bytes = static_cast<double>(GetMemoryLimit());
  if (required_bytes <= available_bytes) return;
  ThrowInputError(
      "training on {}{} needs at least {:.1f} GB of memory, but {:.1f} GB is available; {}",
      MakePrintable(files.front().path),
      files.size() > 1 ? " and " + FormatCount(files.size() - 1, "other file") : "",
      required_bytes / 1e9, available_bytes / 1e9, kStreamOptionHint);
}

}  // namespace adagrow
