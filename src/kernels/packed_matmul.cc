#include "kernels/packed_matmul.h"

#include "support/alignment.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/packed_matmul.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace adagrow::HWY_NAMESPACE {
namespace {

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array drops the alignment of vectors.
/// Computes the first kRows rows and kVectors vectors of `c`, with the accumulators in registers.
template <size_t kRows, size_t kVectors>
HWY_NOINLINE void MultiplyTile(ConstMatrixView a, ConstMatrixView b, MatrixView c) {
  Vector sums[kRows * kVectors];
#pragma GCC unroll 24
  for (size_t i = 0; i < kRows * kVectors; ++i) sums[i] = Splat(0);
  for (size_t k = 0; k < b.rows; ++k) {
    Vector weights[kVectors];
#pragma GCC unroll 4
    for (size_t v = 0; v < kVectors; ++v) weights[v] = hn::Load(kFloatTag, &b(k, v * kLanes));
#pragma GCC unroll 6
    for (size_t r = 0; r < kRows; ++r) {
      const Vector input = Splat(a(r, k));
#pragma GCC unroll 4
      for (size_t v = 0; v < kVectors; ++v)
        sums[(r * kVectors) + v] = hn::MulAdd(input, weights[v], sums[(r * kVectors) + v]);
    }
  }
  const bool is_full_tile = c.columns >= kVectors * kLanes;
#pragma GCC unroll 24
  for (size_t i = 0; i < kRows * kVectors; ++i) {
    const size_t first = i % kVectors * kLanes;
    if (is_full_tile || (i % kVectors) + 1 < kVectors) {
      hn::StoreU(sums[i], kFloatTag, &c(i / kVectors, first));
    } else {
      hn::StoreN(sums[i], kFloatTag, &c(i / kVectors, first), c.columns - first);
    }
  }
}
// NOLINTEND(modernize-avoid-c-arrays)

/// Computes the first kRows rows of `c`, which is as wide as `panel`.
template <size_t kRows>
void MultiplyRows(ConstMatrixView a, ConstMatrixView panel, MatrixView c) {
  // Only AVX-512 has enough registers for 24 accumulators plus their operands.
  constexpr size_t kMaxVectors = kRows <= 2 || kLanes >= 16 ? 4 : 2;
  for (size_t first = 0; first < c.columns;) {
    const size_t remaining_columns = c.columns - first;
    const ConstMatrixView b = panel.SliceColumns(first, remaining_columns);
    if (remaining_columns > (kMaxVectors - 1) * kLanes) {
      MultiplyTile<kRows, kMaxVectors>(a, b, c.SliceColumns(first, remaining_columns));
      first += kMaxVectors * kLanes;
    } else if (remaining_columns > kLanes) {
      MultiplyTile<kRows, 2>(a, b, c.SliceColumns(first, remaining_columns));
      first += 2 * kLanes;
    } else {
      MultiplyTile<kRows, 1>(a, b, c.SliceColumns(first, remaining_columns));
      first += kLanes;
    }
  }
}

void MultiplyPacked(ConstMatrixView a, const PackedMatrix& b, MatrixView c) {
  for (size_t first = 0; first < b.column_count; first += PackedMatrix::kPanelColumns) {
    const size_t panel_width = std::min(PackedMatrix::kPanelColumns, b.column_count - first);
    const ConstMatrixView panel{b.values.data() + (first * b.row_count), b.row_count, panel_width,
                                RoundUp(panel_width, kCacheLineFloats)};
    const MatrixView out = c.SliceColumns(first, panel_width);
    size_t r = 0;
    for (; r + 6 <= a.rows; r += 6) MultiplyRows<6>(a.SliceRows(r, 6), panel, out.SliceRows(r, 6));
    for (; r + 2 <= a.rows; r += 2) MultiplyRows<2>(a.SliceRows(r, 2), panel, out.SliceRows(r, 2));
    if (r < a.rows) MultiplyRows<1>(a.SliceRows(r, 1), panel, out.SliceRows(r, 1));
  }
}

}  // namespace
}  // namespace adagrow::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace adagrow {

HWY_EXPORT(MultiplyPacked);

PackedMatrix::PackedMatrix(ConstMatrixView matrix)
    : row_count(matrix.rows),
      column_count(matrix.columns),
      values(row_count * RoundUp(column_count, kCacheLineFloats)) {
  for (size_t first = 0; first < column_count; first += kPanelColumns) {
    const size_t panel_width = std::min(kPanelColumns, column_count - first);
    CopyRows(matrix.SliceColumns(first, panel_width),
             {values.data() + (first * row_count), row_count, panel_width,
              RoundUp(panel_width, kCacheLineFloats)});
  }
}

void MultiplyMatrices(ConstMatrixView a, const PackedMatrix& b, MatrixView c) {
  HWY_DYNAMIC_DISPATCH(MultiplyPacked)(a, b, c);
}

}  // namespace adagrow
#endif
