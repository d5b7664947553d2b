// Runs training in a single process or on the chief of a cluster.
#pragma once

#include "adagrow/estimator.h"

namespace adagrow {

/// Implements one call of Train or TrainAndEvaluate: starts or resumes the search, and runs it in a
/// session with hooks. `validation` is the input that was moved out of `eval_spec`.
[[nodiscard]] TrainResult RunTraining(const Estimator& estimator, Data input,
                                      std::optional<Data> validation, const TrainSpec& spec,
                                      const std::optional<EvalSpec>& eval_spec);

/// Returns what `estimator` evaluates, predicts with and exports by default: its model directory,
/// or the pending run in it if the caller is a hook or a listener of that run.
[[nodiscard]] std::filesystem::path GetDefaultCheckpointPath(const Estimator& estimator);

}  // namespace adagrow
