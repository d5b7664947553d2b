#include "estimator/training_hooks.h"

#include <algorithm>

#include "runtime/runtime_factories.h"
#include "search/search_loop.h"

namespace adagrow {
namespace {

using Clock = std::chrono::steady_clock;

/// Stops step-wise training at `deadline`. K-fold training shortens its schedules to fit instead.
class TimeLimitHook final : public Hook {
 public:
  explicit TimeLimitHook(Clock::time_point deadline) : deadline_(deadline) {}
  void AfterRun(RunContext& run) override {
    if (Clock::now() >= deadline_) run.RequestStop(kTimeLimitReason);
  }

 private:
  Clock::time_point deadline_;
};

}  // namespace

Hooks MakeSummaryHooks(const Estimator& estimator, const RunInfo& run_info,
                       StepCounterHook::ReportFn write_step_rate, StepCallback write_summaries) {
  const RunConfig& config = estimator.config();
  const RunOptions& run_options = estimator.options().run;
  const RunConfig defaults({}, {});
  std::optional<int64_t> counter_period = config.log_step_count_steps();
  std::optional<int64_t> summary_period = config.save_summary_steps();
  // A k-fold run may finish within one default period, so it uses shorter ones.
  if (run_info.training_mode == TrainingMode::kKFold) {
    if (!run_options.log_step_count_steps && counter_period == defaults.log_step_count_steps())
      counter_period = static_cast<int64_t>(run_info.fold_count);
    if (!run_options.save_summary_steps && summary_period == defaults.save_summary_steps())
      summary_period = 1;
  }
  Hooks hooks;
  if (counter_period)
    hooks.push_back(std::make_shared<StepCounterHook>(std::move(write_step_rate), *counter_period));
  if (summary_period && *summary_period > 0)
    hooks.push_back(
        std::make_shared<SummarySaverHook>(std::move(write_summaries), *summary_period));
  return hooks;
}

Hooks MakeControlHooks(const Estimator& estimator, const TrainSpec& spec, const RunInfo& run_info) {
  const TrainOptions& options = estimator.options();
  const bool is_kfold = run_info.training_mode == TrainingMode::kKFold;
  Hooks hooks = spec.hooks;
  std::ranges::move(
      MakeStopHooksWithPatience(
          options.stop, GetDefaultPatience(is_kfold, run_info.first_iteration_steps.value_or(0))),
      std::back_inserter(hooks));
  const bool has_spec_limit = spec.steps || spec.max_steps;
  if (const auto max_steps = has_spec_limit ? spec.max_steps : options.max_steps)
    hooks.push_back(std::make_shared<StopAtStepHook>(*max_steps));
  if (const auto additional_steps = has_spec_limit ? spec.steps : options.steps) {
    hooks.push_back(std::make_shared<StopAtStepHook>(
        run_info.restored_step + std::min(*additional_steps, INT64_MAX - run_info.restored_step)));
  }
  if (run_info.deadline && !is_kfold)
    hooks.push_back(std::make_shared<TimeLimitHook>(*run_info.deadline));
  hooks.push_back(std::make_shared<NanTensorHook>());
  if (const auto log_period = estimator.config().log_step_count_steps();
      log_period && (options.run.log_step_count_steps || estimator.setup().config)) {
    hooks.push_back(std::make_shared<LoggingTensorHook>(*log_period));
  }
  return hooks;
}

}  // namespace adagrow
