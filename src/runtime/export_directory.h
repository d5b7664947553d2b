// Creates export directories, and manages the metrics file that each one has.
#pragma once

#include <filesystem>

#include "adagrow/exporters.h"

namespace adagrow {

/// Renames the metrics file of each export under `model_dir`, for a run that does not resume. The
/// exports remain, but no exporter compares against their metrics.
void InvalidateExportMetrics(const std::filesystem::path& model_dir);

/// Creates and returns `<base_directory>/<Unix seconds>`. Increases the number if necessary, so
/// that it exceeds that of every existing export.
[[nodiscard]] std::filesystem::path CreateExport(const std::filesystem::path& base_directory,
                                                 const TimeSource& time_source,
                                                 const ModelWriter& write_model);

/// Uploads the model in the local directory `source` to the URI `target`, with its manifest last.
void UploadModel(const std::filesystem::path& source, const std::filesystem::path& target);

/// The JSON file in which each export stores its evaluation metrics.
inline constexpr std::string_view kExportMetricsFile = "evaluation.json";

}  // namespace adagrow
