// String trimming, case folding, and formatting of user text for messages.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace adagrow {

/// The out-of-line slow path of Trim.
[[nodiscard]] std::string_view TrimSlowPath(std::string_view text);

/// Removes white space, no-break spaces included, from both ends.
[[nodiscard]] inline std::string_view Trim(std::string_view text) {
  const auto is_graphic = [](char c) { return c > ' ' && c <= '~'; };
  return text.empty() || (is_graphic(text.front()) && is_graphic(text.back())) ? text
                                                                               : TrimSlowPath(text);
}

[[nodiscard]] constexpr char ToLowerAscii(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

/// Applies NFKC_Casefold, for comparisons that ignore case and Unicode composition.
[[nodiscard]] std::string FoldCase(std::string_view text);

/// Escapes control characters, so that a terminal displays them instead of interpreting them.
[[nodiscard]] std::string MakePrintable(std::string_view text);

/// Formats user text for a message: escaped, in single quotes, and truncated to 80 bytes.
[[nodiscard]] std::string Quote(std::string_view text);

/// Quotes and joins up to `max_count` of `texts`, as in "'a', 'b' and 3 more".
[[nodiscard]] std::string QuoteList(std::span<const std::string> texts, size_t max_count = 12);

/// Returns "; did you mean 'x'?" if a candidate is within a small edit distance of `text`, else "".
[[nodiscard]] std::string FormatSuggestion(std::string_view text,
                                           std::span<const std::string> candidates);

/// Formats `count` with the singular or plural of `noun`: "1 row", "2 rows".
[[nodiscard]] std::string FormatCount(size_t count, std::string_view noun);

}  // namespace adagrow
