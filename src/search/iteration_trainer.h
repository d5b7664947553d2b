// The interface behind which step-wise training (classic AdaNet) and k-fold training differ.
#pragma once

#include <memory>

#include "adagrow/iteration.h"
#include "ensemble/output_cache.h"
#include "nn/archive.h"
#include "search/subnetwork_spec.h"

namespace adagrow {

/// The inputs of one iteration, which are constant during its training.
struct IterationPlan {
  const Search& search;
  const Problem& problem;
  const ExecutionContext& context;
  size_t iteration_number = 0;
  const Ensemble& previous;                      ///< The constant ensemble in iteration 0.
  const CrossFittedLogits& cross_fitted_logits;  ///< Of the earlier iterations.
  std::vector<SubnetworkSpec> subnetwork_specs;

  [[nodiscard]] const Ensemble* previous_or_null() const {
    return iteration_number > 0 ? &previous : nullptr;
  }
  /// Returns the ensemble whose residual the subnetwork of `spec` learns, or null.
  [[nodiscard]] const Ensemble* GetOffsetEnsemble(const SubnetworkSpec& spec) const {
    return spec.train_op.against_ensemble ? previous_or_null() : nullptr;
  }
  /// Whether selection would fail if no new candidate were left.
  [[nodiscard]] bool IsNewCandidateRequired() const {
    return search.force_grow || iteration_number < search.best_ensemble_indices.size();
  }
  [[nodiscard]] uint64_t DeriveModelSeed(size_t model_index) const;
  /// Throws an InputError if this iteration's replay index is not below `candidate_count`.
  void ValidateReplay(size_t candidate_count) const;
};

inline constexpr const char* kDivergedReason = "training diverged, so the subnetwork was excluded";
[[noreturn]] void ThrowAllCandidatesDiverged();

/// Trains an iteration's subnetworks and the mixture weights of its candidates.
class IterationTrainer {
 public:
  virtual ~IterationTrainer() = default;

  /// See Iteration::Step.
  virtual std::optional<double> Step() = 0;
  /// The increment of the global step in this iteration.
  [[nodiscard]] virtual size_t step_count() const = 0;
  [[nodiscard]] virtual bool is_over() const = 0;
  /// The result excludes the previous ensemble.
  [[nodiscard]] virtual IterationResults Freeze() const = 0;
  [[nodiscard]] virtual std::vector<Summary> GetSummaries() const { return {}; }
  virtual void Serialize(const Archive& archive) = 0;
  /// See Iteration::SetGradientSynchronizer.
  virtual void SetGradientSynchronizer(
      const std::shared_ptr<GradientSynchronizer>& /*synchronizer*/) {}
};

/// Trains every subnetwork on every fold. Each (subnetwork, fold) pair is one task and one step.
/// `plan` must outlive the result.
[[nodiscard]] std::unique_ptr<IterationTrainer> MakeKFoldTrainer(const IterationPlan& plan);

class Scorer;

/// Trains all subnetworks and mixtures on shared batches. `outputs` caches frozen outputs for the
/// training rows, and `rows_read` is updated to the input position. `evaluator` may be null.
[[nodiscard]] std::unique_ptr<IterationTrainer> MakeStepwiseTrainer(const IterationPlan& plan,
                                                                    OutputCache& outputs,
                                                                    uint64_t& rows_read,
                                                                    Scorer* evaluator);

}  // namespace adagrow
