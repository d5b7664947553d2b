// The moving average of losses and complexities in step-wise training.
#pragma once

#include <cmath>

#include "nn/archive.h"

namespace adagrow {

/// An exponential moving average with Adam's bias correction. The value is NaN before the first
/// Add, and permanently after a NaN is added.
class MovingAverage {
 public:
  explicit MovingAverage(double decay) : decay_(decay) {}

  void Add(double value) {
    sum_ = (decay_ * sum_) + ((1 - decay_) * value);
    total_weight_ = (decay_ * total_weight_) + (1 - decay_);
  }
  [[nodiscard]] bool empty() const { return total_weight_ == 0; }
  [[nodiscard]] double value() const { return total_weight_ > 0 ? sum_ / total_weight_ : NAN; }

  void Serialize(const Archive& archive) {
    archive("sum", sum_);
    archive("mass", total_weight_);
  }

 private:
  double decay_;
  double sum_ = 0;
  double total_weight_ = 0;
};

}  // namespace adagrow
