#include "support/text.h"

#include <fmt/format.h>
#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace adagrow {
namespace {

constexpr size_t kMaxQuotedBytes = 80;

bool IsAsciiWhitespace(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

/// Whether `code_point` is a bidirectional control, which reorders the text displayed after it.
bool IsBidiControl(unsigned code_point) {
  return (code_point >= 0x202a && code_point <= 0x202e) ||
         (code_point >= 0x2066 && code_point <= 0x2069);
}

size_t ComputeEditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::ranges::iota(row, 0);
  for (const char character : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t substitution_cost = diagonal + (character == b[j] ? 0 : 1);
      diagonal =
          std::exchange(row[j + 1], std::min({substitution_cost, row[j] + 1, row[j + 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string_view TrimSlowPath(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\u00a0";
  while (!text.empty() && (IsAsciiWhitespace(text.front()) || text.starts_with(kNoBreakSpace))) {
    text.remove_prefix(IsAsciiWhitespace(text.front()) ? 1 : kNoBreakSpace.size());
  }
  while (!text.empty() && (IsAsciiWhitespace(text.back()) || text.ends_with(kNoBreakSpace))) {
    text.remove_suffix(IsAsciiWhitespace(text.back()) ? 1 : kNoBreakSpace.size());
  }
  return text;
}

std::string FoldCase(std::string_view text) {
  std::string folded;
  icu::StringByteSink<std::string> sink(&folded);
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* normalizer = icu::Normalizer2::getNFKCCasefoldInstance(status);
  normalizer->normalizeUTF8(0, text, sink, nullptr, status);
  return folded;
}

std::string MakePrintable(std::string_view text) {
  std::string escaped;
  for (size_t i = 0; i < text.size(); ++i) {
    const std::string_view rest = text.substr(i);
    const auto get_byte = [&](size_t k) {
      return static_cast<unsigned char>(k < rest.size() ? rest[k] : 0);
    };
    const unsigned code_point =
        ((get_byte(0) & 0xfU) << 12) | ((get_byte(1) & 0x3fU) << 6) | (get_byte(2) & 0x3fU);
    if (get_byte(0) < 0x20) {
      escaped += get_byte(0) == '\n' ? "\\n" : fmt::format("\\x{:02x}", get_byte(0));
    } else if (get_byte(0) == 0x7f) {  // The remaining cases use JSON escapes to keep JSON valid.
      escaped += "\\u007f";
    } else if (get_byte(0) == 0xc2 && get_byte(1) >= 0x80 && get_byte(1) < 0xa0) {
      escaped += fmt::format("\\u{:04x}", get_byte(1));
      ++i;
    } else if (get_byte(0) == 0xe2 && IsBidiControl(code_point)) {
      escaped += fmt::format("\\u{:04x}", code_point);
      i += 2;
    } else {
      escaped += text[i];
    }
  }
  return escaped;
}

std::string Quote(std::string_view text) {
  if (text.size() <= kMaxQuotedBytes) return fmt::format("'{}'", MakePrintable(text));
  size_t end = kMaxQuotedBytes;
  // Skips UTF-8 continuation bytes, so that no code point is split.
  while (end > 0 && (static_cast<unsigned char>(text[end]) & 0xc0U) == 0x80) --end;
  return fmt::format("'{}...'", MakePrintable(text.substr(0, end)));
}

std::string QuoteList(std::span<const std::string> texts, size_t max_count) {
  std::string list;
  for (const std::string& text : texts.first(std::min(max_count, texts.size()))) {
    list += (list.empty() ? "" : ", ") + Quote(text);
  }
  return texts.size() > max_count ? fmt::format("{} and {} more", list, texts.size() - max_count)
                                  : list;
}

std::string FormatSuggestion(std::string_view text, std::span<const std::string> candidates) {
  const std::string folded = FoldCase(text.substr(0, kMaxQuotedBytes));
  size_t min_distance = (folded.size() + 5) / 3;
  std::string suggestion;
  for (const std::string& name : candidates) {
    const size_t distance = ComputeEditDistance(folded, FoldCase(name.substr(0, kMaxQuotedBytes)));
    if (distance < std::min(min_distance, folded.size())) {
      min_distance = distance;
      suggestion = fmt::format("; did you mean {}?", Quote(name));
    }
  }
  return suggestion;
}

std::string FormatCount(size_t count, std::string_view noun) {
  const std::string_view plural = noun.ends_with('s') ? "es" : "s";
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : plural);
}

}  // namespace adagrow
