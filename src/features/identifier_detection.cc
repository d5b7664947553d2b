#include "features/identifier_detection.h"

#include <algorithm>
#include <cmath>

#include "support/text.h"

namespace adagrow {
namespace {

bool IsOneOf(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::contains(words, word);
}

bool IsIdentifierName(std::string_view name) {
  for (const std::string_view suffix : {"ID", "Id", "Number", "No"}) {
    if (name.ends_with(suffix) && name.size() > suffix.size() &&
        ToLowerAscii(name[name.size() - suffix.size() - 1]) ==
            name[name.size() - suffix.size() - 1]) {
      return true;  // customerID, EmployeeNumber
    }
  }
  const std::string folded = FoldCase(name);
  const std::string_view word = std::string_view(folded).substr(folded.find_last_of("_ .-") + 1);
  if (word.ends_with("id")) {  // Such as userid, excluding English words.
    return !word.ends_with("paid") && !IsOneOf(word, {"acid", "aid", "bid", "fluid", "grid",
                                                      "lipid", "liquid", "mid", "solid", "valid"});
  }
  return folded.starts_with("unnamed") ||
         IsOneOf(word, {"idx", "no", "nr", "number", "key", "#", "row"});
}

/// Whether `folded` is a name that pandas or R generates for an index column.
bool IsGeneratedIndexName(const std::string& folded) {
  return folded.starts_with("__index_level_") || folded.starts_with("unnamed: 0") ||
         IsOneOf(folded, {"unnamed_1", "...1", "level_0", "rownames", "row.names"});
}

/// Whether at least 90% of `values` exceed their predecessor, as in an index with a few restarts.
bool IsMostlyIncreasing(const std::vector<double>& values) {
  size_t increase_count = 0;
  for (size_t i = 1; i < values.size(); ++i) increase_count += values[i] > values[i - 1] ? 1 : 0;
  return increase_count * 10 >= values.size() * 9;
}

/// Whether the column has zero-padded codes, such as the postcode 02134. A single such cell among
/// numbers is treated as a typo.
bool HasZeroPaddedCodes(const Column& column, const ParsedCells& numbers) {
  size_t count = 0;
  for (size_t row = 0; column.is_text() && row < column.size(); ++row) {
    const std::string_view cell = column.GetText(row);
    if (cell.size() > 2 && cell[0] == '0' &&
        cell.find_first_not_of("0123456789") == std::string::npos)
      ++count;
  }
  return count >= 2 && count * 100 >= numbers.valid_count && AreAllIntegers(numbers.values);
}

/// Whether the cells are integers above 2^53 whose last digits are significant: they repeat, or
/// collide when converted to double. Nanosecond timestamps, which end in zeros, are excluded.
bool AreLongCodes(const Column& column, const ParsedCells& numbers) {
  constexpr double kMaxExactInteger = 0x1p53;
  size_t count = 0;
  for (size_t row = 0; column.is_text() && row < column.size(); ++row) {
    if (std::abs(numbers.values[row]) < kMaxExactInteger || std::isnan(numbers.values[row]))
      continue;
    const std::string_view cell = column.GetText(row);
    const bool is_all_digits = cell.find_first_not_of("0123456789", 1) == std::string::npos;
    count += is_all_digits && !cell.ends_with("000") ? 1 : 0;
  }
  if (count * 2 <= numbers.valid_count) return false;
  return CountDistinctValues(numbers.values, numbers.valid_count) * 10 < numbers.valid_count * 9;
}

}  // namespace

bool IsIdColumnName(std::string_view name) {
  return IsIdentifierName(name) && FoldCase(name).ends_with("id");
}

std::optional<std::string_view> DetectIdentifier(const Table& table, const Column& column,
                                                 const ParsedCells& numbers) {
  const std::string folded = FoldCase(column.name());
  const bool is_generated = IsGeneratedIndexName(folded);
  // R names an unnamed first column X. If there is also a column Y, or X is the only feature, X is
  // treated as a measurement.
  const bool is_r_index = IsOneOf(column.name(), {"X", "X.1"}) && table.columns().size() > 2 &&
                          &column <= &table.columns()[1] &&
                          table.FindColumns({{"Y"}}).front() == nullptr;
  const bool is_index = is_generated || is_r_index || IsOneOf(folded, {"index", "rowid", "row_id"});
  if ((!is_index && !IsIdentifierName(column.name())) || !AreAllIntegers(numbers.values)) return {};
  const size_t distinct_count = CountDistinctValues(numbers.values, column.size());
  if (distinct_count == numbers.valid_count && distinct_count * 2 > column.size()) {
    return "identifier: unique integers";
  }
  const bool is_shuffled =
      is_generated && distinct_count > 20 && distinct_count * 10 >= column.size();
  if (is_shuffled || (is_index && IsMostlyIncreasing(numbers.values)))
    return "identifier: row index";
  return {};
}

std::optional<std::string> DetectCategoricalCodes(const Column& column,
                                                  const ParsedCells& numbers) {
  if (AreLongCodes(column, numbers))
    return "codes with more digits than a 64-bit float can represent";
  if (HasZeroPaddedCodes(column, numbers)) return "codes with leading zeros";
  return {};
}

}  // namespace adagrow
