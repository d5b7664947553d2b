#include "estimator/distributed/follower.h"

#include <future>

#include "cluster/all_reduce.h"
#include "cluster/chief_client.h"
#include "cluster/parameter_server_synchronizer.h"
#include "estimator/distributed/iteration_snapshot.h"
#include "estimator/run_setup.h"
#include "storage/safetensors.h"
#include "support/parallel.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

using Clock = std::chrono::steady_clock;

Clock::time_point GetDeadlineAfter(Seconds delay) {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(delay);
}

class Follower {
 public:
  Follower(const Estimator& estimator, const TrainSpec& spec)
      : estimator_(estimator),
        on_start_(spec.callbacks.on_start),
        job_(estimator.config(), estimator.options().cluster),
        context_{.thread_count = ResolveThreadCount(estimator.options().threads),
                 .session_options = {.model_dir = estimator.model_dir(),
                                     .is_chief = false,
                                     .time_source = estimator.setup().time,
                                     .stop_flag = &stop_flag_,
                                     .log = spec.callbacks.on_log,
                                     .warn = spec.callbacks.on_warning}},
        session_(spec.hooks, context_.session_options) {}

  void Run(Data input, std::optional<Data> validation) {
    const RunContext& run = session_.context();
    run.Log(fmt::format("{} is waiting for the chief", job_.task()));
    if (chief_client_.Join([this] { return PollHooks(); })) {
      try {
        InitializeAndReportReady(std::move(input), std::move(validation));
        RunCommandLoop();
      } catch (const std::exception& error) {
        // Errors after the job has ended are expected: the chief then removes its snapshots.
        if (!chief_client_.job_status()) {
          chief_client_.ReportFailure(error);
          throw;
        }
      }
    }
    running_folds_.clear();
    if (trained_fold_count_ + step_count_ > 0) {
      run.Log(fmt::format("{} has trained {}", job_.task(),
                          step_count_ > 0 ? FormatCount(step_count_, "step")
                                          : FormatCount(trained_fold_count_, "fold")));
    }
    if (const std::optional<JobStatus> status = chief_client_.job_status()) {
      status->ThrowIfFailed();
      stop_flag_.Set(true);
      session_.Poll();
      run.Log(fmt::format("The job has ended: {}", MakePrintable(status->reason)));
    } else {
      run.Log(fmt::format("{} is leaving the job: {}", job_.task(), session_.stop_reason()));
    }
    session_.End();
  }

 private:
  struct RunningFold {
    RunningFold() = default;
    RunningFold(const RunningFold&) = delete;
    RunningFold& operator=(const RunningFold&) = delete;
    ~RunningFold() { stop_source.request_stop(); }

    std::stop_source stop_source;
    std::future<void> completion;
  };

  /// Polls the hooks. Returns false once one has requested a stop.
  bool PollHooks() {
    session_.Poll();
    return !session_.should_stop();
  }
  bool ShouldKeepWaiting() { return PollHooks() && !chief_client_.has_pending_message(); }

  /// Returns false if a stop request or a message from the chief arrives before `deadline`.
  bool WaitUntil(Clock::time_point deadline) {
    while (ShouldKeepWaiting()) {
      if (Clock::now() >= deadline) return true;
      chief_client_.WaitForMessage(std::min<Seconds>(kPollInterval, deadline - Clock::now()));
    }
    return false;
  }

  void InitializeAndReportReady(Data input, std::optional<Data> validation) {
    ReadyEvent ready{.thread_count = context_.thread_count};
    if (estimator_.config().task_type() == "worker") {
      setup_ =
          InitializeRun(estimator_, std::move(input), std::move(validation),
                        [this](const std::string& message) { session_.context().Warn(message); });
      if (on_start_) on_start_(setup_.inputs.checkpoint.BuildReport());
      ready.provenance = SerializeJobSignature(setup_.inputs);
    }
    chief_client_.Send(std::move(ready));
  }

  void RunCommandLoop() {
    bool has_requested_stop = false;
    while (!chief_client_.job_status()) {
      if (!PollHooks()) {
        // A task that hosts variables keeps running: the chief needs them for its last checkpoint.
        if (chief_client_.server() == nullptr) return;
        if (!std::exchange(has_requested_stop, true))
          chief_client_.Send(JobStatus{.reason = session_.stop_reason()});
      }
      std::erase_if(running_folds_, [](auto& fold) { return HasFinished(*fold.second); });
      const std::optional<ChiefCommand> command = chief_client_.PopCommand();
      if (!command) {
        chief_client_.WaitForMessage(kPollInterval);
      } else if (const auto* fold = std::get_if<TrainFoldCommand>(&*command)) {
        StartFold(*fold);
      } else if (const auto* round = std::get_if<RoundCommand>(&*command)) {
        RunRound(*round);
      } else if (const auto found =
                     running_folds_.find(std::get<CancelFoldCommand>(*command).request_id);
                 found != running_folds_.end()) {
        found->second->stop_source.request_stop();
      }
    }
  }

  /// Returns whether `fold` has finished, and rethrows its exception, if any.
  static bool HasFinished(RunningFold& fold) {
    if (fold.completion.wait_for(Seconds(0)) != std::future_status::ready) return false;
    fold.completion.get();
    return true;
  }

  Iteration& LoadIteration(size_t snapshot_id) {
    running_folds_.clear();
    iteration_.reset();
    // A new file may become visible with a delay on a shared file system.
    for (const auto deadline = GetDeadlineAfter(job_.heartbeat_timeout());
         !HasIterationSnapshot(job_, snapshot_id) && Clock::now() < deadline &&
         !chief_client_.job_status();)
      std::this_thread::sleep_for(kPollInterval);
    iteration_ = std::make_unique<Iteration>(ReadIterationSnapshot(
        job_, snapshot_id, setup_.inputs, context_, {.layers = estimator_.setup().layers}));
    snapshot_id_ = snapshot_id;
    return *iteration_;
  }

  void StartFold(const TrainFoldCommand& command) {
    const Iteration& iteration =
        command.snapshot_id == snapshot_id_ ? *iteration_ : LoadIteration(command.snapshot_id);
    const Members subnetworks = iteration.new_subnetworks();
    if (command.builder_index >= subnetworks.size() ||
        subnetworks[command.builder_index]->name != command.subnetwork_name) {
      ThrowInputError(
          "the chief has the subnetwork {}, which this task's generator did not produce; run the "
          "same program, with the same options, on every task",
          Quote(command.subnetwork_name));
    }
    FoldRequest request{command.builder_index, command.fold_index};
    if (std::isfinite(command.time_limit_seconds))
      request.deadline = GetDeadlineAfter(Seconds(command.time_limit_seconds));
    RunningFold& fold = *(running_folds_[command.request_id] = std::make_unique<RunningFold>());
    fold.completion =
        std::async(std::launch::async, [this, &iteration, request, request_id = command.request_id,
                                        stop_token = fold.stop_source.get_token()] {
          const std::optional<Snapshot> result = iteration.TrainFold(request, stop_token);
          if (!result) return;
          chief_client_.Send(FoldResultEvent{request_id, EncodeSafetensors(*result)});
          ++trained_fold_count_;
        });
  }

  void RunRound(const RoundCommand& round) try {
    // Kept alive until now, or the chief might not complete the previous round's last step.
    iteration_.reset();
    Iteration& iteration = LoadIteration(round.round_id);
    const std::shared_ptr<GradientSynchronizer> synchronizer = CreateSynchronizer(round);
    if (!synchronizer) return;
    iteration.SetGradientSynchronizer(synchronizer);
    auto next_report_time = GetDeadlineAfter(kPollInterval);
    while (!chief_client_.has_pending_message() && !session_.should_stop()) {
      session_.BeforeRun();
      const std::optional<double> loss = iteration.Step();
      if (!loss) {
        chief_client_.Send(RoundProgress{round.round_id, iteration.rows_read(), true});
        return;
      }
      ++step_count_;
      session_.AfterRun(iteration.global_step(), loss);
      if (round.replication == Replication::kSync || Clock::now() < next_report_time) continue;
      chief_client_.Send(RoundProgress{round.round_id, iteration.rows_read()});
      next_report_time = GetDeadlineAfter(kPollInterval);
    }
  } catch (const ServerUnavailableError& error) {
    server_clients_.Clear();
    // When the job ends, a server may be notified and exit before this task is notified.
    if (error.is_disconnected() && WaitUntil(GetDeadlineAfter(job_.heartbeat_timeout()))) throw;
  } catch (const InputError&) {
    // With a pending message, a later snapshot may have replaced this one.
    if (!chief_client_.has_pending_message()) throw;
  }

  /// Returns null if the process group could not be created.
  std::shared_ptr<GradientSynchronizer> CreateSynchronizer(const RoundCommand& round) {
    const WaitPredicate should_continue = [this] { return ShouldKeepWaiting(); };
    if (round.replication == Replication::kSync) {
      auto process_group = rendezvous_.CreateProcessGroup(round.round_id, round.rank,
                                                          round.world_size, should_continue);
      return process_group ? std::make_shared<AllReduceSynchronizer>(std::move(process_group),
                                                                     round.rank, round.world_size)
                           : nullptr;
    }
    return std::make_shared<ParameterServerSynchronizer>(
        round,
        [this, should_continue](const std::string& task) -> ParameterServerClient& {
          return server_clients_.GetOrConnect(task, chief_client_.server(), should_continue);
        },
        ParameterServerSynchronizer::WorkerProgress{});
  }

  static constexpr std::chrono::milliseconds kPollInterval{50};

  const Estimator& estimator_;
  std::function<void(const ModelReport&)> on_start_;
  Job job_;
  Rendezvous rendezvous_{job_};
  ChiefClient chief_client_{rendezvous_};
  ParameterServerClientPool server_clients_{rendezvous_};
  StopFlag stop_flag_;
  ExecutionContext context_;
  Session session_;
  RunSetup setup_;
  size_t snapshot_id_ = 0;
  size_t step_count_ = 0;
  std::atomic<size_t> trained_fold_count_ = 0;
  std::unique_ptr<Iteration> iteration_;
  std::map<size_t, std::unique_ptr<RunningFold>> running_folds_;  ///< By request ID.
};

}  // namespace

void RunFollowerTask(const Estimator& estimator, Data input, std::optional<Data> validation,
                     const TrainSpec& spec) {
  Follower(estimator, spec).Run(std::move(input), std::move(validation));
}

}  // namespace adagrow
