#include "support/memory.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>

#include "support/cgroup.h"

namespace adagrow {

size_t GetMemoryLimit() {
  auto limit = static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit resource_limit{}; getrlimit(resource, &resource_limit) == 0)
      limit = std::min<size_t>(limit, resource_limit.rlim_cur);
  }
  return std::min(limit, GetCgroupLimits().memory_bytes.value_or(limit));
}

void AdviseHugePages([[maybe_unused]] void* memory, [[maybe_unused]] size_t byte_count) {
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePageBytes = size_t{2} << 20;
  const size_t alignment_offset = -reinterpret_cast<uintptr_t>(memory) % kHugePageBytes;
  if (byte_count < 2 * kHugePageBytes) return;
  madvise(static_cast<char*>(memory) + alignment_offset,
          (byte_count - alignment_offset) / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
#endif
}

}  // namespace adagrow
