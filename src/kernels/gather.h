// Gathers matrix rows by index.
#pragma once

#include <span>

#include "adagrow/matrix.h"

namespace adagrow {

/// Copies row `row_indices[i]` of `source` to row i of `destination`. Optimized for short rows.
void GatherFloatRows(ConstMatrixView source, std::span<const size_t> row_indices,
                     MatrixView destination);

}  // namespace adagrow
