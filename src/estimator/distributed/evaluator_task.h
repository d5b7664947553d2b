// The main loop of a cluster's evaluator task.
#pragma once

#include "adagrow/estimator.h"

namespace adagrow {

/// Evaluates and exports on behalf of the chief until the job ends, and throws if the job fails.
/// Communicates only through the model directory, not over the network.
[[nodiscard]] TrainResult RunEvaluatorTask(const Estimator& estimator, Data input,
                                           std::optional<Data> validation, const TrainSpec& spec,
                                           const std::optional<EvalSpec>& eval_spec);

}  // namespace adagrow
