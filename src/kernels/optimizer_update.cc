#include "kernels/optimizer_update.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/optimizer_update.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace adagrow::HWY_NAMESPACE {
namespace {

/// Sets each weight to `rule(chunk, weight, gradient + l2 * weight, first_moment, second_moment)`.
template <class Rule>
HWY_INLINE void ApplyUpdateRule(const UpdateArguments& update, float l2, Rule rule) {
  float* const weights = update.weights.data();
  const float* const gradient = update.gradient.data();
  float* const first_moment = update.first_moment.data();
  float* const second_moment = update.second_moment.data();
  ForEachChunk(update.weights.size(), [&](auto chunk) HWY_ATTR {
    const Vector w = chunk.Load(weights);
    chunk.Store(
        rule(chunk, w, hn::MulAdd(Splat(l2), w, chunk.Load(gradient)), first_moment, second_moment),
        weights);
  });
}

void UpdateSgd(const UpdateArguments& update) {
  const Vector learning_rate = Splat(update.learning_rate);
  ApplyUpdateRule(update, update.l2, [&](auto, Vector w, Vector g, float*, float*) HWY_ATTR {
    return hn::NegMulAdd(learning_rate, g, w);
  });
}

void UpdateMomentum(const UpdateArguments& update, float momentum) {
  const Vector learning_rate = Splat(update.learning_rate);
  ApplyUpdateRule(
      update, update.l2, [&](auto chunk, Vector w, Vector g, float* first_moment, float*) HWY_ATTR {
        const Vector velocity = hn::MulAdd(Splat(momentum), chunk.Load(first_moment), g);
        chunk.Store(velocity, first_moment);
        return hn::NegMulAdd(learning_rate, velocity, w);
      });
}

void UpdateAdagrad(const UpdateArguments& update, float epsilon) {
  const Vector learning_rate = Splat(update.learning_rate);
  ApplyUpdateRule(update, update.l2,
                  [&](auto chunk, Vector w, Vector g, float*, float* second_moment) HWY_ATTR {
                    const Vector squares = hn::MulAdd(g, g, chunk.Load(second_moment));
                    chunk.Store(squares, second_moment);
                    return hn::NegMulAdd(learning_rate,
                                         hn::Div(g, hn::Add(hn::Sqrt(squares), Splat(epsilon))), w);
                  });
}

void UpdateAdam(const UpdateArguments& update, const AdamStep& step) {
  // Folding the bias corrections into the learning rate and epsilon leaves one square root and one
  // division per weight.
  const float root = std::sqrt(step.second_bias_correction);
  const Vector learning_rate = Splat(update.learning_rate * root / step.first_bias_correction);
  const Vector epsilon = Splat(step.epsilon * root);
  const Vector gain1 = Splat(1 - step.beta1);
  const Vector gain2 = Splat(1 - step.beta2);
  const Vector decay_factor = Splat(step.decay_factor);
  ApplyUpdateRule(update, update.l2,
                  [&](auto chunk, Vector w, Vector g, float* first_moment, float* second_moment)
                      HWY_ATTR {
                        Vector mean = chunk.Load(first_moment);
                        Vector square = chunk.Load(second_moment);
                        mean = hn::MulAdd(gain1, hn::Sub(g, mean), mean);
                        square = hn::MulAdd(gain2, hn::MulSub(g, g, square), square);
                        chunk.Store(mean, first_moment);
                        chunk.Store(square, second_moment);
                        const Vector direction = hn::Div(mean, hn::Add(hn::Sqrt(square), epsilon));
                        return hn::NegMulAdd(learning_rate, direction, hn::Mul(decay_factor, w));
                      });
}

void UpdateFtrl(const UpdateArguments& update, float l1) {
  const Vector learning_rate = Splat(update.learning_rate);
  const Vector threshold = Splat(update.learning_rate * l1);
  const Vector ridge = Splat(update.learning_rate * update.l2);
  ApplyUpdateRule(
      update, 0,
      [&](auto chunk, Vector w, Vector g, float* first_moment, float* second_moment) HWY_ATTR {
        const Vector previous_squares = chunk.Load(second_moment);
        const Vector squares = hn::MulAdd(g, g, previous_squares);
        const Vector root = hn::Sqrt(squares);
        const Vector sigma = hn::Sub(root, hn::Sqrt(previous_squares));
        const Vector linear =
            hn::NegMulAdd(sigma, w, hn::MulAdd(learning_rate, g, chunk.Load(first_moment)));
        chunk.Store(linear, first_moment);
        chunk.Store(squares, second_moment);
        const Vector excess = hn::Sub(hn::Clamp(linear, hn::Neg(threshold), threshold), linear);
        return hn::Div(excess, hn::Add(root, ridge));
      });
}

}  // namespace
}  // namespace adagrow::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace adagrow {

HWY_EXPORT(UpdateSgd);
HWY_EXPORT(UpdateMomentum);
HWY_EXPORT(UpdateAdagrad);
HWY_EXPORT(UpdateAdam);
HWY_EXPORT(UpdateFtrl);

void UpdateSgd(const UpdateArguments& update) { HWY_DYNAMIC_DISPATCH(UpdateSgd)(update); }

void UpdateMomentum(const UpdateArguments& update, float momentum) {
  HWY_DYNAMIC_DISPATCH(UpdateMomentum)(update, momentum);
}

void UpdateAdagrad(const UpdateArguments& update, float epsilon) {
  HWY_DYNAMIC_DISPATCH(UpdateAdagrad)(update, epsilon);
}

void UpdateAdam(const UpdateArguments& update, const AdamStep& step) {
  HWY_DYNAMIC_DISPATCH(UpdateAdam)(update, step);
}

void UpdateFtrl(const UpdateArguments& update, float l1) {
  HWY_DYNAMIC_DISPATCH(UpdateFtrl)(update, l1);
}

}  // namespace adagrow
#endif
