// The interface for models that train in one call instead of by gradient steps, such as trees.
// They require k-fold cross-validation.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "adagrow/diagnostics.h"
#include "adagrow/problem.h"

namespace adagrow {

struct FitContext {
  const Problem& problem;
  const Fold& fold;  ///< The held-out rows may be used only for early stopping.
  /// Computes the subnetwork's value named `value` for `rows`, with the variable-length parameter
  /// still empty.
  std::function<Matrix(const std::string& value, std::span<const size_t> rows)> compute_value;
  /// Call frequently with the completed fraction. If it returns false, Fit must return the model
  /// trained so far.
  std::function<bool(double)> should_continue;
  uint64_t seed = 0;
  /// Whether the result will be discarded. For models that cannot stop early to meet a time limit.
  std::function<bool()> is_cancelled;
  /// A Fitter that stops early passes the held-out logits of each model that it might keep, so that
  /// the reported score can be corrected for that choice.
  std::function<void(ConstMatrixView)> on_held_out_logits;
};

struct FitResult {
  std::vector<float> weights;  ///< The network's variable-length parameter.
  size_t round_count = 0;      ///< Number of rounds retained in `weights`.
  double cost_flops = 0;       ///< Cost from operation counts, in matrix-product FLOP equivalents.
  LearningCurve learning_curve;  ///< Held-out loss per round; empty if the model has no rounds.
};

class Fitter {
 public:
  virtual ~Fitter() = default;

  /// Returns the estimated cost of one fold, which is used to allocate time and threads.
  [[nodiscard]] virtual double EstimateCostFlops() const = 0;
  /// Trains one fold. Must be thread-safe: folds train concurrently.
  [[nodiscard]] virtual FitResult Fit(const FitContext& context) const = 0;
};

}  // namespace adagrow
