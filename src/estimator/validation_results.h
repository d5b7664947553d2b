// Computes the scores that a finished run reports, one for each validation scheme.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "estimator/training_inputs.h"
#include "search/held_out_scorer.h"

namespace adagrow {

struct ValidationRequest {
  const TrainingInputs& inputs;  ///< Its checkpoint has the final ensemble and its metrics.
  HeldOutScorer& scorer;
  const std::optional<Matrix>& repeated_row_logits;  ///< From AddRepeatedRowsMember.
  /// Polled before each optional part: confidence intervals and the scores of surrogate models.
  std::function<bool()> should_continue;
};

[[nodiscard]] std::vector<ValidationResult> ComputeValidationResults(
    const ValidationRequest& request);

}  // namespace adagrow
