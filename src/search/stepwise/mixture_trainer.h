// Trains the mixture weights of one candidate ensemble step by step.
#pragma once

#include <deque>

#include "search/candidates.h"
#include "search/stepwise/subnetwork_trainer.h"

namespace adagrow {

/// Trains a candidate's mixture alongside its new subnetworks, which receive no gradient from it.
class MixtureTrainer {
 public:
  /// `subnetworks` must outlive this object.
  MixtureTrainer(const IterationPlan& plan, CandidatePlan candidate, uint64_t seed,
                 const std::deque<SubnetworkTrainer>& subnetworks,
                 RequiredOutputs& required_outputs);
  MixtureTrainer(const MixtureTrainer&) = delete;
  MixtureTrainer& operator=(const MixtureTrainer&) = delete;
  ~MixtureTrainer() = default;

  [[nodiscard]] const std::string& name() const { return candidate_.untrained.name; }
  /// The moving average of the loss plus the penalty.
  [[nodiscard]] double adanet_loss() const { return adanet_loss_.value(); }
  /// The head's loss on the last batch.
  [[nodiscard]] double step_loss() const { return step_loss_; }

  [[nodiscard]] ReplicaState& replica_state() { return replica_state_; }

  /// Call after the subnetworks' Step on the same batch. Unless `should_apply_gradients`, the
  /// GradientSynchronizer applies the update.
  void Step(const BatchLoader& shared_loader, bool should_apply_gradients);
  /// Call after the subnetworks' AfterStep.
  void AfterStep();

  /// `trained` are the subnetworks that have not diverged.
  [[nodiscard]] Ensemble Freeze(const Members& trained) const;
  [[nodiscard]] Summary MakeSummary() const;
  void Serialize(const Archive& archive);

 private:
  /// The source of one link: `value` of a new `subnetwork`, or else an output of the BatchLoader.
  struct LinkSource {
    const SubnetworkTrainer* subnetwork = nullptr;
    Value value;
    size_t output_index = 0;
  };

  [[nodiscard]] bool has_diverged() const;

  const IterationPlan& plan_;
  CandidatePlan candidate_;
  NetworkTrainer trainer_;
  ReplicaState replica_state_;
  std::vector<LinkSource> link_sources_;
  std::vector<ConstMatrixView> links_;
  std::vector<std::pair<size_t, const SubnetworkTrainer*>> new_members_;
  std::vector<double> complexities_;
  MovingAverage loss_;
  MovingAverage adanet_loss_;
  double step_loss_ = NAN;
  double step_penalty_ = 0;
};

}  // namespace adagrow
