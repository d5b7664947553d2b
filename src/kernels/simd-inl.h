// SIMD helpers shared by the kernels. Highway compiles this file once per instruction set.
#if defined(ADAGROW_KERNELS_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ADAGROW_KERNELS_SIMD_INL_H
#undef ADAGROW_KERNELS_SIMD_INL_H
#else
#define ADAGROW_KERNELS_SIMD_INL_H
#endif

#include <hwy/highway.h>

#include <cstddef>

HWY_BEFORE_NAMESPACE();
namespace adagrow::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using FloatTag = hn::ScalableTag<float>;
using Vector = hn::Vec<FloatTag>;
constexpr FloatTag kFloatTag;
constexpr size_t kLanes = hn::MaxLanes(kFloatTag);

HWY_INLINE Vector Splat(float value) { return hn::Set(kFloatTag, value); }

/// A vector-sized slice of an array. Only the last chunk is partial; its unused lanes load as zero.
template <bool kIsFull>
struct Chunk {
  size_t start;
  size_t count;

  [[nodiscard]] HWY_INLINE Vector Load(const float* array) const {
    return kIsFull ? hn::LoadU(kFloatTag, array + start)
                   : hn::LoadN(kFloatTag, array + start, count);
  }
  HWY_INLINE void Store(Vector values, float* array) const {
    if constexpr (kIsFull) {
      hn::StoreU(values, kFloatTag, array + start);
    } else {
      hn::StoreN(values, kFloatTag, array + start, count);
    }
  }
  /// Returns `values` with the unused lanes set to `padding`.
  [[nodiscard]] HWY_INLINE Vector Pad(Vector values, float padding) const {
    return kIsFull ? values : hn::IfThenElse(hn::FirstN(kFloatTag, count), values, Splat(padding));
  }
};

/// Calls `body(chunk)` for each chunk of an array of `size` floats.
template <class Body>
HWY_INLINE HWY_FLATTEN void ForEachChunk(size_t size, Body body) {
  const size_t lane_count = hn::Lanes(kFloatTag);
  size_t start = 0;
  for (; start + lane_count <= size; start += lane_count) body(Chunk<true>{start, lane_count});
  if (start < size) body(Chunk<false>{start, size - start});
}

}  // namespace adagrow::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
