// Shapley values: exact by TreeSHAP for boosted trees, and by permutation sampling otherwise.
#pragma once

#include <optional>
#include <vector>

#include "explain/feature_groups.h"
#include "inference/predictor.h"
#include "trees/tree_shap.h"

namespace adagrow {

/// Decomposes logits into a baseline and one Shapley value for each feature group. The values of
/// boosted trees are exact. The other terms are treated as one function, whose values are estimated
/// by permutation sampling: each permutation starts at a reference row and substitutes the
/// explained row's feature groups one at a time, so the increments sum to the total difference.
class Explainer {
 public:
  /// `target_encodings` may be null. Otherwise it must outlive the explainer.
  Explainer(const FlattenedEnsemble& terms, const FeaturePipeline& pipeline,
            const TargetEncodingTables* target_encodings, Features reference);

  [[nodiscard]] const std::vector<FeatureGroup>& feature_groups() const { return feature_groups_; }
  /// Whether the model consists only of boosted trees.
  [[nodiscard]] bool is_exact() const { return !sampled_predictor_; }
  /// One value for each logit.
  [[nodiscard]] const std::vector<double>& baseline() const { return baseline_; }

  /// Overwrites `out`, of shape [logits, feature groups]. Thread-safe.
  void Explain(const Features& features, size_t row, Array2DView<double> out) const;

 private:
  void AddTreeContributions(const FeatureView& row, Array2DView<double> out) const;
  void AddSampledContributions(const Predictor& sampled_predictor, const Features& features,
                               size_t row, Array2DView<double> out) const;

  FeatureLayout layout_;
  std::vector<FeatureGroup> feature_groups_;
  const TargetEncodingTables* target_encodings_;
  std::vector<double> baseline_;

  ScaledForestSet trees_;
  std::vector<TreeShap> tree_shaps_;  ///< One for each of `trees_.forests`.
  std::vector<std::vector<size_t>>
      column_groups_;  ///< The feature groups of each tree input column.

  std::optional<Predictor> sampled_predictor_;
  Features reference_;
  Matrix reference_logits_;
  std::vector<std::vector<size_t>>
      permutations_;  ///< One order of the groups for each reference row.
};

}  // namespace adagrow
