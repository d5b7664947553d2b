// Maps categorical values and class names to indices, accepting equivalent representations.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "features/cell_parser.h"
#include "features/letter_case.h"

namespace adagrow {

/// Returns one text for all formats of a local date or time: 18:00 and 18:00:00.000, or 2024-01-31
/// and 2024-01-31T00:00:00. Returns nullopt for any other cell, and if the date order matters.
[[nodiscard]] std::optional<std::string> FormatCanonicalTime(std::string_view cell);

/// Whether the values with two indices must stay distinct, although they are spellings of one word.
using DistinctnessTest = std::function<bool(size_t, size_t)>;

/// Merges equivalent representations of a value into the most frequent one: 1 and 1.00, true and 1
/// if all values are Boolean, and the case variants that `matching` and `are_distinct` allow. Codes
/// of one or two letters, such as a and A, stay distinct. `matching` is inferred if unset.
[[nodiscard]] DistinctCells MergeEquivalentValues(DistinctCells distinct,
                                                  std::optional<CaseMatching> matching = {},
                                                  const DistinctnessTest& are_distinct = nullptr);

/// The known values of a categorical column, or the classes of a label.
class Vocabulary {
 public:
  Vocabulary() = default;
  explicit Vocabulary(std::vector<std::string> entries,
                      CaseMatching case_matching = CaseMatching::kWords);

  [[nodiscard]] CaseMatching case_matching() const { return case_matching_; }
  [[nodiscard]] const std::vector<std::string>& entries() const { return entries_; }
  [[nodiscard]] size_t size() const { return entries_.size(); }

  /// Returns the index of the entry that equals `cell`. Falls back to the first entry that matches
  /// under `case_matching()`, as a number with either decimal mark (007 and 7), as a date or time,
  /// as a missing-value token, or as a Boolean if the entries are one true and one false value.
  [[nodiscard]] std::optional<size_t> Find(std::string_view cell) const;

 private:
  [[nodiscard]] bool IsCaseCompatible(std::string_view cell, size_t index) const;

  std::vector<std::string> entries_;
  CaseMatching case_matching_ = CaseMatching::kWords;
  std::unordered_multimap<std::string, size_t> strict_indices_;
  std::unordered_map<std::string, size_t> loose_indices_;
  std::unordered_map<bool, size_t> boolean_indices_;
};

}  // namespace adagrow
