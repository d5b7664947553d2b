// Builds the Problem and the Search from the user's data and options.
#pragma once

#include "adagrow/estimator.h"
#include "estimator/resume_check.h"
#include "features/split_columns.h"

namespace adagrow {

/// Returns the table in `data`, or reads it from the files in `data`.
[[nodiscard]] Table ReadInputTable(Data data, const ReadOptions& options, size_t thread_count);

[[nodiscard]] inline PredictOptions GetPredictOptions(const TrainOptions& options) {
  return {.date_order = options.read.date_order, .threads = options.threads};
}

struct OutOfFoldKeys;

struct TrainingInputs {
  Checkpoint checkpoint;  ///< Has the fitted label set and feature pipeline, but no members.
  DataFingerprint fingerprint;
  std::shared_ptr<const TargetEncoder> target_encoder;  ///< Null without target encodings.
  Problem problem;
  Search search;
  std::vector<SplitColumn> split_columns;  ///< Of the training rows, for further scores.
  /// For each input row, its index among the training rows, or `nullopt` if it is not one. Empty
  /// unless out-of-fold predictions are requested.
  std::vector<std::optional<size_t>> training_row_indices;
  std::shared_ptr<const OutOfFoldKeys> out_of_fold_keys;  ///< Null unless keys are requested.

  /// Returns how the run that wrote `stored` differs from this one; empty if it does not.
  [[nodiscard]] std::string DescribeDifference(const Checkpoint& stored) const {
    const Provenance& provenance = stored.training.provenance;
    const std::string digest = fingerprint.GetDigest(provenance.fingerprint_seed);
    return DescribeRunDifference(
        BuildRunSignature(stored, provenance.fingerprint.empty() ? digest : provenance.fingerprint),
        BuildRunSignature(checkpoint, digest));
  }
};

/// Returns how the settings or the columns of the run that wrote `stored` differ from this run's;
/// empty if they do not.
[[nodiscard]] std::string DescribeSchemaDifference(const Checkpoint& stored, const Table& table,
                                                   const Estimator& estimator);

/// `validation` overrides `TrainOptions::valid`. If `resumed` is null, the transforms are fitted,
/// with the scalers of `reference_pipeline` if that is not null. Otherwise they are those of
/// `resumed`, which must have no schema difference. A release that infers or fits differently can
/// therefore resume, as long as it encodes the same data with the same stored transforms equally.
[[nodiscard]] TrainingInputs BuildTrainingInputs(Table table, std::optional<Data> validation,
                                                 const Estimator& estimator,
                                                 const FeaturePipeline* reference_pipeline,
                                                 const Checkpoint* resumed);

// Steps of BuildTrainingInputs that streamed runs also use.
/// Loads the candidate pool's pretrained models and adds their logits to the features of `model`.
void AddPretrainedModels(const Estimator& estimator, InferenceModel& model);
/// Builds `inputs.search` and finalizes the fingerprint and the run ID. `inputs.problem` must
/// already have its rows.
void FinalizeTrainingInputs(const Estimator& estimator, TrainingInputs& inputs);

}  // namespace adagrow
