#include "storage/model_directory.h"

#include "adagrow/events.h"
#include "events/event_files.h"
#include "runtime/export_directory.h"
#include "storage/iteration_records.h"
#include "storage/load_model.h"
#include "storage/manifest.h"
#include "storage/tensor_files.h"
#include "support/file_system.h"
#include "support/json.h"

namespace adagrow {
namespace {

namespace fs = std::filesystem;

/// TensorFlow also lists its checkpoints in a file named `checkpoint`, which training would
/// replace. Returns `directory`.
fs::path ValidateNoForeignCheckpointList(const fs::path& directory) {
  if (!PathExists(directory / "checkpoint") || PathExists(directory / kLockName) ||
      PathExists(directory / kManifestName) || PathExists(directory / kWeightsDirectory))
    return directory;
  ThrowInputError(
      "{} has a file 'checkpoint' from another program, such as TensorFlow; move the file, or set "
      "another --model-dir",
      MakePrintable(directory.string()));
}

/// Returns the tensor files that the manifest `file` names, or none if it is missing or corrupt.
std::set<std::string> ListCheckpointTensorFiles(const fs::path& file) {
  if (!PathExists(file)) return {};
  const std::string text = ReadFile(file);  // A file that cannot be read now is not corrupt.
  try {
    return ListReferencedFiles(ParseManifest(text));
  } catch (const InputError&) {
    return {};
  } catch (const Json::exception&) {
    return {};
  }
}

}  // namespace

ModelDirectory::ModelDirectory(const fs::path& path, const RunConfig& config,
                               size_t keep_best_count, const TimeSource& time,
                               const WarningCallback& warn)
    : path_(ValidateNoForeignCheckpointList(path)),
      lock_(path, warn),
      checkpoints_(path, config, keep_best_count, time),
      writer_(path),
      has_pending_run_(HasPendingRun(path)) {}

fs::path ModelDirectory::GetRunManifestPath() const {
  return path_ / (has_pending_run_ ? kPendingManifestName : kManifestName);
}

std::optional<Checkpoint> ModelDirectory::LoadNewest(const LoadOptions& options,
                                                     const WarningCallback& warn) const {
  std::vector<fs::path> files;
  for (const int64_t step : checkpoints_.GetSteps())
    files.push_back(GetCheckpointPath(path_, step));
  if (PathExists(GetRunManifestPath()))  // A copy of the newest or second newest checkpoint.
    files.insert(files.begin() + (files.empty() ? 0 : 1), GetRunManifestPath());
  std::vector<std::pair<std::string, std::string>> corrupt_files;
  std::optional<Checkpoint> checkpoint;
  for (auto file = files.begin(); !checkpoint && file != files.end(); ++file) {
    try {
      checkpoint = LoadManifest(*file, SerializationMode::kResume, options);
    } catch (const CorruptModelError& error) {
      corrupt_files.emplace_back(file->filename().string(), error.what());
    }
  }
  if (!checkpoint && corrupt_files.empty()) return {};
  if (!checkpoint) ThrowCorruptModel(path_, corrupt_files.front().second);
  for (const auto& [name, cause] : corrupt_files) {
    warn(fmt::format("{} is corrupt ({}), so training falls back to step {}", name, cause,
                     checkpoint->training.global_step));
  }
  // An untrained model counts as absent, unless it is the fallback from a corrupt checkpoint.
  if (checkpoint->IsUntrained() && corrupt_files.empty()) return {};
  return checkpoint;
}

void ModelDirectory::BeginNewRun(bool overwrite) {
  const std::vector<int64_t> steps = checkpoints_.GetSteps();
  is_new_run_ = true;
  has_previous_run_ = overwrite && (PathExists(path_ / kManifestName) || has_pending_run_ ||
                                    (!steps.empty() && steps.front() > 0));
}

bool ModelDirectory::TryReplacePreviousRun(const Checkpoint& checkpoint) {
  if (!is_new_run_) return true;
  if (has_previous_run_) {
    if (checkpoint.model.ensemble.members.empty() && checkpoint.training.history.empty())
      return false;
    // Staged first, so that a full disk removes nothing. Renamed last, so that the checkpoints of
    // one run never lie beside the manifest of another.
    const fs::path staged = path_ / fmt::format("{}{}", kManifestName, kTemporaryFileSuffix);
    StageCheckpoint(checkpoint, staged);
    lock_.ValidateHeld();
    RemoveRunRecords();
    RemoveFile(path_ / kPendingManifestName);
    // A model without a resume state, such as a student, is complete when it is first saved.
    has_pending_run_ = checkpoint.resume && PathExists(path_ / kManifestName);
    RenamePath(staged, GetRunManifestPath());
  } else {
    RemoveFile(path_ / kManifestName);  // At most a constant model, possibly of other data.
    InvalidateExportMetrics(path_);
    RemoveArchitectures(path_);
    checkpoints_.Clear();
  }
  is_new_run_ = has_previous_run_ = false;
  return true;
}

void ModelDirectory::StageCheckpoint(const Checkpoint& checkpoint, const fs::path& file) {
  std::set<std::string> existing_files = ListTensorFiles(path_, kWeightsDirectory);
  existing_files.merge(ListTensorFiles(path_, kResumeDirectory));
  try {
    WriteAtomically(file, writer_.WriteCheckpoint(checkpoint).text);
  } catch (const std::system_error&) {
    RemoveTensorFiles(path_, kWeightsDirectory, existing_files);
    RemoveTensorFiles(path_, kResumeDirectory, existing_files);
    throw;
  }
}

/// Removes what the last run wrote, except its manifest, its tensor files and its exports.
void ModelDirectory::RemoveRunRecords() {
  checkpoints_.Clear();
  RemoveEventFiles(path_);
  RemoveFile(path_ / "report" / kReportsName);
  InvalidateExportMetrics(path_);
  RemoveArchitectures(path_);
}

void ModelDirectory::Save(const Checkpoint& checkpoint, std::optional<double> score) {
  const bool has_ended = !checkpoint.training.stop_reason.empty();
  auto [manifest, tensor_files] = writer_.WriteCheckpoint(checkpoint);
  if (manifest == last_manifest_) return;
  lock_.ValidateHeld();
  checkpoints_.DeleteAfter(checkpoint.training.global_step);
  // A power failure may corrupt this file. LoadNewest then falls back to the synced copy below.
  WriteAtomically(GetCheckpointPath(path_, checkpoint.training.global_step), manifest, Sync::kNo);
  checkpoints_.Add(checkpoint.training.global_step, score);
  tensor_files_by_step_[checkpoint.training.global_step] = std::move(tensor_files);
  if (checkpoint.IsUntrained() && !has_ended) return;
  lock_.ValidateHeld();
  WriteAtomically(GetRunManifestPath(), manifest);
  last_manifest_ = std::move(manifest);
  RemoveUnusedFiles();
}

void ModelDirectory::Publish() {
  if (!has_pending_run_ || is_new_run_) return;
  lock_.ValidateHeld();
  WriteAtomically(path_ / kManifestName, last_manifest_);
  RemoveFile(path_ / kPendingManifestName);
  has_pending_run_ = false;
  RemoveUnusedFiles();
}

void ModelDirectory::DiscardPendingRun() {
  RemoveRunRecords();
  RemoveFile(path_ / kPendingManifestName);
  has_pending_run_ = false;
}

/// Removes adagrow's unreferenced tensor files, and the temporary files of killed runs.
void ModelDirectory::RemoveUnusedFiles() {
  std::set<std::string> referenced_files;
  if (has_pending_run_) {
    referenced_files = ListCheckpointTensorFiles(path_ / kManifestName);
    // The model is corrupt or of a newer format, so it is unknown which files it needs.
    if (referenced_files.empty()) referenced_files = ListTensorFiles(path_, kWeightsDirectory);
  }
  decltype(tensor_files_by_step_) retained_files;
  for (const int64_t step : checkpoints_.GetSteps()) {
    retained_files[step] = tensor_files_by_step_.contains(step)
                               ? std::move(tensor_files_by_step_[step])
                               : ListCheckpointTensorFiles(GetCheckpointPath(path_, step));
    referenced_files.insert(retained_files[step].begin(), retained_files[step].end());
  }
  tensor_files_by_step_ = std::move(retained_files);
  lock_.ValidateHeld();
  RemoveTensorFiles(path_, kWeightsDirectory, referenced_files);
  RemoveTensorFiles(path_, kResumeDirectory, referenced_files);
  for (const auto& file : ListDirectoryEntries(path_)) {
    const std::string name = file.path.filename().string();
    const auto owned_prefixes = {"adagrow.json.", "adagrow.pending.json.", "model.ckpt-",
                                 "checkpoint.", "architecture-"};
    if (name.ends_with(kTemporaryFileSuffix) &&
        std::ranges::any_of(owned_prefixes,
                            [&](auto prefix) { return name.starts_with(prefix); })) {
      TryRemoveFile(file.path);
    }
  }
}

bool HasCheckpoint(const fs::path& directory) {
  return std::ranges::any_of(ListDirectoryEntries(directory), [](const auto& file) {
    const std::string name = file.path.filename().string();
    return name == kManifestName || (name.starts_with("model.ckpt-") && name.ends_with(".json"));
  });
}

}  // namespace adagrow
