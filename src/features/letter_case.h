// Decides whether texts that differ in letter case are spellings of one word or distinct codes.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace adagrow {

/// Which values that differ only in letter case are equal.
enum class CaseMatching : uint8_t {
  kWords,  ///< Spellings of one word, as Oslo and OSLO are, but not aB3x and Ab3X.
  kNone,   ///< Only Booleans and missing-value tokens.
  kAll,
};
constexpr auto GetEnumNames(CaseMatching /*any*/) {
  return std::to_array<std::string_view>({"words", "none", "all"});
}

/// Whether each word of `text` is in lower case, in upper case or capitalized.
[[nodiscard]] bool HasRegularCase(std::string_view text);

/// Whether `text` mixes digits and letters of both cases as a random identifier does: aB3x, but not
/// iPhone12 or AB3X.
[[nodiscard]] bool IsMixedCaseCode(std::string_view text);

/// Returns kNone if over a quarter of the distinct `values` are mixed-case codes, else kWords.
[[nodiscard]] CaseMatching InferCaseMatching(std::span<const std::string> values);

/// Whether `a` and `b`, which are equal after FoldCase, are one value under `matching`. Texts that
/// differ only in their Unicode composition always are.
[[nodiscard]] bool AreSameValue(std::string_view a, std::string_view b, CaseMatching matching);

}  // namespace adagrow
