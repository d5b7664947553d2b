#include "support/cgroup.h"

#include <fstream>
#include <map>

#include "tests/unit/helpers.h"

namespace adagrow {
namespace {

/// Reads the limits of a mock tree. The keys of `files` are relative to /sys/fs/cgroup.
CgroupLimits ReadMockCgroupLimits(const std::string& membership,
                                  const std::map<std::string, std::string>& files) {
  const TemporaryDirectory root;
  const auto write_file = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  };
  write_file("proc/self/cgroup", membership);
  for (const auto& [name, text] : files) write_file("sys/fs/cgroup/" + name, text);
  return ReadCgroupLimits(root / "");
}

TEST(Cgroup, V2LimitIsTheMinimumAlongTheOwnPath) {
  const CgroupLimits limits =
      ReadMockCgroupLimits("0::/pods/pod:1/task", {{"pods/cpu.max", "800000 100000"},
                                                   {"pods/memory.max", "1000"},
                                                   {"pods/pod:1/cpu.max", "125000 50000"},
                                                   {"pods/pod:1/memory.max", "3000"},
                                                   {"pods/pod:1/task/cpu.max", "max 100000"},
                                                   {"pods/pod:1/task/memory.max", "max"},
                                                   {"pods/other/cpu.max", "100000 100000"},
                                                   {"pods/other/memory.max", "10"}});
  EXPECT_EQ(limits.cpu_count, 3U);
  EXPECT_EQ(limits.memory_bytes, 1000U);
}

TEST(Cgroup, V1ControllersHaveTheirOwnPaths) {
  const CgroupLimits limits = ReadMockCgroupLimits(
      "5:cpuset:/other\n4:memory:/slurm/job\n3:cpuacct,cpu:/batch/job\n1:name=systemd:/\n0::/",
      {{"cpu/cpu.cfs_quota_us", "-1"},
       {"cpu/cpu.cfs_period_us", "100000"},
       {"cpu/batch/cpu.cfs_quota_us", "200000"},
       {"cpu/batch/cpu.cfs_period_us", "100000"},
       {"cpu/batch/job/cpu.cfs_quota_us", "-1"},
       {"cpu/batch/job/cpu.cfs_period_us", "100000"},
       {"cpu/other/cpu.cfs_quota_us", "100000"},
       {"cpu/other/cpu.cfs_period_us", "100000"},
       {"memory/memory.limit_in_bytes", "9223372036854771712"},
       {"memory/slurm/job/memory.limit_in_bytes", "4096"}});
  EXPECT_EQ(limits.cpu_count, 2U);
  EXPECT_EQ(limits.memory_bytes, 4096U);
}

TEST(Cgroup, ContainerMayMountAnAncestorAsTheRoot) {
  const CgroupLimits limits = ReadMockCgroupLimits("2:memory:/docker/abc/step\n1:cpu:/docker/abc",
                                                   {{"cpu/cpu.cfs_quota_us", "20000"},
                                                    {"cpu/cpu.cfs_period_us", "100000"},
                                                    {"memory/memory.limit_in_bytes", "9000"},
                                                    {"memory/step/memory.limit_in_bytes", "5000"}});
  EXPECT_EQ(limits.cpu_count, 1U);
  EXPECT_EQ(limits.memory_bytes, 5000U);
}

TEST(Cgroup, AbsentOrMalformedFilesSetNoLimit) {
  for (const char* text : {"", "max 100000", "100000 0", "100000x", "-5 100000"}) {
    const CgroupLimits limits = ReadMockCgroupLimits("", {{"cpu.max", text}});
    EXPECT_EQ(limits.cpu_count, std::nullopt) << text;
    EXPECT_EQ(limits.memory_bytes, std::nullopt);
  }
}

}  // namespace
}  // namespace adagrow
