// Fast path for reading string columns from Parquet files.
#pragma once

#include <parquet/column_reader.h>
#include <parquet/file_reader.h>

#include "adagrow/table.h"

namespace adagrow {

/// Reads one flat string column directly from its Parquet pages. Logs consist mostly of such
/// columns, and reading them through Arrow arrays takes three times as long.
class ParquetStringReader {
 public:
  [[nodiscard]] static bool CanRead(const parquet::ColumnDescriptor& column);

  /// Reading starts at `first_row_group`. `file` must outlive this object.
  ParquetStringReader(parquet::ParquetFileReader& file, int column_index, int first_row_group)
      : file_(&file), column_index_(column_index), next_row_group_(first_row_group) {}

  /// Returns the next `row_count` cells. `location` identifies them in error messages.
  [[nodiscard]] Column Read(size_t row_count, const std::string& location);

 private:
  parquet::ParquetFileReader* file_;
  int column_index_;
  int next_row_group_;  ///< Index of the first row group that has not been opened.
  std::shared_ptr<parquet::ColumnReader> reader_;
};

}  // namespace adagrow
