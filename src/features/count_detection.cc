#include "features/count_detection.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "features/value_association.h"

namespace adagrow {
namespace {

/// Up to this many values may be a rating scale, which is predicted as classes.
constexpr size_t kMaxScaleValues = 10;

using Histogram = std::map<double, double>;

/// Whether the counts fall steadily from the mode in both directions, up to sampling noise, and end
/// in a few rows at the top. An absent integer counts as 0. A peak at 0 beside the mode is allowed.
bool HasCountShape(const Histogram& histogram, double row_count) {
  if (histogram.rbegin()->second > std::max(5.0, row_count / 200)) return false;
  auto first = histogram.begin();
  if (first->first == 0) ++first;
  const auto mode =
      std::ranges::max_element(first, histogram.end(), {}, &Histogram::value_type::second);
  const auto falls_steadily = [&](auto entry, const auto& end) {
    double min_count = entry->second;
    for (double previous_value = entry->first; entry != end; ++entry) {
      const auto [value, count] = *entry;
      if (std::abs(value - std::exchange(previous_value, value)) > 1) min_count = 0;
      if (count - min_count > 4 * std::sqrt(count + min_count)) return false;
      min_count = std::min(min_count, count);
    }
    return true;
  };
  return falls_steadily(mode, histogram.end()) &&
         falls_steadily(std::reverse_iterator(std::next(mode)), std::reverse_iterator(first));
}

std::optional<bool> DoFeaturesFollowOrder(const Table& table, const std::string& name,
                                          std::span<const double> labels,
                                          const Histogram& histogram) {
  std::map<double, uint32_t> codes;
  for (const auto& [value, count] : histogram) codes.emplace(value, codes.size());
  DistinctCells cells{.values =
                          std::vector<std::string>(codes.size() + 1)};  // The last is missing.
  for (const double label : labels)
    cells.codes.push_back(std::isnan(label) ? static_cast<uint32_t>(codes.size()) : codes[label]);
  std::vector<size_t> order(codes.size());
  std::ranges::iota(order, 0);
  return ValueAssociation(cells, GetOtherColumns(table, name)).IsOrdered(order);
}

}  // namespace

bool AreOrderedNumbers(const Table& table, const std::string& name,
                       std::span<const double> labels) {
  Histogram histogram;
  double row_count = 0;
  for (const double label : labels) {
    if (std::isnan(label)) continue;
    ++histogram[label];
    ++row_count;
  }
  if (histogram.size() < 4) return false;
  const double min_value = histogram.begin()->first;
  const bool has_count_shape = HasCountShape(histogram, row_count);
  const bool may_be_scale = histogram.size() <= kMaxScaleValues;
  if (may_be_scale && (!has_count_shape || min_value < 0 || min_value > 1)) return false;
  // Without evidence from the features, a short range must also start at 0, as counts do.
  return DoFeaturesFollowOrder(table, name, labels, histogram)
      .value_or(has_count_shape && (!may_be_scale || min_value == 0));
}

}  // namespace adagrow
