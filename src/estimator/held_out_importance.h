// Computes the permutation feature importance that is stored at the end of a run.
#pragma once

#include <chrono>
#include <optional>

#include "estimator/training_inputs.h"

namespace adagrow {

/// Returns permutation importance on the validation rows or, without those, on each fold's held-out
/// rows with that fold's models. Samples as many rows as about 1% of the run's cost allows, and
/// fewer if `was_stopped`. The result is empty if that is too few rows or `deadline` has passed.
[[nodiscard]] Importance ComputeHeldOutImportance(
    const TrainingInputs& inputs, size_t thread_count, bool was_stopped,
    std::optional<std::chrono::steady_clock::time_point> deadline);

}  // namespace adagrow
