// Holdout and cross-validation splits: stratified, grouped or time-ordered.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "adagrow/diagnostics.h"
#include "adagrow/examples.h"
#include "features/letter_case.h"
#include "options/data_options.h"

namespace adagrow {

/// Returns a group id per row. Each row with an empty cell forms a separate group.
[[nodiscard]] std::vector<double> ReadGroupIds(const Column& column,
                                               std::optional<CaseMatching> case_matching = {});

/// Maps `groups` to consecutive ids that start at 0.
[[nodiscard]] std::vector<uint32_t> RenumberGroups(std::span<const double> groups);

/// Selects held-out rows: at random, by `options.group`, or chronologically by `options.time`. Each
/// `strata` argument has one value per row that SplitHoldout has not removed.
class DataSplitter {
 public:
  /// Reads the group or time column, if `options` names one.
  DataSplitter(const Table& table, const DataOptions& options,
               std::optional<CaseMatching> group_matching = {});

  /// If rows would be held out at random, keeps the duplicates among `examples` together.
  void GroupDuplicates(const Examples& examples);

  /// Holds out about `fraction` of the rows. Later calls see only the remaining rows.
  [[nodiscard]] Fold SplitHoldout(std::span<const float> strata, double fraction);

  /// Returns up to `fold_count` scoring folds, followed by the final folds if the split is by time.
  [[nodiscard]] std::vector<Fold> CreateFolds(std::span<const float> strata,
                                              size_t fold_count) const;

  [[nodiscard]] ValidationScheme scheme() const { return scheme_; }

  /// Returns each row's group or set of duplicates. Empty for other schemes.
  [[nodiscard]] std::vector<uint32_t> GetGroups() const;

  /// Each row's time or group id. Empty if rows are held out at random.
  [[nodiscard]] std::span<const double> keys() const { return keys_; }

 private:
  /// Counts the distinct keys, up to `max_count`. Throws an InputError if there are fewer than 2.
  [[nodiscard]] size_t CountDistinctKeys(size_t max_count) const;

  uint64_t seed_;
  ValidationScheme scheme_ = ValidationScheme::kRandom;
  std::string option_description_;  ///< The flag and its value, for error messages.
  std::vector<double> keys_;
};

}  // namespace adagrow
