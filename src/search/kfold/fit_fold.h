// Trains one subnetwork on one fold, by SGD or with a Fitter.
#pragma once

#include <atomic>
#include <chrono>
#include <cmath>
#include <optional>
#include <stop_token>

#include "search/subnetwork_spec.h"

namespace adagrow {

/// The training of one subnetwork on one fold.
struct FoldTask {
  const SubnetworkSpec& subnetwork_spec;
  const Problem& problem;
  size_t fold_index = 0;
  size_t batch_size = 128;
  size_t epochs = 1;
  size_t patience = 1;  ///< Training stops after this many epochs without a lower held-out loss.
  uint64_t seed = 0;
  /// The schedule is shortened so that training ends by this time.
  std::optional<std::chrono::steady_clock::time_point> deadline;

  [[nodiscard]] double EstimateCostFlops() const;
};

/// The result of the epoch with the lowest held-out loss.
struct FoldResult {
  /// Allocates an empty result with the shapes of `task`.
  explicit FoldResult(const FoldTask& task);
  /// Restores the result of Save. Throws an InputError unless `snapshot` matches `task`.
  FoldResult(const FoldTask& task, const Snapshot& snapshot);

  AlignedVector<float> weights;
  Matrix held_out_logits;
  Matrix cross_fitted_logits;  ///< From CrossFittedStopping; may be empty.
  double loss = HUGE_VAL;
  double complexity = 0;
  size_t best_epoch = 0;  ///< For a Fitter, the number of rounds.
  double flop = 0;
  double cost_flops = 0;
  bool has_diverged = false;
  LearningCurve learning_curve;

  [[nodiscard]] Snapshot Save();

 private:
  void Serialize(const Archive& archive);
};

/// Returns nullopt if cancelled. Updates `progress` to the completed fraction. Without a deadline,
/// the result depends only on `task`.
[[nodiscard]] std::optional<FoldResult> FitFold(const FoldTask& task,
                                                const std::stop_token& stop_token,
                                                std::atomic<double>& progress);

/// Returns the logits of `rows` under the `weights` that FitFold returned for `task`.
[[nodiscard]] Matrix PredictWithFold(const FoldTask& task, std::span<const float> weights,
                                     std::span<const size_t> rows);

}  // namespace adagrow
