// Helpers for building the Arrow arrays of an output file.
#pragma once

#include <arrow/array/builder_binary.h>
#include <arrow/memory_pool.h>
#include <arrow/result.h>
#include <fmt/format.h>

#include <charconv>
#include <stdexcept>

namespace adagrow {

/// Throws std::bad_alloc or std::runtime_error unless `status` is OK.
inline void ValidateOutputStatus(const arrow::Status& status) {
  if (status.IsOutOfMemory()) throw std::bad_alloc();
  if (!status.ok()) throw std::runtime_error("cannot encode the output: " + status.message());
}

template <class T>
[[nodiscard]] T GetOutputValue(arrow::Result<T> result) {
  ValidateOutputStatus(result.status());
  return std::move(result).ValueUnsafe();
}

/// Returns the `utf8` array of `get_cell(0)` to `get_cell(row_count - 1)`. An empty cell is null.
[[nodiscard]] std::shared_ptr<arrow::Array> BuildStringArray(size_t row_count, auto get_cell) {
  arrow::StringBuilder builder(arrow::system_memory_pool());
  for (size_t row = 0; row < row_count; ++row) {
    const auto cell = get_cell(row);
    ValidateOutputStatus(cell.empty() ? builder.AppendNull() : builder.Append(cell));
  }
  return GetOutputValue(builder.Finish());
}

/// Whether `text` is exactly how some `int64_t` prints, so that conversion loses nothing.
[[nodiscard]] inline bool IsCanonicalInteger(std::string_view text) {
  int64_t value = 0;
  std::from_chars(text.begin(), text.end(), value);
  return fmt::format_int(value).c_str() == text;
}

}  // namespace adagrow
