// The element-wise part of a dense layer: bias, activation and dropout fused into one pass.
#pragma once

#include <cstdint>
#include <span>

#include "adagrow/choices.h"
#include "adagrow/matrix.h"
#include "kernels/random.h"

namespace adagrow {

/// values = activation(values + bias), for inference.
void ApplyActivation(Activation activation, std::span<const float> bias, MatrixView values);

/// values = dropout(activation(values + bias)). Retained values are scaled by 1 / (1 - rate) to
/// preserve the mean. `derivatives` receives the derivative of each output by its input.
void ApplyActivationForTraining(Activation activation, std::span<const float> bias, Dropout dropout,
                                MatrixView values, MatrixView derivatives);

/// gradient ⊙= derivatives. `bias_gradient` receives the sum of the resulting rows.
void BackpropagateActivation(ConstMatrixView derivatives, MatrixView gradient,
                             std::span<float> bias_gradient);

}  // namespace adagrow
