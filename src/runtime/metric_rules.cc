// The early stopping rules that read evaluation events.
#include <algorithm>
#include <cmath>
#include <ranges>

#include "adagrow/run_config.h"
#include "events/eval_metrics_reader.h"
#include "runtime/early_stopping_hook.h"
#include "support/file_system.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

constexpr size_t kMaxListedMetricNames = 40;

struct RuleTrigger {
  int64_t step = 0;  ///< The step of the evaluation that triggered the rule.
  std::string reason;
};

struct MetricRule {
  std::vector<std::string> metrics;
  std::optional<int64_t> patience;
  std::function<std::optional<RuleTrigger>(const EvalHistory&)> apply;
};

/// Calls `visit(step, value)` for each step from `min_steps` on that has `metric`, until `visit`
/// returns a stop reason.
template <class Visit>
std::optional<RuleTrigger> FindFirstTrigger(const EvalHistory& history, const std::string& metric,
                                            int64_t min_steps, Visit visit) {
  for (auto step = history.lower_bound(min_steps); step != history.end(); ++step) {
    const auto value = step->second.find(metric);
    if (value == step->second.end()) continue;
    if (auto reason = visit(step->first, value->second))
      return RuleTrigger{step->first, std::move(*reason)};
  }
  return std::nullopt;
}

class MetricRuleHook final : public EarlyStoppingHook {
 public:
  MetricRuleHook(std::string name, MetricRule rule, const MetricRuleOptions& options)
      : EarlyStoppingHook(std::move(name), options.period, 60),
        rule_(std::move(rule)),
        eval_dir_(options.eval_dir),
        min_steps_(options.min_steps),
        every_steps_(options.period.run_every_steps.value_or(0)),
        checks_each_evaluation_(!options.period.run_every_secs && !options.period.run_every_steps) {
    ValidatePath(eval_dir_, "eval_dir");
  }

  void Begin(RunContext& run) override {
    EarlyStoppingHook::Begin(run);
    if (!run.is_chief()) return;
    reader_ = EvalMetricsReader(eval_dir_.empty() ? run.eval_dir() : eval_dir_);
    if (!run.evaluation().is_external) ReadHistory(run);
    reader_.DiscardAfter(run.restored_step());
    last_preexisting_step_.reset();
    if (!reader_.history().empty()) last_preexisting_step_ = reader_.history().rbegin()->first;
    seen_evaluation_count_ = run.evaluation_count();
    has_checked_metrics_ = rule_.metrics.empty();
    // `run.evaluation()` does not describe other directories, which other programs write.
    if (reader_.directory() == run.eval_dir()) WarnIfRuleCannotTrigger(run);
  }

  /// Checks before the first step, so that a run that stopped early does not train when restarted.
  void AfterCreateSession(RunContext& run) override {
    PollStopCondition(run,
                      HasNewEvaluation(run) || (checks_each_evaluation_ && last_preexisting_step_));
    if (every_steps_ == 0 || run.restored_step() == 0) return;
    // Keep the checks at steps 1, 1 + n, 1 + 2n, ... regardless of the restored step.
    const int64_t steps_since_check = (run.restored_step() - 1) % every_steps_;
    RestartPeriodAt(run.restored_step() - steps_since_check);
    PollStopCondition(run, steps_since_check == 0);
  }
  void WhileRunning(RunContext& run) override {
    if (HasNewEvaluation(run)) PollStopCondition(run, true);
    EarlyStoppingHook::WhileRunning(run);
  }
  void AfterRun(RunContext& run) override {
    if (HasNewEvaluation(run)) PollStopCondition(run, true);
    EarlyStoppingHook::AfterRun(run);
  }

 private:
  bool HasNewEvaluation(const RunContext& run) {
    return checks_each_evaluation_ &&
           std::exchange(seen_evaluation_count_, run.evaluation_count()) != run.evaluation_count();
  }

  const EvalHistory& ReadHistory(const RunContext& run) {
    return reader_.Update([&](const std::string& message) { run.Warn(message); });
  }

  std::optional<std::string> GetStopReason(RunContext& run) override {
    const EvalHistory& history = ReadHistory(run);
    if (!has_checked_metrics_) {
      const auto names = GetMetricNames({history.lower_bound(min_steps_), history.end()});
      if (!names.empty()) WarnIfMetricMissing(run, names);
    }
    std::optional<RuleTrigger> trigger = rule_.apply(history);
    if (!trigger) return std::nullopt;
    if (trigger->step <= last_preexisting_step_) {
      trigger->reason +=
          fmt::format(" (old history: the evaluation was in {} before this run began)",
                      MakePrintable(reader_.directory().string()));
    }
    return std::move(trigger->reason);
  }

  void WarnIfMetricMissing(const RunContext& run, const std::vector<std::string>& names) {
    has_checked_metrics_ = true;
    for (const std::string& metric : rule_.metrics) {
      if (std::ranges::contains(names, metric)) continue;
      run.Warn(fmt::format(
          "{} cannot trigger: no evaluation has the metric {}. Available metrics: {}{}", name(),
          Quote(metric), QuoteList(names, kMaxListedMetricNames), FormatSuggestion(metric, names)));
    }
  }

  void WarnIfRuleCannotTrigger(const RunContext& run) {
    const EvaluationInfo& info = run.evaluation();
    const std::string available_metrics =
        info.metric_names.empty()
            ? ""
            : ". Available metrics: " + QuoteList(info.metric_names, kMaxListedMetricNames);
    if (!info.is_enabled) {
      run.Warn(
          fmt::format("{} cannot trigger: this run has no evaluations; provide validation data{}",
                      name(), available_metrics));
      return;
    }
    if (!has_checked_metrics_ && !info.metric_names.empty())
      WarnIfMetricMissing(run, info.metric_names);
    if (rule_.patience && info.every_steps && *rule_.patience < *info.every_steps) {
      run.Warn(fmt::format(
          "{} cannot trigger after {} steps, because evaluations are {} steps apart: the first "
          "evaluation without improvement will stop the run{}",
          name(), *rule_.patience, *info.every_steps, available_metrics));
    }
  }

  MetricRule rule_;
  std::filesystem::path eval_dir_;
  int64_t min_steps_;
  int64_t every_steps_;  ///< 0 if `run_every_steps` is unset.
  bool checks_each_evaluation_;

  EvalMetricsReader reader_{""};
  std::optional<int64_t>
      last_preexisting_step_;  ///< The last step that was evaluated before this run.
  size_t seen_evaluation_count_ = 0;
  bool has_checked_metrics_ = false;  ///< The metrics were found, or reported as missing.
};

void ValidateMetricRuleArguments(const std::string& hook_name, const std::string& metric,
                                 const MetricRuleOptions& options) {
  if (metric.empty())
    ThrowInputError("{}: metric_name is empty; expected the name of a metric", hook_name);
  if (options.min_delta < 0 || !std::isfinite(options.min_delta)) {
    ThrowInputError("{}: min_delta must be finite and 0 or more; got {}", hook_name,
                    options.min_delta);
  }
}

/// `sign` is 1 to stop above `threshold`, and -1 to stop below it.
std::shared_ptr<Hook> MakeThresholdHook(const std::string& hook_name, double sign,
                                        const std::string& metric, double threshold,
                                        const MetricRuleOptions& options) {
  ValidateMetricRuleArguments(hook_name, metric, options);
  if (std::isnan(threshold)) ThrowInputError("{}: threshold is NaN; expected a number", hook_name);
  if (options.min_delta != 0) {
    ThrowInputError("{}: min_delta must be 0; got {}. Adjust the threshold instead", hook_name,
                    options.min_delta);
  }
  const auto apply = [=, min_steps = options.min_steps](const EvalHistory& history) {
    return FindFirstTrigger(history, metric, min_steps, [&](int64_t step, double value) {
      return sign * value > sign * threshold
                 ? std::optional(fmt::format("{} was {:.8g} at step {}, {} {}", Quote(metric),
                                             value, step, sign > 0 ? "above" : "below", threshold))
                 : std::nullopt;
    });
  };
  return std::make_shared<MetricRuleHook>(hook_name,
                                          MetricRule{.metrics = {metric}, .apply = apply}, options);
}

std::shared_ptr<Hook> MakePatienceHook(const std::string& hook_name, double sign,
                                       const std::string& metric, int64_t patience,
                                       const MetricRuleOptions& options) {
  ValidateMetricRuleArguments(hook_name, metric, options);
  if (patience < 0)
    ThrowInputError("{}: the patience must be 0 or more steps; got {}", hook_name, patience);
  const auto apply = [=](const EvalHistory& history) {
    std::optional<std::pair<int64_t, double>> best;
    const auto visit = [&](int64_t step, double value) -> std::optional<std::string> {
      if (best ? sign * (value - best->second) > options.min_delta : !std::isnan(value)) {
        best = {step, value};
      }
      if (!best || step - best->first < patience) return std::nullopt;
      return fmt::format("{} did not {} for {} steps from {:.8g} at step {}; the patience is {}",
                         Quote(metric), sign > 0 ? "increase" : "decrease", step - best->first,
                         best->second, best->first, patience);
    };
    return FindFirstTrigger(history, metric, std::max<int64_t>(options.min_steps, 0), visit);
  };
  return std::make_shared<MetricRuleHook>(hook_name, MetricRule{{metric}, patience, apply},
                                          options);
}

std::shared_ptr<Hook> MakeCustomFunctionHook(std::string name, CustomStopFunc function,
                                             std::string params, const MetricRuleOptions& options) {
  if (!function) ThrowInputError("custom_stop_func is null; expected a function");
  if (options.min_steps != 0) {
    ThrowInputError(
        "custom_early_stop_hook: min_steps must be 0; got {}. Apply it in custom_stop_func",
        options.min_steps);
  }
  if (options.min_delta != 0) {
    ThrowInputError(
        "custom_early_stop_hook: min_delta must be 0; got {}. Apply it in custom_stop_func",
        options.min_delta);
  }
  auto apply = [name = std::move(name), function = std::move(function), params = std::move(params)](
                   const EvalHistory& history) -> std::optional<RuleTrigger> {
    if (!function(history, params)) return std::nullopt;
    if (history.empty())
      return RuleTrigger{.reason = name + " returned true before any evaluation"};
    const int64_t step = history.rbegin()->first;
    return RuleTrigger{
        step, fmt::format("{} returned true for the evaluations up to step {}", name, step)};
  };
  return std::make_shared<MetricRuleHook>(
      "custom_early_stop_hook",
      MetricRule{.metrics = options.metric_names, .apply = std::move(apply)}, options);
}

}  // namespace

std::shared_ptr<Hook> StopIfHigherHook(const std::string& metric_name, double threshold,
                                       const MetricRuleOptions& options) {
  return MakeThresholdHook("stop_if_higher_hook", 1, metric_name, threshold, options);
}

std::shared_ptr<Hook> StopIfLowerHook(const std::string& metric_name, double threshold,
                                      const MetricRuleOptions& options) {
  return MakeThresholdHook("stop_if_lower_hook", -1, metric_name, threshold, options);
}

std::shared_ptr<Hook> StopIfNoIncreaseHook(const std::string& metric_name,
                                           int64_t max_steps_without_increase,
                                           const MetricRuleOptions& options) {
  return MakePatienceHook("stop_if_no_increase_hook", 1, metric_name, max_steps_without_increase,
                          options);
}

std::shared_ptr<Hook> StopIfNoDecreaseHook(const std::string& metric_name,
                                           int64_t max_steps_without_decrease,
                                           const MetricRuleOptions& options) {
  return MakePatienceHook("stop_if_no_decrease_hook", -1, metric_name, max_steps_without_decrease,
                          options);
}

std::shared_ptr<Hook> CustomEarlyStopHook(CustomStopFunc custom_stop_func, std::string params,
                                          const MetricRuleOptions& options) {
  return MakeCustomFunctionHook("custom_stop_func", std::move(custom_stop_func), std::move(params),
                                options);
}

std::shared_ptr<Hook> CustomEarlyStopHook(const StopFunctions& registry, const std::string& name,
                                          std::string params, const MetricRuleOptions& options) {
  if (!registry.contains(name)) {
    const auto keys = std::views::keys(registry);
    ThrowInputError("unknown stop function {}; expected one of [{}]", Quote(name),
                    QuoteList(std::vector(keys.begin(), keys.end())));
  }
  return MakeCustomFunctionHook(Quote(name), registry.at(name), std::move(params), options);
}

}  // namespace adagrow
