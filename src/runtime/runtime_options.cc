// Builds a RunConfig, exporters and hooks from the runtime options.
#include <algorithm>
#include <array>

#include "adagrow/runtime_options.h"
#include "runtime/runtime_factories.h"
#include "runtime/stop_functions.h"
#include "support/file_system.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kDefaultFoldPatience = 16;
constexpr int64_t kDefaultMinibatchPatience = 10'000;  // EasyRec's default.

/// The name of an option, or of several alternatives, and whether it is set.
struct OptionState {
  template <class T>
  OptionState(std::string_view flag, const std::optional<T>& value)
      : OptionState(flag, value.has_value()) {}
  OptionState(std::string_view flag, bool set) : name(flag), is_set(set) {}

  std::string_view name;
  bool is_set;
};

void ValidateRequiredOption(OptionState option, OptionState required) {
  if (option.is_set && !required.is_set) {
    ThrowInputError("{} requires {}; set that too, or remove {}", option.name, required.name,
                    option.name);
  }
}

void ValidateMutuallyExclusive(OptionState option, OptionState other) {
  if (option.is_set && other.is_set) {
    ThrowInputError("{} and {} are mutually exclusive; set only one", option.name, other.name);
  }
}

bool HasEasyRecPatience(const StopOptions& stop_options) {
  return stop_options.enable_early_stop == true && !stop_options.early_stop_func;
}

std::string GetEasyRecMetricName(const StopOptions& stop_options) {
  return stop_options.best_exporter_metric.value_or("auc");
}

/// Infers the direction from the name. EasyRec always maximizes, which for a loss keeps the worst.
bool IsBiggerBetter(const StopOptions& stop_options) {
  constexpr auto kLossKeywords = std::to_array<std::string_view>({"loss", "error", "mse", "mae"});
  const std::string metric = FoldCase(GetEasyRecMetricName(stop_options));
  return stop_options.metric_bigger.value_or(std::ranges::none_of(
      kLossKeywords, [&](std::string_view keyword) { return metric.contains(keyword); }));
}

/// Returns the metrics that `early_stop_func` reads. Empty for a user-defined function.
std::vector<std::string> GetStopFunctionMetricNames(const StopOptions& stop_options) {
  const std::string name = stop_options.early_stop_func.value_or("");
  if (name != kTargetsMetName || stop_options.functions.contains(name)) return {};
  return GetTargetMetricNames(stop_options.early_stop_params.value_or(""));
}

void ValidateStopOptions(const StopOptions& stop_options) {
  const OptionState higher("--stop-if-higher", stop_options.stop_if_higher);
  const OptionState lower("--stop-if-lower", stop_options.stop_if_lower);
  for (const auto& [rule, threshold] :
       {std::pair(higher, OptionState("--higher-threshold", stop_options.higher_threshold)),
        std::pair(lower, OptionState("--lower-threshold", stop_options.lower_threshold))}) {
    ValidateRequiredOption(rule, threshold);
    ValidateRequiredOption(threshold, rule);
  }
  const OptionState no_increase("--stop-if-no-increase", stop_options.stop_if_no_increase);
  const OptionState no_decrease("--stop-if-no-decrease", stop_options.stop_if_no_decrease);
  ValidateRequiredOption({"--max-steps-without-increase", stop_options.max_steps_without_increase},
                         no_increase);
  ValidateRequiredOption({"--max-steps-without-decrease", stop_options.max_steps_without_decrease},
                         no_decrease);

  const OptionState enabled("--enable-early-stop", stop_options.enable_early_stop == true);
  const OptionState function("--early-stop-func", stop_options.early_stop_func);
  const OptionState check_steps("--max-check-steps", stop_options.max_check_steps);
  ValidateRequiredOption(function, enabled);
  ValidateRequiredOption(check_steps, enabled);
  ValidateMutuallyExclusive(check_steps, function);
  ValidateRequiredOption({"--early-stop-params", stop_options.early_stop_params}, function);

  const bool has_patience =
      no_increase.is_set || no_decrease.is_set || HasEasyRecPatience(stop_options);
  const bool has_metric = has_patience || higher.is_set || lower.is_set;
  ValidateRequiredOption({"--min-delta", stop_options.min_delta},
                         {"--stop-if-no-increase or --stop-if-no-decrease", has_patience});
  ValidateRequiredOption({"--min-steps", stop_options.min_steps},
                         {"a metric-based stop rule", has_metric});
  const OptionState secs("--run-every-secs", stop_options.run_every_secs);
  const OptionState steps("--run-every-steps", stop_options.run_every_steps);
  ValidateMutuallyExclusive(secs, steps);
  for (const OptionState& period : {secs, steps}) {
    ValidateRequiredOption(period, {"a metric-based stop rule", has_metric || function.is_set});
  }
  if (stop_options.enable_oss_stop_signal == false) {
    ThrowInputError(
        "enable_oss_stop_signal cannot be false, because the file {} is always checked; remove the "
        "option",
        kOssStopSignal);
  }
}

std::shared_ptr<Hook> MakeNamedFunctionHook(const std::string& name,
                                            const StopOptions& stop_options, CheckPeriod period) {
  StopFunctions registry = stop_options.functions;
  registry.merge(GetBuiltInStopFunctions());
  return CustomEarlyStopHook(
      registry, name, stop_options.early_stop_params.value_or(""),
      {.period = period, .metric_names = GetStopFunctionMetricNames(stop_options)});
}

}  // namespace

RunConfig MakeRunConfig(const RunOptions& options, const fs::path& model_dir) {
  ValidatePath(model_dir, "--model-dir");
  ValidateMutuallyExclusive({"--save-checkpoints-steps", options.save_checkpoints_steps},
                            {"--save-checkpoints-secs", options.save_checkpoints_secs});
  RunConfigFields fields{.model_dir = model_dir};
  const auto set_if_present = [](auto& field, const auto& option) {
    if (option) field = option;
  };
  set_if_present(fields.save_checkpoints_steps, options.save_checkpoints_steps);
  set_if_present(fields.save_checkpoints_secs, options.save_checkpoints_secs);
  set_if_present(fields.keep_checkpoint_max, options.keep_checkpoint_max);
  set_if_present(fields.keep_checkpoint_every_n_hours, options.keep_checkpoint_every_n_hours);
  set_if_present(fields.save_summary_steps, options.save_summary_steps);
  set_if_present(fields.log_step_count_steps, options.log_step_count_steps);
  if (options.log_step_count_steps == 0) fields.log_step_count_steps = std::nullopt;
  return RunConfig(fields);
}

fs::path GetEvalDirectory(const EvalOptions& options, const fs::path& model_dir) {
  ValidateMutuallyExclusive({"--eval-dir", options.eval_dir}, {"--eval-name", options.eval_name});
  if (options.eval_dir) {
    if (options.eval_dir->empty())
      ThrowInputError("--eval-dir is empty; expected a directory path");
    ValidatePath(*options.eval_dir, "--eval-dir");
    return *options.eval_dir;
  }
  const std::string name = options.eval_name.value_or("");
  if (name.contains('/')) {
    ThrowInputError(
        "--eval-name {} contains a slash; remove the slash, or set --eval-dir to a path",
        Quote(name));
  }
  return model_dir / (name.empty() ? "eval" : "eval_" + name);
}

std::optional<Period> GetEvalPeriod(const EvalOptions& options) {
  ValidateMutuallyExclusive({"--eval-every-steps", options.eval_every_steps},
                            {"--eval-every-secs", options.eval_every_secs});
  if (!options.eval_every_steps && !options.eval_every_secs) return std::nullopt;
  return Period{.every_secs = options.eval_every_secs, .every_steps = options.eval_every_steps};
}

std::optional<BestMetric> GetBestMetric(const StopOptions& stop_options) {
  if (!stop_options.best_exporter_metric && stop_options.metric_bigger != true &&
      !HasEasyRecPatience(stop_options))
    return std::nullopt;
  return BestMetric{GetEasyRecMetricName(stop_options), IsBiggerBetter(stop_options)};
}

void ValidateBestMetricIsUsed(const StopOptions& stop_options, bool has_consumer) {
  const OptionState consumer("--enable-early-stop, --exporters best or --keep-best-checkpoints",
                             has_consumer || stop_options.enable_early_stop == true);
  ValidateRequiredOption({"--best-exporter-metric", stop_options.best_exporter_metric}, consumer);
  ValidateRequiredOption({"--metric-bigger", stop_options.metric_bigger}, consumer);
}

Exporters MakeExporters(const EvalOptions& eval_options, const StopOptions& stop_options) {
  const auto has_exporter = [&](ExporterKind kind) {
    return std::ranges::contains(eval_options.exporters, kind);
  };
  ValidateRequiredOption({"--exports-to-keep", eval_options.exports_to_keep},
                         {"--exporters latest or best", has_exporter(ExporterKind::kLatest) ||
                                                            has_exporter(ExporterKind::kBest)});

  std::optional<size_t> exports_to_keep = eval_options.exports_to_keep.value_or(5);
  if (exports_to_keep == 0U) exports_to_keep.reset();
  Exporters exporters;
  if (has_exporter(ExporterKind::kLatest)) {
    exporters.push_back(std::make_shared<LatestExporter>("latest", exports_to_keep));
  }
  if (has_exporter(ExporterKind::kBest)) {
    BestExporterOptions best_options{.exports_to_keep = exports_to_keep};
    if (const auto metric = GetBestMetric(stop_options)) {
      best_options.metric = metric->name;
      best_options.metric_bigger = metric->is_higher_better;
    }
    exporters.push_back(std::make_shared<BestExporter>(best_options));
  }
  if (has_exporter(ExporterKind::kFinal)) exporters.push_back(std::make_shared<FinalExporter>());
  return exporters;
}

int64_t GetDefaultPatience(bool steps_are_folds, int64_t iteration_steps) {
  return steps_are_folds ? std::max(kDefaultFoldPatience, iteration_steps + 1)
                         : kDefaultMinibatchPatience;
}

Hooks MakeStopHooks(const StopOptions& options, bool steps_are_folds) {
  return MakeStopHooksWithPatience(options, GetDefaultPatience(steps_are_folds));
}

Hooks MakeStopHooksWithPatience(const StopOptions& options, int64_t default_patience) {
  ValidateStopOptions(options);
  const CheckPeriod period{options.run_every_secs, options.run_every_steps};
  const MetricRuleOptions rule_options{.min_steps = options.min_steps.value_or(0),
                                       .period = period};
  Hooks hooks;
  const auto add_patience_hook = [&](auto make_hook, const std::string& metric,
                                     std::optional<int64_t> steps) {
    MetricRuleOptions patience_options = rule_options;
    patience_options.min_delta = options.min_delta.value_or(0);
    hooks.push_back(make_hook(metric, steps.value_or(default_patience), patience_options));
  };
  if (options.stop_if_higher && options.higher_threshold) {
    hooks.push_back(
        StopIfHigherHook(*options.stop_if_higher, *options.higher_threshold, rule_options));
  }
  if (options.stop_if_lower && options.lower_threshold) {
    hooks.push_back(
        StopIfLowerHook(*options.stop_if_lower, *options.lower_threshold, rule_options));
  }
  if (const auto& metric = options.stop_if_no_increase) {
    add_patience_hook(StopIfNoIncreaseHook, *metric, options.max_steps_without_increase);
  }
  if (const auto& metric = options.stop_if_no_decrease) {
    add_patience_hook(StopIfNoDecreaseHook, *metric, options.max_steps_without_decrease);
  }
  if (HasEasyRecPatience(options)) {
    add_patience_hook(IsBiggerBetter(options) ? StopIfNoIncreaseHook : StopIfNoDecreaseHook,
                      GetEasyRecMetricName(options), options.max_check_steps);
  }
  if (options.early_stop_func) {
    hooks.push_back(MakeNamedFunctionHook(*options.early_stop_func, options, period));
  }
  if (options.dead_line) hooks.push_back(DeadlineStopHook(ParseTime(*options.dead_line)));
  hooks.push_back(OssStopHook({.run_every_secs = 1}));
  return hooks;
}

std::vector<std::string> GetStopMetricNames(const StopOptions& options) {
  std::vector<std::string> metrics = GetStopFunctionMetricNames(options);
  for (const auto& metric : {options.stop_if_higher, options.stop_if_lower,
                             options.stop_if_no_increase, options.stop_if_no_decrease}) {
    if (metric) metrics.push_back(*metric);
  }
  if (HasEasyRecPatience(options)) metrics.push_back(GetEasyRecMetricName(options));
  return metrics;
}

}  // namespace adagrow
