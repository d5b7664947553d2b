// Predictions for files of any length, as CSV or Parquet.
#pragma once

#include <functional>
#include <string_view>

#include "adagrow/model.h"

namespace adagrow {

enum class OutputFormat : uint8_t { kCsv, kParquet };

/// Returns `kParquet` if `path` ends in `.parquet`, `.parq` or `.pq`, in any case, and else `kCsv`.
[[nodiscard]] OutputFormat GetOutputFormat(const std::filesystem::path& path);

struct PredictFilesOptions {
  ReadOptions read;
  PredictOptions predict;
  std::vector<std::string> keys;  ///< Input columns to copy before the predictions.
  bool explain = false;           ///< Appends the baseline and the contributions to each row.
  OutputFormat format = OutputFormat::kCsv;
};

/// Reads `paths` in chunks, and passes the bytes of the output file to `write` as they become
/// complete. If an InputError is thrown, earlier chunks may have been written. Returns true if
/// `options.explain` is set and the explanations are exact.
bool PredictFiles(const Model& model, const std::vector<std::filesystem::path>& paths,
                  const PredictFilesOptions& options,
                  const std::function<void(std::string_view)>& write);

}  // namespace adagrow
