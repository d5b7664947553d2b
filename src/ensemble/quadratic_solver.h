// A solver for quadratic programs with non-negativity constraints.
#pragma once

#include <span>
#include <vector>

#include "adagrow/matrix.h"

namespace adagrow {

/// Returns the x >= 0 that minimizes ½ xᵀ hessian x + linearᵀ x, by the Lawson-Hanson active-set
/// method. `hessian` must be symmetric and positive definite.
[[nodiscard]] std::vector<double> MinimizeNonNegative(const Array2D<double>& hessian,
                                                      std::span<const double> linear);

/// Returns the minimizer without the constraints.
[[nodiscard]] std::vector<double> MinimizeUnconstrained(const Array2D<double>& hessian,
                                                        std::span<const double> linear);

}  // namespace adagrow
