// A parallel loop with deterministic error reporting.
#pragma once

#include <cstddef>
#include <functional>

namespace adagrow {

/// Returns `requested_count`, or if that is 0 the minimum of the CPUs in the affinity mask, the
/// cgroup's CPU quota and the environment variable OMP_NUM_THREADS.
[[nodiscard]] size_t ResolveThreadCount(size_t requested_count);

/// Calls `task(i)` for each i in [0, `task_count`), starting the calls in order, on up to
/// `thread_count` threads including the calling one. After an exception no further task starts. The
/// exception of the lowest i is rethrown, so the error does not depend on `thread_count`.
void ParallelFor(size_t task_count, size_t thread_count, const std::function<void(size_t)>& task);

}  // namespace adagrow
