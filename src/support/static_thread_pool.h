// A thread pool with a fixed assignment of tasks to threads.
#pragma once

#include <barrier>
#include <exception>
#include <functional>
#include <thread>
#include <vector>

namespace adagrow {

/// Persistent threads that repeatedly run the same few short tasks. A task always runs on the same
/// thread, so its data stays in one core's cache.
class StaticThreadPool {
 public:
  /// `task` receives an index below `task_count`. `thread_count` includes the calling thread.
  StaticThreadPool(size_t task_count, size_t thread_count, std::function<void(size_t)> task);
  ~StaticThreadPool();
  StaticThreadPool(const StaticThreadPool&) = delete;
  StaticThreadPool& operator=(const StaticThreadPool&) = delete;

  /// Runs every task once. Rethrows the exception of the failed task with the lowest index.
  void Run();

 private:
  void RunAssignedTasks(size_t thread_index);

  std::function<void(size_t)> task_;
  std::vector<std::exception_ptr> exceptions_;
  size_t thread_count_;
  bool is_stopping_ = false;
  std::barrier<> barrier_;
  std::vector<std::jthread> workers_;
};

}  // namespace adagrow
