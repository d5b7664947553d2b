// Converts Arrow arrays to columns and Arrow errors to exceptions. Included only by the readers.
#pragma once

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "adagrow/table.h"
#include "table/arrow_import.h"

namespace adagrow {

/// Throws an InputError that names `path` unless `status` is OK, or `std::bad_alloc` if Arrow ran
/// out of memory.
void ValidateArrowStatus(const arrow::Status& status, std::string_view path);

/// Returns the value of `result`, or throws as `ValidateArrowStatus` does.
template <class T>
[[nodiscard]] T GetValueOrThrow(arrow::Result<T> result, std::string_view path) {
  ValidateArrowStatus(result.status(), path);
  return std::move(result).ValueUnsafe();
}

/// Throws an InputError that names `path` if `column_count` exceeds the limit.
void ValidateColumnCount(size_t column_count, std::string_view path);

/// Reads all batches of `reader`, converting each array with ConvertArrowArray.
[[nodiscard]] std::vector<Column> ReadArrowColumns(arrow::RecordBatchReader& reader,
                                                   std::string_view path);

/// Builds a text column, trimming each cell and converting it to UTF-8. Cell i ends at byte
/// `end_offsets[i]` of `string_data`.
[[nodiscard]] Column MakeTextColumn(const std::string& name, std::string string_data,
                                    std::vector<uint32_t> end_offsets);

}  // namespace adagrow
