// Computes the logits of a flattened ensemble at inference time.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "inference/execution_plan.h"
#include "trees/tree_layers.h"

namespace adagrow {

/// The trees of one term in one of its member's models, with a factor for each logit.
struct ScaledForest {
  StoredTrees trees;
  std::vector<float> factors;
};

/// The trees of several terms, which share one copy of the input columns.
struct ScaledForestSet {
  ScaledForestSet(std::vector<EnsembleTerm> tree_terms, std::optional<size_t> fold);

  /// Writes the trees' input columns for the rows of `features` to `out`.
  void ReadColumns(const FeatureView& features, MatrixView out) const {
    input_layer->Forward({.features = features}, out);
  }

  std::vector<EnsembleTerm> terms;  ///< Keeps the weights alive.
  std::vector<ScaledForest> forests;
  /// The widest input layer. The columns of every other input layer are a prefix of its columns.
  std::shared_ptr<const Layer> input_layer;
  size_t column_count = 0;
};

/// Computes logits from features. The constructor does all planning, and buffers are reused between
/// calls. Thread-safe. A row's logits do not depend on the thread count.
class Predictor {
 public:
  /// If `fold` is set, a bagged member runs only that fold's model.
  explicit Predictor(const FlattenedEnsemble& terms, std::optional<size_t> fold = {});

  /// `thread_count` is interpreted by `ResolveThreadCount`. Small inputs run on the calling thread.
  [[nodiscard]] Matrix ComputeLogits(const FeatureView& features, size_t thread_count) const;

  /// The estimated cost of one row of a batch, in FLOP equivalents.
  [[nodiscard]] double cost_flops() const { return cost_flops_; }

 private:
  struct Workspace {
    ExecutionPlan::Workspace plan_workspace;
    AlignedVector<float> row_major;
    AlignedVector<float> column_major;
    AlignedVector<float> sums;
  };

  void RunBlock(const FeatureView& features, MatrixView logits) const;
  void AddTreeLogits(const FeatureView& features, Workspace& workspace, MatrixView logits) const;

  std::vector<float> bias_;
  ExecutionPlan plan_;
  ScaledForestSet trees_;
  double cost_flops_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Workspace>> idle_workspaces_;
};

}  // namespace adagrow
