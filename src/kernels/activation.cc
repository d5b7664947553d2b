#include "kernels/activation.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/activation.cc"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/fast_math-inl.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace adagrow::HWY_NAMESPACE {
namespace {

using Uint32Tag = hn::RebindToUnsigned<FloatTag>;

/// Returns e^x with an error of 7e-6. Clamps x to avoid overflow; activations saturate beyond it.
HWY_INLINE Vector ComputeClampedExp(Vector x) {
  return hn::FastExp<false>(kFloatTag, hn::Clamp(x, Splat(-30), Splat(20)));
}

/// Returns the activation of `x` and sets `derivative` to its derivative at `x`.
template <Activation kActivation>
HWY_INLINE Vector ComputeActivation(Vector x, Vector& derivative) {
  const Vector one = Splat(1);
  if constexpr (kActivation == Activation::kIdentity) {
    derivative = one;
    return x;
  } else if constexpr (kActivation == Activation::kRelu) {
    const auto is_inactive = hn::Le(x, Splat(0));  // False for NaN, so that NaN propagates.
    derivative = hn::IfThenZeroElse(is_inactive, one);
    return hn::IfThenZeroElse(is_inactive, x);
  } else if constexpr (kActivation == Activation::kSelu) {
    const Vector scale = Splat(1.05070098F);
    const Vector scaled_alpha = Splat(1.05070098F * 1.67326324F);
    const auto is_negative = hn::Le(x, Splat(0));
    derivative = hn::IfThenElse(is_negative, hn::Mul(scaled_alpha, ComputeClampedExp(x)), scale);
    return hn::IfThenElse(is_negative, hn::Sub(derivative, scaled_alpha), hn::Mul(scale, x));
  } else if constexpr (kActivation == Activation::kSilu) {
    const Vector gate = hn::Div(one, hn::Add(one, ComputeClampedExp(hn::Neg(x))));
    const Vector value = hn::Mul(x, gate);
    derivative = hn::MulAdd(value, hn::Sub(one, gate), gate);
    return value;
  } else if constexpr (kActivation == Activation::kMish) {
    // With e = e^x and n = e(e + 2), tanh(ln(1 + e)) is n / (n + 2).
    const Vector e = ComputeClampedExp(x);
    const Vector n = hn::Mul(e, hn::Add(e, Splat(2)));
    const Vector inverse = hn::Div(one, hn::Add(n, Splat(2)));
    const Vector gate = hn::Mul(n, inverse);
    const Vector gate_derivative = hn::Mul(hn::Mul(hn::MulAdd(e, e, e), inverse), inverse);
    derivative = hn::MulAdd(hn::Mul(x, Splat(4)), gate_derivative, gate);
    return hn::Mul(x, gate);
  } else {
    const Vector value =
        hn::Sub(one, hn::Div(Splat(2), hn::Add(ComputeClampedExp(hn::Add(x, x)), one)));
    derivative = hn::NegMulAdd(value, value, one);
    return value;
  }
}

/// Vectorized version of the hash in Dropout::IsDropped.
HWY_INLINE hn::Vec<Uint32Tag> HashCounters(hn::Vec<Uint32Tag> bits) {
  const Uint32Tag uint_tag;
  bits = hn::Mul(hn::Xor(bits, hn::ShiftRight<16>(bits)),
                 hn::Set(uint_tag, Dropout::kFirstHashMultiplier));
  return hn::Mul(hn::Xor(bits, hn::ShiftRight<13>(bits)),
                 hn::Set(uint_tag, Dropout::kSecondHashMultiplier));
}

/// Runs in inference mode, without dropout, if `derivatives` is empty.
template <Activation kActivation>
void ActivateRows(const float* bias, Dropout dropout, MatrixView values, MatrixView derivatives) {
  const Uint32Tag uint_tag;
  const auto threshold = hn::Set(uint_tag, dropout.threshold());
  const Vector scale = Splat(1 / (1 - dropout.rate));
  for (size_t r = 0; r < values.rows; ++r) {
    float* const row = values.GetRow(r).data();
    if (derivatives.empty()) {
      ForEachChunk(values.columns, [&](auto chunk) HWY_ATTR {
        Vector derivative;
        chunk.Store(
            ComputeActivation<kActivation>(hn::Add(chunk.Load(row), chunk.Load(bias)), derivative),
            row);
      });
      continue;
    }
    float* const derivative_row = derivatives.GetRow(r).data();
    auto counters = hn::Iota(uint_tag, dropout.key + static_cast<uint32_t>(r * values.columns));
    ForEachChunk(values.columns, [&](auto chunk) HWY_ATTR {
      const auto dropped = hn::RebindMask(kFloatTag, hn::Lt(HashCounters(counters), threshold));
      const Vector keep_scale = hn::IfThenZeroElse(dropped, scale);
      counters = hn::Add(counters, hn::Set(uint_tag, static_cast<uint32_t>(hn::Lanes(uint_tag))));
      Vector derivative;
      const Vector value =
          ComputeActivation<kActivation>(hn::Add(chunk.Load(row), chunk.Load(bias)), derivative);
      chunk.Store(hn::Mul(value, keep_scale), row);
      chunk.Store(hn::Mul(derivative, keep_scale), derivative_row);
    });
  }
}

void ApplyActivationKernel(Activation activation, const float* bias, Dropout dropout,
                           MatrixView values, MatrixView derivatives) {
  using enum Activation;
  constexpr std::array kKernels = {ActivateRows<kIdentity>, ActivateRows<kRelu>,
                                   ActivateRows<kSelu>,     ActivateRows<kSilu>,
                                   ActivateRows<kMish>,     ActivateRows<kTanh>};
  static_assert(kKernels.size() == GetEnumNames(Activation{}).size());
  kKernels[static_cast<size_t>(activation)](bias, dropout, values, derivatives);
}

void BackpropagateActivation(ConstMatrixView derivatives, MatrixView gradient,
                             std::span<float> bias_gradient) {
  std::ranges::fill(bias_gradient, 0.F);
  float* const sums = bias_gradient.data();
  for (size_t r = 0; r < gradient.rows; ++r) {
    float* const row = gradient.GetRow(r).data();
    const float* const derivative_row = derivatives.GetRow(r).data();
    ForEachChunk(gradient.columns, [&](auto chunk) HWY_ATTR {
      const Vector product = hn::Mul(chunk.Load(row), chunk.Load(derivative_row));
      chunk.Store(product, row);
      chunk.Store(hn::Add(chunk.Load(sums), product), sums);
    });
  }
}

}  // namespace
}  // namespace adagrow::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace adagrow {

HWY_EXPORT(ApplyActivationKernel);
HWY_EXPORT(BackpropagateActivation);

void ApplyActivation(Activation activation, std::span<const float> bias, MatrixView values) {
  HWY_DYNAMIC_DISPATCH(ApplyActivationKernel)(activation, bias.data(), {}, values, {});
}

void ApplyActivationForTraining(Activation activation, std::span<const float> bias, Dropout dropout,
                                MatrixView values, MatrixView derivatives) {
  HWY_DYNAMIC_DISPATCH(ApplyActivationKernel)(activation, bias.data(), dropout, values,
                                              derivatives);
}

void BackpropagateActivation(ConstMatrixView derivatives, MatrixView gradient,
                             std::span<float> bias_gradient) {
  HWY_DYNAMIC_DISPATCH(BackpropagateActivation)(derivatives, gradient, bias_gradient);
}

}  // namespace adagrow
#endif
