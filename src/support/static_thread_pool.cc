#include "support/static_thread_pool.h"

#include <algorithm>
#include <utility>

namespace adagrow {

StaticThreadPool::StaticThreadPool(size_t task_count, size_t thread_count,
                                   std::function<void(size_t)> task)
    : task_(std::move(task)),
      exceptions_(task_count),
      thread_count_(std::max<size_t>(1, std::min(task_count, thread_count))),
      barrier_(static_cast<std::ptrdiff_t>(thread_count_)) {
  for (size_t thread_index = 1; thread_index < thread_count_; ++thread_index) {
    workers_.emplace_back([this, thread_index] {
      for (barrier_.arrive_and_wait(); !is_stopping_; barrier_.arrive_and_wait()) {
        RunAssignedTasks(thread_index);
        barrier_.arrive_and_wait();
      }
    });
  }
}

StaticThreadPool::~StaticThreadPool() {
  is_stopping_ = true;
  barrier_.arrive_and_wait();
}

void StaticThreadPool::RunAssignedTasks(size_t thread_index) {
  for (size_t i = thread_index; i < exceptions_.size(); i += thread_count_) {
    exceptions_[i] = nullptr;
    try {
      task_(i);
    } catch (...) {
      exceptions_[i] = std::current_exception();
    }
  }
}

void StaticThreadPool::Run() {
  if (thread_count_ > 1) barrier_.arrive_and_wait();
  RunAssignedTasks(0);
  if (thread_count_ > 1) barrier_.arrive_and_wait();
  for (const std::exception_ptr& exception : exceptions_) {
    if (exception) std::rethrow_exception(exception);
  }
}

}  // namespace adagrow
