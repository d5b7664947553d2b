// Optimizer update rules over contiguous weights. In the formulas, w is a weight and g its
// gradient.
#pragma once

#include <span>

namespace adagrow {

/// The arguments of every update rule. The moments are optimizer state, with one value per weight.
struct UpdateArguments {
  std::span<float> weights;
  std::span<const float> gradient;
  std::span<float> first_moment;
  std::span<float> second_moment;
  float learning_rate = 0;
  float l2 = 0;  ///< `l2 * weight` is added to the gradient; FTRL applies it in closed form.
};

/// w -= learning_rate * g
void UpdateSgd(const UpdateArguments& update);

/// first_moment = momentum * first_moment + g;  w -= learning_rate * first_moment
void UpdateMomentum(const UpdateArguments& update, float momentum);

/// second_moment += g²;  w -= learning_rate * g / (√second_moment + epsilon)
void UpdateAdagrad(const UpdateArguments& update, float epsilon);

struct AdamStep {
  float beta1 = 0;
  float beta2 = 0;
  float epsilon = 0;
  float first_bias_correction = 1;   ///< 1 - beta1^t
  float second_bias_correction = 1;  ///< 1 - beta2^t
  float decay_factor = 1;  ///< Multiplies each weight before the step (AdamW's decoupled decay).
};

/// Adam, with epsilon added to the square root of the bias-corrected second moment.
void UpdateAdam(const UpdateArguments& update, const AdamStep& step);

/// FTRL-Proximal. `first_moment` is the linear term times the learning rate, so that a schedule can
/// lower the learning rate without shrinking the weights. `second_moment` is the sum of squared
/// gradients, and must start positive. A weight is exactly zero while |linear term| <= `l1`.
void UpdateFtrl(const UpdateArguments& update, float l1);

}  // namespace adagrow
