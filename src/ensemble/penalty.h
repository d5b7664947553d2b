// AdaNet's complexity penalty on the mixture weights.
#pragma once

#include "adagrow/ensembler.h"

namespace adagrow {

/// Returns Σ (lambda * complexity_j + beta) * ‖w_j‖₁ over the weights that AddWeightedSum created.
[[nodiscard]] Penalty MakeComplexityPenalty(const Network& network, size_t member_count,
                                            double lambda, double beta);

/// Throws an InputError unless `lambda` and `beta` are finite and non-negative.
void ValidatePenalties(double lambda, double beta);

}  // namespace adagrow
