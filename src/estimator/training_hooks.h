// Builds the hooks that follow the checkpoint saver, in the order of TensorFlow's Estimator.
#pragma once

#include <chrono>

#include "adagrow/estimator.h"
#include "runtime/standard_hooks.h"

namespace adagrow {

/// The properties of a run that determine the hooks' defaults.
struct RunInfo {
  TrainingMode training_mode = TrainingMode::kStepwise;
  size_t fold_count = 0;  ///< 0 in step-wise training.
  std::optional<int64_t> first_iteration_steps;
  int64_t restored_step = 0;
  std::optional<std::chrono::steady_clock::time_point> deadline;
};

/// Returns the step counter and the summary saver, except for those that are disabled.
[[nodiscard]] Hooks MakeSummaryHooks(const Estimator& estimator, const RunInfo& run_info,
                                     StepCounterHook::ReportFn write_step_rate,
                                     StepCallback write_summaries);

/// Returns the caller's hooks, the early stopping hooks, the step and time limits, the NaN check
/// and the loss logger.
[[nodiscard]] Hooks MakeControlHooks(const Estimator& estimator, const TrainSpec& spec,
                                     const RunInfo& run_info);

}  // namespace adagrow
