#include "features/target_leakage.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "kernels/random.h"

namespace adagrow {
namespace {

constexpr size_t kMaxLeakageSampleRows = 2000;

/// Truncates the shuffled `rows` to a sample. Where nearly all labels are equal, as with a rare
/// class, it adds rows with other labels, of which a uniform sample has too few for the test.
void TruncateLeakageSample(Targets label, std::vector<size_t>& rows) {
  constexpr size_t kMinMinorityRows = 50;
  if (rows.size() <= kMaxLeakageSampleRows) return;
  std::map<float, size_t> counts;
  for (size_t i = 0; i < kMaxLeakageSampleRows; ++i) ++counts[label.labels(rows[i], 0)];
  const auto [majority_label, majority_count] =
      *std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  size_t sample_size = kMaxLeakageSampleRows;
  for (size_t i = sample_size; i < rows.size() && sample_size < majority_count + kMinMinorityRows;
       ++i) {
    if (label.labels(rows[i], 0) != majority_label) rows[sample_size++] = rows[i];
  }
  rows.resize(sample_size);
  if (sample_size > kMaxLeakageSampleRows) Random(0).Shuffle(rows);
}

}  // namespace

LeakageDetector::LeakageDetector(Targets label, bool has_classes) : has_classes_(has_classes) {
  for (size_t row = 0; row < label.row_count(); ++row) {
    if (label.weights(row, 0) > 0) sample_rows_.push_back(row);
  }
  Random(0).Shuffle(sample_rows_);  // Ties must not keep the row order of a sorted file.
  TruncateLeakageSample(label, sample_rows_);
  for (const size_t row : sample_rows_) label_ranks_.push_back(label.labels(row, 0));
  std::vector<float> sorted = label_ranks_;
  std::ranges::sort(sorted);
  for (float& rank : label_ranks_)
    rank = static_cast<float>(std::ranges::lower_bound(sorted, rank) - sorted.begin());
  min_path_length_ = ComputePathLength(label_ranks_);
  random_path_length_ = ComputePathLength(std::vector<float>(sample_rows_.size()));
}

double LeakageDetector::ComputeLabelDistance(size_t a, size_t b) const {
  const double rank_difference = std::abs(label_ranks_[a] - label_ranks_[b]);
  return has_classes_ ? std::min(rank_difference, 1.0)
                      : rank_difference / static_cast<double>(label_ranks_.size());
}

double LeakageDetector::ComputePathLength(const std::vector<float>& values) const {
  std::vector<size_t> order(values.size());
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return values[i]; });
  double path_length = 0;
  for (size_t i = 1; i < order.size(); ++i)
    path_length += ComputeLabelDistance(order[i - 1], order[i]);
  return path_length;
}

bool LeakageDetector::DetectLeakage(const std::vector<float>& values) const {
  constexpr double kMinExcessPathLength = 8;
  constexpr double kMaxResidualFraction = 0.08;
  const double excess_length = random_path_length_ - min_path_length_;
  return excess_length >= kMinExcessPathLength &&
         ComputePathLength(values) - min_path_length_ <= kMaxResidualFraction * excess_length;
}

}  // namespace adagrow
