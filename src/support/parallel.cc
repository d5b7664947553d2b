#include "support/parallel.h"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "support/cgroup.h"
#include "support/digits.h"
#include "support/text.h"

namespace adagrow {
namespace {

/// Returns the first value of OMP_NUM_THREADS, or nullopt unless it is a positive integer. OpenMP
/// reads the variable only when it is loaded, which may be before the host program sets it.
std::optional<size_t> ReadOmpThreadCount() {
  const char* const variable = std::getenv("OMP_NUM_THREADS");  // NOLINT(concurrency-mt-unsafe)
  const std::string_view list = variable != nullptr ? variable : "";
  const auto count = ParseDigits<size_t>(Trim(list.substr(0, list.find(','))));
  return count == 0U ? std::nullopt : count;
}

}  // namespace

size_t ResolveThreadCount(size_t requested_count) {
  if (requested_count > 0) return requested_count;
  // Unlike std::thread::hardware_concurrency, this respects the affinity mask on every platform.
  const auto cpu_count = static_cast<size_t>(omp_get_num_procs());
  return std::min({cpu_count, GetCgroupLimits().cpu_count.value_or(cpu_count),
                   ReadOmpThreadCount().value_or(cpu_count)});
}

void ParallelFor(size_t task_count, size_t thread_count, const std::function<void(size_t)>& task) {
  std::atomic<size_t> next_task = 0;
  std::mutex mutex;
  std::exception_ptr first_exception;
  size_t failed_task = task_count;
  const auto run_tasks = [&] {
    for (size_t i = next_task++; i < task_count; i = next_task++) {
      try {
        task(i);
      } catch (...) {
        next_task = task_count;
        const std::scoped_lock lock(mutex);
        if (i < failed_task) {
          failed_task = i;
          first_exception = std::current_exception();
        }
      }
    }
  };
  {
    std::vector<std::jthread> workers;
    for (size_t i = 1; i < std::min(thread_count, task_count); ++i) workers.emplace_back(run_tasks);
    run_tasks();
  }
  if (first_exception) std::rethrow_exception(first_exception);
}

}  // namespace adagrow
