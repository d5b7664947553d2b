// Decision tree traversal. A row of `nodes` is {column, threshold, left child, right child}; values
// <= threshold go left. A negative child ends the path at the leaf with index -1 - child.
// The input `x` is transposed: its shape is [columns, rows].
#pragma once

#include <cstdint>
#include <span>

#include "adagrow/matrix.h"

namespace adagrow {

inline constexpr size_t kMaxTraversalPaths = 512;
/// TraverseTreeDense reads and writes rows in multiples of this count.
inline constexpr size_t kDenseRowMultiple = 16;

/// Traverses one path per tree and row; for deep trees or few rows. `node_indices` has shape
/// [trees, rows] and at most kMaxTraversalPaths elements. It holds each path's start node on entry
/// and its negative leaf reference on return.
void TraverseTrees(ConstMatrixView nodes, ConstMatrixView x, Array2DView<int32_t> node_indices);

/// Traverses one small tree whose nodes are [`root`, `end`), parents first. With a smaller `end`, a
/// path stops at its first node outside that range, and TraverseTrees can complete it.
/// Evaluates every node on a SIMD vector of rows, so it needs neither branches nor gathers.
void TraverseTreeDense(ConstMatrixView nodes, int32_t root, int32_t end, ConstMatrixView x,
                       int32_t* node_indices);

/// Estimated times of TraverseTrees and TraverseTreeDense for one tree with `node_count` nodes.
[[nodiscard]] double EstimateTraversalNanoseconds(double node_count, size_t row_count);
[[nodiscard]] double EstimateDenseTraversalNanoseconds(double node_count, size_t row_count);

/// Adds to each row of `sums` the values of the leaves in `node_indices`, in tree order.
void AddLeafValues(ConstMatrixView leaves, Array2DView<const int32_t> node_indices,
                   MatrixView sums);
/// Overload for one tree with scalar leaves and a multiple of kDenseRowMultiple rows.
void AddLeafValues(std::span<const float> leaves, std::span<const int32_t> node_indices,
                   float* sums);

}  // namespace adagrow
