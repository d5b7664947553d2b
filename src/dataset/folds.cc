#include "dataset/folds.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include <absl/container/flat_hash_map.h>
#include "heads/metrics.h"
#include "kernels/random.h"

namespace adagrow {
namespace {

/// Returns the row indices sorted by label, in random order among equal labels.
std::vector<size_t> SortRowsByLabel(std::span<const float> labels, uint64_t seed) {
  Random random(seed);
  std::vector<size_t> order(labels.size());
  std::ranges::iota(order, 0);
  random.Shuffle(order);
  std::ranges::stable_sort(order, {}, [&](size_t row) { return labels[row]; });
  return order;
}

/// Holds out the rows for which `is_held_out` is true.
template <class Predicate>
Fold SplitRowsByPredicate(size_t row_count, Predicate is_held_out) {
  Fold fold;
  for (size_t row = 0; row < row_count; ++row)
    (is_held_out(row) ? fold.held_out : fold.training).push_back(row);
  return fold;
}

/// Returns each row's stratum: its class index, or its decile if the label has many values.
std::vector<size_t> FindStrata(std::span<const float> labels) {
  constexpr size_t kMaxClasses = 100;
  std::vector<float> sorted(labels.begin(), labels.end());
  std::ranges::sort(sorted);
  std::vector<float> edges = sorted;
  edges.erase(std::ranges::unique(edges).begin(), edges.end());
  if (edges.size() > kMaxClasses) {
    edges.resize(9);
    for (size_t i = 0; i < edges.size(); ++i) edges[i] = sorted[(i + 1) * sorted.size() / 10];
  }
  std::vector<size_t> strata;
  strata.reserve(labels.size());
  for (const float label : labels) {
    strata.push_back(static_cast<size_t>(std::ranges::lower_bound(edges, label) - edges.begin()));
  }
  return strata;
}

/// Returns each group's partition, where partition i should receive `fractions[i]` of the rows.
/// Greedily assigns the groups, largest first, to the partition that minimizes the increase in the
/// chi-squared distance from `fractions`, summed over the strata and the total size.
std::vector<size_t> PartitionGroups(std::span<const float> labels, std::span<const uint32_t> groups,
                                    const std::vector<double>& fractions, uint64_t seed) {
  const std::vector<size_t> strata = FindStrata(labels);
  const size_t all_rows_stratum = std::ranges::max(strata) + 1;
  std::vector<std::map<size_t, double>> counts(std::ranges::max(groups) + 1);
  std::vector<double> totals(all_rows_stratum + 1);
  for (size_t row = 0; row < groups.size(); ++row) {
    for (const size_t stratum : {strata[row], all_rows_stratum}) {
      ++counts[groups[row]][stratum];
      ++totals[stratum];
    }
  }
  std::vector<size_t> order(counts.size());
  std::ranges::iota(order, 0);
  Random(seed).Shuffle(order);
  std::ranges::stable_sort(order, std::greater{},
                           [&](size_t group) { return counts[group].at(all_rows_stratum); });

  Array2D<double> assigned_counts(fractions.size(), totals.size());
  std::vector<size_t> partition_by_group(counts.size());
  size_t empty_partition_count = fractions.size();
  for (size_t remaining_group_count = order.size(); const size_t group : order) {
    double min_cost = HUGE_VAL;
    for (size_t partition = 0; partition < fractions.size(); ++partition) {
      // The last groups must fill the empty partitions.
      if (remaining_group_count == empty_partition_count &&
          assigned_counts(partition, all_rows_stratum) > 0) {
        continue;
      }
      double cost = 0;
      for (const auto& [stratum, count] : counts[group]) {
        cost += count * ((2 * assigned_counts(partition, stratum)) + count) /
                (fractions[partition] * totals[stratum]);
      }
      if (cost >= min_cost) continue;
      min_cost = cost;
      partition_by_group[group] = partition;
    }
    if (assigned_counts(partition_by_group[group], all_rows_stratum) == 0) --empty_partition_count;
    for (const auto& [stratum, count] : counts[group])
      assigned_counts(partition_by_group[group], stratum) += count;
    --remaining_group_count;
  }
  return partition_by_group;
}

/// Returns the time above the minimum for which the fraction of earlier times in `sorted` is
/// nearest to `fraction`.
double FindTimeCutoff(const std::vector<double>& sorted, double fraction) {
  const double target = fraction * static_cast<double>(sorted.size());
  const auto [first, next] = std::ranges::equal_range(sorted, sorted[static_cast<size_t>(target)]);
  const auto distance_to_target = [&](auto position) {
    return std::abs(static_cast<double>(position - sorted.begin()) - target);
  };
  return first == sorted.begin() ||
                 (next != sorted.end() && distance_to_target(next) < distance_to_target(first))
             ? *next
             : *first;
}

std::vector<double> SortTimes(std::span<const double> times) {
  std::vector<double> sorted(times.begin(), times.end());
  std::ranges::sort(sorted);
  return sorted;
}

}  // namespace

Fold MakeHoldoutFold(std::span<const float> labels, double fraction, uint64_t seed) {
  const size_t row_count = labels.size();
  const size_t held_out_count =
      std::clamp<size_t>(std::lround(fraction * static_cast<double>(row_count)), 1, row_count - 1);
  const std::vector<size_t> order = SortRowsByLabel(labels, seed);
  std::vector<bool> is_held_out(row_count);
  for (size_t i = 0; i < held_out_count; ++i)
    is_held_out[order[((2 * i) + 1) * row_count / (2 * held_out_count)]] = true;
  return SplitRowsByPredicate(row_count, [&](size_t row) -> bool { return is_held_out[row]; });
}

std::vector<size_t> PartitionSmallGroups(std::span<const float> labels,
                                         std::span<const uint32_t> groups, size_t count,
                                         uint64_t seed) {
  std::vector<size_t> partitions(labels.size());
  if (groups.empty()) {
    for (size_t i = 0; const size_t row : SortRowsByLabel(labels, seed))
      partitions[row] = i++ % count;
    return partitions;
  }
  absl::flat_hash_map<uint32_t, size_t> group_indices;
  std::vector<float> group_labels;
  for (size_t row = 0; row < labels.size(); ++row) {
    const auto [entry, is_new] = group_indices.try_emplace(groups[row], group_labels.size());
    if (is_new) group_labels.push_back(labels[row]);
    partitions[row] = entry->second;
  }
  const std::vector<size_t> group_partitions = PartitionSmallGroups(group_labels, {}, count, seed);
  for (size_t& partition : partitions) partition = group_partitions[partition];
  return partitions;
}

std::vector<Fold> MakeFolds(std::span<const float> labels, size_t fold_count, uint64_t seed,
                            std::span<const uint32_t> small_groups) {
  const std::vector<size_t> fold_indices =
      PartitionSmallGroups(labels, small_groups, fold_count, seed);
  std::vector<Fold> folds(fold_count);
  for (size_t k = 0; k < fold_count; ++k) {
    folds[k] =
        SplitRowsByPredicate(labels.size(), [&](size_t row) { return fold_indices[row] == k; });
  }
  return folds;
}

std::vector<Fold> MakeGroupFolds(std::span<const float> labels, std::span<const uint32_t> groups,
                                 size_t fold_count, uint64_t seed) {
  const std::vector<size_t> fold_indices =
      PartitionGroups(labels, groups, std::vector<double>(fold_count, 1), seed);
  std::vector<Fold> folds(fold_count);
  for (size_t k = 0; k < fold_count; ++k) {
    folds[k] = SplitRowsByPredicate(labels.size(),
                                    [&](size_t row) { return fold_indices[groups[row]] == k; });
  }
  return folds;
}

Fold MakeGroupHoldoutFold(std::span<const float> labels, std::span<const uint32_t> groups,
                          double fraction, uint64_t seed) {
  const std::vector<size_t> partition_by_group =
      PartitionGroups(labels, groups, {1 - fraction, fraction}, seed);
  return SplitRowsByPredicate(labels.size(),
                              [&](size_t row) { return partition_by_group[groups[row]] == 1; });
}

std::vector<Fold> MakeTimeSeriesFolds(std::span<const double> times, size_t fold_count) {
  const std::vector<double> sorted = SortTimes(times);
  std::set<double> cutoffs;
  for (size_t k = 0; k < fold_count; ++k) {
    cutoffs.insert(FindTimeCutoff(
        sorted, 0.5 + (0.5 * static_cast<double>(k) / static_cast<double>(fold_count))));
  }
  std::vector<Fold> folds;
  for (auto next = cutoffs.begin(); next != cutoffs.end();) {
    const double start = *next++;
    Fold& fold = folds.emplace_back(
        SplitRowsByPredicate(times.size(), [&](size_t row) { return times[row] >= start; }));
    if (next != cutoffs.end())
      std::erase_if(fold.held_out, [&](size_t row) { return times[row] >= *next; });
  }
  return folds;
}

Fold MakeTemporalHoldoutFold(std::span<const double> times, double fraction) {
  const double start = FindTimeCutoff(SortTimes(times), 1 - fraction);
  return SplitRowsByPredicate(times.size(), [&](size_t row) { return times[row] >= start; });
}

void RestrictToScoredRows(const std::vector<bool>& is_scored, Labels& labels) {
  if (!std::ranges::contains(is_scored, true)) return;
  for (size_t c = 0; c < labels.weights.columns(); ++c) {
    const double scored_fraction =
        ComputeWeightedMean(labels.AsView().SliceColumns(c, 1),
                            [&](size_t row, size_t /*c*/) -> bool { return is_scored[row]; });
    for (size_t row = 0; row < is_scored.size(); ++row) {
      labels.weights(row, c) *=
          is_scored[row] ? static_cast<float>(DivideOrZero(1, scored_fraction)) : 0;
    }
  }
}

std::vector<bool> FindHeldOutRows(std::span<const Fold> folds, size_t row_count) {
  std::vector<bool> is_held_out(row_count);
  for (const Fold& fold : folds) {
    for (const size_t row : fold.held_out)
      is_held_out[row] = is_held_out[row] || fold.is_scoring_fold;
  }
  return is_held_out;
}

}  // namespace adagrow
