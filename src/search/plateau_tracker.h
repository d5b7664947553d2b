// Plateau detection for early stopping.
#pragma once

#include <cmath>

#include "nn/archive.h"

namespace adagrow {

/// Tracks the time since a cost last decreased by more than the fraction `min_gain`.
class PlateauTracker {
 public:
  explicit PlateauTracker(double min_gain) : min_gain_(min_gain) {}

  /// Records `cost` at `time` (a step or iteration count), and returns the time since the last
  /// improvement. A NaN cost is not an improvement.
  size_t Update(double cost, size_t time) {
    if (std::isinf(best_cost_) ? cost < best_cost_
                               : cost < best_cost_ - (min_gain_ * std::abs(best_cost_))) {
      best_cost_ = cost;
      best_time_ = time;
    }
    return time - best_time_;
  }

  void Serialize(const Archive& archive) {
    archive("best", best_cost_);
    archive("best_time", best_time_);
  }

 private:
  double min_gain_;
  double best_cost_ = HUGE_VAL;
  size_t best_time_ = 0;
};

}  // namespace adagrow
