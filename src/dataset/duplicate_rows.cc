#include "dataset/duplicate_rows.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>

#include "support/checksum.h"

namespace adagrow {
namespace {

/// Multiplies each row's `probabilities` by the frequency of its value in each column of `values`.
/// Frequencies come from a sample, and a column is skipped for rows already below `threshold`.
template <class T>
void MultiplyByFrequencies(Array2DView<const T> values, double threshold,
                           std::vector<double>& probabilities) {
  constexpr size_t kMaxSampleRows = 10'000;
  const size_t stride = 1 + (values.rows / kMaxSampleRows);
  const double sample_size =
      std::ceil(static_cast<double>(values.rows) / static_cast<double>(stride));
  absl::flat_hash_map<T, double> counts;
  for (size_t c = 0; c < values.columns && std::ranges::max(probabilities) >= threshold; ++c) {
    counts.clear();
    for (size_t r = 0; r < values.rows; r += stride) ++counts[values(r, c)];
    for (size_t r = 0; r < values.rows; ++r) {
      if (probabilities[r] < threshold) continue;
      const auto found = counts.find(values(r, c));
      probabilities[r] *= (found == counts.end() ? 1 : found->second) / sample_size;
    }
  }
}

}  // namespace

std::vector<uint32_t> FindFirstIdenticalRows(const FeatureView& features) {
  absl::flat_hash_map<uint64_t, uint32_t> first_rows;
  first_rows.reserve(features.row_count());
  std::vector<uint32_t> groups(features.row_count());
  for (uint32_t row = 0; row < groups.size(); ++row) {
    Checksum hash;
    hash.AddValues(features.numeric.GetRow(row)).AddValues(features.categorical.GetRow(row));
    for (size_t c = 0; c < features.id_lists.column_count; ++c)
      hash.AddValues(features.id_lists(row, c));
    groups[row] = first_rows.try_emplace(hash.value(), row).first->second;
  }
  return groups;
}

std::vector<bool> FindDistinctiveRows(const FeatureView& features) {
  constexpr double kMaxExpectedCoincidences = 0.5;
  const double threshold = kMaxExpectedCoincidences / static_cast<double>(features.row_count());
  std::vector<double> probabilities(features.row_count(), 1);
  MultiplyByFrequencies(features.categorical, threshold, probabilities);
  MultiplyByFrequencies(features.numeric, threshold, probabilities);
  std::vector<bool> is_distinctive;
  is_distinctive.reserve(probabilities.size());
  for (const double probability : probabilities) is_distinctive.push_back(probability < threshold);
  return is_distinctive;
}

std::vector<uint32_t> GroupDuplicateRows(const Examples& examples) {
  // Many rows of one combination with different labels are observations of a recurring item.
  constexpr size_t kMaxCopiesWithDifferentLabels = 10;
  constexpr size_t kMinGroupCount = 30;
  const FeatureView features = examples.features.AsView();
  std::vector<uint32_t> groups = FindFirstIdenticalRows(features);
  std::vector<size_t> sizes(groups.size());
  std::vector<bool> has_different_labels(groups.size());
  const ConstMatrixView labels = examples.labels.values;
  for (size_t row = 0; row < groups.size(); ++row) {
    ++sizes[groups[row]];
    if (!std::ranges::equal(labels.GetRow(row), labels.GetRow(groups[row])))
      has_different_labels[groups[row]] = true;
  }
  if (!std::ranges::contains(sizes, 0)) return {};
  const std::vector<bool> is_distinctive = FindDistinctiveRows(features);
  size_t group_count = 0;
  for (uint32_t row = 0; row < groups.size(); ++row) {
    const uint32_t first = groups[row];
    if (!is_distinctive[first] ||
        (has_different_labels[first] && sizes[first] > kMaxCopiesWithDifferentLabels))
      groups[row] = row;
    group_count += groups[row] == row ? 1 : 0;
  }
  if (group_count == groups.size() || group_count < kMinGroupCount) return {};
  return groups;
}

}  // namespace adagrow
