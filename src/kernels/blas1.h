// Level-1 BLAS operations on vectors of equal length.
#pragma once

#include <span>

#include "adagrow/matrix.h"

namespace adagrow {

/// y = a * x + b * y
void Axpby(float a, std::span<const float> x, float b, std::span<float> y);

/// y += a * x, for matrices of the same shape and any stride.
void AddScaledMatrix(float a, ConstMatrixView x, MatrixView y);

/// Returns Σ x * y. Sums blocks of 256 in single precision, and the block sums in double precision.
[[nodiscard]] double ComputeDotProduct(std::span<const float> x, std::span<const float> y);

}  // namespace adagrow
