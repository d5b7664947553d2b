// Normalizes and bounds user-supplied JSON before it is parsed.
#pragma once

#include <exception>
#include <string>
#include <string_view>

namespace adagrow {

struct NormalizedJson {
  std::string text;
  size_t value_count = 0;  ///< Approximate, and known before the parser allocates any value.
};

/// Replaces NaN by null and ±Infinity by the strings "inf" and "-inf". Python and TensorFlow
/// Serving write these non-standard literals. Throws InputError if the nesting depth exceeds
/// limits::kMaxNestingDepth.
[[nodiscard]] NormalizedJson NormalizeJson(std::string_view text);

/// Returns the size in bytes of the object at the start of `text`, or 0 if it is incomplete.
[[nodiscard]] size_t GetJsonObjectSize(std::string_view text);

/// Returns the JSON parser's `error` as short printable text for an error message.
[[nodiscard]] std::string FormatJsonError(const std::exception& error);

}  // namespace adagrow
