#include "kernels/blas1.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/blas1.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace adagrow::HWY_NAMESPACE {
namespace {

void Axpby(float a, const float* x, float b, float* y, size_t size) {
  ForEachChunk(size, [&](auto chunk) HWY_ATTR {
    chunk.Store(hn::MulAdd(Splat(a), chunk.Load(x), hn::Mul(Splat(b), chunk.Load(y))), y);
  });
}

double ComputeDotProduct(const float* x, const float* y, size_t size) {
  constexpr size_t kBlockSize = 256;
  double total = 0;
  for (size_t start = 0; start < size; start += kBlockSize) {
    Vector sum = Splat(0);
    ForEachChunk(std::min(kBlockSize, size - start), [&](auto chunk) HWY_ATTR {
      sum = hn::MulAdd(chunk.Load(x + start), chunk.Load(y + start), sum);
    });
    total += hn::ReduceSum(kFloatTag, sum);
  }
  return total;
}

}  // namespace
}  // namespace adagrow::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace adagrow {

HWY_EXPORT(Axpby);
HWY_EXPORT(ComputeDotProduct);

void Axpby(float a, std::span<const float> x, float b, std::span<float> y) {
  HWY_DYNAMIC_DISPATCH(Axpby)(a, x.data(), b, y.data(), y.size());
}

void AddScaledMatrix(float a, ConstMatrixView x, MatrixView y) {
  if (x.is_contiguous() && y.is_contiguous()) {
    Axpby(a, x.AsSpan(), 1, y.AsSpan());
    return;
  }
  for (size_t r = 0; r < y.rows; ++r) Axpby(a, x.GetRow(r), 1, y.GetRow(r));
}

double ComputeDotProduct(std::span<const float> x, std::span<const float> y) {
  return HWY_DYNAMIC_DISPATCH(ComputeDotProduct)(x.data(), y.data(), x.size());
}

}  // namespace adagrow
#endif
