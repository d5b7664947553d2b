// The interface for synchronizing processes that train the same networks step by step.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "nn/network_trainer.h"

namespace adagrow {

/// Returns the midpoint of the next step as a fraction of `max_steps`, or 0 if that is unset.
[[nodiscard]] inline double ComputeStepProgress(size_t step_count,
                                                std::optional<size_t> max_steps) {
  return max_steps ? (static_cast<double>(step_count) + 0.5) / static_cast<double>(*max_steps) : 0;
}

/// One network's state in a distributed training step.
struct ReplicaState {
  std::string name;  ///< The member's name.
  NetworkTrainer& trainer;
  std::optional<size_t> max_steps;
  bool is_mixture = false;

  /// This process's assignment. With `should_run` but not `should_train`, only the loss is
  /// computed.
  bool should_run = true;
  bool should_train = true;

  size_t step_count = 0;  ///< The number of batches trained on, summed over all processes.
  bool is_stopped = false;
  size_t row_count = 0;  ///< The rows in the current step; 0 if this network skips the step.
  double loss = 0;       ///< The loss on those rows.

  /// Applies the trainer's gradient, which is the mean over `batch_count` batches.
  void ApplyGradients(size_t batch_count = 1) {
    trainer.ApplyGradients(ComputeStepProgress(step_count, max_steps));
    step_count += batch_count;
  }
};

/// The subnetworks of an iteration and then its mixtures, in the same order in every process.
using ReplicaStates = std::span<ReplicaState* const>;

/// One process's input shard and its authority to stop training.
struct ShardAssignment {
  /// The process reads shard `shard_index` of `shard_count` disjoint input shards.
  size_t shard_index = 0;
  size_t shard_count = 1;
  bool can_stop_training =
      true;  ///< Whether early stopping and subnetwork hooks apply in this process.
  /// Returns the input position that all other processes have reached. Set only if they may lag.
  std::function<uint64_t()> get_min_peer_position;
};

class GradientSynchronizer {
 public:
  virtual ~GradientSynchronizer() = default;

  /// Called before the first step. Also sets `should_run` and `should_train` of each replica.
  [[nodiscard]] virtual ShardAssignment AssignShard(ReplicaStates replicas) = 0;
  /// Returns false if this process is ahead of the processes that it must stay synchronized with.
  [[nodiscard]] virtual bool IsReadyForBatch(ReplicaStates /*replicas*/) { return true; }
  /// Fetches the latest values of the weights that `replicas`, which may be a subset, read for
  /// `features`. May be called from any thread.
  virtual void FetchWeights(ReplicaStates /*replicas*/, const FeatureView& /*features*/) {}
  /// Synchronizes and applies the gradients in the trainers of `replicas`, then updates each one's
  /// `step_count`, `row_count` and `loss`. `had_batch` is false if this process had no input for
  /// the step. Returns false when every process has exhausted its input.
  [[nodiscard]] virtual bool FinishStep(ReplicaStates replicas, bool had_batch) = 0;
  /// Fetches the complete state of every trainer, including its optimizer state.
  virtual void GatherState(ReplicaStates /*replicas*/) {}
  /// Called by the chief after it has stopped `replica` and replaced its weights.
  virtual void PublishWeights(ReplicaState& replica) = 0;
};

}  // namespace adagrow
