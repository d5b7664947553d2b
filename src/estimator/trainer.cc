#include "estimator/trainer.h"

#include <fmt/format.h>

#include <utility>

#include "estimator/checkpoint_update.h"
#include "estimator/distributed/chief.h"
#include "estimator/distributed/placement.h"
#include "estimator/held_out_importance.h"
#include "estimator/ignored_options.h"
#include "estimator/out_of_fold.h"
#include "estimator/run_evaluation.h"
#include "estimator/training_hooks.h"
#include "runtime/early_stopping_hook.h"
#include "storage/iteration_records.h"
#include "storage/load_model.h"
#include "storage/manifest.h"
#include "storage/task_store.h"
#include "support/file_system.h"
#include "support/parallel.h"
#include "support/scope_guard.h"
#include "support/text.h"
#include "support/time_limit.h"

namespace adagrow {
namespace {

namespace fs = std::filesystem;

/// The estimator whose hooks this thread calls. Python creates an Estimator for each method call,
/// so this cannot be a member.
thread_local const Estimator* training_estimator = nullptr;

/// Calls one function before each step and another after it.
class AroundStepHook final : public Hook {
 public:
  AroundStepHook(std::function<void()> before, std::function<void()> after)
      : before_(std::move(before)), after_(std::move(after)) {}
  void BeforeRun(RunContext& /*run*/) override { before_(); }
  void AfterRun(RunContext& /*run*/) override { after_(); }

 private:
  std::function<void()> before_;
  std::function<void()> after_;
};

class Trainer {
 public:
  Trainer(const Estimator& estimator, Data input, std::optional<Data> validation,
          const TrainSpec& spec, const std::optional<EvalSpec>& eval_spec,
          std::shared_ptr<Chief> chief)
      : chief_(std::move(chief)),
        estimator_(estimator),
        options_(estimator.options()),
        spec_(spec),
        placement_(estimator.config()),
        plan_(options_, eval_spec),
        setup_(InitializeRun(estimator, std::move(input), std::move(validation),
                             [this](const std::string& message) { Warn(message); })),
        task_store_(estimator.model_dir(), training_.provenance.run_id, options_.overwrite),
        events_(estimator.model_dir(), options_.adanet, *estimator.setup().time,
                training_.global_step),
        search_loop_(CreateSearchLoop()),
        evaluation_(estimator, plan_, setup_, search_loop_, events_, MakeSessionOptions()) {
    for (const std::string& warning :
         DescribeIgnoredOptions(estimator, setup_.inputs.problem, spec, eval_spec))
      Warn(warning);
  }

  TrainResult Run() {
    // Rejects an invalid placement before anything is written.
    if (UsesServers() && search_loop_.iteration() != nullptr)
      std::ignore =
          PlaceOnCluster(estimator_.config(), options_.cluster, *search_loop_.iteration());
    PlaceVariables();
    if (chief_) {
      evaluation_.SetDelegate(std::bind_front(&Chief::TryDelegateEvaluation, chief_));
      chief_->on_evaluation = std::bind_front(&RunEvaluation::RecordDelegatedMetrics, &evaluation_);
    }
    PrepareOverwrite();
    const RunInfo run_info = GetRunInfo();
    SessionOptions session_options = MakeSessionOptions();
    session_options.evaluation = evaluation_.GetEvaluationInfo(run_info.first_iteration_steps);
    Session session(MakeHooks(run_info), std::move(session_options));
    if (chief_) chief_->WaitForTasks(session, setup_.inputs, search_loop_);
    final_stop_reason_ = search_loop_.Run(session, [&] {
      is_committed_ = true;
      saver_->RequestSave();
    });
    // Skips the final save if the last checkpoint already has the stop reason.
    if (final_stop_reason_ != training_.stop_reason) saver_->RequestSaveAtEnd();
    session.End();
    events_.EndIteration();
    if (!search_loop_.end_reason().empty()) task_store_.Clear();
    if (!options_.out_of_fold.empty())
      WriteOutOfFoldPredictions(setup_.inputs, evaluation_.ComputeOutOfFoldLogits(),
                                options_.out_of_fold);
    PublishModel();  // The last write, so that any earlier failure keeps the previous model.
    if (chief_) chief_->ShutDownJob({.reason = final_stop_reason_});

    WarnIfNothingWasTrained(run_info.restored_step);

    checkpoint_.model.CachePredictor();
    TrainResult result{.model = ToModel(std::move(checkpoint_))};
    if (const auto& listener = evaluation_.listener()) {
      result.metrics = listener->metrics();
      result.exports = listener->exports();
    }
    return result;
  }

 private:
  [[nodiscard]] bool UsesServers() const {
    return chief_ && chief_->UsesServers(setup_.inputs.problem);
  }

  void Warn(const std::string& message) const {
    if (spec_.callbacks.on_warning) spec_.callbacks.on_warning(message);
  }

  [[nodiscard]] fs::path GetStopFilePath() const { return estimator_.model_dir() / kOssStopSignal; }

  /// Whether a signal stopped the run before its search had ended.
  [[nodiscard]] bool IsInterrupted() const {
    return IsInterruption(final_stop_reason_) && search_loop_.end_reason().empty();
  }

  void PrepareOverwrite() const {
    if (has_stale_stop_file_) {
      RemoveFile(GetStopFilePath());
      Warn(fmt::format("removed {}, which was created before this new run began",
                       MakePrintable(GetStopFilePath().string())));
    }
    const ModelDirectory& directory = *setup_.directory;
    if (spec_.callbacks.on_log && (directory.has_previous_run() || directory.has_pending_run())) {
      spec_.callbacks.on_log(fmt::format("{} keeps its previous model until this run has ended",
                                         MakePrintable(estimator_.model_dir().string())));
    }
  }

  void PublishModel() {
    ModelDirectory& directory = *setup_.directory;
    if (directory.has_previous_run()) {
      Warn(fmt::format("the run stopped before it had trained a model, so {} is unchanged",
                       MakePrintable(estimator_.model_dir().string())));
    } else if (directory.has_pending_run() && IsInterrupted()) {
      Warn(DescribePendingRun(estimator_.model_dir()));
    } else {
      directory.Publish();
    }
  }

  void WarnIfNothingWasTrained(int64_t restored_step) const {
    if (restored_step == 0 || search_loop_.global_step() > restored_step) return;
    const bool has_search_ended =
        !search_loop_.end_reason().empty() &&
        training_.history.size() < search_.max_iterations.value_or(SIZE_MAX);
    Warn(fmt::format(
        "nothing was trained, since the run in {} had already stopped at step {} ({}){}",
        MakePrintable(estimator_.model_dir().string()), restored_step, final_stop_reason_,
        has_search_ended ? "; a larger --time-limit, --max-iterations or --max-steps does not "
                           "extend a finished search, so set --overwrite to start another one"
                         : ""));
  }

  /// The last 5% of the time limit is reserved for fitting mixture weights and saving.
  [[nodiscard]] auto GetTrainingDeadline() const { return time_limit_.GetDeadline(0.95); }

  [[nodiscard]] SessionOptions MakeSessionOptions() const {
    SessionOptions session_options = plan_.MakeSessionOptions(estimator_, spec_.callbacks);
    session_options.global_step = training_.global_step;
    return session_options;
  }

  SearchLoop CreateSearchLoop() {
    if (spec_.callbacks.on_start) spec_.callbacks.on_start(checkpoint_.BuildReport());
    ExecutionContext context{
        .thread_count = ResolveThreadCount(options_.threads),
        .deadline = GetTrainingDeadline(),
        .on_progress = spec_.callbacks.on_progress,
        .store_task = [this](const std::string& key,
                             const Snapshot& task) { task_store_.Store(key, task); },
        .load_task = [this](const std::string& key) { return task_store_.Take(key); },
        .session_options = MakeSessionOptions()};
    if (chief_) chief_->RegisterRemoteExecutor(context);
    const ResumeState resume = std::exchange(checkpoint_.resume, {}).value_or(ResumeState{});
    return {
        search_, setup_.inputs.problem, std::move(context),
        SearchState{resume.winner, training_.history, resume.rows_read, resume.cross_fitted_logits},
        resume.open_iteration};
  }

  [[nodiscard]] RunInfo GetRunInfo() {
    RunInfo run_info{.training_mode = training_.provenance.training_mode,
                     .fold_count = training_.provenance.fold_count,
                     .first_iteration_steps = search_.max_iteration_steps,
                     .restored_step = training_.global_step,
                     .deadline = GetTrainingDeadline()};
    if (run_info.training_mode == TrainingMode::kStepwise) return run_info;
    run_info.first_iteration_steps =
        training_.history.empty()
            ? static_cast<int64_t>(run_info.fold_count *
                                   search_loop_.iteration()->new_subnetworks().size())
            : training_.history.front().global_step;
    return run_info;
  }

  /// Returns the hooks in the order of TensorFlow's Estimator.
  Hooks MakeHooks(const RunInfo& run_info) {
    CheckpointSaverListeners listeners = spec_.saving_listeners;
    if (evaluation_.listener()) listeners.push_back(evaluation_.listener());
    saver_ =
        std::make_shared<CheckpointSaverHook>([this](int64_t /*step*/) { SaveCheckpoint(); },
                                              estimator_.config().checkpoint_period(), listeners);
    Hooks hooks = MakeSummaryHooks(
        estimator_, run_info,
        [this](int64_t step, double steps_per_second) {
          events_.AddScalars(step, {{"global_step/sec", steps_per_second}});
        },
        [this](int64_t step) {
          events_.AddTrainingSummaries(step, search_loop_.loss(), *search_loop_.iteration());
        });
    hooks.insert(hooks.begin(), saver_);
    hooks.push_back(std::make_shared<AroundStepHook>([this] { PlaceVariables(); },
                                                     [this] { FinishIterationIfCommitted(); }));
    if (chief_) hooks.push_back(chief_);
    std::ranges::move(MakeControlHooks(estimator_, spec_, run_info), std::back_inserter(hooks));
    return hooks;
  }

  /// Called at the start of an iteration and again at its end, because k-fold candidates have no
  /// mixtures until then.
  void PlaceVariables() {
    Iteration* const iteration = search_loop_.iteration();
    if (!placement_.has_device_fn() || iteration == nullptr || UsesServers()) return;
    if (std::exchange(placed_iteration_, iteration->number()) == iteration->number() &&
        !is_committed_)
      return;
    for (const auto& subnetwork : iteration->new_subnetworks()) placement_.PlaceMember(*subnetwork);
    for (const Ensemble& candidate : iteration->candidates()) {
      for (const auto& member : candidate.members) placement_.PlaceMember(*member);
      if (!candidate.members.empty() && candidate.mixture)
        placement_.PlaceMember(*candidate.mixture);
    }
  }

  /// Runs after the step's checkpoint, evaluation and summaries are written.
  void FinishIterationIfCommitted() {
    if (!is_committed_) return;
    PlaceVariables();
    is_committed_ = false;
    if (setup_.inputs.problem.is_kfold() && estimator_.config().save_summary_steps() > 0)
      events_.AddKFoldSummaries(training_.global_step, search_loop_.iteration()->report());
    task_store_.Clear();
    events_.EndIteration();
    if (spec_.callbacks.on_commit) spec_.callbacks.on_commit(checkpoint_.BuildReport());
  }

  void SaveCheckpoint() {
    UpdateCheckpointFromSearch(search_loop_, checkpoint_);
    evaluation_.TuneDecisions();
    training_.stop_reason =
        final_stop_reason_.empty() ? search_loop_.end_reason() : final_stop_reason_;
    const bool has_stopped = !training_.stop_reason.empty();
    RecordScores(has_stopped);
    ModelDirectory& directory = *setup_.directory;
    if (has_stopped && training_.history.empty()) {
      training_.stop_reason +=
          directory.has_previous_run() && checkpoint_.model.ensemble.members.empty()
              ? "; nothing was trained yet, so the directory keeps its previous model"
              : DescribeUnfinishedModel(checkpoint_);
    }
    if (!directory.TryReplacePreviousRun(checkpoint_)) return;
    task_store_.EnableWrites();
    events_.EnableWrites();
    if (is_committed_) WriteIterationRecords();
    directory.Save(checkpoint_, evaluation_.GetCheckpointScore(training_.metrics));
  }

  /// The costlier results are measured only once training `has_stopped`.
  void RecordScores(bool has_stopped) {
    const bool was_interrupted = search_loop_.end_reason().empty();
    const auto deadline = time_limit_.GetDeadline(0.99);
    training_.importance =
        has_stopped ? ComputeHeldOutImportance(setup_.inputs, ResolveThreadCount(options_.threads),
                                               was_interrupted, deadline)
                    : Importance{};
    if (has_stopped) evaluation_.AddRepeatedRows();
    training_.metrics =
        !training_.open_iteration || has_stopped ? evaluation_.ComputeMetrics() : Metrics{};
    training_.diagnostics = evaluation_.ComputeDiagnostics();
    training_.validation.clear();
    if (!has_stopped) return;
    training_.validation = evaluation_.ComputeValidation(
        [&] { return !deadline || std::chrono::steady_clock::now() < *deadline; });
  }

  /// Must precede the checkpoint, so that a killed process never leaves a finished iteration
  /// without its architecture and report files.
  void WriteIterationRecords() const {
    WriteArchitecture(estimator_.model_dir(), search_loop_.state());
    if (!search_.parts.report_materializer) return;
    const fs::path report_dir = options_.adanet.report_dir.value_or("");
    WriteReports(report_dir.empty() ? estimator_.model_dir() / "report" : report_dir,
                 search_loop_.state());
  }

  std::shared_ptr<Chief> chief_;  ///< Null unless this is a cluster.
  const Estimator& estimator_;
  const TrainOptions& options_;
  TimeLimit time_limit_{options_.time_limit};
  const TrainSpec& spec_;
  /// Checked before the data is read: a stop file that appears later is meant for this run.
  bool has_stale_stop_file_ = options_.overwrite && HasStopFile(estimator_.model_dir());
  LocalPlacement placement_;
  EvaluationPlan plan_;
  RunSetup setup_;
  Checkpoint& checkpoint_ = setup_.inputs.checkpoint;
  TrainingState& training_ = checkpoint_.training;
  const Search& search_ = setup_.inputs.search;
  TaskStore task_store_;
  RunEventWriter events_;
  SearchLoop search_loop_;
  RunEvaluation evaluation_;
  std::shared_ptr<CheckpointSaverHook> saver_;
  std::optional<size_t> placed_iteration_;
  bool is_committed_ = false;  ///< Whether the current step finished an iteration.
  std::string final_stop_reason_;
};

}  // namespace

TrainResult RunTraining(const Estimator& estimator, Data input, std::optional<Data> validation,
                        const TrainSpec& spec, const std::optional<EvalSpec>& eval_spec) {
  const auto chief = estimator.config().cluster_spec().empty()
                         ? nullptr
                         : std::make_shared<Chief>(estimator, spec.callbacks);
  const ScopeGuard restore_estimator(
      [outer = std::exchange(training_estimator, &estimator)] { training_estimator = outer; });
  try {
    return Trainer(estimator, std::move(input), std::move(validation), spec, eval_spec, chief)
        .Run();
  } catch (const std::exception& error) {
    if (chief) chief->ShutDownJob(JobStatus::FromException(error));
    throw;
  }
}

fs::path GetDefaultCheckpointPath(const Estimator& estimator) {
  const fs::path& directory = estimator.model_dir();
  const bool is_in_run =
      training_estimator != nullptr && training_estimator->model_dir() == directory;
  return is_in_run && HasPendingRun(directory) ? directory / kPendingManifestName : directory;
}

}  // namespace adagrow
