// This process's task in a distributed job, and the job's coordination directory, `.cluster/` in
// the model directory.
#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "adagrow/run_config.h"
#include "adagrow/runtime_options.h"
#include "support/files.h"

namespace adagrow {

using Seconds = std::chrono::duration<double>;

/// Returns "{job}-{index}", such as "worker-1".
[[nodiscard]] std::string FormatTaskName(const std::string& job, int64_t index);
inline constexpr const char* kEvaluatorTask = "evaluator-0";

/// The final status of a job, as reported to or by one task.
struct JobStatus {
  enum class Kind : uint8_t { kDone, kFailed, kInvalidInput };

  Kind kind = Kind::kDone;
  std::string reason;

  [[nodiscard]] static JobStatus FromException(const std::exception& error);
  /// Throws an InputError for kInvalidInput, and a std::runtime_error for kFailed.
  void ThrowIfFailed() const;
};

class Job {
 public:
  /// Throws an InputError if the cluster has a job other than chief, master, worker, ps or
  /// evaluator.
  Job(const RunConfig& config, const ClusterOptions& options);

  [[nodiscard]] const std::string& task() const { return task_; }
  /// The host of this task's address.
  [[nodiscard]] const std::string& host() const { return host_; }
  /// Task names in index order. Neither list includes the chief.
  [[nodiscard]] const std::vector<std::string>& workers() const { return workers_; }
  [[nodiscard]] const std::vector<std::string>& servers() const { return servers_; }
  /// Returns workers() followed by servers().
  [[nodiscard]] std::vector<std::string> GetFollowerTasks() const;
  [[nodiscard]] Seconds heartbeat_timeout() const { return heartbeat_timeout_; }
  [[nodiscard]] Seconds join_timeout() const { return join_timeout_; }

  [[nodiscard]] const std::filesystem::path& directory() const { return directory_; }
  /// Locks `role` until the result is destroyed or the process exits. Throws an InputError if
  /// another process holds the lock.
  [[nodiscard]] std::unique_ptr<FileDescriptor> AcquireRoleLock(const std::string& role) const;
  [[nodiscard]] bool IsRoleLocked(const std::string& role) const;

  /// Status files are small text files that every task can read.
  void WriteStatusFile(const std::string& file_name, std::string_view text) const;
  [[nodiscard]] std::optional<std::string> ReadStatusFile(const std::string& file_name) const;
  void RemoveStatusFiles() const;
  /// Removes the rendezvous directories and the iteration snapshots that the chief wrote.
  void RemoveRendezvousFiles() const;

  /// Writes `status` to a status file, for a `task` that has no connection to the chief.
  void WriteJobStatus(const std::string& task, const JobStatus& status) const;
  /// Reads this task's job status and removes the file, so that it cannot end a later job.
  std::optional<JobStatus> ConsumeJobStatus() const;  // NOLINT(modernize-use-nodiscard)
  /// For a task that is disconnected from the chief: ConsumeJobStatus(), or else a failure.
  [[nodiscard]] JobStatus ConsumeStatusAfterChiefLoss() const;

 private:
  std::string task_;
  std::string host_;
  std::vector<std::string> workers_;
  std::vector<std::string> servers_;
  Seconds heartbeat_timeout_;
  Seconds join_timeout_;
  std::filesystem::path directory_;
};

/// Polls for the job status that the chief writes for this task. A status file that exists at
/// construction may be stale, so it is accepted only if no new chief removes it within a grace
/// period. That period grows with the file's age, up to the heartbeat timeout.
class JobStatusWatcher {
 public:
  explicit JobStatusWatcher(const Job& job);

  [[nodiscard]] std::optional<JobStatus> Poll() const;
  [[nodiscard]] Seconds elapsed() const { return std::chrono::steady_clock::now() - start_time_; }
  /// Throws if elapsed() has reached the job's `join_timeout`.
  void ThrowIfJoinTimedOut() const;

 private:
  const Job& job_;
  std::chrono::steady_clock::time_point start_time_ = std::chrono::steady_clock::now();
  std::optional<std::string> initial_content_;
  Seconds grace_period_{};
};

}  // namespace adagrow
