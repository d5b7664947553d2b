// Locks a model directory, and saves and restores its checkpoints.
#pragma once

#include <filesystem>
#include <functional>
#include <map>

#include "runtime/checkpoint_list.h"
#include "storage/checkpoint_json.h"
#include "storage/trainer_lock.h"

namespace adagrow {

/// Exclusive write access to a model directory.
///
/// A run that overwrites a model is *pending* until Publish: it saves its checkpoints as usual, but
/// copies them to kPendingManifestName, so that kManifestName and its tensor files stay unchanged.
class ModelDirectory {
 public:
  using WarningCallback = std::function<void(const std::string&)>;

  /// Creates and locks `path`. Throws an InputError if that fails or another process has the lock.
  ModelDirectory(const std::filesystem::path& path, const RunConfig& config, size_t keep_best_count,
                 const TimeSource& time, const WarningCallback& warn);

  /// Returns the newest valid checkpoint, or nullopt if no step was saved. Calls `warn` for each
  /// corrupt checkpoint that it skips, and throws an InputError if all are corrupt.
  [[nodiscard]] std::optional<Checkpoint> LoadNewest(const LoadOptions& options,
                                                     const WarningCallback& warn) const;

  /// Begins a run that does not resume. With `overwrite`, the run will replace an existing model.
  void BeginNewRun(bool overwrite);
  /// Whether the checkpoints, events and records in the directory are still the previous run's.
  [[nodiscard]] bool has_previous_run() const { return has_previous_run_; }
  /// Returns whether this run may write to the directory. The previous run's checkpoints, events
  /// and records are kept until `checkpoint` has members or a finished iteration, and is synced to
  /// disk. Its model is kept until Publish.
  [[nodiscard]] bool TryReplacePreviousRun(const Checkpoint& checkpoint);

  /// Writes `checkpoint`, and makes it the directory's model, unless the run is pending, or is
  /// untrained and continues. Atomic: after a crash, either the old or the new state is complete.
  void Save(const Checkpoint& checkpoint, std::optional<double> score);

  /// Whether the checkpoints belong to a pending run, and so are not those of the model.
  [[nodiscard]] bool has_pending_run() const { return has_pending_run_; }
  /// Makes the last checkpoint of the pending run, if there is one, the directory's model.
  void Publish();
  /// Removes the pending run, so that the directory's model can be resumed instead.
  void DiscardPendingRun();

  [[nodiscard]] CheckpointList& checkpoints() { return checkpoints_; }

 private:
  /// Returns the manifest that has a synced copy of this run's newest checkpoint.
  [[nodiscard]] std::filesystem::path GetRunManifestPath() const;
  void StageCheckpoint(const Checkpoint& checkpoint, const std::filesystem::path& file);
  void RemoveRunRecords();
  void RemoveUnusedFiles();

  std::filesystem::path path_;
  TrainerLock lock_;
  CheckpointList checkpoints_;
  CheckpointWriter writer_;
  std::map<int64_t, std::set<std::string>>
      tensor_files_by_step_;  ///< A cache of tensor files by step.
  std::string last_manifest_;
  bool is_new_run_ = false;  ///< True from BeginNewRun until TryReplacePreviousRun succeeds.
  bool has_previous_run_ = false;
  bool has_pending_run_;
};

/// Whether `directory` holds a manifest or a checkpoint. Does not require the lock.
[[nodiscard]] bool HasCheckpoint(const std::filesystem::path& directory);

}  // namespace adagrow
