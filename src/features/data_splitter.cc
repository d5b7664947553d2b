#include "features/data_splitter.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "dataset/duplicate_rows.h"
#include "dataset/folds.h"
#include "features/cell_parser.h"
#include "features/time_column.h"
#include "features/vocabulary.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

/// A final fold holds out 1 / kFinalFoldDivisor of the rows.
constexpr size_t kFinalFoldDivisor = 10;

}  // namespace

std::vector<double> ReadGroupIds(const Column& column, std::optional<CaseMatching> case_matching) {
  if (!case_matching && column.type() == ColumnType::kDictionary)
    case_matching = CaseMatching::kNone;
  const DistinctCells distinct = MergeEquivalentValues(FindDistinctCells(column), case_matching);
  std::vector<double> groups;
  groups.reserve(column.size());
  for (size_t next_singleton_group = distinct.values.size(); const uint32_t code : distinct.codes) {
    groups.push_back(
        static_cast<double>(distinct.values[code].empty() ? next_singleton_group++ : code));
  }
  return groups;
}

std::vector<uint32_t> RenumberGroups(std::span<const double> groups) {
  std::unordered_map<double, uint32_t> group_ids;
  std::vector<uint32_t> dense_ids;
  for (const double group : groups)
    dense_ids.push_back(group_ids.try_emplace(group, group_ids.size()).first->second);
  return dense_ids;
}

DataSplitter::DataSplitter(const Table& table, const DataOptions& options,
                           std::optional<CaseMatching> group_matching)
    : seed_(options.seed) {
  if (!options.time.empty() && !options.group.empty()) {
    ThrowInputError(
        "--group conflicts with --time; set --time to forecast, or --group to predict for new "
        "groups");
  }
  if (!options.time.empty()) {
    scheme_ = ValidationScheme::kTime;
    option_description_ = "--time " + Quote(options.time);
    keys_ = ParseTimeColumn(table, table.RequireColumn(options.time, "named in --time"),
                            options.read.date_order);
  } else if (!options.group.empty()) {
    scheme_ = ValidationScheme::kGroup;
    option_description_ = "--group " + Quote(options.group);
    keys_ = ReadGroupIds(table.RequireColumn(options.group, "named in --group"), group_matching);
  }
}

void DataSplitter::GroupDuplicates(const Examples& examples) {
  if (scheme_ != ValidationScheme::kRandom) return;
  keys_.assign_range(GroupDuplicateRows(examples));
  if (keys_.empty()) return;
  scheme_ = ValidationScheme::kDistinctRows;
  option_description_ = "every column";
}

std::vector<uint32_t> DataSplitter::GetGroups() const {
  return scheme_ == ValidationScheme::kTime ? std::vector<uint32_t>() : RenumberGroups(keys_);
}

size_t DataSplitter::CountDistinctKeys(size_t max_count) const {
  const size_t count = CountDistinctValues(keys_, max_count);
  if (count < 2) {
    ThrowInputError(
        "{} has the same value in every training row, so no rows can be held out; choose another "
        "column, or reduce --holdout if it is set",
        option_description_);
  }
  return count;
}

Fold DataSplitter::SplitHoldout(std::span<const float> strata, double fraction) {
  if (keys_.empty()) return MakeHoldoutFold(strata, fraction, ~seed_);
  std::ignore = CountDistinctKeys(2);
  Fold split = scheme_ == ValidationScheme::kTime
                   ? MakeTemporalHoldoutFold(keys_, fraction)
                   : MakeGroupHoldoutFold(strata, RenumberGroups(keys_), fraction, ~seed_);
  for (size_t i = 0; const size_t row : split.training) keys_[i++] = keys_[row];
  keys_.resize(split.training.size());
  return split;
}

std::vector<Fold> DataSplitter::CreateFolds(std::span<const float> strata,
                                            size_t fold_count) const {
  if (keys_.empty()) return MakeFolds(strata, fold_count, seed_);
  const size_t key_count = CountDistinctKeys(fold_count);
  if (scheme_ == ValidationScheme::kDistinctRows)
    return MakeFolds(strata, key_count, seed_, GetGroups());
  if (scheme_ == ValidationScheme::kGroup)
    return MakeGroupFolds(strata, RenumberGroups(keys_), key_count, seed_);
  // Forward-chaining folds never train on the latest rows, which matter most to a forecast, so add
  // final folds that do.
  std::vector<Fold> folds = MakeTimeSeriesFolds(keys_, fold_count);
  std::vector<Fold> final_folds =
      MakeFolds(strata, std::min(kFinalFoldDivisor, strata.size()), seed_);
  final_folds.resize(std::clamp<size_t>(fold_count / 2, 2, final_folds.size()));
  for (Fold& fold : final_folds) folds.emplace_back(std::move(fold)).is_scoring_fold = false;
  return folds;
}

}  // namespace adagrow
