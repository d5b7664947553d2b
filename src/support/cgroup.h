// The limits that Linux control groups (v1 and v2) put on this process.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace adagrow {

/// Each limit is the minimum over the process's cgroup and its ancestors, and unset if none has it.
struct CgroupLimits {
  std::optional<size_t> cpu_count;  ///< The CPU quota over its period, rounded up.
  std::optional<size_t> memory_bytes;
};

/// Reads `proc/self/cgroup` and the hierarchies in `sys/fs/cgroup`, both under `root_directory`.
[[nodiscard]] CgroupLimits ReadCgroupLimits(const std::filesystem::path& root_directory);

/// Returns this process's limits, as they were at the first call.
[[nodiscard]] const CgroupLimits& GetCgroupLimits();

}  // namespace adagrow
