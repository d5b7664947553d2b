// The base name of a path.
#pragma once

#include <filesystem>
#include <string>

namespace adagrow {

/// Returns the last component of the normalized absolute `path`, so `.` and `model/` have one too.
[[nodiscard]] inline std::string GetBaseName(const std::filesystem::path& path) {
  return (std::filesystem::absolute(path) / "").lexically_normal().parent_path().filename();
}

}  // namespace adagrow
