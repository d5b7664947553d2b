#include "estimator/distributed/evaluator_task.h"

#include "estimator/distributed/chief.h"
#include "estimator/run_evaluation.h"
#include "storage/load_model.h"
#include "support/parallel.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

class EvaluatorTask {
 public:
  EvaluatorTask(const Estimator& estimator, Data input, std::optional<Data> validation,
                const TrainSpec& spec, const std::optional<EvalSpec>& eval_spec)
      : estimator_(estimator),
        job_(estimator.config(), estimator.options().cluster),
        plan_(estimator.options(), eval_spec),
        session_options_(plan_.MakeSessionOptions(estimator, spec.callbacks)),
        session_(spec.hooks, session_options_),
        setup_(InitializeRun(
            estimator, std::move(input), std::move(validation),
            [this](const std::string& message) { session_.context().Warn(message); })),
        listener_([this](int64_t step) { return ComputeMetrics(step); },
                  [this](const auto& directory) {
                    WriteExport(checkpoint_.model, checkpoint_.training, directory);
                  },
                  plan_.exporters, {.throttle_secs = 0}, {.get_text_summaries = [this] {
                    return BuildTextSummaries(checkpoint_.model.ensemble);
                  }}) {
    if (!HeldOutScorer::HasHeldOutRows(setup_.inputs.problem))
      ThrowInputError(
          "an evaluator requires rows to evaluate on; set --valid or --holdout on every task");
    if (spec.callbacks.on_start) spec.callbacks.on_start(setup_.inputs.checkpoint.BuildReport());
  }

  TrainResult Run() {
    if (const std::optional<JobStatus> status = EvaluateUntilEnd()) {
      if (status->kind == JobStatus::Kind::kDone && job_.ReadStatusFile(kLastEvaluationDueFile))
        listener_.End(EvaluateLatestCheckpoint());
      job_.ConsumeJobStatus();
      status->ThrowIfFailed();
      session_.context().Log(fmt::format("The job has ended: {}", MakePrintable(status->reason)));
    } else {
      // The chief evaluates from now on, but may have just delegated the last evaluation.
      evaluator_lock_.reset();
      if (active_lock_ && job_.ReadStatusFile(kLastEvaluationDueFile))
        listener_.End(EvaluateLatestCheckpoint());
    }
    session_.End();
    return {Model(), listener_.metrics(), listener_.exports()};
  }

 private:
  /// Returns the job's final status, or `nullopt` if a hook requested a stop first.
  std::optional<JobStatus> EvaluateUntilEnd() {
    const double start_delay_secs =
        plan_.options.start_delay_secs.value_or(plan_.has_spec ? 120 : 0);
    session_.context().Log(job_.task() + " is waiting for checkpoints");
    std::optional<std::string> handled_step;
    for (session_.Poll(); !session_.should_stop(); session_.Poll()) {
      const bool has_chief = job_.IsRoleLocked(kStatusFileOwnerRole);
      if (std::optional<JobStatus> status = status_watcher_.Poll()) return status;
      if (active_lock_ && !has_chief) return job_.ConsumeStatusAfterChiefLoss();
      if (has_chief && !active_lock_) active_lock_ = job_.AcquireRoleLock(kActiveEvaluatorRole);
      if (!has_chief) status_watcher_.ThrowIfJoinTimedOut();
      if (has_chief) ValidateJobSignature();
      const std::optional<std::string> due_step = job_.ReadStatusFile(kEvaluationDueFile);
      if (has_chief && due_step && due_step != handled_step &&
          status_watcher_.elapsed() >= Seconds(start_delay_secs)) {
        handled_step = due_step;
        EvaluateLatestCheckpoint();
        if (!listener_.metrics().empty())
          job_.WriteStatusFile(kEvaluationResultFile, ToJson(listener_.metrics()));
      } else {
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
      }
    }
    return {};
  }

  static void ValidateNoDifference(const std::string& difference) {
    if (!difference.empty())
      ThrowInputError(
          "the evaluator differs from the chief, which has {}; use the same data and options on "
          "every task",
          difference);
  }

  void ValidateJobSignature() {
    const std::optional<std::string> chief_signature =
        is_signature_validated_ ? std::nullopt : job_.ReadStatusFile(kJobSignatureFile);
    if (!chief_signature) return;
    ValidateNoDifference(
        DescribeSignatureDifference(*chief_signature, SerializeJobSignature(setup_.inputs)));
    is_signature_validated_ = true;
  }

  /// Evaluates the latest checkpoint, unless its step was already evaluated. Returns the context of
  /// the evaluation.
  RunContext& EvaluateLatestCheckpoint() {
    const int64_t previous_step = checkpoint_.training.global_step;
    const TrainingInputs& inputs = setup_.inputs;
    // The members' out-of-fold logits are loaded only in resume mode.
    checkpoint_ = LoadNewestRun(
        estimator_.model_dir(),
        inputs.problem.is_kfold() ? SerializationMode::kResume : SerializationMode::kPredict,
        {estimator_.setup().layers, estimator_.options().head});
    // The first evaluation may be due before the chief has written its job signature.
    ValidateNoDifference(inputs.DescribeDifference(checkpoint_));
    const bool is_first = !evaluation_session_;
    if (is_first) {
      session_options_.global_step = checkpoint_.training.global_step;
      evaluation_session_ = std::make_unique<Session>(Hooks{}, session_options_);
    }
    evaluation_session_->AfterRun(checkpoint_.training.global_step, {});
    if (is_first) listener_.Begin(evaluation_session_->context());
    if (checkpoint_.training.global_step != previous_step)
      listener_.AfterSave(evaluation_session_->context());
    return evaluation_session_->context();
  }

  Metrics ComputeMetrics(int64_t step) {
    // A scorer caches outputs per member, and each load creates new members, so it is not reused.
    HeldOutScorer scorer(setup_.inputs.search, setup_.inputs.problem, plan_.options.eval_steps,
                         ResolveThreadCount(estimator_.options().threads));
    if (checkpoint_.resume) scorer.SetCrossFittedLogits(checkpoint_.resume->cross_fitted_logits);
    Metrics metrics = plan_.Evaluate(checkpoint_, scorer, session_options_);
    session_.context().Log(fmt::format("Evaluated step {}: loss {:.6g}", step, metrics.at("loss")));
    return metrics;
  }

  const Estimator& estimator_;
  Job job_;
  std::unique_ptr<FileDescriptor> evaluator_lock_ = job_.AcquireRoleLock("evaluator");
  std::unique_ptr<FileDescriptor> active_lock_;  ///< Null until it has seen a chief.
  JobStatusWatcher status_watcher_{job_};
  EvaluationPlan plan_;
  SessionOptions session_options_;
  Session session_;
  RunSetup setup_;
  Checkpoint checkpoint_;
  EvaluationListener listener_;
  std::unique_ptr<Session> evaluation_session_;
  bool is_signature_validated_ = false;
};

}  // namespace

TrainResult RunEvaluatorTask(const Estimator& estimator, Data input, std::optional<Data> validation,
                             const TrainSpec& spec, const std::optional<EvalSpec>& eval_spec) {
  return EvaluatorTask(estimator, std::move(input), std::move(validation), spec, eval_spec).Run();
}

}  // namespace adagrow
