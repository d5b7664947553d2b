#include "explain/importance.h"

#include <atomic>
#include <cmath>

#include "kernels/cost_model.h"
#include "kernels/random.h"
#include "support/parallel.h"

namespace adagrow {
namespace {

/// The standard error is estimated from the variance between this many blocks of rows.
constexpr size_t kErrorBlockCount = 20;

/// Returns the labels of all `samples`, concatenated.
Labels ConcatenateLabels(std::span<const ImportanceSample> samples, size_t total_row_count,
                         size_t width) {
  Labels labels{Matrix(total_row_count, width), Matrix(total_row_count, width)};
  for (size_t first_row = 0; const ImportanceSample& sample : samples) {
    const size_t row_count = sample.examples.row_count();
    CopyRows(sample.examples.labels.values, labels.values.AsView().SliceRows(first_row, row_count));
    CopyRows(sample.examples.labels.weights,
             labels.weights.AsView().SliceRows(first_row, row_count));
    first_row += row_count;
  }
  return labels;
}

/// Returns the samples' logits after each row takes the features of `permuted_group` from the next
/// row. If `permuted_group` is null, the features are unchanged.
Matrix ComputePermutedLogits(const FeatureGroup* permuted_group,
                             std::span<const ImportanceSample> samples, Matrix logits) {
  for (size_t first_row = 0; const ImportanceSample& sample : samples) {
    const size_t row_count = sample.examples.row_count();
    const Features& original = sample.examples.features;
    Features features = permuted_group != nullptr ? permuted_group->RotateRows(original) : original;
    if (permuted_group != nullptr && !permuted_group->categorical_indices.empty())
      RecomputeTargetEncodings(sample.target_encodings.get(), row_count, features);
    CopyRows(sample.predictor->ComputeLogits(features.AsView(), 1),
             logits.AsView().SliceRows(first_row, row_count));
    first_row += row_count;
  }
  return logits;
}

ColumnImportance ComputeColumnImportance(const Head& head, const Matrix& baseline_logits,
                                         const Matrix& permuted_logits, Targets targets) {
  const size_t block_count = std::min(kErrorBlockCount, targets.row_count());
  const double total_weight = head.ComputeTotalWeight(targets);
  const double loss = head.ComputeAverageLoss(permuted_logits, targets);
  const double loss_increase = loss - head.ComputeAverageLoss(baseline_logits, targets);
  double sum_of_squares = 0;
  for (size_t b = 0; b < block_count; ++b) {
    const size_t first_row = b * targets.row_count() / block_count;
    const size_t row_count = ((b + 1) * targets.row_count() / block_count) - first_row;
    const Targets block_targets = targets.SliceRows(first_row, row_count);
    const double block_increase =
        head.ComputeLossSum(permuted_logits.AsView().SliceRows(first_row, row_count),
                            block_targets) -
        head.ComputeLossSum(baseline_logits.AsView().SliceRows(first_row, row_count),
                            block_targets);
    sum_of_squares += std::pow(
        (block_increase - (loss_increase * head.ComputeTotalWeight(block_targets))) / total_weight,
        2);
  }
  const double standard_error = std::sqrt(sum_of_squares * static_cast<double>(block_count) /
                                          static_cast<double>(block_count - 1));
  return {.increase = head.ConvertLossToScore(loss) - head.ConvertLossToScore(loss - loss_increase),
          .standard_error =
              head.ConvertLossToScore(loss + standard_error) - head.ConvertLossToScore(loss)};
}

}  // namespace

Examples SampleRows(const Examples& examples, const FeatureLayout& layout,
                    std::vector<size_t> row_indices, size_t max_rows, uint64_t seed) {
  Random(seed).Shuffle(row_indices);
  row_indices.resize(std::min(max_rows, row_indices.size()));
  Examples sample(layout, row_indices.size(), examples.labels.values.columns());
  sample.Gather(examples, row_indices);
  return sample;
}

double EstimateImportanceCostFlops(const Predictor& predictor, const FeatureLayout& layout,
                                   size_t group_count) {
  const auto cell_count = static_cast<double>(
      layout.numeric_feature_count + layout.cardinalities.size() + layout.target_encoding_count);
  const auto lookup_count =
      static_cast<double>(layout.cardinalities.size() * layout.target_encoding_count);
  return (static_cast<double>(group_count + 1) *
          (predictor.cost_flops() + (kFlopPerNanosecond * cell_count))) +
         (10 * kFlopPerNanosecond * lookup_count);
}

Importance ComputePermutationImportance(const Head& head,
                                        std::span<const FeatureGroup> feature_groups,
                                        std::span<const ImportanceSample> samples,
                                        size_t thread_count,
                                        const std::function<bool()>& should_continue) {
  size_t row_count = 0;
  for (const ImportanceSample& sample : samples) row_count += sample.examples.row_count();
  const Labels labels = ConcatenateLabels(samples, row_count, head.label_width());
  if (row_count < 2 || !(head.ComputeTotalWeight(labels.AsView()) > 0)) return {};
  const Matrix baseline_logits =
      ComputePermutedLogits(nullptr, samples, Matrix(row_count, head.dimension()));
  Importance importance{
      .rows = row_count,
      .score = head.ConvertLossToScore(head.ComputeAverageLoss(baseline_logits, labels.AsView())),
      .columns = std::vector<ColumnImportance>(feature_groups.size())};
  std::atomic<bool> is_canceled = false;
  ParallelFor(feature_groups.size(), thread_count, [&](size_t i) {
    if (is_canceled || (should_continue && !should_continue())) {
      is_canceled = true;
      return;
    }
    importance.columns[i] = ComputeColumnImportance(
        head, baseline_logits, ComputePermutedLogits(&feature_groups[i], samples, baseline_logits),
        labels.AsView());
    importance.columns[i].name = feature_groups[i].name;
  });
  if (is_canceled) return {};
  std::ranges::stable_sort(importance.columns, [](const auto& a, const auto& b) {
    return std::is_gt(std::strong_order(a.increase, b.increase));
  });
  return importance;
}

}  // namespace adagrow
