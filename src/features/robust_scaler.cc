#include "features/robust_scaler.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "features/cell_parser.h"
#include "kernels/random.h"
#include "support/binary_search.h"

namespace adagrow {
namespace {

constexpr size_t kScalerSampleSize = 100'000;
constexpr size_t kRowsPerBin = 64;
constexpr size_t kMaxQuantileBins = 80;

/// Returns the finite values in ascending order. Above kScalerSampleSize values, draws one at
/// random from each of that many equal ranges of rows.
std::vector<double> DrawSortedSample(std::span<const double> values) {
  const auto is_finite = [](double value) { return std::isfinite(value); };
  const auto finite_count = static_cast<size_t>(std::ranges::count_if(values, is_finite));
  const size_t sample_size = std::min(finite_count, kScalerSampleSize);
  std::vector<double> sample;
  sample.reserve(sample_size);
  Random random(0);
  auto finite = values | std::views::filter(is_finite);
  auto value = finite.begin();
  for (size_t i = 0, position = 0; i < sample_size; ++i) {
    const size_t first = i * finite_count / sample_size;
    const size_t sample_index =
        first + random.SampleIndex(((i + 1) * finite_count / sample_size) - first);
    std::ranges::advance(
        value, static_cast<ptrdiff_t>(sample_index - std::exchange(position, sample_index)));
    sample.push_back(std::clamp(*value, -RobustScaler::kMaxMagnitude, RobustScaler::kMaxMagnitude));
  }
  std::ranges::sort(sample);
  return sample;
}

/// Returns quantile bin edges. A value that occurs c times has weight √c, so that a column of
/// mostly zeros still has bins for its other values.
std::vector<double> ComputeBinEdges(const std::vector<double>& sorted) {
  std::vector<double> values;
  std::vector<double> cumulative_mass;
  for (auto run = sorted.begin(); run != sorted.end();) {
    const auto end = std::upper_bound(run, sorted.end(), *run);
    cumulative_mass.push_back((values.empty() ? 0 : cumulative_mass.back()) + std::sqrt(end - run));
    values.push_back(*run);
    run = end;
  }
  if (values.size() < 3) return {};
  const size_t bin_count = std::clamp<size_t>(sorted.size() / kRowsPerBin, 4, kMaxQuantileBins);
  if (values.size() <= bin_count + 1) return values;
  std::vector<double> edges = {values.front()};
  for (size_t bin = 1; bin < bin_count; ++bin) {
    const double mass =
        cumulative_mass.back() * static_cast<double>(bin) / static_cast<double>(bin_count);
    const auto index = std::ranges::lower_bound(cumulative_mass, mass) - cumulative_mass.begin();
    edges.push_back(values[static_cast<size_t>(index)]);
  }
  edges.push_back(values.back());
  edges.erase(std::ranges::unique(edges).begin(), edges.end());
  return edges;
}

}  // namespace

RobustScaler RobustScaler::Fit(std::span<const double> values) {
  const std::vector<double> sorted = DrawSortedSample(values);
  if (sorted.empty()) return {};
  const size_t size = sorted.size();
  double robust_scale = sorted[size * 3 / 4] - sorted[size / 4];
  if (robust_scale == 0) {
    // The interquartile range is 0: use the median absolute deviation of the other values.
    std::vector<double> distances;
    for (const double value : sorted) {
      if (value != sorted[size / 2]) distances.push_back(std::abs(value - sorted[size / 2]));
    }
    robust_scale = distances.empty() ? 1 : SortNonMissingValues(distances)[distances.size() / 2];
  }
  return {.median = sorted[size / 2], .scale = robust_scale, .bin_edges = ComputeBinEdges(sorted)};
}

float RobustScaler::Transform(double x) const {
  if (std::isnan(x)) return 0;
  const double z = std::clamp((x - median) / scale, -1e9, 1e9);
  return static_cast<float>(z / std::sqrt(1 + (z * z / (kClipBound * kClipBound))));
}

float RobustScaler::ComputeBinCoordinate(double x) const {
  x = std::clamp(std::isnan(x) ? median : x, bin_edges.front(), bin_edges.back());
  const size_t bin = FindFloorIndex(std::span(bin_edges).first(bin_edges.size() - 1), x);
  return static_cast<float>(static_cast<double>(bin) +
                            ((x - bin_edges[bin]) / (bin_edges[bin + 1] - bin_edges[bin])));
}

}  // namespace adagrow
