// The matrix product of a dense layer at inference. The weights are packed once, so a call has no
// setup overhead, which matters for single-row latency.
#pragma once

#include "adagrow/matrix.h"

namespace adagrow {

/// A matrix stored as contiguous panels of up to kPanelColumns, with rows padded to cache lines.
struct PackedMatrix {
  static constexpr size_t kPanelColumns = 64;

  explicit PackedMatrix(ConstMatrixView matrix);

  size_t row_count;
  size_t column_count;
  AlignedVector<float> values;
};

/// c = a b. Each row of `c` is independent of the other rows of `a` and of the row count.
void MultiplyMatrices(ConstMatrixView a, const PackedMatrix& b, MatrixView c);

}  // namespace adagrow
