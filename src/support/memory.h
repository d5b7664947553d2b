// The process's memory limit, and allocation hints for the operating system.
#pragma once

#include <malloc.h>

#include <cstddef>

namespace adagrow {

/// Releases unused heap pages to the operating system.
inline void ReleaseFreeMemory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

/// Returns, in bytes, the minimum of physical memory, the resource limits and the cgroup limit.
[[nodiscard]] size_t GetMemoryLimit();

/// Requests transparent huge pages for `memory` that is accessed randomly. Call before first use.
void AdviseHugePages(void* memory, size_t byte_count);

/// Returns a vector of `size` copies of `value`, backed by huge pages if they are available.
template <class Vector>
[[nodiscard]] Vector MakeHugePageVector(size_t size, typename Vector::value_type value = {}) {
  Vector vector;
  vector.reserve(size);
  AdviseHugePages(vector.data(), size * sizeof value);
  vector.resize(size, value);
  return vector;
}

}  // namespace adagrow
