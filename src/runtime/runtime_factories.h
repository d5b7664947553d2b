// Builds the RunConfig, the exporters and the early-stopping hooks from the runtime options.
// Conflicting options throw an InputError that names them.
#pragma once

#include "adagrow/runtime_options.h"

namespace adagrow {

struct BestMetric {
  std::string name;
  bool is_higher_better = false;
};

/// Returns the metric that ranks the best exports and checkpoints, or nullopt for the loss.
[[nodiscard]] std::optional<BestMetric> GetBestMetric(const StopOptions& stop_options);

/// Throws an InputError if the best-model metric is set but unused. `has_consumer` is true if the
/// run has a best exporter or keeps the best checkpoints.
void ValidateBestMetricIsUsed(const StopOptions& stop_options, bool has_consumer);

/// In steps. If `steps_are_folds`, exceeds `iteration_steps`, to allow one unimproved iteration.
[[nodiscard]] int64_t GetDefaultPatience(bool steps_are_folds, int64_t iteration_steps = 0);

/// Like MakeStopHooks, but uses `default_patience` for each rule whose patience is unset.
[[nodiscard]] Hooks MakeStopHooksWithPatience(const StopOptions& options, int64_t default_patience);

/// Also reads TF_CONFIG from the environment.
[[nodiscard]] RunConfig MakeRunConfig(const RunOptions& options,
                                      const std::filesystem::path& model_dir);

/// Returns `options.eval_dir` if set, otherwise `eval` or `eval_<eval_name>` under `model_dir`.
[[nodiscard]] std::filesystem::path GetEvalDirectory(const EvalOptions& options,
                                                     const std::filesystem::path& model_dir);

/// Returns nullopt unless `eval_every_steps` or `eval_every_secs` is set.
[[nodiscard]] std::optional<Period> GetEvalPeriod(const EvalOptions& options);

/// The best exporter compares the metric of EasyRec's settings if they are in use, else the loss.
[[nodiscard]] Exporters MakeExporters(const EvalOptions& eval_options,
                                      const StopOptions& stop_options);

/// Returns a hook for each rule in `options`, plus the stop file hook. `steps_are_folds` selects
/// the default patience: true for the automatic search, false if each step is a minibatch.
[[nodiscard]] Hooks MakeStopHooks(const StopOptions& options, bool steps_are_folds);

/// Returns the metrics that the rules read, except those read by user-defined functions.
[[nodiscard]] std::vector<std::string> GetStopMetricNames(const StopOptions& options);

}  // namespace adagrow
