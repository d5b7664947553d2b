// Throws InputError with a format string.
#pragma once

#include <fmt/format.h>

#include <utility>

#include "adagrow/error.h"

namespace adagrow {

/// Throws an InputError with a formatted message.
template <class... Args>
[[noreturn]] void ThrowInputError(fmt::format_string<Args...> format, Args&&... args) {
  throw InputError(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace adagrow
