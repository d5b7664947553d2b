#include "adagrow/exporters.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "adagrow/events.h"
#include "events/eval_metrics_reader.h"
#include "runtime/export_directory.h"
#include "runtime/manifest_name.h"
#include "support/digits.h"
#include "support/file_system.h"
#include "support/files.h"
#include "support/json.h"
#include "support/scope_guard.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

namespace fs = std::filesystem;

std::optional<int64_t> ParseExportTimestamp(const fs::path& directory) {
  const std::string name = directory.filename();
  return name.size() == 10 ? ParseDigits<int64_t>(name) : std::nullopt;
}

fs::path GetTemporaryExportPath(const fs::path& base_directory) {
  return base_directory / fmt::format("export{}", kTemporaryFileSuffix);
}

/// Returns the directories that are named like exports, oldest first.
std::vector<fs::path> ListTimestampDirectories(const fs::path& base_directory) {
  std::vector<fs::path> directories;
  for (const DirectoryEntry& entry : ListDirectoryEntries(base_directory)) {
    if (ParseExportTimestamp(entry.path) && entry.is_directory) directories.push_back(entry.path);
  }
  std::ranges::sort(directories);
  return directories;
}

/// A local export appears by a rename. An uploaded one is complete once it has its manifest.
bool IsCompleteExport(const fs::path& directory) {
  return !IsUri(directory) || PathExists(directory / kManifestName);
}

std::vector<fs::path> ListExportDirectories(const fs::path& base_directory) {
  std::vector<fs::path> exports = ListTimestampDirectories(base_directory);
  std::erase_if(exports, std::not_fn(IsCompleteExport));
  return exports;
}

fs::path GetNextExportPath(const fs::path& base_directory, const TimeSource& time_source) {
  const std::vector<fs::path> exports = ListTimestampDirectories(base_directory);
  auto timestamp = static_cast<int64_t>(time_source.GetUnixTime());
  if (!exports.empty())
    timestamp = std::max(timestamp, ParseExportTimestamp(exports.back()).value_or(0) + 1);
  return base_directory / fmt::format("{:010}", timestamp);
}

/// First makes `directory` invisible, so that a kill cannot leave a partially deleted export.
void RemoveExport(const fs::path& directory) {
  if (IsUri(directory)) {
    RemoveFile(directory / kManifestName);
    RemoveDirectory(directory);
    return;
  }
  const fs::path temporary_directory = GetTemporaryExportPath(directory.parent_path());
  RenamePath(directory, temporary_directory);
  RemoveDirectory(temporary_directory);
}

void ValidateExportsToKeep(std::optional<size_t> exports_to_keep) {
  if (exports_to_keep == 0U)
    ThrowInputError("exports_to_keep must be 1 or more, or unset to keep all exports; got 0");
}

/// Returns no metrics if the file is missing or invalid. JSON stores non-finite values as null.
Metrics ReadExportMetrics(const fs::path& directory) {
  const fs::path file = directory / kExportMetricsFile;
  if (!IsRegularFile(file)) return {};
  const auto stored =
      Json::parse(std::string_view(ReadFile(file)), nullptr, /*allow_exceptions=*/false);
  if (!stored.is_object()) return {};
  Metrics metrics;
  for (const auto& [name, value] : stored.items()) {
    metrics[name] = value.is_number() ? value.get<double>() : NAN;
  }
  return metrics;
}

}  // namespace

Exporter::Exporter(std::string name) : name_(std::move(name)) {
  if (name_.empty() || name_ == "." || name_ == ".." || name_.contains('/')) {
    ThrowInputError(
        "exporter name {} is invalid; expected a directory name without '/', other than '.' and "
        "'..'",
        Quote(name_));
  }
}

fs::path Exporter::GetBaseDirectory(const RunContext& run) const {
  return run.model_dir() / "export" / name_;
}

std::vector<fs::path> Exporter::ListExports(const RunContext& run) const {
  return ListExportDirectories(GetBaseDirectory(run));
}

void UploadModel(const fs::path& source, const fs::path& target) {
  std::vector<DirectoryEntry> entries = ListDirectoryEntries(source, Recursive::kYes);
  std::ranges::partition(
      entries, [&](const DirectoryEntry& entry) { return entry.path != source / kManifestName; });
  for (const DirectoryEntry& entry : entries) {
    if (!entry.is_directory)
      WriteAtomically(target / entry.path.lexically_relative(source), ReadFile(entry.path));
  }
}

fs::path CreateExport(const fs::path& base_directory, const TimeSource& time_source,
                      const ModelWriter& write_model) {
  if (IsUri(base_directory)) {
    const fs::path local_directory = MakeTemporaryDirectory();
    const ScopeGuard remove_local_directory([&] {
      std::error_code error;
      fs::remove_all(local_directory, error);
    });
    write_model(local_directory);
    fs::path export_directory = GetNextExportPath(base_directory, time_source);
    UploadModel(local_directory, export_directory);
    return export_directory;
  }
  const fs::path temporary_directory = GetTemporaryExportPath(base_directory);
  RemoveDirectory(temporary_directory);
  CreateDirectories(temporary_directory);
  write_model(temporary_directory);
  fs::path export_directory = GetNextExportPath(base_directory, time_source);
  RenamePath(temporary_directory, export_directory);
  return export_directory;
}

void InvalidateExportMetrics(const fs::path& model_dir) {
  for (const auto& exporter_entry : ListDirectoryEntries(model_dir / "export")) {
    for (const fs::path& directory : ListExportDirectories(exporter_entry.path)) {
      if (!PathExists(directory / kExportMetricsFile)) continue;
      RenamePath(directory / kExportMetricsFile, directory / "evaluation.earlier-run.json");
    }
  }
}

fs::path Exporter::Export(const RunContext& run, const Metrics& metrics,
                          const ModelWriter& write_model,
                          std::optional<size_t> exports_to_keep) const {
  fs::path export_directory =
      CreateExport(GetBaseDirectory(run), run.time_source(), [&](const fs::path& directory) {
        write_model(directory);
        WriteAtomically(directory / kExportMetricsFile, FormatIndentedJson(metrics));
      });
  const std::vector<fs::path> directories = ListTimestampDirectories(GetBaseDirectory(run));
  size_t kept_count = 0;
  for (const fs::path& directory : std::views::reverse(directories)) {
    if (!IsCompleteExport(directory) || ++kept_count > exports_to_keep.value_or(SIZE_MAX))
      RemoveExport(directory);
  }
  return export_directory;
}

LatestExporter::LatestExporter(std::string name, std::optional<size_t> exports_to_keep)
    : Exporter(std::move(name)), exports_to_keep_(exports_to_keep) {
  ValidateExportsToKeep(exports_to_keep_);
}

Exporter::Result LatestExporter::AfterEvaluation(const RunContext& run, const Metrics& metrics,
                                                 const ModelWriter& write_model) {
  // A rerun that trains for no steps must not evict older exports with copies of the newest.
  if (const auto exports = ListExports(run);
      !exports.empty() && metrics.contains("global_step") &&
      FormatCompactJson(ReadExportMetrics(exports.back())) == FormatCompactJson(metrics)) {
    return exports.back();
  }
  return Export(run, metrics, write_model, exports_to_keep_);
}

BestExporter::BestExporter(BestExporterOptions options)
    : Exporter(options.name), options_(std::move(options)) {
  ValidateExportsToKeep(options_.exports_to_keep);
}

Exporter::Result BestExporter::AfterEvaluation(const RunContext& run, const Metrics& metrics,
                                               const ModelWriter& write_model) {
  const std::vector<fs::path> exports = ListExports(run);
  const Metrics best = exports.empty() ? Metrics{} : ReadExportMetrics(exports.back());
  if (!IsBetter(run, best, metrics)) return std::nullopt;
  return Export(run, metrics, write_model, options_.exports_to_keep);
}

bool BestExporter::IsBetter(const RunContext& run, const Metrics& best,
                            const Metrics& current) const {
  std::string metric = options_.metric;
  if (metric.empty()) metric = current.contains("loss") ? "loss" : "average_loss";
  if (current.contains(metric) && std::isnan(current.at(metric))) return false;
  if (options_.compare_fn) return best.empty() || options_.compare_fn(best, current);
  if (!current.contains(metric)) {
    run.Warn(fmt::format(
        "{} skipped the export: the evaluation has no metric {}. Available metrics: {}",
        MakePrintable(name()), Quote(metric), QuoteList(GetMetricNames({{0, current}}))));
    return false;
  }
  if (!best.contains(metric) || std::isnan(best.at(metric))) return true;
  return options_.metric_bigger ? current.at(metric) > best.at(metric)
                                : current.at(metric) < best.at(metric);
}

Exporter::Result FinalExporter::AfterTraining(const RunContext& run, const Metrics& metrics,
                                              const ModelWriter& write_model) {
  return Export(run, metrics, write_model, std::nullopt);
}

}  // namespace adagrow
