// Weighted means and ranking metrics.
#pragma once

#include <optional>
#include <span>

#include "adagrow/labels.h"

namespace adagrow {

/// Returns `numerator / denominator`, or 0 if `denominator` is 0.
[[nodiscard]] inline double DivideOrZero(double numerator, double denominator) {
  return denominator == 0 ? 0 : numerator / denominator;
}

/// Returns the sum over rows of each row's mean weight.
[[nodiscard]] double SumRowWeights(ConstMatrixView weights);

/// Returns Σ weight * get_value(row, column) / Σ weight.
template <class ValueFn>
[[nodiscard]] double ComputeWeightedMean(Targets targets, ValueFn get_value) {
  double sum = 0;
  double total_weight = 0;
  for (size_t r = 0; r < targets.weights.rows; ++r) {
    for (size_t c = 0; c < targets.weights.columns; ++c) {
      const double weight = targets.weights(r, c);
      if (weight != 0) sum += weight * static_cast<double>(get_value(r, c));
      total_weight += weight;
    }
  }
  return DivideOrZero(sum, total_weight);
}

struct RankingMetrics {
  double auc = 0;  ///< The exact area under the ROC curve; ties count half.
  /// The area under the precision-recall curve, interpolating true and false positive counts.
  double auc_precision_recall = 0;
  double average_precision = 0;
};

/// Measures how well `scores`, one for each label in row-major order, rank positive labels above
/// negative ones. Returns nullopt if either class has a total weight of 0.
[[nodiscard]] std::optional<RankingMetrics> ComputeRankingMetrics(std::span<const float> scores,
                                                                  Targets targets);

}  // namespace adagrow
