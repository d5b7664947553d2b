#include "support/cgroup.h"

#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

#include "support/digits.h"

namespace adagrow {
namespace {

using CgroupPath = std::filesystem::path;

/// Returns the path of the process's cgroup in the v1 hierarchy of `controller`, or in the v2
/// hierarchy if `controller` is empty. A line of `membership_file` is ID:CONTROLLERS:PATH.
CgroupPath ReadCgroupPath(const CgroupPath& membership_file, const std::string& controller) {
  std::ifstream file(membership_file);
  for (std::string id, controllers, path; std::getline(file, id, ':') &&
                                          std::getline(file, controllers, ':') &&
                                          std::getline(file, path);) {
    if (("," + controllers + ",").contains("," + controller + ",")) return path;
  }
  return {};
}

/// Returns `mount_point` and the directories below it down to that of the cgroup `path`. A
/// container may mount its own cgroup as the root, so that directory is the longest existing suffix
/// of `path`.
std::vector<CgroupPath> ListCgroupDirectories(const CgroupPath& mount_point,
                                              const CgroupPath& path) {
  const CgroupPath relative_path = path.relative_path();
  for (auto first = relative_path.begin(); first != relative_path.end(); ++first) {
    std::vector<CgroupPath> directories = {mount_point};
    for (auto name = first; name != relative_path.end(); ++name)
      directories.push_back(directories.back() / *name);
    if (std::error_code ignored; std::filesystem::is_directory(directories.back(), ignored))
      return directories;
  }
  return {mount_point};
}

/// Returns the field at `field_index` of `file`; nullopt if it is absent, or "max" or -1 (no
/// limit).
std::optional<size_t> ReadCgroupValue(const CgroupPath& file, size_t field_index = 0) {
  std::ifstream stream(file);
  std::string field;
  for (size_t i = 0; i <= field_index; ++i) {
    if (!(stream >> field)) return {};
  }
  return ParseDigits<size_t>(field);
}

std::optional<size_t> ConvertQuotaToCpuCount(std::optional<size_t> quota,
                                             std::optional<size_t> period) {
  if (!quota || !period || *period == 0) return {};
  return std::max<size_t>(1, (*quota / *period) + (*quota % *period > 0 ? 1 : 0));
}

void LowerLimit(std::optional<size_t>& limit, std::optional<size_t> value) {
  if (value) limit = std::min(limit.value_or(*value), *value);
}

}  // namespace

CgroupLimits ReadCgroupLimits(const std::filesystem::path& root_directory) {
  const auto list_directories = [&](const std::string& controller) {
    return ListCgroupDirectories(root_directory / "sys/fs/cgroup" / controller,
                                 ReadCgroupPath(root_directory / "proc/self/cgroup", controller));
  };
  CgroupLimits limits;
  for (const CgroupPath& directory : list_directories("")) {
    LowerLimit(limits.cpu_count, ConvertQuotaToCpuCount(ReadCgroupValue(directory / "cpu.max"),
                                                        ReadCgroupValue(directory / "cpu.max", 1)));
    LowerLimit(limits.memory_bytes, ReadCgroupValue(directory / "memory.max"));
  }
  for (const CgroupPath& directory : list_directories("cpu")) {
    LowerLimit(limits.cpu_count,
               ConvertQuotaToCpuCount(ReadCgroupValue(directory / "cpu.cfs_quota_us"),
                                      ReadCgroupValue(directory / "cpu.cfs_period_us")));
  }
  for (const CgroupPath& directory : list_directories("memory"))
    LowerLimit(limits.memory_bytes, ReadCgroupValue(directory / "memory.limit_in_bytes"));
  return limits;
}

const CgroupLimits& GetCgroupLimits() {
  static const CgroupLimits limits = ReadCgroupLimits("/");
  return limits;
}

}  // namespace adagrow
