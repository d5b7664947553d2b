#include "runtime/evaluation_listener.h"

#include <cmath>
#include <set>

#include "runtime/checkpoint_list.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {

void WriteEvaluation(EventWriter& writer, RunContext& run, Metrics metrics,
                     const TextSummaries& texts) {
  const int64_t step = run.global_step();
  metrics.erase("global_step");
  writer.AddScalars(step, metrics);
  writer.AddText(step, "checkpoint_path", (run.model_dir() / GetCheckpointName(step)).string());
  for (const auto& [tag, text] : texts) writer.AddText(step, tag, text);
  writer.Flush();
  run.NotifyEvaluation();
}

EvaluationListener::EvaluationListener(EvaluateFn evaluate, ModelWriter write_model,
                                       Exporters exporters, EvaluationSchedule schedule,
                                       CheckpointCallbacks callbacks)
    : evaluate_(std::move(evaluate)),
      write_model_(std::move(write_model)),
      exporters_(std::move(exporters)),
      callbacks_(std::move(callbacks)),
      period_(schedule.period.value_or(Period{})),
      throttle_secs_(schedule.throttle_secs.value_or(schedule.period ? 0 : 600)) {
  if (schedule.period) std::ignore = SecondOrStepTimer(period_);  // Validates the period.
  if (period_.every_steps == 0)
    ThrowInputError("the evaluation period must be 1 or more steps; got 0");
  if (throttle_secs_ < 0 || std::isnan(throttle_secs_)) {
    ThrowInputError("throttle_secs must be 0 or more; got {}", throttle_secs_);
  }
  std::set<std::string> names;
  for (const auto& exporter : exporters_) {
    if (!exporter) ThrowInputError("exporters[{}] is null; remove it from the list", names.size());
    if (!names.insert(exporter->name()).second) {
      ThrowInputError("two exporters are named {}; exporter names must be unique",
                      Quote(exporter->name()));
    }
  }
}

EvaluationInfo EvaluationListener::GetEvaluationInfo(
    std::optional<Period> checkpoint_period) const {
  const bool has_period = period_.every_steps || period_.every_secs;
  const Period period = has_period ? period_ : checkpoint_period.value_or(Period{});
  EvaluationInfo info{.is_enabled = true, .every_steps = period.every_steps};
  if (period.every_secs || throttle_secs_ > 0) {
    info.every_secs = std::max(period.every_secs.value_or(0), throttle_secs_);
  }
  return info;
}

void EvaluationListener::Begin(RunContext& run) {
  writer_.reset();
  const EvalHistory history = ReadEvalMetrics(run.eval_dir());
  const auto first_stale = history.upper_bound(run.global_step());
  evaluated_step_ = first_stale != history.begin() ? std::prev(first_stale)->first : 0;
  is_startup_ = true;
  has_current_metrics_ = false;
  idle_since_ = run.now();
  last_start_time_.reset();
  exports_.clear();
}

bool EvaluationListener::IsDue(int64_t step, double now) const {
  if (last_start_time_ && now < *last_start_time_ + throttle_secs_) return false;
  if (const auto steps = period_.every_steps) return step / *steps > evaluated_step_ / *steps;
  return !period_.every_secs || now >= idle_since_ + *period_.every_secs;
}

bool EvaluationListener::ShouldSaveCheckpoint(RunContext& run) {
  return (period_.every_steps || period_.every_secs) && IsDue(run.global_step(), run.now());
}

bool EvaluationListener::AfterSave(RunContext& run) {
  has_current_metrics_ = false;
  const bool is_startup = std::exchange(is_startup_, false);
  const CheckpointKind kind = callbacks_.get_kind();
  if (kind == CheckpointKind::kUnsaved) return false;
  if (!writer_) {
    writer_.emplace(run.eval_dir(), run.time_source());
    if (run.is_chief()) writer_->DiscardAfter(run.restored_step());
  }
  // If the schedule ignores the clock, run at startup any evaluation that a kill prevented.
  const bool is_step_based = period_.every_steps || (!period_.every_secs && throttle_secs_ == 0);
  const bool should_skip = is_startup && (!is_step_based || run.global_step() <= evaluated_step_);
  if (kind == CheckpointKind::kRegular && !should_skip &&
      IsDue(run.global_step(), run.time_source().GetMonotonicTime())) {
    RunEvaluation(run, false);
  }
  return false;
}

void EvaluationListener::End(RunContext& run) {
  if (callbacks_.get_kind() == CheckpointKind::kUnsaved) return;
  if (!has_current_metrics_ && !RunEvaluation(run, true)) return;
  for (const auto& exporter : exporters_) {
    RecordExport(*exporter, exporter->AfterTraining(run, metrics_, write_model_), run);
  }
}

bool EvaluationListener::RunEvaluation(RunContext& run, bool is_last) {
  idle_since_ = run.time_source().GetMonotonicTime();
  last_start_time_ = idle_since_;
  evaluated_step_ = run.global_step();
  if (callbacks_.try_delegate(evaluated_step_, is_last)) return false;
  metrics_ = evaluate_(evaluated_step_);
  metrics_["global_step"] = static_cast<double>(evaluated_step_);
  has_current_metrics_ = true;
  // Write the events last, because an evaluation that has events is not repeated after a kill.
  for (const auto& exporter : exporters_) {
    RecordExport(*exporter, exporter->AfterEvaluation(run, metrics_, write_model_), run);
  }
  if (writer_ && callbacks_.get_kind() == CheckpointKind::kRegular)
    WriteEvaluation(*writer_, run, metrics_, callbacks_.get_text_summaries());
  idle_since_ = run.time_source().GetMonotonicTime();
  return true;
}

void EvaluationListener::RecordExport(const Exporter& exporter,
                                      const Exporter::Result& export_directory,
                                      const RunContext& run) {
  if (!export_directory) return;
  exports_[exporter.name()] = *export_directory;
  run.Log(fmt::format("Exported step {} to {}", run.global_step(),
                      MakePrintable(export_directory->string())));
}

}  // namespace adagrow
