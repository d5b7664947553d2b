// Gradient-based training of one network.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "adagrow/train_op.h"
#include "nn/archive.h"
#include "nn/network_runner.h"
#include "nn/optimizer.h"

namespace adagrow {

struct NetworkTrainerOptions {
  std::optional<OptimizerSpec> optimizer;  ///< If unset, the weights are never updated.
  size_t batch_size = 256;
  uint64_t seed = 0;
  Weights initial_weights;
  /// Computes the loss on the sum of the previous ensemble's logits and this network's.
  bool against_ensemble = false;
  TrainingLoss loss;                             ///< Overrides the head's loss.
  std::optional<OptimizerSpec> table_optimizer;  ///< For sparse tables; defaults to `optimizer`.
  std::optional<WeightArray> starting_weights;   ///< All weights; overrides `initial_weights`.
};

/// One network's training state: its weights, its optimizer and all buffers for a step.
class NetworkTrainer {
 public:
  /// `network` must outlive this object, and must expose kLogits.
  NetworkTrainer(const Network& network, Head head, const NetworkTrainerOptions& options);

  [[nodiscard]] const Parameters& parameters() const { return parameters_; }
  [[nodiscard]] bool is_trainable() const { return optimizer_.has_value(); }

  /// Returns the head's loss on `batch`, without dropout.
  double ComputeLoss(const Batch& batch);
  /// Returns the training loss on `batch`, and sets `gradient()`. Requires `is_trainable()`.
  double ComputeGradients(const Batch& batch);
  /// Applies `gradient()` and `table_gradients()`. `progress`, from 0 to 1, is the position in the
  /// learning rate schedule.
  void ApplyGradients(double progress);

  /// Returns the activations of `value` for the last batch, computed before any update on it.
  [[nodiscard]] ConstMatrixView GetActivations(Value value) const {
    return runner_.GetActivations(value);
  }
  /// The dense gradient, which excludes the sparse tables.
  [[nodiscard]] std::span<float> gradient() { return gradient_; }
  /// One for each of `Parameters::table_indices()`.
  [[nodiscard]] std::span<SparseGradient> table_gradients() { return table_gradients_; }
  [[nodiscard]] std::span<const float> current_weights() const { return *weights_; }
  [[nodiscard]] std::span<float> current_weights() { return *weights_; }
  /// The inference weights: the moving average if it is enabled, else the current weights. Sparse
  /// tables are not averaged.
  [[nodiscard]] std::span<const float> weights() const {
    return averaged_weights_ ? *averaged_weights_ : *weights_;
  }
  /// Returns a copy of `weights()`. Sparse tables are too large to copy, so if the network has any,
  /// the result shares this trainer's storage and later steps modify it.
  [[nodiscard]] WeightArray FreezeWeights() const;

  /// Overwrites both the current weights and their moving average.
  void SetWeights(std::span<const float> weights) {
    std::ranges::copy(weights, weights_->begin());
    if (averaged_weights_) std::ranges::copy(weights, averaged_weights_->begin());
  }

  /// Computes `logits` with the inference weights. `batch` may have any number of rows.
  void Predict(const Batch& batch, MatrixView logits);

  /// Views of all training state of one parameter.
  struct ParameterState {
    OptimizerSpec optimizer;
    std::array<MatrixView, 3> arrays;  ///< The weights and two moments; a moment may be empty.
    MatrixView average;                ///< Empty if averaging is disabled.
    const SparseGradient* table_gradient = nullptr;  ///< Null for a dense parameter.
  };
  /// For callers that update the parameter externally. Requires `is_trainable()`.
  [[nodiscard]] ParameterState GetParameterState(size_t parameter_index);
  /// Sets the step count to `update_count`, and advances the moving average toward the current
  /// weights, which must be the weights after that many updates.
  void AdvanceToStep(uint64_t update_count);

  /// Saves or restores the training state, depending on the direction of `archive`.
  void Serialize(const Archive& archive);

 private:
  void UpdateTables(double progress);
  [[nodiscard]] ConstMatrixView ComputeLossLogits(const Batch& batch);

  const Parameters& parameters_;
  Head head_;
  Value logits_;
  size_t batch_size_;
  uint64_t seed_;
  TrainingLoss loss_;
  std::shared_ptr<AlignedVector<float>> weights_;
  std::optional<Optimizer> optimizer_;
  NetworkRunner runner_;
  AlignedVector<float> gradient_;
  std::vector<TableOptimizer> table_optimizers_;
  std::vector<SparseGradient> table_gradients_;
  std::shared_ptr<AlignedVector<float>> averaged_weights_;  ///< Null if averaging is disabled.
  Matrix offset_logits_;  ///< Empty unless `against_ensemble` is set.
  uint64_t step_count_ = 0;
};

}  // namespace adagrow
