#include "features/vocabulary.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "features/time_of_day.h"
#include "support/text.h"
#include "table/number_parser.h"

namespace adagrow {
namespace {

/// A value is compared with this many of its most frequent case variants, to bound the time.
constexpr size_t kMaxComparedCaseVariants = 16;

/// If `cell` is an integer, returns it without its all-zero fraction. Exactly three zeros may
/// follow a thousands separator, as in 1.000, so that form returns nullopt.
std::optional<std::string_view> NormalizeIntegerText(std::string_view cell) {
  const size_t sign_length = cell.starts_with('-') ? 1 : 0;
  const size_t mark_index =
      std::min(cell.find_first_not_of("0123456789", sign_length), cell.size());
  if (mark_index == sign_length) return {};
  const std::string_view digits = cell.substr(sign_length, mark_index - sign_length);
  if (const std::string_view fraction = cell.substr(mark_index); !fraction.empty()) {
    const bool is_zero_fraction = fraction.find_first_of(".,") == 0 &&
                                  fraction.find_first_not_of('0', 1) == std::string::npos;
    if (!is_zero_fraction || (fraction.size() == 4 && digits.size() <= 3 && digits != "0"))
      return {};
  }
  return digits == "0" ? digits : cell.substr(0, mark_index);
}

std::string MakeStrictKey(std::string_view cell) {
  if (const auto integer = NormalizeIntegerText(cell)) return std::string(*integer);
  const std::string folded = FoldCase(cell);
  return cell.size() > 2 || folded == "no" ? folded : std::string(cell);
}

std::string MakeLooseKey(std::string_view cell, DecimalMark mark) {
  if (IsMissingToken(cell)) return "";
  // Longer identifiers would collide when converted to double. 15 digits hide a rounding error.
  const auto number = ParseNumber(cell, mark);
  if (number && std::abs(*number) < 1e15) return fmt::format("{:.15g}", *number + 0.0);
  if (auto time = FormatCanonicalTime(cell)) return *std::move(time);
  return FoldCase(cell.ends_with('.') ? cell.substr(0, cell.size() - 1) : cell);
}

/// Whether the missing-value `token` could also be a valid category, as None and - can.
bool IsPlausibleCategory(std::string_view token) {
  return !token.empty() &&
         (token.find_first_of("nN") == std::string::npos || FoldCase(token) == "none");
}

/// Whether `values` contains only true, false, 1 and 0, as when files of two formats are joined.
bool AreAllBooleanLiterals(const std::vector<std::string>& values) {
  return std::ranges::all_of(values, [](const std::string& value) {
    const auto keys = {"true", "false", "1", "0"};
    return IsMissingToken(value) || std::ranges::contains(keys, MakeStrictKey(value));
  });
}

/// Returns, for each value, the index of the most frequent value that it is equivalent to.
std::vector<size_t> FindRepresentatives(const DistinctCells& distinct, CaseMatching matching,
                                        const DistinctnessTest& are_distinct) {
  const std::vector<std::string>& values = distinct.values;
  absl::flat_hash_map<std::string, size_t> first_indices;
  first_indices.reserve(values.size());
  std::map<size_t, std::vector<size_t>> groups;  // Of the keys that have several values.
  const bool is_boolean_column = AreAllBooleanLiterals(values);
  for (size_t i = 0; i < values.size(); ++i) {
    std::string key = MakeStrictKey(values[i]);
    if (const auto boolean = ParseBoolean(key); boolean && is_boolean_column)
      key = *boolean ? "1" : "0";
    if (const size_t first = first_indices.try_emplace(std::move(key), i).first->second; first != i)
      groups.try_emplace(first, 1, first).first->second.push_back(i);
  }
  const auto are_equivalent = [&](size_t a, size_t b) {
    if (NormalizeIntegerText(values[a]) || AreSameValue(values[a], values[b], CaseMatching::kNone))
      return true;
    return AreSameValue(values[a], values[b], matching) && !(are_distinct && are_distinct(a, b));
  };
  std::vector<size_t> representatives(values.size());
  std::ranges::iota(representatives, 0);
  for (auto& [first, group] : groups) {
    std::ranges::stable_sort(group, std::greater{}, [&](size_t i) { return distinct.counts[i]; });
    std::vector<size_t> kept;
    for (const size_t i : group) {
      const auto match = std::ranges::find_if(kept, [&](size_t k) { return are_equivalent(i, k); });
      if (match != kept.end()) {
        representatives[i] = *match;
      } else if (kept.size() < kMaxComparedCaseVariants) {
        kept.push_back(i);
      }
    }
  }
  return representatives;
}

}  // namespace

std::optional<std::string> FormatCanonicalTime(std::string_view cell) {
  if (cell.find_first_of(":-/. ") == std::string::npos) return {};
  if (const auto seconds = ParseTimeOfDay(cell)) return fmt::format("time {}", *seconds);
  const auto days = ParseDate(cell, DateOrder::kDayFirst);
  const auto month_first_days = ParseDate(cell, DateOrder::kMonthFirst);
  if ((!days && !month_first_days) || (days && month_first_days && days != month_first_days))
    return {};
  return fmt::format("date {}", days.value_or(month_first_days.value_or(0)));
}

DistinctCells MergeEquivalentValues(DistinctCells distinct, std::optional<CaseMatching> matching,
                                    const DistinctnessTest& are_distinct) {
  const std::vector<size_t> representatives = FindRepresentatives(
      distinct, matching ? *matching : InferCaseMatching(distinct.values), are_distinct);
  DistinctCells merged;
  std::vector<std::optional<uint32_t>> new_codes(representatives.size());
  for (size_t i = 0; i < representatives.size(); ++i) {
    std::optional<uint32_t>& code = new_codes[representatives[i]];
    if (!code) {
      code = static_cast<uint32_t>(merged.values.size());
      merged.values.push_back(std::move(distinct.values[representatives[i]]));
      merged.counts.push_back(0);
    }
    merged.counts[*code] += distinct.counts[i];
  }
  merged.codes = std::move(distinct.codes);
  if (merged.values.size() == representatives.size()) return merged;
  for (uint32_t& code : merged.codes) code = new_codes[representatives[code]].value_or(0);
  return merged;
}

Vocabulary::Vocabulary(std::vector<std::string> entries, CaseMatching case_matching)
    : entries_(std::move(entries)), case_matching_(case_matching) {
  size_t non_missing_count = 0;
  for (size_t i = 0; i < entries_.size(); ++i) {
    const std::string key = MakeStrictKey(Trim(entries_[i]));
    strict_indices_.emplace(key, i);
    const auto [loose_entry, inserted] =
        loose_indices_.emplace(MakeLooseKey(entries_[i], DecimalMark::kPoint), i);
    if (!loose_entry->first.empty()) {
      ++non_missing_count;
    } else if (IsPlausibleCategory(entries_[loose_entry->second]) &&
               !IsPlausibleCategory(entries_[i])) {
      loose_entry->second = i;
    }
    if (const auto boolean = ParseBoolean(key)) boolean_indices_.emplace(*boolean, i);
  }
  if (non_missing_count != 2 || boolean_indices_.size() != 2) boolean_indices_.clear();
  for (size_t i = 0; i < entries_.size(); ++i) {
    loose_indices_.emplace(MakeLooseKey(entries_[i], DecimalMark::kComma), i);
  }
}

bool Vocabulary::IsCaseCompatible(std::string_view cell, size_t index) const {
  const std::string_view entry = Trim(entries_[index]);
  return !std::ranges::equal(cell, entry, {}, ToLowerAscii, ToLowerAscii) ||
         AreSameValue(cell, entry, case_matching_);
}

std::optional<size_t> Vocabulary::Find(std::string_view cell) const {
  const std::string key = MakeStrictKey(Trim(cell));
  std::optional<size_t> first_match;
  for (auto [entry, end] = strict_indices_.equal_range(key); entry != end; ++entry) {
    const size_t index = entry->second;
    if (entries_[index] == cell) return index;
    if (index < first_match.value_or(size()) && IsCaseCompatible(Trim(cell), index))
      first_match = index;
  }
  if (first_match) return first_match;
  for (const DecimalMark mark : {DecimalMark::kPoint, DecimalMark::kComma}) {
    if (const auto entry = loose_indices_.find(MakeLooseKey(cell, mark));
        entry != loose_indices_.end() && IsCaseCompatible(cell, entry->second)) {
      return entry->second;
    }
  }
  if (const auto boolean = ParseBoolean(key); boolean && !boolean_indices_.empty())
    return boolean_indices_.at(*boolean);
  return {};
}

}  // namespace adagrow
