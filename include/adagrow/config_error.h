// The exception for invalid runtime configuration.
#pragma once

#include <string>
#include <utility>

#include "adagrow/error.h"

namespace adagrow {

/// An invalid RunConfig, TF_CONFIG, device or time value, with a machine-readable error code.
class ConfigError : public InputError {
 public:
  ConfigError(std::string kind, const std::string& message)
      : InputError(message), kind_(std::move(kind)) {}

  /// The error code, such as "no_chief" or "invalid:keep_checkpoint_max". See
  /// docs/reference/runtime.md.
  [[nodiscard]] const std::string& kind() const { return kind_; }

 private:
  std::string kind_;
};

}  // namespace adagrow
