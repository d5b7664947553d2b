#include "table/nested_columns.h"

#include <arrow/array/array_nested.h>
#include <arrow/c/bridge.h>
#include <arrow/chunked_array.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>

#include "support/text.h"
#include "table/arrow_conversion.h"

namespace adagrow {
namespace {

bool IsStructField(const std::shared_ptr<arrow::Field>& field) {
  return field->type()->id() == arrow::Type::STRUCT;
}

/// Returns the children of the struct `array`, with its nulls applied to them.
arrow::ArrayVector GetStructChildren(const arrow::Array& array) {
  auto children =
      static_cast<const arrow::StructArray&>(array).Flatten(arrow::system_memory_pool());
  if (!children.ok()) throw std::bad_alloc();  // It only allocates validity bitmaps.
  return std::move(children).ValueUnsafe();
}

void AppendFlattenedFields(const std::shared_ptr<arrow::Field>& field, arrow::FieldVector& fields) {
  if (!IsStructField(field)) {
    fields.push_back(field);
    return;
  }
  for (const auto& child : field->type()->fields()) {
    AppendFlattenedFields(
        child->WithName(JoinNestedName(field->name(), child->name()))->WithNullable(true), fields);
  }
}

void AppendFlattenedArrays(const std::shared_ptr<arrow::Array>& array, arrow::ArrayVector& arrays) {
  if (array->type_id() != arrow::Type::STRUCT) {
    arrays.push_back(array);
    return;
  }
  for (const auto& child : GetStructChildren(*array)) AppendFlattenedArrays(child, arrays);
}

class StructFlatteningReader final : public arrow::RecordBatchReader {
 public:
  explicit StructFlatteningReader(std::shared_ptr<arrow::RecordBatchReader> source)
      : source_(std::move(source)) {
    const std::shared_ptr<arrow::Schema> nested_schema = source_->schema();
    arrow::FieldVector fields;
    for (const auto& field : nested_schema->fields()) AppendFlattenedFields(field, fields);
    schema_ = arrow::schema(std::move(fields), nested_schema->metadata());
  }

  [[nodiscard]] std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    arrow::Status status = source_->ReadNext(batch);
    if (!status.ok() || !*batch) return status;
    arrow::ArrayVector arrays;
    for (const auto& array : (*batch)->columns()) AppendFlattenedArrays(array, arrays);
    *batch = arrow::RecordBatch::Make(schema_, (*batch)->num_rows(), std::move(arrays));
    return status;
  }

 private:
  std::shared_ptr<arrow::RecordBatchReader> source_;
  std::shared_ptr<arrow::Schema> schema_;
};

std::shared_ptr<arrow::Array> FindArrayAmong(const arrow::FieldVector& fields,
                                             const arrow::ArrayVector& arrays,
                                             std::string_view name) {
  for (size_t i = 0; i < fields.size(); ++i) {
    const std::string_view field_name = Trim(fields[i]->name());
    if (field_name == name) return arrays[i];
    if (!IsStructField(fields[i]) || !IsNestedName(name, field_name)) continue;
    if (auto array = FindArrayAmong(fields[i]->type()->fields(), GetStructChildren(*arrays[i]),
                                    name.substr(field_name.size() + 1)))
      return array;
  }
  return nullptr;
}

constexpr std::string_view kNestedSourceName = "the frame";

bool IsStructSchema(const ArrowSchema* schema) { return std::string_view(schema->format) == "+s"; }

/// Returns `predicate` of the schema of `stream`, or false if there is none: importing reports
/// that.
bool TestStreamSchema(ArrowArrayStream* stream, auto predicate) {
  ArrowSchema schema{};
  if (stream->release == nullptr || stream->get_schema(stream, &schema) != 0) return false;
  const bool result = predicate(&schema);
  schema.release(&schema);
  return result;
}

void ExportFlattenedBatches(std::shared_ptr<arrow::RecordBatchReader> reader,
                            ArrowArrayStream* stream) {
  ValidateArrowStatus(
      arrow::ExportRecordBatchReader(FlattenStructColumns(std::move(reader)), stream),
      kNestedSourceName);
}

}  // namespace

size_t CountFlattenedColumns(const arrow::DataType& type) {
  if (type.id() != arrow::Type::STRUCT) return 1;
  size_t column_count = 0;
  for (const auto& field : type.fields()) column_count += CountFlattenedColumns(*field->type());
  return column_count;
}

std::shared_ptr<arrow::RecordBatchReader> FlattenStructColumns(
    std::shared_ptr<arrow::RecordBatchReader> reader) {
  if (std::ranges::none_of(reader->schema()->fields(), IsStructField)) return reader;
  return std::make_shared<StructFlatteningReader>(std::move(reader));
}

void FlattenStructColumns(ArrowArrayStream* batches) {
  const auto has_struct_column = [](const ArrowSchema* schema) {
    return std::any_of(schema->children, schema->children + schema->n_children, IsStructSchema);
  };
  if (!TestStreamSchema(batches, has_struct_column)) return;
  ExportFlattenedBatches(
      GetValueOrThrow(arrow::ImportRecordBatchReader(batches), kNestedSourceName), batches);
}

bool TryFlattenStructColumn(const std::string& name, ArrowArrayStream* arrays) {
  if (!TestStreamSchema(arrays, IsStructSchema)) return false;
  const auto column = GetValueOrThrow(arrow::ImportChunkedArray(arrays), kNestedSourceName);
  const auto schema = arrow::schema({arrow::field(name, column->type())});
  arrow::RecordBatchVector batches;
  for (const auto& chunk : column->chunks())
    batches.push_back(arrow::RecordBatch::Make(schema, chunk->length(), {chunk}));
  ExportFlattenedBatches(GetValueOrThrow(arrow::RecordBatchReader::Make(std::move(batches), schema),
                                         kNestedSourceName),
                         arrays);
  return true;
}

std::shared_ptr<arrow::Array> FindNestedArray(const arrow::RecordBatch& batch,
                                              std::string_view name) {
  return FindArrayAmong(batch.schema()->fields(), batch.columns(), name);
}

}  // namespace adagrow
