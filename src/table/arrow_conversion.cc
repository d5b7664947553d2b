#include "table/arrow_conversion.h"

#include <arrow/array.h>
#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/chunked_array.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "adagrow/limits.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/arrow_arrays.h"
#include "table/arrow_import.h"
#include "table/text_encoding.h"

namespace adagrow {
namespace {

constexpr std::string_view kDataFrameSourceName = "the frame";

/// Whether `bytes` is ASCII without spaces or control characters, so needs no trimming or decoding.
bool IsAsciiWithoutWhitespace(std::string_view bytes) {
  constexpr size_t kBlockSize = 32;  // A fixed trip count lets the compiler vectorize.
  uint8_t has_special_byte = 0;
  const auto check_byte = [&](size_t i) {
    has_special_byte |= static_cast<int8_t>(bytes[i]) <= ' ' ? 1 : 0;
  };
  size_t offset = 0;
  for (; offset + kBlockSize <= bytes.size(); offset += kBlockSize) {
    for (size_t i = 0; i < kBlockSize; ++i) check_byte(offset + i);
  }
  for (; offset < bytes.size(); ++offset) check_byte(offset);
  return has_special_byte == 0;
}

void AppendArrowArray(const arrow::Array& array, const arrow::Field& field, std::string_view path,
                      Column& column) {
  Column converted = ConvertArrowArray(column.name(), array, field.metadata().get(), path);
  if (column.size() == 0) {
    column = std::move(converted);
  } else {
    column.Extend(converted);
  }
}

}  // namespace

Column MakeTextColumn(const std::string& name, std::string string_data,
                      std::vector<uint32_t> end_offsets) {
  Column raw_column(name, std::move(string_data), std::move(end_offsets));
  if (IsAsciiWithoutWhitespace(raw_column.string_data())) return raw_column;
  Column column(name);
  for (size_t row = 0; row < raw_column.size(); ++row)
    column.Append(ToUtf8(raw_column.GetText(row)));
  return column;
}

void ValidateArrowStatus(const arrow::Status& status, std::string_view path) {
  if (status.IsOutOfMemory()) throw std::bad_alloc();
  if (!status.ok())
    ThrowInputError("cannot read {}: {}", MakePrintable(path), MakePrintable(status.message()));
}

void ValidateColumnCount(size_t column_count, std::string_view path) {
  if (column_count > limits::kMaxColumns) {
    ThrowInputError("{} has {} columns; the limit is {}", MakePrintable(path), column_count,
                    limits::kMaxColumns);
  }
}

std::vector<Column> ReadArrowColumns(arrow::RecordBatchReader& reader, std::string_view path) {
  std::vector<Column> columns;
  for (const std::string& name : reader.schema()->field_names()) columns.emplace_back(ToUtf8(name));
  const std::shared_ptr<arrow::Schema> schema = reader.schema();
  while (const auto batch = GetValueOrThrow(reader.Next(), path)) {
    for (int i = 0; Column& column : columns) {
      AppendArrowArray(*batch->column(i), *schema->field(i), path, column);
      ++i;
    }
  }
  return columns;
}

std::vector<Column> ImportArrowColumns(ArrowArrayStream* batches) {
  return ReadArrowColumns(
      *GetValueOrThrow(arrow::ImportRecordBatchReader(batches), kDataFrameSourceName),
      kDataFrameSourceName);
}

Column ImportArrowColumn(const std::string& name, ArrowArrayStream* arrays) {
  Column column(name);
  // A chunked array lacks the metadata of its field.
  ArrowSchema schema{};
  const auto field = arrays->get_schema(arrays, &schema) == 0
                         ? GetValueOrThrow(arrow::ImportField(&schema), "the column " + name)
                         : arrow::field(name, arrow::null());
  const auto chunked_array =
      GetValueOrThrow(arrow::ImportChunkedArray(arrays), kDataFrameSourceName);
  for (const auto& chunk : chunked_array->chunks())
    AppendArrowArray(*chunk, *field, kDataFrameSourceName, column);
  return column;
}

}  // namespace adagrow
