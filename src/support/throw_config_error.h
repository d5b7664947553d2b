// Throws ConfigError with a format string.
#pragma once

#include <fmt/format.h>

#include <utility>

#include "adagrow/config_error.h"

namespace adagrow {

/// Throws a ConfigError with the error code `kind` and a formatted message.
template <class... Args>
[[noreturn]] void ThrowConfigError(std::string kind, fmt::format_string<Args...> format,
                                   Args&&... args) {
  throw ConfigError(std::move(kind), fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace adagrow
