// The settings of the search loop. docs/reference/adanet.md describes them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "adagrow/ensembler.h"
#include "adagrow/estimator_spec.h"
#include "adagrow/evaluator.h"
#include "adagrow/generator.h"
#include "adagrow/patience.h"
#include "adagrow/strategy.h"

namespace adagrow {

/// Computes an iteration's increment of the global step from its subnetworks' step counts.
using StepCombinerFn = std::function<size_t(std::span<const size_t> step_counts)>;

/// The pluggable components of a search.
struct SearchParts {
  std::shared_ptr<const Generator> subnetwork_generator;
  /// Builders added to the first iteration of the automatic search.
  Builders external_candidates;
  std::vector<std::shared_ptr<const Strategy>> ensemble_strategies;  ///< Grow by default.
  /// By default a uniform average in step-wise training, and ExactEnsembler in k-fold training.
  std::vector<std::shared_ptr<const Ensembler>> ensemblers;
  std::shared_ptr<const Evaluator> evaluator;
  std::shared_ptr<const ReportMaterializer> report_materializer;
  MetricFn metric_fn;
  StepCombinerFn global_step_combiner_fn;  ///< By default the mean, rounded down.
};

struct Search {
  SearchParts parts;
  std::optional<size_t> max_iteration_steps;
  std::optional<size_t> max_iterations;
  size_t batch_size = 128;
  /// Passes over the training rows: per run in step-wise training, per fold in k-fold training.
  std::optional<size_t> epochs;
  bool force_grow = false;
  bool replicate_ensemble_in_training = false;
  double adanet_loss_decay = 0.9;
  std::vector<size_t> best_ensemble_indices;  ///< Replay: the index of each iteration's winner.
  Patience patience;
  /// A k-fold subnetwork is pruned if its first folds would reduce the ensemble's loss by less than
  /// this fraction.
  std::optional<double> pruning_min_gain;
  /// A subnetwork whose estimated cost in FLOP equivalents is at most this is never pruned.
  double pruning_min_cost = 0;
  /// In selection, each member adds this fraction to a candidate's AdaNet loss, so that a member
  /// with a negligible gain does not increase prediction latency.
  double member_penalty = 0;
  /// The loss of predictions that equal the labels. Relative gains refer to the loss above it.
  double min_loss = 0;
  SubnetworkExports subnetwork_exports;
  uint64_t seed = 0;
  /// Returns initial weights for each untrained subnetwork of the first iteration.
  std::function<std::vector<Weights>(const Members& subnetworks)> warm_start;
};

}  // namespace adagrow
