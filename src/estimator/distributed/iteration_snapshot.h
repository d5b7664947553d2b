// Iteration snapshots, which the chief writes to the job directory so that workers can build the
// same iteration. They are separate from checkpoints, whose schedule and retention the user
// controls.
#pragma once

#include "cluster/job.h"
#include "estimator/training_inputs.h"
#include "search/search_loop.h"
#include "storage/checkpoint_json.h"

namespace adagrow {

class IterationSnapshotWriter {
 public:
  explicit IterationSnapshotWriter(const Job& job)
      : directory_(job.directory() / "iterations"), serializer_(directory_) {}

  /// Writes a snapshot and returns its ID, starting at 1. With `includes_progress`, the snapshot
  /// includes the networks of the iteration in progress.
  size_t Write(const TrainingInputs& inputs, SearchLoop& growth, bool includes_progress);

 private:
  std::filesystem::path directory_;
  CheckpointWriter serializer_;
  size_t last_snapshot_id_ = 0;
  std::set<std::string> last_files_;
};

/// Serializes what all tasks of a job must agree on: data, settings and iteration length.
[[nodiscard]] std::string SerializeJobSignature(const TrainingInputs& inputs);
/// DescribeRunDifference for two results of SerializeJobSignature.
[[nodiscard]] std::string DescribeSignatureDifference(const std::string& chief_signature,
                                                      const std::string& task_signature);

[[nodiscard]] bool HasIterationSnapshot(const Job& job, size_t snapshot_id);
/// `inputs` must outlive the result. Throws an InputError if a later snapshot has caused this one's
/// files to be deleted.
[[nodiscard]] Iteration ReadIterationSnapshot(const Job& job, size_t snapshot_id,
                                              const TrainingInputs& inputs,
                                              const ExecutionContext& context,
                                              const LoadOptions& load_options);

}  // namespace adagrow
