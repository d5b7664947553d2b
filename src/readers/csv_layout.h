// Detects the separator and the header row of a CSV file.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "adagrow/table.h"

namespace adagrow {

/// Maximum number of rows that `DetectCsvLayout` samples.
inline constexpr size_t kCsvSampleRowCount = 100;

struct CsvLayout {
  char separator = ',';
  std::vector<std::string> column_names;  ///< Empty if the text has no complete row.
  size_t data_offset = 0;                 ///< Byte offset of the first row after the header.
  bool has_trailing_separator = false;    ///< Data rows end in an empty cell that the header lacks.
};

/// Detects the separator and the header row from the first rows of `text`, unless `options` sets
/// them. The rules are in docs/reference/data.md.
[[nodiscard]] CsvLayout DetectCsvLayout(std::string_view text, const ReadOptions& options);

}  // namespace adagrow
