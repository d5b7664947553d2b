#include "heads/metrics.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace adagrow {
namespace {

struct ScoredExample {
  float score;
  float weight;
  bool is_positive;
};

/// Integrates precision over a segment of the curve on which the true positives and the predicted
/// positives increase linearly by the `added_` amounts.
double IntegratePrecision(double true_positives, double predicted_positives,
                          double added_true_positives, double added_predicted_positives) {
  const double slope = DivideOrZero(added_true_positives, added_predicted_positives);
  return slope * (added_true_positives +
                  ((true_positives - (slope * predicted_positives)) *
                   std::log1p(DivideOrZero(added_predicted_positives, predicted_positives))));
}

}  // namespace

double SumRowWeights(ConstMatrixView weights) {
  double total = 0;
  for (size_t r = 0; r < weights.rows; ++r) {
    for (const float weight : weights.GetRow(r)) total += weight;
  }
  return DivideOrZero(total, static_cast<double>(weights.columns));
}

std::optional<RankingMetrics> ComputeRankingMetrics(std::span<const float> scores,
                                                    Targets targets) {
  std::vector<ScoredExample> examples;
  examples.reserve(scores.size());
  for (size_t r = 0; r < targets.row_count(); ++r) {
    for (size_t c = 0; c < targets.labels.columns; ++c) {
      examples.push_back(
          {scores[examples.size()], targets.weights(r, c), targets.labels(r, c) > 0.5F});
    }
  }
  std::ranges::stable_sort(examples, std::greater{}, &ScoredExample::score);
  RankingMetrics sums;
  double positives = 0;
  double negatives = 0;
  for (auto row = examples.begin(); row != examples.end();) {
    double tied_positives = 0;
    double tied_negatives = 0;
    const float score = row->score;
    do {
      (row->is_positive ? tied_positives : tied_negatives) += row->weight;
      ++row;
    } while (row != examples.end() && row->score == score);
    sums.auc += tied_negatives * (positives + (tied_positives / 2));
    sums.auc_precision_recall += IntegratePrecision(
        positives, positives + negatives, tied_positives, tied_positives + tied_negatives);
    positives += tied_positives;
    negatives += tied_negatives;
    sums.average_precision += tied_positives * DivideOrZero(positives, positives + negatives);
  }
  if (positives == 0 || negatives == 0) return {};
  return RankingMetrics{.auc = sums.auc / (positives * negatives),
                        .auc_precision_recall = sums.auc_precision_recall / positives,
                        .average_precision = sums.average_precision / positives};
}

}  // namespace adagrow
