// The hook with which a cluster's chief coordinates the other tasks during training.
#pragma once

#include "cluster/all_reduce.h"
#include "cluster/parameter_server_synchronizer.h"
#include "cluster/worker_registry.h"
#include "estimator/distributed/iteration_snapshot.h"

namespace adagrow {

class Chief final : public Hook {
 public:
  /// Waits for an earlier job's evaluator to exit, then starts accepting connections from the other
  /// tasks. Throws an InputError if the job already has a chief.
  Chief(const Estimator& estimator, const TrainCallbacks& callbacks);

  /// Sets the callbacks of `context` that dispatch folds to the workers.
  void RegisterRemoteExecutor(ExecutionContext& context);
  /// Returns whether variables are stored on the tasks that the placement names, rather than on the
  /// tasks that train them.
  [[nodiscard]] bool UsesServers(const Problem& problem) const;
  /// Blocks until all workers and servers have joined, or `session` stops. Afterwards the hook
  /// distributes each iteration. The arguments must outlive the session.
  void WaitForTasks(Session& session, TrainingInputs& inputs, SearchLoop& growth);
  /// Requests an evaluation of `step` from the evaluator task. Returns false if none is running.
  [[nodiscard]] bool TryDelegateEvaluation(int64_t step, bool is_last);
  /// Called with the metrics of each delegated evaluation, including `global_step`.
  std::function<void(const Metrics&)> on_evaluation;
  /// Sends the job's final `status` to every task. Later calls do nothing.
  void ShutDownJob(const JobStatus& status);

  void BeforeRun(RunContext& run) override;
  void WhileRunning(RunContext& run) override { PollTasks(run); }
  void AfterRun(RunContext& run) override { PollTasks(run); }

 private:
  void WaitForPreviousEvaluator(const TrainCallbacks& callbacks) const;
  void PollTasks(RunContext& run);
  [[nodiscard]] bool ShouldKeepWaiting();
  /// Returns the delay after which `worker` joins each asynchronous iteration. Staggered starts
  /// stabilize early training.
  [[nodiscard]] Seconds GetWorkerDelay(const std::string& worker) const;
  void SendRound(const std::vector<std::string>& workers, RoundCommand round);
  void StartAllReduceRound(const std::vector<std::string>& workers);
  void StartParameterServerRound(const std::vector<std::string>& workers, bool is_new_iteration);

  const Estimator& estimator_;
  Job job_;
  std::unique_ptr<FileDescriptor> chief_lock_;
  std::unique_ptr<FileDescriptor> status_file_lock_;
  Replication replication_;
  /// Null if there are no worker or server tasks, as are the next two members.
  std::unique_ptr<Rendezvous> rendezvous_;
  std::unique_ptr<WorkerRegistry> registry_;
  std::unique_ptr<ParameterServerClientPool> server_clients_;
  std::unique_ptr<ParameterServer> local_server_;
  IterationSnapshotWriter snapshot_writer_{job_};

  Session* session_ = nullptr;
  TrainingInputs* inputs_ = nullptr;
  SearchLoop* search_loop_ = nullptr;
  std::optional<size_t> iteration_number_;
  std::chrono::steady_clock::time_point iteration_start_;
  Seconds next_worker_delay_{
      HUGE_VAL};  ///< When the next delayed worker joins, from `iteration_start_`.
  size_t snapshot_id_ = 0;
  size_t registry_version_ = 0;
  size_t failed_rendezvous_count_ = 0;
  VariableHosts variable_hosts_;
  std::shared_ptr<AllReduceSynchronizer> all_reduce_;
  std::shared_ptr<ParameterServerSynchronizer> server_synchronizer_;
  std::optional<double> next_evaluator_poll_time_;
  std::optional<std::string> last_metrics_json_;
  bool has_ended_ = false;
};

/// The role lock that a chief acquires after removing an earlier job's status files.
inline constexpr const char* kStatusFileOwnerRole = "notes";
/// The role lock that an evaluator acquires once a chief holds kStatusFileOwnerRole.
inline constexpr const char* kActiveEvaluatorRole = "engaged-evaluator";

// The status files through which the chief and the evaluator communicate.
inline constexpr const char* kJobSignatureFile = "terms";
inline constexpr const char* kEvaluationDueFile = "evaluation-due";
inline constexpr const char* kLastEvaluationDueFile = "last-evaluation-due";
inline constexpr const char* kEvaluationResultFile = "evaluated";

}  // namespace adagrow
