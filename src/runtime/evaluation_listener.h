// Runs evaluations and exporters after checkpoints.
#pragma once

#include "adagrow/events.h"
#include "adagrow/exporters.h"
#include "adagrow/hooks.h"

namespace adagrow {

struct EvaluationSchedule {
  /// If nullopt, the regular checkpoints are evaluated. Otherwise a checkpoint is saved once per
  /// period, and only those checkpoints are evaluated. A period in steps counts from step 0, so a
  /// restart does not shift it.
  std::optional<Period> period;
  /// The minimum time between the starts of two evaluations. Defaults to 600, or to 0 if `period`
  /// is set.
  std::optional<double> throttle_secs;
};

using TextSummaries = std::map<std::string, std::string>;

enum class CheckpointKind : uint8_t {
  kRegular,
  kInterim,  ///< Evaluated only if it is the last checkpoint, and then without writing events.
  kUnsaved,  ///< Not written to the model directory, so neither evaluated nor exported.
};

/// Callbacks through which the listener queries the checkpoint that was just saved.
struct CheckpointCallbacks {
  std::function<CheckpointKind()> get_kind = [] { return CheckpointKind::kRegular; };
  std::function<TextSummaries()> get_text_summaries = [] { return TextSummaries(); };
  /// Returns true if another task will run this evaluation and its exports.
  std::function<bool(int64_t step, bool is_last)> try_delegate = [](int64_t, bool) {
    return false;
  };
};

/// Writes one evaluation as Estimator does: `metrics` except `global_step`, and `checkpoint_path`.
/// Flushes `writer` and notifies the stop rules of `run`.
void WriteEvaluation(EventWriter& writer, RunContext& run, Metrics metrics,
                     const TextSummaries& texts = {});

/// Evaluates and exports after checkpoints, which turns a local `train` into `train_and_evaluate`.
/// Skips the initial checkpoint, unless the previous process was killed before evaluating it.
/// Always evaluates the last checkpoint, even if the run trained for no steps.
class EvaluationListener final : public CheckpointSaverListener {
 public:
  using EvaluateFn = std::function<Metrics(int64_t step)>;

  /// Throws an InputError if `schedule` is invalid or two exporters have the same name.
  EvaluationListener(EvaluateFn evaluate, ModelWriter write_model, Exporters exporters = {},
                     EvaluationSchedule schedule = {}, CheckpointCallbacks callbacks = {});

  /// Returns the value for `SessionOptions::evaluation`. The caller fills in `metric_names`.
  [[nodiscard]] EvaluationInfo GetEvaluationInfo(std::optional<Period> checkpoint_period) const;
  /// The metrics of the last evaluation, including `global_step`.
  [[nodiscard]] const Metrics& metrics() const { return metrics_; }
  /// The latest export directory of each exporter, by exporter name.
  [[nodiscard]] const std::map<std::string, std::filesystem::path>& exports() const {
    return exports_;
  }

  void Begin(RunContext& run) override;
  bool ShouldSaveCheckpoint(RunContext& run) override;
  bool AfterSave(RunContext& run) override;
  void End(RunContext& run) override;

 private:
  [[nodiscard]] bool IsDue(int64_t step, double now) const;
  /// Returns false if the evaluation was delegated to another task.
  bool RunEvaluation(RunContext& run, bool is_last);
  void RecordExport(const Exporter& exporter, const Exporter::Result& export_directory,
                    const RunContext& run);

  EvaluateFn evaluate_;
  ModelWriter write_model_;
  Exporters exporters_;
  CheckpointCallbacks callbacks_;
  Period period_;  ///< Both fields are unset if the schedule has no period.
  double throttle_secs_;

  std::optional<EventWriter> writer_;  ///< Created when the first checkpoint is saved.
  bool is_startup_ = true;
  bool has_current_metrics_ = false;  ///< Whether `metrics_` describes the newest checkpoint.
  int64_t evaluated_step_ = 0;
  double idle_since_ = 0;
  std::optional<double> last_start_time_;
  Metrics metrics_;
  std::map<std::string, std::filesystem::path> exports_;
};

}  // namespace adagrow
