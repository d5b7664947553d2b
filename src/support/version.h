// The library's version.
#pragma once

namespace adagrow {

/// Returns the version string, such as "1.2.0".
[[nodiscard]] const char* GetVersion();

}  // namespace adagrow
