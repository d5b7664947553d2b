// Reads Parquet files.
#pragma once

#include <arrow/io/type_fwd.h>

#include "readers/file_reader.h"

namespace adagrow {

/// Returns null if `request.is_shard` and the file has no rows.
[[nodiscard]] std::unique_ptr<FileReader> OpenParquetReader(
    const std::shared_ptr<arrow::io::RandomAccessFile>& file, ReadRequest request);

/// Returns the rows times the columns of `file`. Reads only its footer.
[[nodiscard]] double CountParquetCells(const std::shared_ptr<arrow::io::RandomAccessFile>& file,
                                       const std::string& path);

}  // namespace adagrow
