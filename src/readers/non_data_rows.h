// Detects rows of a CSV file that are not data: repeated headers, unit rows and totals.
#pragma once

#include <span>
#include <string>

#include "adagrow/table.h"

namespace adagrow {

/// Throws an InputError that names the row if `table` contains a repeated header, a row of units
/// after the header, or a final row of totals. `table` is one chunk of a CSV file with the header
/// `column_names`. Totals are checked only if `is_last_chunk`.
void ValidateDataRows(const Table& table, std::span<const std::string> column_names,
                      bool is_last_chunk);

}  // namespace adagrow
