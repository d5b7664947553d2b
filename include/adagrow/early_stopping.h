// Early stopping hooks, modeled on those of TensorFlow's Estimator and EasyRec:
//
//   const Hooks hooks = {StopIfNoDecreaseHook("loss", 1000, {.min_delta = 1e-4}), OssStopHook()};
//
// On the chief, a hook checks its rule and, if it triggers, sets the run's StopFlag and requests a
// stop. On other tasks, a hook only polls that flag. An invalid argument throws an InputError.
#pragma once

#include <atomic>
#include <span>
#include <string_view>

#include "adagrow/config_error.h"
#include "adagrow/events.h"
#include "adagrow/hooks.h"

namespace adagrow {

/// As a variable, the stop flag is named "signal_early_stopping/STOP".
inline constexpr std::string_view kEarlyStopSigScope = "signal_early_stopping";
inline constexpr std::string_view kEarlyStopSigName = "STOP";

/// Returns the index of the first of `names` that contains the stop flag's variable name, so that
/// the caller can exclude it from a checkpoint.
[[nodiscard]] std::optional<size_t> FindEarlyStopVar(std::span<const std::string> names);

/// How often a rule is checked. Set at most one field. A period in seconds is also checked during
/// a long step.
struct CheckPeriod {
  std::optional<double> run_every_secs;
  std::optional<int64_t> run_every_steps;
};

/// Stops when `should_stop_fn` returns true. `period` defaults to 60 seconds.
[[nodiscard]] std::shared_ptr<Hook> MakeEarlyStoppingHook(std::function<bool()> should_stop_fn,
                                                          CheckPeriod period = {});

/// Options of the rules that read evaluation events. Events after the restored step are ignored.
struct MetricRuleOptions {
  std::filesystem::path eval_dir;  ///< If empty, the run's evaluation directory.
  int64_t min_steps = 0;           ///< Evaluations before this step are ignored.
  double min_delta = 0;            ///< An improvement must be larger than this.
  /// Defaults to checks at startup, after each evaluation by this process, and every 60 seconds.
  CheckPeriod period;
  /// The metrics that a custom function reads. The hook warns if no evaluation has one of them.
  std::vector<std::string> metric_names;
};

/// Stops once the metric of any evaluation crosses `threshold`. Stored metrics are 32-bit floats.
[[nodiscard]] std::shared_ptr<Hook> StopIfHigherHook(const std::string& metric_name,
                                                     double threshold,
                                                     const MetricRuleOptions& options = {});
[[nodiscard]] std::shared_ptr<Hook> StopIfLowerHook(const std::string& metric_name,
                                                    double threshold,
                                                    const MetricRuleOptions& options = {});

/// Stops once an evaluation is at least `max_steps_without_*` training steps after the best one.
[[nodiscard]] std::shared_ptr<Hook> StopIfNoIncreaseHook(const std::string& metric_name,
                                                         int64_t max_steps_without_increase,
                                                         const MetricRuleOptions& options = {});
[[nodiscard]] std::shared_ptr<Hook> StopIfNoDecreaseHook(const std::string& metric_name,
                                                         int64_t max_steps_without_decrease,
                                                         const MetricRuleOptions& options = {});

using CustomStopFunc = std::function<bool(const EvalHistory&, const std::string& params)>;
/// A registry of stop functions by name.
using StopFunctions = std::map<std::string, CustomStopFunc>;

/// Returns a registry with "targets_met", which is true once a single evaluation meets all targets
/// of its JSON parameters, such as {"higher": {"auc": 0.9}, "lower": {"average_loss": 0.3}}.
[[nodiscard]] StopFunctions GetBuiltInStopFunctions();

/// Stops when `custom_stop_func(history, params)` returns true. The history may be empty.
/// `options.min_steps` and `options.min_delta` must be 0.
[[nodiscard]] std::shared_ptr<Hook> CustomEarlyStopHook(CustomStopFunc custom_stop_func,
                                                        std::string params = "",
                                                        const MetricRuleOptions& options = {});
/// Looks up `name` in `registry` immediately.
[[nodiscard]] std::shared_ptr<Hook> CustomEarlyStopHook(const StopFunctions& registry,
                                                        const std::string& name,
                                                        std::string params = "",
                                                        const MetricRuleOptions& options = {});

inline constexpr std::string_view kOssStopSignal = "OSS_STOP_SIGNAL";

/// Stops once the model directory contains the stop file, kOssStopSignal. The hook never removes
/// the file. `period` defaults to 10 seconds.
[[nodiscard]] std::shared_ptr<Hook> OssStopHook(CheckPeriod period = {});

/// Stops once the Unix time, truncated to seconds, is greater than `dead_line`.
[[nodiscard]] std::shared_ptr<Hook> DeadlineStopHook(int64_t dead_line);

/// Converts "YYYYMMDD HH:MM:SS" in the local time zone, or a ten-digit timestamp, to Unix seconds.
/// Throws a ConfigError of kind "bad_time" for any other input.
[[nodiscard]] int64_t ParseTime(std::string_view text);
[[nodiscard]] int64_t ParseTime(double unix_seconds);

/// Stops any task once `signal` is nonzero. The caller's handler stores the signal number in it.
[[nodiscard]] std::shared_ptr<Hook> SignalStopHook(const std::atomic<int>& signal);

}  // namespace adagrow
