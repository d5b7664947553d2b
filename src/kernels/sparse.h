// Kernels for embedding tables and for interactions between embeddings.
#pragma once

#include <cstdint>
#include <span>

#include "adagrow/matrix.h"

namespace adagrow {

/// A scaled addition of consecutive floats, given by their offsets in two arrays.
struct RowTransfer {
  size_t source_offset;
  size_t destination_offset;
  float factor;
};

/// For each transfer in order, and each i < `width`:
/// `destination[destination_offset + i] += factor * source[source_offset + i]`.
void ScatterAddRows(std::span<const RowTransfer> transfers, size_t width, const float* source,
                    float* destination);

/// PackRows copies row `row_indices[i]` of `table` to row i of `packed`; UnpackRows copies back.
void PackRows(ConstMatrixView table, std::span<const uint32_t> row_indices, MatrixView packed);
void UnpackRows(ConstMatrixView packed, std::span<const uint32_t> row_indices, MatrixView table);

/// The factorization machine term. Each row of `fields` concatenates embeddings e of width
/// out.columns. Sets `out` to ½[(Σe)² - Σe²], the sum of the element-wise products of all pairs.
void SumPairwiseProducts(ConstMatrixView fields, MatrixView out);
void BackpropagatePairwiseProducts(ConstMatrixView fields, ConstMatrixView out_gradient,
                                   MatrixView field_gradient);

/// out = a ⊙ b
void MultiplyElements(ConstMatrixView a, ConstMatrixView b, MatrixView out);

}  // namespace adagrow
