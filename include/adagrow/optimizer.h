// Optimizer hyperparameters.
#pragma once

#include "adagrow/choices.h"

namespace adagrow {

/// Holds no optimizer state, so any number of networks can share one spec.
struct OptimizerSpec {
  OptimizerKind kind = OptimizerKind::kAdamW;
  float learning_rate = 1e-3F;
  /// AdamW shrinks weights by `rate * weight_decay` each step. Other kinds use it as an L2 penalty.
  float weight_decay = 0;
  float beta1 = 0.9F;  ///< Also the coefficient of the momentum optimizer.
  float beta2 = 0.999F;
  float epsilon = 1e-8F;
  float initial_accumulator = 0.1F;  ///< For Adagrad and FTRL.
  float l1 = 0;                      ///< The L1 penalty of FTRL.
  Schedule schedule = Schedule::kConstant;
  double warmup = 0;    ///< The fraction of training during which the learning rate increases.
  float averaging = 0;  ///< The decay of the weights' exponential moving average; 0 disables it.
};

}  // namespace adagrow
