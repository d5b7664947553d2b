// Checkpoint file names and the checkpoint retention policy.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "adagrow/run_config.h"

namespace adagrow {

/// Returns the name that the list file and event files use, such as "model.ckpt-10".
[[nodiscard]] std::string GetCheckpointName(int64_t step);
/// Returns the path of the checkpoint's only file, such as `model_dir`/model.ckpt-10.json.
[[nodiscard]] std::filesystem::path GetCheckpointPath(const std::filesystem::path& model_dir,
                                                      int64_t step);

/// Applies the retention policy and lists the retained checkpoints in the text file `checkpoint`.
/// The list file is replaced before any checkpoint is deleted, so it never names a missing one.
/// The constructor adds any checkpoints that a killed process left unlisted.
class CheckpointList {
 public:
  /// Writes nothing, and accepts a missing directory and a missing or corrupt list file. Retains
  /// the `keep_best_count` checkpoints with the lowest scores in addition to the newest ones.
  CheckpointList(std::filesystem::path model_dir, const RunConfig& config,
                 size_t keep_best_count = 0, const TimeSource& time_source = GetSystemTimeSource());

  /// Lists the checkpoint at `step` as the newest, and deletes expired ones. Its file must be
  /// complete. Passing `score` here avoids the second write of the list that SetScore would need.
  void Add(int64_t step, std::optional<double> score = {});
  /// Sets the metric that the scores measure. Clears all scores if the metric changes.
  void SetScoreMetric(std::string metric_name);
  /// Lower is better. Has no effect if `score` is NaN or `step` is not on disk.
  void SetScore(int64_t step, double score);
  void DeleteAfter(int64_t step);
  /// Deletes every checkpoint and the list file.
  void Clear();

  /// Returns the steps of all checkpoints on disk, in descending order.
  [[nodiscard]] std::vector<int64_t> GetSteps() const;

 private:
  struct Entry {
    int64_t step = 0;
    std::optional<double> score;
    std::optional<double> saved_at;  ///< Monotonic seconds; nullopt if an earlier process saved it.
    bool is_archived = false;        ///< Hidden from TensorFlow and exempt from retention.
  };

  /// Returns true if the list file exists, lists a checkpoint, and has only valid lines.
  bool ReadListFile();
  [[nodiscard]] std::vector<int64_t> GetStepsByScore() const;
  void ApplyRetentionPolicy();
  void Commit(const std::vector<int64_t>& steps_to_delete);

  std::filesystem::path model_dir_;
  size_t keep_newest_count_;
  size_t keep_best_count_;
  const TimeSource* time_source_;
  double archive_period_secs_;
  double next_archive_time_;
  std::string score_metric_;
  std::vector<Entry> entries_;  ///< In the order of saving.
};

}  // namespace adagrow
