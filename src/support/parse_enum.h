// Parses the enumerations of adagrow/choices.h from their names.
#pragma once

#include <algorithm>
#include <span>
#include <string_view>

#include "adagrow/choices.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {

/// Throws an InputError that lists the valid `names` and suggests the one closest to `text`.
[[noreturn]] void ThrowUnknownEnumName(std::string_view text,
                                       std::span<const std::string_view> names);

/// Returns the enumerator named `text`, ignoring case. Throws InputError if there is none.
template <NamedEnum Enum>
[[nodiscard]] Enum ParseEnum(std::string_view text) {
  const auto names = GetEnumNames(Enum{});
  const auto found = std::ranges::find(names, FoldCase(text));
  if (found == names.end()) ThrowUnknownEnumName(text, names);
  return static_cast<Enum>(found - names.begin());
}

}  // namespace adagrow
