// The three matrix products of a dense layer. Each runs on the calling thread only and overwrites
// `c`.
#pragma once

#include "adagrow/matrix.h"

namespace adagrow {

/// c = a b
void MultiplyMatrices(ConstMatrixView a, ConstMatrixView b, MatrixView c);

/// c = a bᵀ
void MultiplyByTransposed(ConstMatrixView a, ConstMatrixView b, MatrixView c);

/// c = aᵀ b
void TransposeAndMultiply(ConstMatrixView a, ConstMatrixView b, MatrixView c);

}  // namespace adagrow
