// Cross-validation folds and holdout splits: stratified, grouped and time-ordered.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "adagrow/examples.h"

namespace adagrow {

/// Holds each row out of exactly one of `fold_count` folds, stratified by class or by the range of
/// a numeric label. Requires 2 <= fold_count <= the number of rows, or of `small_groups` if they
/// are set, which then stay together.
[[nodiscard]] std::vector<Fold> MakeFolds(std::span<const float> labels, size_t fold_count,
                                          uint64_t seed,
                                          std::span<const uint32_t> small_groups = {});

/// Returns each row's partition among `count`. Sorts the `groups` by their first row's label and
/// assigns them round-robin, which balances the partitions if the groups are small. Empty `groups`
/// make each row its own group.
[[nodiscard]] std::vector<size_t> PartitionSmallGroups(std::span<const float> labels,
                                                       std::span<const uint32_t> groups,
                                                       size_t count, uint64_t seed);

/// Holds out about `fraction` of the rows, stratified likewise: at least one row, and never all.
[[nodiscard]] Fold MakeHoldoutFold(std::span<const float> labels, double fraction, uint64_t seed);

/// Like MakeFolds and MakeHoldoutFold, but keeps each group's rows together and balances sizes and
/// labels as far as the groups allow. `groups` holds each row's group index, counted from 0.
/// Requires at least `fold_count` groups, or 2 for a holdout.
[[nodiscard]] std::vector<Fold> MakeGroupFolds(std::span<const float> labels,
                                               std::span<const uint32_t> groups, size_t fold_count,
                                               uint64_t seed);
[[nodiscard]] Fold MakeGroupHoldoutFold(std::span<const float> labels,
                                        std::span<const uint32_t> groups, double fraction,
                                        uint64_t seed);

/// Splits the later half of the rows into up to `fold_count` periods. Each fold holds out one
/// period and trains on all earlier rows. Rows with equal times stay together. Requires at least 2
/// distinct values in `times`.
[[nodiscard]] std::vector<Fold> MakeTimeSeriesFolds(std::span<const double> times,
                                                    size_t fold_count);
/// Holds out the latest rows: about `fraction` of all rows.
[[nodiscard]] Fold MakeTemporalHoldoutFold(std::span<const double> times, double fraction);

/// Sets the weights of the rows that are not `is_scored` to 0, and scales up the others, so that
/// the loss of a batch keeps its scale. Does nothing if no row is scored.
void RestrictToScoredRows(const std::vector<bool>& is_scored, Labels& labels);

/// Returns, for each row, whether a scoring fold holds it out.
[[nodiscard]] std::vector<bool> FindHeldOutRows(std::span<const Fold> folds, size_t row_count);

}  // namespace adagrow
