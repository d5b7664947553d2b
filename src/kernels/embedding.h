// Kernels that embed each column of a batch as a few inputs of the first dense layer. The outputs
// of one column are adjacent. Backward kernels overwrite the parameter gradient unless documented
// to accumulate.
#pragma once

#include <cstdint>
#include <span>

#include "adagrow/matrix.h"
#include "kernels/random.h"

namespace adagrow {

/// out(r, j) = scales[j] * x(r, j)
void ScaleColumns(ConstMatrixView x, std::span<const float> scales, MatrixView out);
void BackpropagateScales(ConstMatrixView x, ConstMatrixView out_gradient,
                         std::span<float> scale_gradient);

/// Parameters of the periodic embedding. Each span has one element per output.
template <class T>
struct PeriodicParameters {
  std::span<T> frequencies;
  std::span<T> phases;  ///< In turns: 1 is 2π radians.
  std::span<T> amplitudes;
};

/// out(r, i) = amplitude[i] * cos 2π(frequency[i] * x(r, i / k) + phase[i]), where k is
/// out.columns / x.columns.
void EmbedPeriodic(ConstMatrixView x, PeriodicParameters<const float> parameters, MatrixView out);
void BackpropagatePeriodic(ConstMatrixView x, PeriodicParameters<const float> parameters,
                           ConstMatrixView out_gradient, PeriodicParameters<float> gradient);

/// The width of an embedding table must be a multiple of this.
inline constexpr size_t kEmbeddingWidthMultiple = 4;

/// Copies row `indices(r, 0)` of `table` to row r of `out`, or row 0 if `dropout` drops r.
void LookUpRows(Array2DView<const int32_t> indices, Dropout dropout, ConstMatrixView table,
                MatrixView out);
/// Accumulates into `table_gradient`.
void BackpropagateLookUp(Array2DView<const int32_t> indices, Dropout dropout,
                         ConstMatrixView out_gradient, MatrixView table_gradient);

/// Sets row r of `out` to the linear interpolation of the two rows of `knots` adjacent to
/// `bin_coordinates(r, 0)`, which is in [0, knots.rows - 1]. Requires knots.rows >= 2.
void InterpolateRows(ConstMatrixView bin_coordinates, ConstMatrixView knots, MatrixView out);
/// Accumulates into `knot_gradient`.
void BackpropagateInterpolation(ConstMatrixView bin_coordinates, ConstMatrixView out_gradient,
                                MatrixView knot_gradient);

/// Sets row t of `sums` to the sum of the first t rows of `steps`. sums.rows is steps.rows + 1.
void ComputePrefixSums(ConstMatrixView steps, MatrixView sums);
void BackpropagatePrefixSums(ConstMatrixView sum_gradient, MatrixView step_gradient);

}  // namespace adagrow
