#include "kernels/processor.h"

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/processor.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace adagrow::HWY_NAMESPACE {
namespace {

int64_t GetTarget() { return HWY_TARGET; }

double RunMultiplyAdds(uint64_t iteration_count) {
  constexpr size_t kChainCount = 12;  // Saturates two FMA pipelines and still fits in registers.
  const Vector factor = Splat(1 / static_cast<float>(iteration_count + 1));
  Vector chains[kChainCount];  // NOLINT(modernize-avoid-c-arrays)
  for (size_t i = 0; i < kChainCount; ++i) chains[i] = hn::Iota(kFloatTag, i);
  for (uint64_t iteration = 0; iteration < iteration_count; ++iteration) {
#pragma GCC unroll 12
    for (Vector& chain : chains) chain = hn::MulAdd(chain, factor, factor);
  }
  for (const Vector& chain : chains) hwy::PreventElision(hn::ReduceSum(kFloatTag, chain));
  return static_cast<double>(2 * iteration_count * kChainCount * hn::Lanes(kFloatTag));
}

}  // namespace
}  // namespace adagrow::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace adagrow {

HWY_EXPORT(GetTarget);
HWY_EXPORT(RunMultiplyAdds);

#if HWY_ARCH_X86
ScopedFlushSubnormals::ScopedFlushSubnormals() : previous_mode_(_mm_getcsr()) {
  _mm_setcsr(previous_mode_ | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
}
ScopedFlushSubnormals::~ScopedFlushSubnormals() { _mm_setcsr(previous_mode_); }
#else
ScopedFlushSubnormals::ScopedFlushSubnormals() = default;
ScopedFlushSubnormals::~ScopedFlushSubnormals() = default;
#endif

std::string_view GetInstructionSet() { return hwy::TargetName(HWY_DYNAMIC_DISPATCH(GetTarget)()); }

double RunMultiplyAdds(uint64_t iteration_count) {
  return HWY_DYNAMIC_DISPATCH(RunMultiplyAdds)(iteration_count);
}

}  // namespace adagrow
#endif
