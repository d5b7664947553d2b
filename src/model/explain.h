// Computes Shapley explanations of a model's predictions.
#pragma once

#include "adagrow/explanation.h"
#include "explain/explainer.h"
#include "model/inference_model.h"

namespace adagrow {

/// Explains any number of tables with one model, which must outlive the explainer.
class ModelExplainer {
 public:
  explicit ModelExplainer(const InferenceModel& model);

  [[nodiscard]] bool is_exact() const { return explainer_.is_exact(); }
  /// The number of contributions per row: outputs times input columns.
  [[nodiscard]] size_t contribution_count() const {
    return explainer_.baseline().size() * explainer_.feature_groups().size();
  }
  [[nodiscard]] Explanation Explain(const Table& table, const PredictOptions& options) const;

 private:
  const InferenceModel& model_;
  Explainer explainer_;
};

}  // namespace adagrow
