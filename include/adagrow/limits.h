// Upper bounds on input sizes. Exceeding one causes an InputError.
#pragma once

#include <cstddef>

namespace adagrow::limits {

inline constexpr size_t kMaxColumns = 50'000;
inline constexpr size_t kMaxClasses = 5'000;
/// Size of one CSV file after decompression, and of the string data of one column.
inline constexpr size_t kMaxTextBytes = (size_t{4} << 30) - 1;
/// Size of one row of a file.
inline constexpr size_t kMaxRowBytes = size_t{8} << 20;
/// Size of an xlsx workbook: applies to the file, its uncompressed contents and a sheet's text.
inline constexpr size_t kMaxWorkbookBytes = size_t{2} << 30;
/// Cell count of one Parquet file, JSON file or worksheet.
inline constexpr size_t kMaxCells = 1'000'000'000;
/// Size of one message between cluster tasks, such as a trained fold.
inline constexpr size_t kMaxMessageBytes = size_t{4} << 30;
/// Nesting depth of a JSON request, a JSON row, and a workbook's XML.
inline constexpr size_t kMaxNestingDepth = 32;

/// Size of one request to the server.
inline constexpr size_t kMaxRequestBytes = size_t{32} << 20;
/// Value count of one request: applies to its JSON, and to the features and logits of its rows.
inline constexpr size_t kMaxRequestValues = 4'000'000;
/// Size of one request's string data, with the request's context counted once per row.
inline constexpr size_t kMaxRequestTextBytes = size_t{128} << 20;
/// Number of concurrent connections that the server can be configured to serve.
inline constexpr size_t kMaxConnections = 4096;

}  // namespace adagrow::limits
