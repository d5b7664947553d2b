#include "kernels/loss.h"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/loss.cc"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace adagrow::HWY_NAMESPACE {
namespace {

/// Contiguous arrays of `size` logits, labels and weights. `gradient` may be null.
struct ContiguousBatch {
  const float* logits;
  const float* labels;
  const float* weights;
  float* gradient;
  size_t size;
};

/// Returns Σ weight * `loss(logit, label, derivative)`. `loss` also sets `derivative`.
template <class Loss>
HWY_INLINE double SumContiguousLoss(ContiguousBatch batch, float scale, Loss loss) {
  double total = 0;
  ForEachChunk(batch.size, [&](auto chunk) HWY_ATTR {
    const Vector weight = chunk.Load(batch.weights);
    Vector derivative;
    const Vector value = loss(chunk.Load(batch.logits), chunk.Load(batch.labels), derivative);
    total += hn::ReduceSum(kFloatTag, hn::Mul(weight, value));
    if (batch.gradient != nullptr) {
      chunk.Store(hn::Mul(hn::Mul(weight, Splat(scale)), derivative), batch.gradient);
    }
  });
  return total;
}

bool IsContiguous(ConstMatrixView view) { return view.empty() || view.stride == view.columns; }

/// SumContiguousLoss for matrices. Strided matrices are copied to contiguous tiles, column by
/// column.
template <class Loss>
HWY_INLINE double SumElementwiseLoss(ConstMatrixView logits, Targets targets, float scale,
                                     MatrixView gradient, Loss loss) {
  if (IsContiguous(logits) && IsContiguous(targets.labels) && IsContiguous(targets.weights) &&
      IsContiguous(gradient)) {
    return SumContiguousLoss(
        {logits.data, targets.labels.data, targets.weights.data,
         gradient.empty() ? nullptr : gradient.data, logits.rows * logits.columns},
        scale, loss);
  }
  constexpr size_t kTileRows = 128;
  std::array<float, kTileRows> z{};
  std::array<float, kTileRows> y{};
  std::array<float, kTileRows> w{};
  std::array<float, kTileRows> derivatives{};
  double total = 0;
  for (size_t first = 0; first < logits.rows; first += kTileRows) {
    const size_t size = std::min(kTileRows, logits.rows - first);
    for (size_t c = 0; c < logits.columns; ++c) {
      for (size_t i = 0; i < size; ++i) {
        z[i] = logits(first + i, c);
        y[i] = targets.labels(first + i, c);
        w[i] = targets.weights(first + i, c);
      }
      total +=
          SumContiguousLoss({z.data(), y.data(), w.data(), derivatives.data(), size}, scale, loss);
      for (size_t i = 0; i < size && !gradient.empty(); ++i)
        gradient(first + i, c) = derivatives[i];
    }
  }
  return total;
}

double ComputeSquaredLoss(ConstMatrixView logits, Targets targets, float scale,
                          MatrixView gradient) {
  return SumElementwiseLoss(logits, targets, scale, gradient,
                            [](Vector z, Vector y, Vector& derivative) HWY_ATTR {
                              const Vector error = hn::Sub(z, y);
                              derivative = hn::Add(error, error);
                              return hn::Mul(error, error);
                            });
}

HWY_INLINE Vector ComputePoissonLanes(Vector z, Vector y, Vector& derivative) {
  // The clamp keeps the loss of an extreme logit finite, so that a weight of 0 still cancels it.
  const Vector rate = hn::Exp(kFloatTag, hn::Min(z, Splat(60)));
  derivative = hn::Sub(rate, y);
  return hn::NegMulAdd(hn::Min(z, Splat(60)), y, rate);
}

double ComputePoissonLoss(ConstMatrixView logits, Targets targets, float scale,
                          MatrixView gradient) {
  return SumElementwiseLoss(logits, targets, scale, gradient,
                            [](Vector z, Vector y, Vector& derivative)
                                HWY_ATTR { return ComputePoissonLanes(z, y, derivative); });
}

double ComputeFullPoissonLoss(ConstMatrixView logits, Targets targets, float scale,
                              MatrixView gradient) {
  const float log_two_pi = std::log(2 * std::numbers::pi_v<float>);
  return SumElementwiseLoss(
      logits, targets, scale, gradient, [&](Vector z, Vector y, Vector& derivative) HWY_ATTR {
        const Vector base_loss = ComputePoissonLanes(z, y, derivative);
        // With u = z - ln y the loss is y (e^u - 1 - u) + ½ ln 2πy, which avoids
        // catastrophic cancellation for large y.
        const Vector log_y = hn::Log(kFloatTag, hn::Max(y, Splat(1)));
        const Vector u = hn::Sub(hn::Min(z, Splat(60)), log_y);
        const Vector full_loss =
            hn::MulAdd(y, hn::Sub(hn::Expm1(kFloatTag, u), u),
                       hn::Mul(Splat(0.5F), hn::Add(log_y, Splat(log_two_pi))));
        return hn::IfThenElse(hn::Gt(y, Splat(1)), full_loss, base_loss);
      });
}

double ComputeTweedieLoss(ConstMatrixView logits, Targets targets, float scale,
                          MatrixView gradient) {
  return SumElementwiseLoss(
      logits, targets, scale, gradient, [](Vector z, Vector y, Vector& derivative) HWY_ATTR {
        const Vector root_mean =
            hn::Exp(kFloatTag, hn::Mul(Splat(0.5F), hn::Clamp(z, Splat(-60), Splat(60))));
        const Vector label = hn::Max(y, Splat(0));
        const Vector difference = hn::Sub(hn::Sqrt(label), root_mean);
        derivative = hn::Mul(Splat(2), hn::Sub(root_mean, hn::Div(label, root_mean)));
        return hn::Div(hn::Mul(Splat(4), hn::Mul(difference, difference)), root_mean);
      });
}

double ComputePinballLoss(ConstMatrixView logits, Targets targets, float quantile, float scale,
                          MatrixView gradient) {
  return SumElementwiseLoss(
      logits, targets, scale, gradient, [&](Vector z, Vector y, Vector& derivative) HWY_ATTR {
        derivative = hn::IfThenElse(hn::Lt(z, y), Splat(-quantile), Splat(1 - quantile));
        return hn::Mul(derivative, hn::Sub(z, y));
      });
}

/// Returns sigmoid(z) and sets `exp_neg_abs` to e^-|z|, which never overflows.
HWY_INLINE Vector ComputeSigmoidLanes(Vector z, Vector& exp_neg_abs) {
  exp_neg_abs = hn::Exp(kFloatTag, hn::Neg(hn::Abs(z)));
  return hn::Div(hn::IfThenElse(hn::Lt(z, Splat(0)), exp_neg_abs, Splat(1)),
                 hn::Add(exp_neg_abs, Splat(1)));
}

double ComputeLogisticLoss(ConstMatrixView logits, Targets targets, float scale,
                           MatrixView gradient) {
  return SumElementwiseLoss(logits, targets, scale, gradient,
                            [](Vector z, Vector y, Vector& derivative) HWY_ATTR {
                              Vector exp_neg_abs;
                              derivative = hn::Sub(ComputeSigmoidLanes(z, exp_neg_abs), y);
                              const Vector hinge = hn::NegMulAdd(z, y, hn::Max(z, Splat(0)));
                              return hn::Add(hinge, hn::Log1p(kFloatTag, exp_neg_abs));
                            });
}

void ComputeSigmoid(std::span<const float> logits, std::span<float> probabilities) {
  ForEachChunk(logits.size(), [&](auto chunk) HWY_ATTR {
    Vector exp_neg_abs;
    chunk.Store(ComputeSigmoidLanes(chunk.Load(logits.data()), exp_neg_abs), probabilities.data());
  });
}

struct SoftmaxNormalizer {
  float max_logit;
  float sum;  ///< Σ e^(logit - max_logit).
};

/// Writes `factor * softmax(logits)` to `out`, unless `out` is null.
HWY_INLINE SoftmaxNormalizer ComputeSoftmaxRow(std::span<const float> logits, float factor,
                                               float* out) {
  constexpr float kLowest = std::numeric_limits<float>::lowest();
  Vector max_logit = Splat(kLowest);
  ForEachChunk(logits.size(), [&](auto chunk) HWY_ATTR {
    max_logit = hn::Max(max_logit, chunk.Pad(chunk.Load(logits.data()), kLowest));
  });
  max_logit = hn::MaxOfLanes(kFloatTag, max_logit);
  const auto exponential = [&](auto chunk) HWY_ATTR {
    return chunk.Pad(hn::Exp(kFloatTag, hn::Sub(chunk.Load(logits.data()), max_logit)), 0);
  };
  Vector sum = Splat(0);
  ForEachChunk(logits.size(), [&](auto chunk) HWY_ATTR { sum = hn::Add(sum, exponential(chunk)); });
  sum = hn::SumOfLanes(kFloatTag, sum);
  if (out != nullptr) {
    // Recomputing the exponentials is faster than reloading a partial vector just stored.
    const Vector scale = hn::Div(Splat(factor), sum);
    ForEachChunk(logits.size(), [&](auto chunk) HWY_ATTR {
      chunk.Store(hn::Mul(exponential(chunk), scale), out);
    });
  }
  return {hn::GetLane(max_logit), hn::GetLane(sum)};
}

double ComputeSoftmaxLoss(ConstMatrixView logits, Targets targets, float scale,
                          MatrixView gradient) {
  double total = 0;
  for (size_t r = 0; r < logits.rows; ++r) {
    const float weight = targets.weights(r, 0);
    const auto [max_logit, sum] = ComputeSoftmaxRow(logits.GetRow(r), scale * weight,
                                                    gradient.empty() ? nullptr : &gradient(r, 0));
    total +=
        weight * (max_logit - logits(r, static_cast<size_t>(targets.labels(r, 0))) + std::log(sum));
  }
  for (size_t r = 0; r < gradient.rows; ++r) {
    gradient(r, static_cast<size_t>(targets.labels(r, 0))) -= scale * targets.weights(r, 0);
  }
  return total;
}

void ComputeSoftmax(ConstMatrixView logits, MatrixView probabilities) {
  for (size_t r = 0; r < logits.rows; ++r)
    ComputeSoftmaxRow(logits.GetRow(r), 1, &probabilities(r, 0));
}

void MultiplySoftmaxHessian(ConstMatrixView probabilities, std::span<const float> weights,
                            ConstMatrixView direction, MatrixView product) {
  for (size_t r = 0; r < product.rows; ++r) {
    const float* const p = &probabilities(r, 0);
    const float* const d = &direction(r, 0);
    Vector mean = Splat(0);
    ForEachChunk(product.columns, [&](auto chunk) HWY_ATTR {
      mean = hn::MulAdd(chunk.Load(p), chunk.Load(d), mean);
    });
    mean = hn::SumOfLanes(kFloatTag, mean);
    ForEachChunk(product.columns, [&](auto chunk) HWY_ATTR {
      const Vector weighted = hn::Mul(Splat(weights[r]), chunk.Load(p));
      chunk.Store(hn::Mul(weighted, hn::Sub(chunk.Load(d), mean)), &product(r, 0));
    });
  }
}

}  // namespace
}  // namespace adagrow::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace adagrow {

HWY_EXPORT(ComputeSquaredLoss);
HWY_EXPORT(ComputeLogisticLoss);
HWY_EXPORT(ComputePoissonLoss);
HWY_EXPORT(ComputeFullPoissonLoss);
HWY_EXPORT(ComputeTweedieLoss);
HWY_EXPORT(ComputePinballLoss);
HWY_EXPORT(ComputeSoftmaxLoss);
HWY_EXPORT(ComputeSigmoid);
HWY_EXPORT(ComputeSoftmax);
HWY_EXPORT(MultiplySoftmaxHessian);

double ComputeSquaredLoss(ConstMatrixView logits, Targets targets, float scale,
                          MatrixView gradient) {
  return HWY_DYNAMIC_DISPATCH(ComputeSquaredLoss)(logits, targets, scale, gradient);
}

double ComputeLogisticLoss(ConstMatrixView logits, Targets targets, float scale,
                           MatrixView gradient) {
  return HWY_DYNAMIC_DISPATCH(ComputeLogisticLoss)(logits, targets, scale, gradient);
}

double ComputePoissonLoss(ConstMatrixView logits, Targets targets, float scale,
                          MatrixView gradient) {
  return HWY_DYNAMIC_DISPATCH(ComputePoissonLoss)(logits, targets, scale, gradient);
}

double ComputeFullPoissonLoss(ConstMatrixView logits, Targets targets, float scale,
                              MatrixView gradient) {
  return HWY_DYNAMIC_DISPATCH(ComputeFullPoissonLoss)(logits, targets, scale, gradient);
}

double ComputeTweedieLoss(ConstMatrixView logits, Targets targets, float scale,
                          MatrixView gradient) {
  return HWY_DYNAMIC_DISPATCH(ComputeTweedieLoss)(logits, targets, scale, gradient);
}

double ComputePinballLoss(ConstMatrixView logits, Targets targets, float quantile, float scale,
                          MatrixView gradient) {
  return HWY_DYNAMIC_DISPATCH(ComputePinballLoss)(logits, targets, quantile, scale, gradient);
}

double ComputeSoftmaxLoss(ConstMatrixView logits, Targets targets, float scale,
                          MatrixView gradient) {
  return HWY_DYNAMIC_DISPATCH(ComputeSoftmaxLoss)(logits, targets, scale, gradient);
}

void ComputeSigmoid(std::span<const float> logits, std::span<float> probabilities) {
  HWY_DYNAMIC_DISPATCH(ComputeSigmoid)(logits, probabilities);
}

void ComputeSoftmax(ConstMatrixView logits, MatrixView probabilities) {
  HWY_DYNAMIC_DISPATCH(ComputeSoftmax)(logits, probabilities);
}

void MultiplySoftmaxHessian(ConstMatrixView probabilities, std::span<const float> weights,
                            ConstMatrixView direction, MatrixView product) {
  HWY_DYNAMIC_DISPATCH(MultiplySoftmaxHessian)(probabilities, weights, direction, product);
}

}  // namespace adagrow
#endif
