// Infers whether a CSV file uses a decimal point or a decimal comma.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "adagrow/table.h"

namespace adagrow {

/// Returns the decimal mark that most cells require, falling back to `dialect_hint`, or `nullopt`
/// if no number contains a point or a comma. Throws an InputError if a number such as 1.234 remains
/// ambiguous. `path` and `first_row`, the file row at which `columns` start, locate the error.
[[nodiscard]] std::optional<DecimalMark> DetectDecimalMark(std::span<const Column> columns,
                                                           char separator,
                                                           const CsvDialect& dialect_hint,
                                                           std::string_view path, size_t first_row);

/// Returns the dialect of `table`, which was read with `options`, as a hint for later files.
[[nodiscard]] CsvDialect InferCsvDialect(const Table& table, const ReadOptions& options);

}  // namespace adagrow
