// The part of a trained model that inference needs.
#pragma once

#include <memory>
#include <vector>

#include "adagrow/ensemble.h"
#include "adagrow/estimator_spec.h"
#include "adagrow/model.h"
#include "features/label_set.h"
#include "features/pipeline.h"
#include "features/target_encoding.h"

namespace adagrow {

class Predictor;

/// Maps a table to logits: the fitted label and feature transforms, and the ensemble.
struct InferenceModel {
  LabelSet label;
  FeaturePipeline pipeline;
  /// Models whose logits are features of this one.
  std::vector<std::shared_ptr<const InferenceModel>> pretrained;
  std::shared_ptr<const TargetEncodingTables> target_encodings;  ///< Null if there are none.
  std::shared_ptr<const Weights> reference_rows;  ///< The baseline of explanations; may be null.
  SubnetworkExports subnetwork_exports;
  Ensemble ensemble;
  std::shared_ptr<const Predictor> predictor;  ///< Null until CachePredictor is called.

  /// Compiles `ensemble` into `predictor`. `ensemble` must not change afterwards.
  void CachePredictor() { predictor = GetPredictor(); }
  /// Returns `predictor` if it is set, and otherwise compiles a new one.
  [[nodiscard]] std::shared_ptr<const Predictor> GetPredictor() const;

  /// Sets `target_encodings` to `tables`, and adds their columns to the feature layout.
  void SetTargetEncodings(TargetEncodingTables tables);

  [[nodiscard]] Features Transform(const Table& table, const PredictOptions& options) const;
  /// Returns the features and labels of the rows of `table` that have a label.
  [[nodiscard]] Examples Encode(Table table, const PredictOptions& options) const;
  /// Returns the head, with `options.decision_threshold` applied if it is set.
  [[nodiscard]] Head GetHead(const PredictOptions& options) const;
  /// A `thread_count` of 0 means one thread for each core.
  [[nodiscard]] Matrix ComputeLogits(const FeatureView& features, size_t thread_count) const;
  [[nodiscard]] Predictions Predict(const Table& table, const PredictOptions& options) const;
};

[[nodiscard]] Predictions MakePredictions(const Head& head, ConstMatrixView logits);

}  // namespace adagrow
