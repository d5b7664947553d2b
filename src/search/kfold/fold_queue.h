// Schedules the fold training tasks of a k-fold iteration.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "search/iteration_trainer.h"
#include "search/kfold/fit_fold.h"

namespace adagrow {

[[nodiscard]] FoldTask MakeFoldTask(const IterationPlan& plan, const FoldRequest& request);

/// Runs an iteration's (builder, fold) tasks in the background: first the folds needed for pruning,
/// then the rest, each in descending order of cost. A task's seed depends only on its builder index
/// and fold index, so the thread count changes no result.
class FoldQueue {
 public:
  /// Loads the stored results of finished tasks. `plan` must outlive the queue.
  explicit FoldQueue(const IterationPlan& plan);

  [[nodiscard]] size_t size() const { return tasks_.size(); }

  /// Waits until the first `task_count` tasks have ended, and rethrows any task's exception.
  /// Returns false, with no task left running, if `should_cancel` returned true.
  bool WaitForTasks(size_t task_count);

  /// Whether the builder's first folds have finished with a gain below `pruning_min_gain`.
  [[nodiscard]] bool ShouldPrune(size_t builder_index) const;
  [[nodiscard]] size_t pruning_fold_count() const { return pruning_fold_count_; }

  /// Returns null unless the task has finished and is among the first `task_count` tasks.
  [[nodiscard]] const FoldResult* FindResult(size_t builder_index, size_t fold_index,
                                             size_t task_count = SIZE_MAX) const;
  [[nodiscard]] const FoldResult* GetResult(size_t task_index) const;

 private:
  struct Task {
    size_t builder_index = 0;
    size_t fold_index = 0;
    double cost_flops = 0;
    double remaining_cost_flops = 0;  ///< The cost of this task and all later tasks.
    std::shared_ptr<const FoldResult> result;
    bool has_ended =
        false;  ///< Also true if the task was skipped as unnecessary or for lack of time.
  };

  [[nodiscard]] FoldTask ToFoldTask(const Task& task) const;
  [[nodiscard]] std::string GetStorageKey(const Task& task) const;
  [[nodiscard]] bool IsUnnecessary(const Task& task) const;
  [[nodiscard]] bool HasInsufficientTime(const Task& task) const;
  void LoadResult(Task& task) const;
  [[nodiscard]] std::optional<FoldResult> FitTask(size_t task_index);
  void RunTask(size_t task_index, const std::stop_token& stop_token);
  void RunAllTasks(const std::stop_token& stop_token);
  [[nodiscard]] double ComputeProgress() const;

  const IterationPlan& plan_;
  size_t pruning_fold_count_;
  std::vector<Task> tasks_;
  std::deque<std::atomic<double>> progress_;
  std::vector<std::stop_source> stop_sources_;  ///< Each cancels the running tasks of one builder.
  mutable std::mutex mutex_;
  std::condition_variable state_changed_;
  std::exception_ptr exception_;
  std::jthread runner_thread_;  ///< Declared last, so that it is cancelled and joined first.
};

}  // namespace adagrow
