// Runs the evaluations and exports of one training run.
#pragma once

#include "adagrow/estimator.h"
#include "estimator/run_events.h"
#include "estimator/run_setup.h"
#include "runtime/evaluation_listener.h"
#include "search/held_out_scorer.h"
#include "search/search_loop.h"

namespace adagrow {

/// The evaluation options, with the overrides of an EvalSpec applied.
struct EvaluationPlan {
  /// Throws an InputError if the options or `spec` are invalid.
  EvaluationPlan(const TrainOptions& train_options, const std::optional<EvalSpec>& spec);

  /// Returns the session options of a task whose hooks read or write these evaluations.
  [[nodiscard]] SessionOptions MakeSessionOptions(const Estimator& estimator,
                                                  const TrainCallbacks& callbacks) const;
  /// Evaluates the ensemble of `checkpoint` as one step of `hooks`. The result includes the
  /// progress metrics, such as `global_step`.
  [[nodiscard]] Metrics Evaluate(const Checkpoint& checkpoint, HeldOutScorer& scorer,
                                 SessionOptions session_options) const;

  EvalOptions options;
  Hooks hooks;
  Exporters exporters;
  bool has_spec = false;
};

/// Evaluates the checkpoint in `setup` as of the last UpdateCheckpointFromSearch. The constructor's
/// reference arguments must outlive the object.
class RunEvaluation {
 public:
  /// Throws an InputError if an option requires evaluation but there are no rows to evaluate on.
  RunEvaluation(const Estimator& estimator, const EvaluationPlan& plan, RunSetup& setup,
                SearchLoop& growth, RunEventWriter& events, SessionOptions session_options);
  RunEvaluation(const RunEvaluation&) = delete;
  RunEvaluation& operator=(const RunEvaluation&) = delete;
  ~RunEvaluation() = default;

  /// Sets the callback that hands evaluations to another task; see CheckpointCallbacks.
  void SetDelegate(std::function<bool(int64_t, bool)> delegate) { delegate_ = std::move(delegate); }

  /// Records the checkpoint score from the `metrics` of a delegated evaluation.
  void RecordDelegatedMetrics(const Metrics& metrics);

  /// Null if there are no rows to evaluate on.
  [[nodiscard]] const std::shared_ptr<EvaluationListener>& listener() const { return listener_; }
  [[nodiscard]] EvaluationInfo GetEvaluationInfo(std::optional<int64_t> iteration_steps) const;
  /// Takes the search's current logits, and tunes the model's decision rules for its ensemble.
  void TuneDecisions();
  /// Adds the member `repeated_rows` to the model's final ensemble, if that is worthwhile.
  void AddRepeatedRows();

  /// Returns the results of the final ensemble; see ValidationRequest for `should_continue`.
  [[nodiscard]] std::vector<ValidationResult> ComputeValidation(
      std::function<bool()> should_continue);

  /// Returns the logits behind the model's out-of-fold metrics. Requires k-fold training.
  [[nodiscard]] Matrix ComputeOutOfFoldLogits();

  /// Returns the model's metrics; empty if there are no rows to evaluate on.
  [[nodiscard]] Metrics ComputeMetrics();
  /// Returns diagnostics on the evaluation rows; empty if the model has no metrics.
  [[nodiscard]] std::vector<HeadDiagnostics> ComputeDiagnostics();
  /// Returns the score that ranks checkpoints (lower is better), or `nullopt` if `metrics` lacks
  /// the best metric or the checkpoint is not a regular one.
  [[nodiscard]] std::optional<double> GetCheckpointScore(const Metrics& metrics) const;

 private:
  void ChooseBestMetric();
  [[nodiscard]] CheckpointKind GetCheckpointKind() const;
  Metrics Evaluate(int64_t step);

  const Estimator& estimator_;
  const EvaluationPlan& plan_;
  const TrainingInputs& inputs_;
  Checkpoint& checkpoint_;
  InferenceModel& model_ = checkpoint_.model;
  const TrainingState& training_ = checkpoint_.training;
  ModelDirectory& directory_;
  SearchLoop& search_loop_;
  RunEventWriter& events_;
  SessionOptions session_options_;
  EvaluationSchedule schedule_;
  std::optional<HeldOutScorer> scorer_;
  std::optional<Matrix> repeated_row_logits_;
  std::vector<std::string> metric_names_;
  std::string best_metric_ = "average_loss";
  double best_sign_ = 1;  ///< -1 if a higher metric is better, so that a lower score always is.
  std::function<bool(int64_t, bool)> delegate_;
  std::shared_ptr<EvaluationListener> listener_;
};

}  // namespace adagrow
