// Optimizers for dense parameters and sparse tables, and learning rate schedules.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "adagrow/layer.h"
#include "adagrow/optimizer.h"
#include "nn/archive.h"

namespace adagrow {

/// Returns the learning rate multiplier at `progress`, the completed fraction of training. It rises
/// linearly until `warmup`. Linear and cosine schedules then decay to 0, exponential to 0.01.
[[nodiscard]] float ComputeScheduleFactor(Schedule schedule, double warmup, double progress);

/// Updates the dense parameters, which are all parameters except the sparse tables.
class Optimizer {
 public:
  Optimizer(const OptimizerSpec& spec, const Parameters& parameters,
            std::span<const float> initial_weights);

  [[nodiscard]] const OptimizerSpec& spec() const { return spec_; }

  /// Applies update number `step` (1-based) at `rate_factor` times the learning rate.
  void Step(std::span<float> weights, std::span<const float> gradient, float rate_factor,
            uint64_t step);

  /// Each moment has the gradient's layout, or is empty if the optimizer kind does not use it.
  [[nodiscard]] std::array<std::span<float>, 2> moments() {
    return {first_moment_, second_moment_};
  }

  void Serialize(const Archive& archive) {
    archive("first_moment", first_moment_);
    archive("second_moment", second_moment_);
  }

 private:
  /// A range of adjacent parameters with identical hyperparameters.
  struct ParameterRange {
    size_t offset;
    size_t size;
    float rate_factor;
    float decay_factor;
    float epsilon;
  };

  OptimizerSpec spec_;
  std::vector<ParameterRange> ranges_;
  AlignedVector<float> first_moment_;
  AlignedVector<float> second_moment_;
};

/// Updates one sparse table, or a shard of one. A step modifies only the listed rows, so weight
/// decay and momentum do not affect the other rows.
class TableOptimizer {
 public:
  /// `parameter` supplies only the rate factor, the decay factor and epsilon. `initial_weights` may
  /// have a different row count than `parameter.slot`.
  TableOptimizer(const OptimizerSpec& spec, const Parameter& parameter,
                 ConstMatrixView initial_weights);

  [[nodiscard]] const OptimizerSpec& spec() const { return spec_; }

  /// As Optimizer::Step. `rows` holds distinct row indices, and the contiguous `gradient` has one
  /// row for each.
  void Step(MatrixView table, std::span<const uint32_t> rows, ConstMatrixView gradient,
            float rate_factor, uint64_t step);
  /// As Step, for all rows of `table`.
  void StepAllRows(MatrixView table, ConstMatrixView gradient, float rate_factor, uint64_t step);

  [[nodiscard]] std::array<std::span<float>, 2> moments() {
    return {first_moment_, second_moment_};
  }

  void Serialize(const Archive& archive) {
    archive("first_moment", first_moment_);
    archive("second_moment", second_moment_);
  }

 private:
  OptimizerSpec spec_;
  AlignedVector<float> first_moment_;  ///< A moment is empty if the optimizer kind does not use it.
  AlignedVector<float> second_moment_;
  Matrix
      packed_rows_;  ///< Contiguous copies of a block of rows: the weights, then the two moments.
};

}  // namespace adagrow
