// Finds options that are valid, but have no effect on a particular run.
#pragma once

#include "adagrow/estimator.h"
#include "adagrow/problem.h"

namespace adagrow {

/// Returns a warning for each option that is set but that the run on `problem` does not use. They
/// are not errors, so that one configuration can serve several runs.
[[nodiscard]] std::vector<std::string> DescribeIgnoredOptions(
    const Estimator& estimator, const Problem& problem, const TrainSpec& spec,
    const std::optional<EvalSpec>& eval_spec);

}  // namespace adagrow
