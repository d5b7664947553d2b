#include "runtime/standard_hooks.h"

#include <algorithm>
#include <cmath>

#include "support/throw_input_error.h"

namespace adagrow {
namespace {

bool HasNanLoss(const RunContext& run) { return std::isnan(run.loss().value_or(0)); }

}  // namespace

CheckpointSaverHook::CheckpointSaverHook(StepCallback save, std::optional<Period> period,
                                         CheckpointSaverListeners listeners)
    : save_(std::move(save)), timer_(period), listeners_(std::move(listeners)) {
  if (const auto listener = std::ranges::find(listeners_, nullptr); listener != listeners_.end()) {
    ThrowInputError("saving_listeners[{}] is null; remove it from the list",
                    listener - listeners_.begin());
  }
}

void CheckpointSaverHook::Begin(RunContext& run) {
  if (!run.is_chief()) return;
  for (const auto& listener : listeners_) listener->Begin(run);
}

void CheckpointSaverHook::AfterCreateSession(RunContext& run) {
  if (run.is_chief()) Save(run);
}

void CheckpointSaverHook::AfterRun(RunContext& run) {
  has_unsaved_step_ = true;  // Not every step advances the global step.
  // NanTensorHook runs later. A diverged model must not evict the last valid checkpoint.
  if (!run.is_chief() || (HasNanLoss(run) && !is_save_requested_)) return;
  const auto requests_checkpoint = [&](const auto& listener) {
    return listener->ShouldSaveCheckpoint(run);
  };
  if (is_save_requested_ || (timer_ && timer_->IsDue(run)) ||
      std::ranges::any_of(listeners_, requests_checkpoint)) {
    Save(run);
  }
}

void CheckpointSaverHook::End(RunContext& run) {
  if (!run.is_chief()) return;
  if (is_save_requested_ || has_unsaved_step_) {
    Save(run);
  } else if (is_final_save_requested_) {
    save_(run.global_step());
  }
  is_final_save_requested_ = false;
  for (const auto& listener : listeners_) listener->End(run);
}

void CheckpointSaverHook::Save(RunContext& run) {
  is_save_requested_ = false;
  has_unsaved_step_ = false;
  const int64_t step = run.global_step();
  for (const auto& listener : listeners_) listener->BeforeSave(run);
  save_(step);
  for (const auto& listener : listeners_) {
    if (!listener->AfterSave(run)) continue;
    run.RequestStop(
        fmt::format("checkpoint_saver_listener: a listener requested a stop at step {}", step));
  }
  // Start the period after the save. Otherwise an evaluation that takes longer than the period
  // would run after every step.
  if (timer_) timer_->Mark(step, run.time_source().GetMonotonicTime());
}

void StepCounterHook::AfterRun(RunContext& run) {
  if (!run.is_chief() || !timer_.IsDue(run)) return;
  if (const auto elapsed = timer_.GetElapsedSinceMark(run); elapsed && elapsed->second > 0) {
    report_(run.global_step(), static_cast<double>(elapsed->first) / elapsed->second);
  }
  timer_.Mark(run);
}

void SummarySaverHook::AfterRun(RunContext& run) {
  if (!run.is_chief() || !timer_.IsDue(run)) return;
  timer_.Mark(run);
  write_(run.global_step());
}

void StopAtStepHook::AfterRun(RunContext& run) {
  if (run.global_step() < last_step_) return;
  run.RequestStop(fmt::format("stop_at_step_hook: the limit of {} steps was reached", last_step_));
}

void NanTensorHook::AfterRun(RunContext& run) {
  if (!HasNanLoss(run)) return;
  throw NanLossDuringTrainingError(fmt::format(
      "the loss is NaN at step {}; lower the learning rate, or check the data", run.global_step()));
}

void LoggingTensorHook::AfterRun(RunContext& run) {
  const std::optional<double> loss = run.loss();
  if (!loss || !timer_.IsDue(run)) return;
  timer_.Mark(run);
  run.Log(fmt::format("Step {}: loss {:.6g}", run.global_step(), *loss));
}

}  // namespace adagrow
