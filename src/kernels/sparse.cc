#include "kernels/sparse.h"

#include <hwy/cache_control.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sparse.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace adagrow::HWY_NAMESPACE {
namespace {

constexpr size_t kPrefetchDistance =
    32;  // In rows. Hardware prefetching cannot predict random rows.

/// Calls `body(i)` for each i in [0, `count`), prefetching `get_address(i)` in advance.
template <class Address, class Body>
HWY_INLINE void ForEachWithPrefetch(size_t count, Address get_address, Body body) {
  for (size_t i = 0; i < std::min(count, kPrefetchDistance); ++i) hwy::Prefetch(get_address(i));
  for (size_t i = 0; i < count; ++i) {
    if (i + kPrefetchDistance < count) hwy::Prefetch(get_address(i + kPrefetchDistance));
    body(i);
  }
}

void ScatterAddRows(std::span<const RowTransfer> transfers, size_t width, const float* source,
                    float* destination) {
  const auto get_source = [&](size_t i) { return source + transfers[i].source_offset; };
  if (width == 1) {  // A masked vector load would stall on the preceding store.
    ForEachWithPrefetch(transfers.size(), get_source, [&](size_t i) {
      destination[transfers[i].destination_offset] += transfers[i].factor * *get_source(i);
    });
    return;
  }
  ForEachWithPrefetch(transfers.size(), get_source, [&](size_t i) HWY_ATTR {
    const float* const in = get_source(i);
    float* const out = destination + transfers[i].destination_offset;
    const Vector factor = Splat(transfers[i].factor);
    ForEachChunk(width, [&](auto chunk) HWY_ATTR {
      chunk.Store(hn::MulAdd(factor, chunk.Load(in), chunk.Load(out)), out);
    });
  });
}

HWY_INLINE void CopyFloats(const float* in, float* out, size_t width) {
  if (width == 1) {
    *out = *in;
  } else {
    ForEachChunk(width, [&](auto chunk) HWY_ATTR { chunk.Store(chunk.Load(in), out); });
  }
}

void PackRows(ConstMatrixView table, std::span<const uint32_t> row_indices, MatrixView packed) {
  const auto get_source = [&](size_t i) { return &table(row_indices[i], 0); };
  ForEachWithPrefetch(row_indices.size(), get_source, [&](size_t i) HWY_ATTR {
    CopyFloats(get_source(i), &packed(i, 0), table.columns);
  });
}

void UnpackRows(ConstMatrixView packed, std::span<const uint32_t> row_indices, MatrixView table) {
  for (size_t i = 0; i < row_indices.size(); ++i)
    CopyFloats(&packed(i, 0), &table(row_indices[i], 0), table.columns);
}

void SumPairwiseProducts(ConstMatrixView fields, MatrixView out) {
  for (size_t r = 0; r < out.rows; ++r) {
    ForEachChunk(out.columns, [&](auto chunk) HWY_ATTR {
      Vector sum = Splat(0);
      Vector pairs = Splat(0);
      for (size_t first = 0; first < fields.columns; first += out.columns) {
        const Vector field = chunk.Load(&fields(r, first));
        pairs = hn::MulAdd(field, sum, pairs);
        sum = hn::Add(sum, field);
      }
      chunk.Store(pairs, &out(r, 0));
    });
  }
}

void BackpropagatePairwiseProducts(ConstMatrixView fields, ConstMatrixView out_gradient,
                                   MatrixView field_gradient) {
  const size_t width = out_gradient.columns;
  for (size_t r = 0; r < fields.rows; ++r) {
    ForEachChunk(width, [&](auto chunk) HWY_ATTR {
      Vector sum = Splat(0);
      for (size_t first = 0; first < fields.columns; first += width)
        sum = hn::Add(sum, chunk.Load(&fields(r, first)));
      const Vector upstream = chunk.Load(&out_gradient(r, 0));
      for (size_t first = 0; first < fields.columns; first += width) {
        chunk.Store(hn::Mul(upstream, hn::Sub(sum, chunk.Load(&fields(r, first)))),
                    &field_gradient(r, first));
      }
    });
  }
}

void MultiplyElements(ConstMatrixView a, ConstMatrixView b, MatrixView out) {
  for (size_t r = 0; r < out.rows; ++r) {
    ForEachChunk(out.columns, [&](auto chunk) HWY_ATTR {
      chunk.Store(hn::Mul(chunk.Load(&a(r, 0)), chunk.Load(&b(r, 0))), &out(r, 0));
    });
  }
}

}  // namespace
}  // namespace adagrow::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace adagrow {

HWY_EXPORT(ScatterAddRows);
HWY_EXPORT(PackRows);
HWY_EXPORT(UnpackRows);
HWY_EXPORT(SumPairwiseProducts);
HWY_EXPORT(BackpropagatePairwiseProducts);
HWY_EXPORT(MultiplyElements);

void ScatterAddRows(std::span<const RowTransfer> transfers, size_t width, const float* source,
                    float* destination) {
  HWY_DYNAMIC_DISPATCH(ScatterAddRows)(transfers, width, source, destination);
}

void PackRows(ConstMatrixView table, std::span<const uint32_t> row_indices, MatrixView packed) {
  HWY_DYNAMIC_DISPATCH(PackRows)(table, row_indices, packed);
}

void UnpackRows(ConstMatrixView packed, std::span<const uint32_t> row_indices, MatrixView table) {
  HWY_DYNAMIC_DISPATCH(UnpackRows)(packed, row_indices, table);
}

void SumPairwiseProducts(ConstMatrixView fields, MatrixView out) {
  HWY_DYNAMIC_DISPATCH(SumPairwiseProducts)(fields, out);
}

void BackpropagatePairwiseProducts(ConstMatrixView fields, ConstMatrixView out_gradient,
                                   MatrixView field_gradient) {
  HWY_DYNAMIC_DISPATCH(BackpropagatePairwiseProducts)(fields, out_gradient, field_gradient);
}

void MultiplyElements(ConstMatrixView a, ConstMatrixView b, MatrixView out) {
  HWY_DYNAMIC_DISPATCH(MultiplyElements)(a, b, out);
}

}  // namespace adagrow
#endif
