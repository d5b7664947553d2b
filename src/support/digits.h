// Strict parsing of unsigned decimal integers.
#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace adagrow {

/// Returns `nullopt` unless `text` consists only of decimal digits and its value fits `Integer`.
template <class Integer>
[[nodiscard]] std::optional<Integer> ParseDigits(std::string_view text) {
  Integer value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end() || text.starts_with('-')) return std::nullopt;
  return value;
}

}  // namespace adagrow
