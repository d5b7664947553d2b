// Flattens nested values: the field `age` of the struct or object `user` is the column `user.age`,
// in every input format.
#pragma once

#include <memory>
#include <string>
#include <string_view>

struct ArrowArrayStream;

namespace arrow {
class Array;
class DataType;
class RecordBatch;
class RecordBatchReader;
}  // namespace arrow

namespace adagrow {

/// Returns the column name of the field `field_name` of the nested value `parent_name`.
[[nodiscard]] inline std::string JoinNestedName(std::string_view parent_name,
                                                std::string_view field_name) {
  return std::string(parent_name).append(1, '.').append(field_name);
}

/// Whether the column `name` is a field of `parent_name`, at any depth.
[[nodiscard]] inline bool IsNestedName(std::string_view name, std::string_view parent_name) {
  return name.starts_with(parent_name) && name.substr(parent_name.size()).starts_with('.');
}

/// Returns the number of columns that a column of `type` is flattened to.
[[nodiscard]] size_t CountFlattenedColumns(const arrow::DataType& type);

/// Returns a reader in whose batches each struct column is replaced by its fields, recursively. The
/// fields of a null struct are null.
[[nodiscard]] std::shared_ptr<arrow::RecordBatchReader> FlattenStructColumns(
    std::shared_ptr<arrow::RecordBatchReader> reader);

/// Like the other overload, for a stream of record batches in Arrow's C interface, which it
/// replaces.
void FlattenStructColumns(ArrowArrayStream* batches);

/// If `arrays`, the column `name`, has a struct type, replaces it by a stream of record batches of
/// its flattened fields, and returns true.
[[nodiscard]] bool TryFlattenStructColumn(const std::string& name, ArrowArrayStream* arrays);

/// Returns the column or struct field of `batch` with the flattened name `name`, ignoring
/// surrounding whitespace, or null if there is none.
[[nodiscard]] std::shared_ptr<arrow::Array> FindNestedArray(const arrow::RecordBatch& batch,
                                                            std::string_view name);

}  // namespace adagrow
