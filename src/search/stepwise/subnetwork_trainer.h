// Trains one new subnetwork step by step.
#pragma once

#include <limits>

#include "nn/gradient_synchronizer.h"
#include "runtime/session.h"
#include "search/iteration_trainer.h"
#include "search/stepwise/batch_loader.h"
#include "search/stepwise/moving_average.h"

namespace adagrow {

/// A subnetwork with this key in Member::shared ends with the weights that had the lowest loss at
/// an early stopping check.
inline constexpr const char* kKeepsBestKey = "keeps_best";

/// The distinct frozen outputs that the shared BatchLoader must supply.
class RequiredOutputs {
 public:
  /// Adds `output` if it is new, and returns its index for BatchLoader::output.
  size_t Add(const MemberOutput& output);
  [[nodiscard]] std::span<const MemberOutput> outputs() const { return outputs_; }

 private:
  std::vector<MemberOutput> outputs_;
};

/// A subnetwork in step-wise training.
class SubnetworkTrainer {
 public:
  /// `outputs` caches frozen outputs for the training rows.
  SubnetworkTrainer(const IterationPlan& plan, size_t index, OutputCache& outputs,
                    RequiredOutputs& required_outputs);

  [[nodiscard]] const SubnetworkSpec& spec() const { return spec_; }
  [[nodiscard]] const NetworkTrainer& trainer() const { return trainer_; }
  [[nodiscard]] ReplicaState& replica_state() { return replica_state_; }
  [[nodiscard]] size_t step_count() const { return replica_state_.step_count; }
  [[nodiscard]] bool is_stopped() const { return !end_reason_.empty(); }
  [[nodiscard]] bool has_diverged() const { return has_diverged_; }
  [[nodiscard]] double average_loss() const { return loss_.value(); }
  [[nodiscard]] double complexity() const { return batch_complexity_; }

  /// If `synchronizer` is not null, it applies the weight updates from now on.
  void SetGradientSynchronizer(GradientSynchronizer* synchronizer,
                               const ShardAssignment& assignment);

  /// BeforeStep and AfterStep run hooks, so they must be called on the coordinating thread.
  void BeforeStep();
  /// Trains unless stopped, and leaves the activations for the shared batch in trainer().
  void Step(const BatchLoader& shared_loader, ConstMatrixView ensemble_logits);
  void AfterStep();
  void Stop(const std::string& reason);
  /// Whether the best weights are being tracked and have not been restored yet.
  [[nodiscard]] bool tracks_best_weights() const { return !best_weights_.empty(); }
  void UpdateBestWeights(double loss);
  void RestoreBestWeights();

  /// Returns null if training diverged.
  [[nodiscard]] std::shared_ptr<const Member> Freeze() const;
  [[nodiscard]] SubnetworkReport MakeReport() const;
  [[nodiscard]] Summary MakeSummary() const;
  void Serialize(const Archive& archive);

 private:
  struct PrivateInputState;

  void TrainOnBatch(const Batch& batch);
  void TrainOnPrivateBatch();

  const IterationPlan& plan_;
  const SubnetworkSpec& spec_;
  NetworkTrainer trainer_;
  ReplicaState replica_state_;
  GradientSynchronizer* synchronizer_ = nullptr;
  bool can_stop_training_ = true;
  std::vector<size_t> link_output_indices_;
  std::vector<ConstMatrixView> links_;
  std::shared_ptr<PrivateInputState> private_input_;
  std::optional<Session> session_;
  MovingAverage loss_;
  LearningCurve learning_curve_;
  MovingAverage average_complexity_;
  double batch_complexity_;
  double flop_ = 0;
  double flop_per_row_;
  AlignedVector<float> best_weights_;
  double best_loss_ = std::numeric_limits<double>::max();
  bool has_diverged_ = false;
  std::string end_reason_;
};

[[nodiscard]] inline bool AreAllFinite(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

}  // namespace adagrow
