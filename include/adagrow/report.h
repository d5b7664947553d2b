// Reports on a model and on the search that produced it. Every loss is the head's loss; for
// regression, that of the standardized label. It is measured out of fold in k-fold training, and is
// a moving average over the training batches in step-wise training.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <map>
#include "adagrow/choices.h"
#include "adagrow/diagnostics.h"
#include "adagrow/head.h"
#include "adagrow/scalar.h"

namespace adagrow {

/// Information that a builder passes to the generator in later iterations.
struct Report {
  Scalars hparams;
  Scalars attributes;
  Metrics metrics;
};

struct MaterializedReport {
  size_t iteration_number = 0;
  std::string name;  ///< The builder's name, or `previous_ensemble`.
  Scalars hparams;
  Scalars attributes;
  Metrics metrics;
  bool included_in_final_ensemble = false;  ///< Whether the iteration's winner contains it.
};

/// A subnetwork that the search trained, whether or not it was kept.
struct SubnetworkReport {
  std::string name;
  std::string family;  ///< As Member::family.
  Scalars hparams;
  double complexity = 0;
  std::optional<double> loss;  ///< nullopt if the subnetwork diverged or is untrained.
  size_t steps = 0;            ///< In k-fold training, the number of finished folds.
  double epochs = 0;           ///< In k-fold training, the mean of the folds' best epochs.
  double flop = 0;             ///< FLOPs of the matrix multiplications.
  double cost_flops = 0;       ///< In k-fold training, the total cost in FLOP equivalents.
  std::string end_reason;      ///< Empty while training is in progress.
  /// In k-fold training, the first fold's held-out loss by epoch or round; else the loss by step.
  LearningCurve learning_curve;
};

struct MemberReport {
  static constexpr size_t kMaxEntries = 32;

  std::string name;
  size_t iteration = 0;
  /// A scalar weight, or the norm of a vector or matrix weight. nullopt for a custom mixture.
  std::optional<double> weight;
  std::vector<float> entries;  ///< The weight's elements, if there are 2 to kMaxEntries of them.
  double loss = 0;             ///< The loss of this member alone.
};

/// An ensemble that the search considered. Its losses are NaN if it diverged or is untrained.
struct CandidateReport {
  std::string name;
  std::vector<MemberReport> members;
  double loss = 0;
  double penalty = 0;           ///< Computed from the final mixture weights.
  double adanet_loss = 0;       ///< The loss plus the penalty.
  std::optional<double> score;  ///< The evaluator's score. If set, selection uses it.
};

struct IterationReport {
  std::vector<SubnetworkReport> subnetworks;
  std::vector<CandidateReport> candidates;
  bool has_previous = false;  ///< Whether `candidates[0]` is the previous ensemble.
  std::string score_name;     ///< The evaluator's metric, or `adanet_loss`.
  Objective objective = Objective::kMinimize;
  size_t best_candidate_index = 0;
  std::string explanation;  ///< Why the winner was selected.
  int64_t global_step = 0;  ///< At the end of the iteration.
  std::vector<MaterializedReport> reports;

  [[nodiscard]] const CandidateReport& winner() const {
    return candidates.at(best_candidate_index);
  }
  /// Returns the score of `candidate`, negated if necessary so that lower is better.
  [[nodiscard]] double GetCost(const CandidateReport& candidate) const {
    const double score = candidate.score.value_or(candidate.adanet_loss);
    return objective == Objective::kMinimize ? score : -score;
  }
};

/// Returns the FLOPs of all subnetworks' matrix multiplications in training and validation.
[[nodiscard]] inline double ComputeTotalFlops(std::span<const IterationReport> iterations) {
  double flop = 0;
  for (const IterationReport& iteration : iterations) {
    for (const SubnetworkReport& subnetwork : iteration.subnetworks) flop += subnetwork.flop;
  }
  return flop;
}

struct ColumnReport {
  std::string name;
  ColumnKind kind = ColumnKind::kIgnored;
  std::string note;
};

struct ColumnImportance {
  std::string name;
  double increase = 0;  ///< The increase in the score when the column is permuted.
  double standard_error = 0;
};

/// Permutation importance, in the units of Head::ConvertLossToScore.
struct Importance {
  size_t rows = 0;                        ///< 0 if importance was not measured.
  double score = 0;                       ///< The baseline score, without permutation.
  std::vector<ColumnImportance> columns;  ///< In descending order of `increase`.
};

/// The device that stored a variable during distributed training.
struct PlacedVariable {
  std::string name;
  std::string device;  ///< Such as "/job:ps/task:1".
  size_t bytes = 0;
};

/// The model's estimated metrics on one kind of new rows.
struct ValidationResult {
  ValidationScheme scheme = ValidationScheme::kRandom;
  std::optional<std::string> column;  ///< The column of the groups or times, if there is one.
  Metrics metrics;
  /// 95% intervals by metric name. Empty until training has ended.
  std::map<std::string, ConfidenceInterval> intervals;
  /// Whether the metrics are those of a small boosted model that stands in for the ensemble.
  bool is_surrogate = false;
  /// Whether the loss differs materially and significantly from that of the first result.
  bool differs = false;
};

struct ModelReport {
  Head head;
  std::vector<LabelReport> labels;  ///< One for each head.
  size_t rows = 0;                  ///< All rows read, including unlabeled and validation rows.
  size_t unlabelled_rows = 0;       ///< Rows without a label, or of weight 0.
  size_t validation_rows = 0;
  TrainingMode training_mode = TrainingMode::kStepwise;
  size_t folds = 0;                   ///< 0 in step-wise training.
  std::vector<ColumnReport> columns;  ///< Every column except the label and the weight.
  std::vector<MemberReport> members;
  std::string measured_on;  ///< `validation`, `out-of-fold`, or empty if there are no such rows.
  Metrics metrics;          ///< On the `measured_on` rows.
  /// One result for each scheme, starting with the scheme that selected the model.
  std::vector<ValidationResult> validation;
  std::optional<Preset> preset;  ///< Set for the automatic search.
  uint64_t seed = 0;
  std::vector<HeadDiagnostics> diagnostics;  ///< On the same rows: one per head, or empty.
  Importance importance;                     ///< On a sample of the same rows, after training.
  /// Whether the model was trained on a teacher's outputs. Member losses then use those as labels.
  bool distilled = false;
  std::vector<IterationReport> iterations;  ///< Finished iterations only.
  /// The iteration in progress when training stopped. The model is its best candidate, if any.
  std::optional<IterationReport> open_iteration;
  int64_t global_step = 0;
  std::string stop_reason;
  std::vector<PlacedVariable> placement;  ///< From the last iteration with parameter servers.

  [[nodiscard]] bool is_kfold() const { return training_mode == TrainingMode::kKFold; }
};

/// States the scheme that selected the model, its column, the preset and the seed. Requires a
/// non-empty `report.validation`.
[[nodiscard]] std::string DescribeValidationSettings(const ModelReport& report);

/// Names the rows that `result` holds for, such as "later values of 'date'".
[[nodiscard]] std::string DescribeValidatedRows(const ValidationResult& result);

[[nodiscard]] std::string ToJson(const ModelReport& report);
[[nodiscard]] std::string ToJson(const Metrics& metrics);
[[nodiscard]] std::string ToJson(const Importance& importance);

}  // namespace adagrow
