// Injection-safe HTML: markup comes from literal format strings, whose text arguments are escaped.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <type_traits>

#include "support/text.h"

namespace adagrow {

/// HTML that is already escaped.
struct Markup {
  Markup& operator+=(const Markup& other) {
    html += other.html;
    return *this;
  }

  std::string html;
};

/// Escapes text for HTML. Numbers and Markup pass through unchanged.
template <class T>
[[nodiscard]] auto EscapeHtml(const T& value) {
  if constexpr (std::is_same_v<T, Markup>) {
    return std::string_view(value.html);
  } else if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else {
    std::string escaped;
    for (const char c : MakePrintable(value)) {
      const bool needs_escape = std::string_view("&<>\"'").contains(c);
      escaped += needs_escape ? fmt::format("&#{};", int{c}) : std::string(1, c);
    }
    return escaped;
  }
}

template <class... Args>
[[nodiscard]] Markup FormatHtml(
    fmt::format_string<decltype(EscapeHtml(std::declval<Args>()))...> format, const Args&... args) {
  return {fmt::format(format, EscapeHtml(args)...)};
}

}  // namespace adagrow
