// Builds an iteration's candidate ensembles from its strategies and ensemblers.
#pragma once

#include "search/iteration_trainer.h"

namespace adagrow {

/// A candidate ensemble before its mixture is trained.
struct CandidatePlan {
  Ensemble untrained;
  Weights initial_weights;
  std::optional<OptimizerSpec> optimizer;
  Penalty penalty;

  [[nodiscard]] const Network& network() const { return *untrained.mixture->network; }
  /// Returns the ensemble with the mixture `weights`, in which `trained` replaces the members of
  /// the same names. Sets the penalty, but not the losses.
  [[nodiscard]] Ensemble Freeze(std::span<const float> weights, const Members& trained) const;
};

/// Returns one candidate for each pair of ensembler and proposal. `new_subnetworks` has one element
/// per subnetwork spec; a null element excludes that subnetwork.
[[nodiscard]] std::vector<CandidatePlan> PlanCandidates(const IterationPlan& plan,
                                                        const Members& new_subnetworks);

}  // namespace adagrow
