#include "estimator/distributed/chief.h"

#include <fmt/ranges.h>

#include "estimator/distributed/placement.h"
#include "storage/report_json.h"
#include "storage/safetensors.h"
#include "support/parallel.h"

namespace adagrow {

Chief::Chief(const Estimator& estimator, const TrainCallbacks& callbacks)
    : estimator_(estimator),
      job_(estimator.config(), estimator.options().cluster),
      chief_lock_(job_.AcquireRoleLock("chief")),
      replication_(estimator.options().cluster.replication.value_or(
          job_.servers().empty() && !estimator.config().device_fn() ? Replication::kSync
                                                                    : Replication::kAsync)) {
  WaitForPreviousEvaluator(callbacks);
  job_.RemoveStatusFiles();
  status_file_lock_ = job_.AcquireRoleLock(kStatusFileOwnerRole);
  job_.RemoveRendezvousFiles();
  if (job_.GetFollowerTasks().empty()) return;
  try {
    rendezvous_ = std::make_unique<Rendezvous>(job_);
  } catch (const std::exception& error) {
    ShutDownJob(JobStatus::FromException(error));
    throw;
  }
  registry_ = std::make_unique<WorkerRegistry>(*rendezvous_,
                                               ResolveThreadCount(estimator.options().threads));
  server_clients_ = std::make_unique<ParameterServerClientPool>(*rendezvous_);
}

/// An evaluator outlives its chief until its last evaluation ends. The status files, events and
/// exports of that evaluation belong to the earlier job.
void Chief::WaitForPreviousEvaluator(const TrainCallbacks& callbacks) const {
  if (!job_.IsRoleLocked(kActiveEvaluatorRole)) return;
  if (callbacks.on_log) callbacks.on_log("Waiting for the evaluator of an earlier job");
  for (const auto start = std::chrono::steady_clock::now();
       job_.IsRoleLocked(kActiveEvaluatorRole);) {
    if (std::chrono::steady_clock::now() - start > job_.join_timeout()) {
      throw std::runtime_error(
          fmt::format("the evaluator of an earlier job did not exit within the join timeout of {} "
                      "s; stop it, and restart",
                      job_.join_timeout().count()));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

void Chief::RegisterRemoteExecutor(ExecutionContext& context) {
  if (job_.workers().empty()) return;
  context.get_remote_thread_count = [this] { return registry_->CountWorkerThreads(); };
  context.dispatch_fold = [this](const std::string& subnetwork_name, const FoldRequest& request,
                                 const std::stop_token& stop_token,
                                 const std::function<void()>& train_locally) {
    TrainFoldCommand command{.snapshot_id = snapshot_id_,
                             .builder_index = request.builder_index,
                             .fold_index = request.fold_index,
                             .subnetwork_name = subnetwork_name};
    if (request.deadline)
      command.time_limit_seconds =
          Seconds(*request.deadline - std::chrono::steady_clock::now()).count();
    const std::optional<std::string> result =
        registry_->DispatchFold(std::move(command), stop_token, train_locally);
    return result ? std::optional(DecodeSafetensors(*result)) : std::nullopt;
  };
}

bool Chief::UsesServers(const Problem& problem) const {
  return registry_ && !problem.is_kfold() && replication_ != Replication::kSync;
}

void Chief::WaitForTasks(Session& session, TrainingInputs& inputs, SearchLoop& growth) {
  session_ = &session;
  inputs_ = &inputs;
  search_loop_ = &growth;
  job_.WriteStatusFile(kJobSignatureFile, SerializeJobSignature(inputs));
  if (!registry_) return;
  const RunContext& run = session.context();
  if (!job_.servers().empty() && !UsesServers(inputs.problem))
    run.Warn("the parameter servers are idle; only asynchronous step-wise training uses them");
  const auto start = std::chrono::steady_clock::now();
  const Seconds join_timeout =
      std::min(job_.join_timeout(), Seconds(estimator_.options().time_limit.value_or(HUGE_VAL)));
  bool has_logged = false;
  for (session.Poll(); !registry_->GetMissingTasks().empty() && !session.should_stop();
       session.Poll()) {
    const Seconds elapsed = std::chrono::steady_clock::now() - start;
    const std::string missing = fmt::format("{}", fmt::join(registry_->GetMissingTasks(), ", "));
    if (elapsed > Seconds(1) && !std::exchange(has_logged, true)) run.Log("Waiting for " + missing);
    if (elapsed > join_timeout) {
      throw std::runtime_error(fmt::format(
          "{} did not join within {} s; start every task, with the same shared --model-dir",
          missing, join_timeout.count()));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  if (!session.should_stop())
    run.Log(fmt::format("Training with {}", fmt::join(job_.GetFollowerTasks(), ", ")));
}

void Chief::PollTasks(RunContext& run) {
  constexpr double kEvaluatorPollSeconds = 0.05;
  if (next_evaluator_poll_time_ && run.now() >= *next_evaluator_poll_time_) {
    next_evaluator_poll_time_ = run.now() + kEvaluatorPollSeconds;
    const std::optional<std::string> metrics_json = job_.ReadStatusFile(kEvaluationResultFile);
    if (metrics_json && std::exchange(last_metrics_json_, metrics_json) != metrics_json) {
      on_evaluation(ParseMetricsJson(*metrics_json));
      run.NotifyEvaluation();
    }
  }
  if (!registry_) return;
  const WorkerRegistry::Changes changes =
      registry_->AdmitReadyTasks([this](const std::string& task_signature) {
        return DescribeSignatureDifference(SerializeJobSignature(*inputs_), task_signature);
      });
  for (const std::string& message : changes.log_messages) run.Log(message);
  if (changes.stop_reason) run.RequestStop(*changes.stop_reason);
}

bool Chief::ShouldKeepWaiting() {
  session_->Poll();
  return !session_->should_stop();
}

void Chief::BeforeRun(RunContext& /*run*/) {
  if (!registry_) return;
  const size_t iteration_number = search_loop_->iteration()->number();
  const bool is_new_iteration =
      std::exchange(iteration_number_, iteration_number) != iteration_number;
  if (inputs_->problem.is_kfold()) {
    if (is_new_iteration && !job_.workers().empty())
      snapshot_id_ = snapshot_writer_.Write(*inputs_, *search_loop_, false);
    return;
  }
  const auto now = std::chrono::steady_clock::now();
  if (is_new_iteration) iteration_start_ = now;
  const Seconds elapsed = now - iteration_start_;
  const size_t version = registry_->version();
  if (std::exchange(registry_version_, version) == version && !is_new_iteration &&
      failed_rendezvous_count_ == 0 && !(all_reduce_ && all_reduce_->is_aborted()) &&
      elapsed < next_worker_delay_)
    return;
  std::vector<std::string> workers = registry_->GetAdmittedWorkers();
  if (replication_ == Replication::kSync) {
    StartAllReduceRound(workers);
    return;
  }
  // Until a delayed worker joins, its shard is divided among the other workers.
  next_worker_delay_ = Seconds(HUGE_VAL);
  std::erase_if(workers, [&](const std::string& worker) {
    if (GetWorkerDelay(worker) <= elapsed) return false;
    next_worker_delay_ = std::min(next_worker_delay_, GetWorkerDelay(worker));
    return true;
  });
  StartParameterServerRound(workers, is_new_iteration);
}

Seconds Chief::GetWorkerDelay(const std::string& worker) const {
  const ClusterOptions& options = estimator_.options().cluster;
  const double max_delay = options.max_worker_delay_secs.value_or(
      static_cast<double>(estimator_.config().experimental_max_worker_delay_secs().value_or(60)));
  // Each worker that joins reshards a stream, which skips some rows of that epoch.
  const double delay_per_worker =
      options.delay_secs_per_worker.value_or(inputs_->problem.stream ? 0 : 5);
  const auto worker_index = std::ranges::find(job_.workers(), worker) - job_.workers().begin();
  return Seconds(std::min(max_delay, delay_per_worker * static_cast<double>(worker_index + 1)));
}

void Chief::SendRound(const std::vector<std::string>& workers, RoundCommand round) {
  if (!workers.empty())
    snapshot_id_ =
        snapshot_writer_.Write(*inputs_, *search_loop_, replication_ == Replication::kSync);
  round.round_id = snapshot_id_;
  registry_->TrackProgress(workers, {round.round_id, search_loop_->iteration()->rows_read()});
  for (const std::string& worker : workers) {
    ++round.rank;
    registry_->Send(worker, round);
  }
}

void Chief::StartAllReduceRound(const std::vector<std::string>& workers) {
  constexpr size_t kMaxFailedRendezvous = 3;
  Iteration& iteration = *search_loop_->iteration();
  if (all_reduce_) std::exchange(all_reduce_, nullptr)->Abort();
  const size_t world_size = workers.size() + 1;
  SendRound(workers, {.iteration = iteration.number(), .world_size = world_size});
  const auto is_unchanged = [&] { return registry_->version() == registry_version_; };
  if (world_size > 1) {
    auto process_group = rendezvous_->CreateProcessGroup(
        snapshot_id_, 0, world_size, [&] { return ShouldKeepWaiting() && is_unchanged(); });
    if (process_group)
      all_reduce_ =
          std::make_shared<AllReduceSynchronizer>(std::move(process_group), 0, world_size);
  }
  const bool has_failed =
      world_size > 1 && !all_reduce_ && is_unchanged() && !session_->should_stop();
  failed_rendezvous_count_ = has_failed ? failed_rendezvous_count_ + 1 : 0;
  if (failed_rendezvous_count_ == kMaxFailedRendezvous) {
    throw std::runtime_error(
        fmt::format("the workers can reach the chief, but failed to connect to each other in {} "
                    "attempts; every "
                    "task must be able to reach any port of the other tasks' hosts",
                    kMaxFailedRendezvous));
  }
  iteration.SetGradientSynchronizer(all_reduce_);
}

void Chief::StartParameterServerRound(const std::vector<std::string>& workers,
                                      bool is_new_iteration) {
  Iteration& iteration = *search_loop_->iteration();
  const ClusterOptions& options = estimator_.options().cluster;
  std::vector<PlacedVariable>& placement = inputs_->checkpoint.training.placement;
  if (is_new_iteration) {
    placement = PlaceOnCluster(estimator_.config(), options, iteration);
    variable_hosts_.clear();
    for (const auto& [name, device, byte_count] : placement)
      variable_hosts_[name] = GetDeviceTaskName(device);
  }
  const RoundCommand round{.iteration = iteration.number(),
                           .world_size = workers.size() + 1,
                           .replication = replication_,
                           .drop_remainder = options.drop_remainder.value_or(false),
                           .table_partition_count = GetTablePartitionCount(estimator_.config()),
                           .variable_hosts = variable_hosts_};
  const auto get_client = [this, started_servers = std::set<std::string>()](
                              const std::string& task) mutable -> ParameterServerClient& {
    if (task == job_.task() && !local_server_)
      local_server_ = std::make_unique<ParameterServer>(*rendezvous_);
    if (started_servers.insert(task).second) registry_->Send(task, StartServerCommand{});
    return server_clients_->GetOrConnect(task, local_server_.get(),
                                         [&] { return registry_->IsAdmitted(task); });
  };
  if (is_new_iteration) {
    server_synchronizer_ = std::make_shared<ParameterServerSynchronizer>(
        round, get_client,
        ParameterServerSynchronizer::WorkerProgress{
            [this] { return registry_->IsAnyWorkerBusy(); },
            [this] { return registry_->GetMinRowsRead(); }});
  }
  server_synchronizer_->SetRound(round);
  iteration.SetGradientSynchronizer(server_synchronizer_);
  std::erase_if(placement,
                [&](auto& variable) { return !server_synchronizer_->IsServed(variable.name); });
  SendRound(workers, round);
}

bool Chief::TryDelegateEvaluation(int64_t step, bool is_last) {
  if (!job_.IsRoleLocked("evaluator")) return false;
  job_.WriteStatusFile(is_last ? kLastEvaluationDueFile : kEvaluationDueFile, std::to_string(step));
  next_evaluator_poll_time_ = next_evaluator_poll_time_.value_or(-HUGE_VAL);
  // An evaluator that exits after this check has seen the status file.
  return job_.IsRoleLocked("evaluator");
}

void Chief::ShutDownJob(const JobStatus& status) {
  if (std::exchange(has_ended_, true)) return;
  JobStatus final_status = status;
  if (final_status.kind != JobStatus::Kind::kDone)
    final_status.reason = "the chief has failed: " + final_status.reason;
  job_.WriteJobStatus(kEvaluatorTask, final_status);
  if (all_reduce_) all_reduce_->Abort();
  if (registry_) {
    registry_->ShutDown(final_status);
  } else {
    for (const std::string& task : job_.GetFollowerTasks()) job_.WriteJobStatus(task, final_status);
  }
  job_.RemoveRendezvousFiles();
}

}  // namespace adagrow
