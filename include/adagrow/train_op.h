// The training configuration of a subnetwork.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "adagrow/optimizer.h"
#include "adagrow/problem.h"

namespace adagrow {

class Fitter;
class Hook;

struct Batch {
  FeatureView features;
  Targets targets;
  std::span<const ConstMatrixView> links;  ///< One for each of `Network::links()`.
  ConstMatrixView ensemble_logits;         ///< The previous ensemble's logits; empty if none.
};

/// Returns the loss of `logits` on `batch`, and overwrites `gradient` with d loss / d logits.
using TrainingLoss =
    std::function<double(ConstMatrixView logits, const Batch& batch, MatrixView gradient)>;

/// Training data for one subnetwork, used instead of the shared batches.
struct PrivateInput {
  Input input;
  /// Bagging: each iteration draws `sample` times the row count, with replacement.
  std::optional<double> sample;
  /// The subnetwork stops after this many epochs, while the other subnetworks continue.
  std::optional<size_t> epochs;
};

struct TrainOpSpec {
  /// If unset, the subnetwork only predicts: its weights are never updated, and dropout is off.
  std::optional<OptimizerSpec> optimizer;
  std::optional<OptimizerSpec> table_optimizer;  ///< For sparse tables; defaults to `optimizer`.
  /// Computes the loss on the sum of the previous ensemble's logits and the subnetwork's, so that
  /// the subnetwork learns the residual.
  bool against_ensemble = false;
  TrainingLoss loss;  ///< Overrides the head's loss, for example for distillation.
  std::optional<PrivateInput> private_input;
  /// Hooks receive this subnetwork's step and loss. A stop request stops only this subnetwork.
  std::vector<std::shared_ptr<Hook>> hooks;

  // In k-fold training each subnetwork has its own batches. Unset fields default to the search's.
  std::optional<size_t> batch_size;
  std::optional<size_t> epochs;
  std::optional<size_t> patience;        ///< Early stopping: epochs without a lower held-out loss.
  std::shared_ptr<const Fitter> fitter;  ///< Used instead of `optimizer`.
};

}  // namespace adagrow
