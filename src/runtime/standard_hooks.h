// The hooks that every run installs, in execution order. User hooks run before StopAtStepHook.
// The first three hooks act only on the chief.
#pragma once

#include <stdexcept>

#include "adagrow/hooks.h"

namespace adagrow {

/// A callback that receives the global step.
using StepCallback = std::function<void(int64_t step)>;

/// Saves at startup, one period after each save, and at the end unless that step is already saved.
class CheckpointSaverHook final : public Hook {
 public:
  /// If `period` is nullopt, saves between startup and the end only on request.
  CheckpointSaverHook(StepCallback save, std::optional<Period> period,
                      CheckpointSaverListeners listeners = {});

  /// Forces a save at the next AfterRun or End, even if the current step is already saved.
  void RequestSave() { is_save_requested_ = true; }
  /// Forces a save at End. If that step is already saved, the listeners are not notified.
  void RequestSaveAtEnd() { is_final_save_requested_ = true; }

  void Begin(RunContext& run) override;
  void AfterCreateSession(RunContext& run) override;
  void AfterRun(RunContext& run) override;
  void End(RunContext& run) override;

 private:
  void Save(RunContext& run);

  StepCallback save_;
  std::optional<SecondOrStepTimer> timer_;
  CheckpointSaverListeners listeners_;
  bool has_unsaved_step_ = false;
  bool is_save_requested_ = false;
  bool is_final_save_requested_ = false;
};

/// Reports the steps per second, for the tag `global_step/sec`, at steps 1 + n, 1 + 2n, ...
class StepCounterHook final : public Hook {
 public:
  using ReportFn = std::function<void(int64_t step, double steps_per_second)>;

  StepCounterHook(ReportFn report, int64_t every_steps)
      : report_(std::move(report)), timer_({.every_steps = every_steps}) {}

  void Begin(RunContext& /*run*/) override { timer_.Reset(); }
  void AfterRun(RunContext& run) override;

 private:
  ReportFn report_;
  SecondOrStepTimer timer_;
};

/// Calls `write` at steps 1, 1 + n, 1 + 2n, ..., where n is `every_steps`.
class SummarySaverHook final : public Hook {
 public:
  SummarySaverHook(StepCallback write, int64_t every_steps)
      : write_(std::move(write)), timer_({.every_steps = every_steps}) {}

  void Begin(RunContext& /*run*/) override { timer_.Reset(); }
  void AfterRun(RunContext& run) override;

 private:
  StepCallback write_;
  SecondOrStepTimer timer_;
};

/// Stops once the global step reaches `last_step`, which may happen before the first step.
class StopAtStepHook final : public Hook {
 public:
  explicit StopAtStepHook(int64_t last_step) : last_step_(last_step) {}

  void AfterCreateSession(RunContext& run) override { AfterRun(run); }
  void AfterRun(RunContext& run) override;

 private:
  int64_t last_step_;
};

class NanLossDuringTrainingError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws a NanLossDuringTrainingError if the loss is NaN. An infinite loss is allowed.
class NanTensorHook final : public Hook {
 public:
  void AfterRun(RunContext& run) override;
};

/// Logs the loss at steps 1, 1 + n, 1 + 2n, ...
class LoggingTensorHook final : public Hook {
 public:
  explicit LoggingTensorHook(int64_t every_steps) : timer_({.every_steps = every_steps}) {}

  void Begin(RunContext& /*run*/) override { timer_.Reset(); }
  void AfterRun(RunContext& run) override;

 private:
  SecondOrStepTimer timer_;
};

}  // namespace adagrow
