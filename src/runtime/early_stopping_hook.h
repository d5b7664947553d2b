// The base class of the early stopping hooks.
#pragma once

#include "adagrow/early_stopping.h"

namespace adagrow {

/// Periodically checks a rule on the chief, and polls the stop flag on other tasks.
class EarlyStoppingHook : public Hook {
 public:
  void Begin(RunContext& run) override;
  void WhileRunning(RunContext& run) override {
    PollStopCondition(run, timer_.HasElapsed(run.now()));
  }
  void AfterRun(RunContext& run) override { PollStopCondition(run, timer_.IsDue(run)); }

 protected:
  EarlyStoppingHook(std::string name, CheckPeriod period, double default_secs);

  [[nodiscard]] const std::string& name() const { return name_; }
  /// Restarts the period at `step`, as if the rule had been checked at that step.
  void RestartPeriodAt(int64_t step) { timer_.Mark(step, 0); }
  /// On the chief, checks the rule if `is_due`. On other tasks, polls the stop flag.
  void PollStopCondition(RunContext& run, bool is_due) {
    if (!run.is_chief()) {
      PollStopFlag(run);
    } else if (is_due) {
      CheckRule(run);
    }
  }

 private:
  /// Returns the reason to stop, or nullopt to continue. Called only on the chief.
  virtual std::optional<std::string> GetStopReason(RunContext& run) = 0;

  void CheckRule(RunContext& run);
  void PollStopFlag(RunContext& run) const;
  void RequestStop(RunContext& run, const std::string& reason) const;

  std::string name_;
  SecondOrStepTimer timer_;
};

/// Whether `model_dir` contains kOssStopSignal. False if that cannot be determined.
[[nodiscard]] bool HasStopFile(const std::filesystem::path& model_dir);

}  // namespace adagrow
