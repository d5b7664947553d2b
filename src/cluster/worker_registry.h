// The chief's registry of workers and parameter servers, and its scheduler of folds.
#pragma once

#include <condition_variable>

#include "cluster/protocol.h"
#include "cluster/rendezvous.h"

namespace adagrow {

/// Call it only from the coordinating thread, except for methods that are marked thread-safe.
class WorkerRegistry {
 public:
  /// Describes how a worker's `provenance` differs from the chief's. Empty if they are equal.
  using ProvenanceComparator = std::function<std::string(const std::string& provenance)>;

  struct Changes {
    std::vector<std::string> log_messages;  ///< Joins, failures, disconnections and rejections.
    std::optional<std::string>
        stop_reason;  ///< Set if a task that serves variables requests a stop.
  };

  /// Starts accepting connections. Up to `local_thread_count` folds train in this process at once.
  WorkerRegistry(const Rendezvous& rendezvous, size_t local_thread_count);

  /// Admits the tasks that are ready. Until all tasks have been admitted once, it throws if a task
  /// has failed or is incompatible. Afterwards such a task is only rejected.
  [[nodiscard]] Changes AdmitReadyTasks(const ProvenanceComparator& compare_provenance);
  /// Returns the workers and servers that are not currently admitted.
  [[nodiscard]] std::vector<std::string> GetMissingTasks() const;
  [[nodiscard]] bool IsAdmitted(const std::string& task) const;
  /// Returns the currently admitted workers in index order.
  [[nodiscard]] std::vector<std::string> GetAdmittedWorkers() const;
  /// Increases whenever a task is admitted or an admitted task disconnects.
  [[nodiscard]] size_t version() const { return version_; }
  /// Tracks the progress of `workers` in a round, starting at `initial_progress`.
  void TrackProgress(const std::vector<std::string>& workers, RoundProgress initial_progress);
  /// Whether any tracked worker is unfinished. The next round reads a disconnected one's input.
  [[nodiscard]] bool IsAnyWorkerBusy() const;
  /// Returns the minimum input position of the tracked workers, including disconnected ones.
  [[nodiscard]] uint64_t GetMinRowsRead() const;

  /// Does nothing if `task` is not admitted.
  void Send(const std::string& task, const ChiefCommand& command) const;

  /// Returns the total thread count of all workers, including disconnected ones. Thread-safe.
  [[nodiscard]] size_t CountWorkerThreads() const;
  /// Blocks until a thread is free. For a worker's thread, returns the worker's result; for a local
  /// thread, calls `train_locally` and returns nullopt. If the worker disconnects, the fold is
  /// dispatched again. Thread-safe.
  [[nodiscard]] std::optional<std::string> DispatchFold(TrainFoldCommand command,
                                                        const std::stop_token& stop_token,
                                                        const std::function<void()>& train_locally);

  /// Sends `status` to every connected task, and writes it to a status file for the others.
  void ShutDown(const JobStatus& status);

 private:
  struct Task {
    std::string name;
    std::shared_ptr<Channel> channel;
    std::optional<ReadyEvent> ready;
    bool is_admitted = false;
    bool is_disconnected = false;
    std::map<size_t, std::optional<std::string>>
        fold_results;  ///< By request ID; nullopt while running.
  };

  void HandleConnection(const std::shared_ptr<Channel>& channel);
  /// Returns null if the task is rejected.
  std::shared_ptr<Task> HandleHandshake(const Handshake& handshake,
                                        const std::shared_ptr<Channel>& channel);
  void HandleEvent(Task& task, WorkerEvent event);
  void RejectTask(const std::string& name, Channel& channel, const std::string& reason);
  [[nodiscard]] std::shared_ptr<Task> FindAdmittedTask(const std::string& name) const;
  [[nodiscard]] std::shared_ptr<Task> FindAvailableWorker() const;

  const Job& job_;
  mutable std::recursive_mutex mutex_;
  std::condition_variable_any state_changed_;
  std::map<std::string, std::shared_ptr<Task>> tasks_;
  std::map<std::string, size_t> worker_thread_counts_;
  std::map<std::string, RoundProgress> progress_;
  size_t free_local_thread_count_;
  size_t last_request_id_ = 0;
  std::atomic<size_t> version_ = 0;
  std::atomic<bool> has_pending_changes_ = false;
  bool has_admitted_all_ = false;
  std::optional<JobStatus> startup_failure_;
  std::optional<JobStatus> job_status_;
  Changes changes_;
  std::optional<ConnectionListener>
      listener_;  ///< Declared last, so that its threads are joined first.
};

}  // namespace adagrow
