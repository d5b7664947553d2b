// The main loop of a cluster's worker and parameter server tasks.
#pragma once

#include "adagrow/estimator.h"

namespace adagrow {

/// Executes the chief's commands until the job ends, and throws if the job fails. A parameter
/// server does not read `input` or `validation`.
void RunFollowerTask(const Estimator& estimator, Data input, std::optional<Data> validation,
                     const TrainSpec& spec);

}  // namespace adagrow
