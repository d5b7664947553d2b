// Predicts many rows with the features of only a few in memory.
#pragma once

#include <optional>
#include <vector>

#include "model/inference_model.h"

namespace adagrow {

/// Predicts successive tables, each in batches of rows, and concatenates the predictions.
class BatchPredictor {
 public:
  /// `model` must outlive this object.
  BatchPredictor(const InferenceModel& model, PredictOptions options)
      : model_(&model), options_(std::move(options)) {}
  BatchPredictor(const BatchPredictor&) = delete;
  BatchPredictor& operator=(const BatchPredictor&) = delete;

  /// Whether `table` has dates such as 01/02/2024, whose order later rows may be needed to infer.
  [[nodiscard]] bool InfersDateOrder(const Table& table) const;

  void Predict(const Table& table);
  /// Requires at least one call of Predict.
  [[nodiscard]] Predictions Finish() &&;

 private:
  void PredictBatch(const Table& table);

  const InferenceModel* model_;
  std::optional<InferenceModel> model_copy_;  ///< Records the date orders that were inferred.
  PredictOptions options_;
  std::vector<Predictions> batches_;
};

}  // namespace adagrow
