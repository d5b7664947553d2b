// The file whose presence marks a complete model directory or export.
#pragma once

#include <string_view>

namespace adagrow {

inline constexpr std::string_view kManifestName = "adagrow.json";

}  // namespace adagrow
