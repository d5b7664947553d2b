#include "estimator/label_scaling_trial.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dataset/folds.h"
#include "estimator/surrogate_model.h"
#include "features/label_scaling.h"
#include "heads/metrics.h"
#include "heads/single_head.h"
#include "kernels/random.h"

namespace adagrow {
namespace {

/// Returns the out-of-fold predictions for `sample`, in the label's units, or nullopt.
std::optional<Array2D<double>> CrossValidateScaling(const FeatureLayout& layout, Examples sample,
                                                    const Head& head, std::span<const Fold> folds,
                                                    uint64_t seed) {
  ClipQuantileOutliers(head, sample.labels);
  Matrix logits(sample.row_count(), head.dimension());
  const Problem problem{
      .layout = layout, .head = head, .training = std::make_shared<Examples>(std::move(sample))};
  for (const Fold& fold : folds) {
    const auto held_out = PredictWithSurrogate(problem, fold, fold.held_out, HUGE_VAL, seed);
    if (!held_out) return {};
    for (size_t i = 0; const size_t row : fold.held_out)
      CopyRows(held_out->AsView().SliceRows(i++, 1), logits.AsView().SliceRows(row, 1));
  }
  return PredictValues(head.parts().front().spec, logits);
}

/// Returns the squared error or the pinball loss of one row, relative to the scale of `spec`.
double ComputeRowError(const HeadSpec& spec, float standardized_label,
                       std::span<const double> predictions) {
  const auto [mean, scale] = GetLabelScaler(spec, 0);
  double total = 0;
  for (size_t c = 0; c < predictions.size(); ++c) {
    const double error = standardized_label - ((predictions[c] - mean) / scale);
    total += spec.task == Task::kQuantile ? error * (spec.quantiles[c] - (error < 0 ? 1 : 0))
                                          : error * error;
  }
  return total;
}

}  // namespace

bool IsAlternativeScalingBetter(const FeatureLayout& layout, const Examples& examples,
                                std::span<const uint32_t> groups, const Head& head,
                                const Head& alternative_head, const Labels& alternative_labels,
                                uint64_t seed) {
  constexpr size_t kMaxCells = 500'000;
  constexpr size_t kFoldCount = 3;
  constexpr double kSignificantZScore = 1.64;
  std::vector<size_t> rows(examples.row_count());
  std::ranges::iota(rows, 0);
  Random(seed).Shuffle(rows);
  const size_t column_count = 1 + layout.numeric_feature_count + layout.cardinalities.size();
  rows.resize(std::min(rows.size(), std::clamp<size_t>(kMaxCells / column_count, 1000, 10'000)));
  if (rows.size() < kFoldCount) return false;
  Examples sample(layout, rows.size());
  sample.Gather(examples, rows);
  std::vector<uint32_t> sample_groups;
  for (size_t i = 0; !groups.empty() && i < rows.size(); ++i)
    sample_groups.push_back(groups[rows[i]]);
  const std::vector<Fold> folds =
      MakeFolds(sample.labels.values.AsSpan(), kFoldCount, seed, sample_groups);
  const auto predictions = CrossValidateScaling(layout, sample, head, folds, seed);
  const auto alternative_predictions =
      CrossValidateScaling(layout, {sample.features, GatherLabels(alternative_labels, rows)},
                           alternative_head, folds, seed);
  if (!predictions || !alternative_predictions) return false;

  const HeadSpec& spec = head.parts().front().spec;
  double gain = 0;
  double squares = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    const float label = sample.labels.values(i, 0);
    const double row_gain =
        sample.labels.weights(i, 0) *
        (ComputeRowError(spec, label, predictions->AsView().GetRow(i)) -
         ComputeRowError(spec, label, alternative_predictions->AsView().GetRow(i)));
    gain += row_gain;
    squares += row_gain * row_gain;
  }
  const double z_score = DivideOrZero(gain, std::sqrt(squares));
  return z_score > (spec.task == Task::kQuantile ? kSignificantZScore : -kSignificantZScore);
}

}  // namespace adagrow
