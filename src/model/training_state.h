// What a model records about the training run that produced it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "adagrow/report.h"
#include "adagrow/table.h"

namespace adagrow {

struct InferenceModel;

/// The options that are set, by TOML key: `network.depth`, or `head.0.label` for a key of the first
/// `[[head]]` section.
using Settings = std::map<std::string, std::vector<std::string>>;

/// The key of a setting that only a distilled model has.
inline constexpr const char* kDistilledSetting = "distilled";

/// The inputs of a run. A run resumes only with the same `fingerprint` and `settings`.
struct Provenance {
  /// A hash of the encoded features, labels, weights and split keys; for a stream, of the files.
  std::string fingerprint;
  uint64_t fingerprint_seed = 0;  ///< The hash state that `fingerprint` was computed from.
  std::string run_id;             ///< Tags the finished tasks that belong to this run.
  Settings settings;
  TrainingMode training_mode = TrainingMode::kStepwise;
  size_t row_count = 0;  ///< Includes the skipped rows and the validation rows.
  size_t unlabelled_row_count = 0;
  size_t validation_row_count = 0;
  size_t fold_count = 0;                                ///< Scoring folds; 0 in step-wise training.
  ValidationScheme scheme = ValidationScheme::kRandom;  ///< How folds and a holdout are split.
  std::optional<std::string> split_column;              ///< The column of `--group` or `--time`.
  std::optional<Preset> preset;                         ///< Set for the automatic search.
  uint64_t seed = 0;
  CsvDialect csv_dialect;  ///< Its separator is set only if the user set one.

  /// Returns `options` with the training files' dialect as the hint for ambiguous files.
  [[nodiscard]] ReadOptions WithDialectHint(ReadOptions options) const {
    options.expected = csv_dialect;
    return options;
  }
};

/// The files that a streamed model has read, each identified by its file fingerprint.
struct StreamRecord {
  std::vector<std::string> files;          ///< Read by the last run.
  std::vector<std::string> earlier_files;  ///< Read completely by the runs before it.
  size_t earlier_row_count = 0;
  std::optional<size_t> continued_at;  ///< The iteration in which the last run adds `files`.
  std::optional<uint64_t> max_rows;    ///< The rows of `files` in use, if a time limit applied.
  std::string user;                    ///< The column of `--user`, or empty.
};

/// The inputs, the progress and the validation results of a run.
struct TrainingState {
  Provenance provenance;
  std::optional<StreamRecord> stream;
  std::vector<IterationReport> history;  ///< The finished iterations.
  std::optional<IterationReport> open_iteration;
  int64_t global_step = 0;
  std::string stop_reason;                   ///< Empty until training has ended.
  Metrics metrics;                           ///< On the validation rows, or else out of fold.
  std::vector<ValidationResult> validation;  ///< Empty until training has ended.
  std::vector<HeadDiagnostics> diagnostics;  ///< On the same rows as `metrics`.
  Importance importance;
  std::vector<PlacedVariable> placement;

  /// Returns `global_step`, `iteration` and each `best_ensemble_index_{i}` as metrics.
  [[nodiscard]] Metrics GetProgressMetrics() const;
};

/// Returns the counted cost of all subnetworks that the run has trained.
[[nodiscard]] double ComputeRunCostFlops(const TrainingState& training);

[[nodiscard]] ModelReport BuildModelReport(const InferenceModel& model, const TrainingState& state);

}  // namespace adagrow
