#include "readers/parquet_reader.h"

#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/metadata.h>

#include <numeric>

#include "adagrow/limits.h"
#include "readers/parquet_string_reader.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "support/uri.h"
#include "table/arrow_conversion.h"
#include "table/nested_columns.h"

namespace adagrow {
namespace {

class ParquetReader final : public FileReader {
 public:
  ParquetReader(const std::shared_ptr<arrow::io::RandomAccessFile>& input, ReadRequest request)
      : request_(std::move(request)) {
    parquet::ReaderProperties reader_properties(arrow::system_memory_pool());
    reader_properties.enable_buffered_stream();  // Buffers one page, not a whole row group.
    if (IsUri(request_.path)) reader_properties.set_buffer_size(1 << 20);  // Fewer requests.
    reader_properties.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties arrow_properties;
    arrow_properties.set_pre_buffer(false);
    arrow_properties.set_arrow_extensions_enabled(true);  // So that a UUID is not mere bytes.
    // Nanoseconds would overflow outside the years 1678 to 2261.
    arrow_properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
    parquet::arrow::FileReaderBuilder builder;
    ValidateArrowStatus(builder.Open(input, reader_properties), request_.path);
    reader_ = GetValueOrThrow(
        builder.memory_pool(arrow::system_memory_pool())->properties(arrow_properties)->Build(),
        request_.path);
    metadata_ = reader_->parquet_reader()->metadata();
    ValidateColumnCount(column_count(), request_.path);
    if (request_.mode == ReadMode::kChunked)
      reader_->set_batch_size(static_cast<int64_t>(request_.GetMaxChunkRows(column_count())));
  }

  [[nodiscard]] size_t column_count() const {
    return static_cast<size_t>(metadata_->num_columns());
  }
  [[nodiscard]] size_t row_count() const { return static_cast<size_t>(metadata_->num_rows()); }

  std::optional<Table> Next() override {
    const bool is_first_call = !std::exchange(has_started_, true);
    if (request_.mode == ReadMode::kWholeFile || row_count() == 0)
      return is_first_call ? std::optional(ReadWholeFile()) : std::nullopt;
    while (next_row_ == open_groups_end_row_) {
      if (next_row_group_ == metadata_->num_row_groups()) return {};
      OpenNextRowGroups();
    }
    return ReadNextBatch();
  }

  [[nodiscard]] std::shared_ptr<arrow::Array> FindKeyArray(std::string_view name) const override {
    return key_batch_ ? FindNestedArray(*key_batch_, name) : nullptr;
  }

  [[nodiscard]] std::optional<ReadCursor> Tell() const override {
    if (next_row_ != open_groups_end_row_) return {};
    return ReadCursor{.offset = static_cast<uint64_t>(next_row_group_), .row = next_row_};
  }

  void Seek(const ReadCursor& cursor) override {
    next_row_group_ = static_cast<int>(cursor.offset);
    next_row_ = open_groups_end_row_ = cursor.row;
  }

  [[nodiscard]] bool is_columnar() const override { return true; }

 private:
  Table ReadWholeFile() {
    const std::string& path = request_.path;
    if (column_count() > 0 && row_count() > limits::kMaxCells / column_count()) {
      ThrowInputError("{} has {} rows of {} columns, which exceeds the limit of {} cells; {}",
                      MakePrintable(path), row_count(), column_count(), limits::kMaxCells,
                      kStreamOptionHint);
    }
    const std::shared_ptr<arrow::RecordBatchReader> batches =
        GetValueOrThrow(reader_->GetRecordBatchReader(), path);
    if (row_count() == 0 && !request_.key_names.empty())
      key_batch_ = GetValueOrThrow(arrow::RecordBatch::MakeEmpty(batches->schema()), path);
    return Table(ReadArrowColumns(*FlattenStructColumns(batches), path), path);
  }

  Table ReadNextBatch() {
    const std::string& path = request_.path;
    const std::string location = fmt::format("{} from row {}", path, next_row_ + 1);
    const auto batch = GetValueOrThrow(batch_reader_->Next(), location);
    if (!batch) {
      ThrowInputError("cannot read {}: the data ends before the {} rows that the metadata declares",
                      MakePrintable(location), row_count());
    }
    if (!request_.key_names.empty()) key_batch_ = batch;
    const auto batch_row_count = static_cast<size_t>(batch->num_rows());
    std::vector<Column> arrow_columns = ReadArrowColumns(
        *FlattenStructColumns(GetValueOrThrow(arrow::RecordBatchReader::Make({batch}), path)),
        path);
    std::vector<Column> chunk_columns;
    chunk_columns.reserve(string_readers_.size());
    for (auto arrow_column = arrow_columns.begin();
         std::optional<ParquetStringReader>& string_reader : string_readers_)
      chunk_columns.push_back(string_reader ? string_reader->Read(batch_row_count, location)
                                            : std::move(*arrow_column++));
    return Table(
        std::move(chunk_columns),
        {.name = path, .first_row = std::exchange(next_row_, next_row_ + batch_row_count)});
  }

  [[nodiscard]] bool IsKeyName(std::string_view name) const {
    return std::ranges::any_of(request_.key_names, [&](const std::string& key_name) {
      return FoldCase(Trim(key_name)) == FoldCase(Trim(name));
    });
  }

  /// Opens as many row groups as fill one chunk, so that small groups are read together.
  void OpenNextRowGroups() {
    std::vector<int> row_groups;
    while (next_row_group_ < metadata_->num_row_groups() &&
           open_groups_end_row_ - next_row_ < request_.GetMaxChunkRows(column_count())) {
      open_groups_end_row_ += static_cast<size_t>(metadata_->RowGroup(next_row_group_)->num_rows());
      row_groups.push_back(next_row_group_++);
    }
    batch_reader_.reset();
    string_readers_.clear();
    std::vector<int> arrow_column_indices(column_count());
    std::ranges::iota(arrow_column_indices, 0);
    for (const parquet::arrow::SchemaField& field : reader_->manifest().schema_fields) {
      if (!field.is_leaf() || IsKeyName(field.field->name()) ||
          field.field->type()->id() == arrow::Type::DICTIONARY ||
          !ParquetStringReader::CanRead(*metadata_->schema()->Column(field.column_index))) {
        string_readers_.resize(string_readers_.size() +
                               CountFlattenedColumns(*field.field->type()));
        continue;
      }
      string_readers_.emplace_back(std::in_place, *reader_->parquet_reader(), field.column_index,
                                   row_groups.front());
      std::erase(arrow_column_indices, field.column_index);
    }
    batch_reader_ = GetValueOrThrow(reader_->GetRecordBatchReader(row_groups, arrow_column_indices),
                                    request_.path);
  }

  ReadRequest request_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  std::unique_ptr<arrow::RecordBatchReader> batch_reader_;
  /// One entry per column of a chunk; `nullopt` for those that `batch_reader_` reads.
  std::vector<std::optional<ParquetStringReader>> string_readers_;
  std::shared_ptr<arrow::RecordBatch> key_batch_;  ///< The last batch, if keys were requested.
  int next_row_group_ = 0;  ///< Index of the first row group that has not been opened.
  size_t next_row_ = 0;
  size_t open_groups_end_row_ = 0;
  bool has_started_ = false;
};

}  // namespace

std::unique_ptr<FileReader> OpenParquetReader(
    const std::shared_ptr<arrow::io::RandomAccessFile>& file, ReadRequest request) {
  const bool is_shard = request.is_shard;
  auto reader = std::make_unique<ParquetReader>(file, std::move(request));
  if (is_shard && reader->row_count() == 0) return nullptr;
  return reader;
}

double CountParquetCells(const std::shared_ptr<arrow::io::RandomAccessFile>& file,
                         const std::string& path) {
  const ParquetReader reader(file, {.path = path});
  return static_cast<double>(reader.row_count()) * static_cast<double>(reader.column_count());
}

}  // namespace adagrow
