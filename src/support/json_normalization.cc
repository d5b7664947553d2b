#include "support/json_normalization.h"

#include <algorithm>
#include <array>

#include "adagrow/limits.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

constexpr auto kNonFiniteReplacements =
    std::to_array<std::pair<std::string_view, std::string_view>>(
        {{"NaN", "null"}, {"Nan", "null"}, {"Infinity", "\"inf\""}, {"-Infinity", "\"-inf\""}});

/// Returns the offset of the quote that closes the one at `offset`; >= `text.size()` if none does.
size_t FindClosingQuote(std::string_view text, size_t offset) {
  for (++offset; offset < text.size() && text[offset] != '"'; ++offset)
    offset += text[offset] == '\\' ? 1 : 0;
  return offset;
}

}  // namespace

NormalizedJson NormalizeJson(std::string_view text) {
  NormalizedJson normalized;
  size_t copied_bytes = 0;
  size_t depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      i = FindClosingQuote(text, i);
    } else if (c == ']' || c == '}') {
      depth -= depth > 0 ? 1 : 0;
    } else if (c == '[' || c == '{' || c == ',') {
      ++normalized.value_count;
      if (c != ',' && ++depth > limits::kMaxNestingDepth)
        ThrowInputError("the JSON is nested deeper than the limit of {} levels at byte {}",
                        limits::kMaxNestingDepth, i);
    } else if (c == 'N' || c == 'I' || (c == '-' && text.substr(i).starts_with("-I"))) {
      const auto* special = std::ranges::find_if(kNonFiniteReplacements, [&](const auto& entry) {
        return text.substr(i).starts_with(entry.first);
      });
      if (special == kNonFiniteReplacements.end()) continue;
      normalized.text.append(text.substr(copied_bytes, i - copied_bytes)).append(special->second);
      copied_bytes = i + special->first.size();
      i = copied_bytes - 1;
    }
  }
  normalized.text += text.substr(copied_bytes);
  return normalized;
}

size_t GetJsonObjectSize(std::string_view text) {
  for (size_t i = 0, depth = 0; i < text.size(); ++i) {
    if (text[i] == '"') {
      i = FindClosingQuote(text, i);
    } else if (text[i] == '{') {
      ++depth;
    } else if (text[i] == '}' && --depth == 0) {
      return i + 1;
    }
  }
  return 0;
}

std::string FormatJsonError(const std::exception& error) {
  std::string_view message = error.what();
  // Drops the parser's excerpt of the input, which may be long or invalid UTF-8.
  message = message.substr(0, message.find("; last read"));
  return MakePrintable(message.substr(message.find("] ") + 2, 200));
}

}  // namespace adagrow
