#include "search/kfold/fold_queue.h"

#include <fmt/format.h>

#include <ranges>

#include "kernels/cost_model.h"
#include "kernels/random.h"
#include "search/kfold/fold_pruning.h"
#include "support/parallel.h"

namespace adagrow {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kDefaultFoldEpochs = 30;
constexpr size_t kDefaultFoldPatience = 10;

size_t CountTotalThreads(const ExecutionContext& context) {
  return context.thread_count +
         (context.get_remote_thread_count ? context.get_remote_thread_count() : 0);
}

/// Returns the deadline of a task that has `cost_fraction` of the remaining cost, allotting the
/// remaining time in proportion.
Clock::time_point ComputeTaskDeadline(double cost_fraction, const ExecutionContext& context) {
  const auto now = Clock::now();
  const double time_fraction =
      std::min(1.0, static_cast<double>(CountTotalThreads(context)) * cost_fraction);
  return now + std::chrono::duration_cast<Clock::duration>((context.deadline.value_or(now) - now) *
                                                           time_fraction);
}

}  // namespace

FoldTask MakeFoldTask(const IterationPlan& plan, const FoldRequest& request) {
  const Search& search = plan.search;
  const SubnetworkSpec& spec = plan.subnetwork_specs[request.builder_index];
  const TrainOpSpec& train_op = spec.train_op;
  return {.subnetwork_spec = spec,
          .problem = plan.problem,
          .fold_index = request.fold_index,
          .batch_size = train_op.batch_size.value_or(search.batch_size),
          .epochs = train_op.epochs.value_or(search.epochs.value_or(kDefaultFoldEpochs)),
          .patience =
              search.patience.candidate.value_or(train_op.patience.value_or(kDefaultFoldPatience)),
          .seed = DeriveSeed(plan.DeriveModelSeed(request.builder_index), request.fold_index),
          .deadline = request.deadline};
}

FoldQueue::FoldQueue(const IterationPlan& plan)
    : plan_(plan), pruning_fold_count_(CountFoldsBeforePruning(plan)) {
  for (size_t builder_index = 0; builder_index < plan.subnetwork_specs.size(); ++builder_index) {
    for (size_t fold_index = 0; fold_index < plan.problem.folds.size(); ++fold_index) {
      Task& task =
          tasks_.emplace_back(Task{.builder_index = builder_index, .fold_index = fold_index});
      task.cost_flops = 1 + ToFoldTask(task).EstimateCostFlops();
      LoadResult(task);
    }
  }
  std::ranges::stable_sort(tasks_, std::greater{}, [&](const Task& task) {
    return std::pair(task.fold_index < pruning_fold_count_, task.cost_flops);
  });
  double remaining_cost = 0;
  for (Task& task : std::views::reverse(tasks_))
    task.remaining_cost_flops = remaining_cost += task.cost_flops;
  for (const Task& task : tasks_) progress_.emplace_back(task.has_ended ? 1 : 0);
}

FoldTask FoldQueue::ToFoldTask(const Task& task) const {
  return MakeFoldTask(plan_, {task.builder_index, task.fold_index});
}

std::string FoldQueue::GetStorageKey(const Task& task) const {
  return fmt::format("{}/fold_{}", plan_.subnetwork_specs[task.builder_index].untrained->name,
                     task.fold_index);
}

void FoldQueue::LoadResult(Task& task) const {
  if (!plan_.context.load_task) return;
  const std::optional<Snapshot> stored = plan_.context.load_task(GetStorageKey(task));
  if (!stored) return;
  task.result = std::make_shared<FoldResult>(ToFoldTask(task), *stored);
  task.has_ended = true;
}

bool FoldQueue::ShouldPrune(size_t builder_index) const {
  double total_cost = 0;
  for (const Task& task : tasks_)
    total_cost += task.builder_index == builder_index ? task.cost_flops : 0;
  if (total_cost <= plan_.search.pruning_min_cost) return false;
  std::vector<const FoldResult*> results;
  for (size_t fold_index = 0; fold_index < pruning_fold_count_; ++fold_index) {
    if (results.emplace_back(FindResult(builder_index, fold_index)) == nullptr ||
        results.back()->has_diverged)
      return false;
  }
  return !results.empty() && EstimateBlendingGain(plan_, results) < plan_.search.pruning_min_gain;
}

/// True if an earlier fold diverged or the subnetwork is pruned. A task that started before that
/// was known is cancelled, and its result is ignored.
bool FoldQueue::IsUnnecessary(const Task& task) const {
  for (size_t fold_index = 0; fold_index < task.fold_index; ++fold_index) {
    const FoldResult* result = FindResult(task.builder_index, fold_index);
    if (result != nullptr && result->has_diverged) return true;
  }
  return task.fold_index >= pruning_fold_count_ && ShouldPrune(task.builder_index);
}

/// SGD can be shortened to any duration, but a Fitter (trees) has a setup cost before its first
/// round, so its task is skipped if the allotted time is far below its estimated duration.
bool FoldQueue::HasInsufficientTime(const Task& task) const {
  const ExecutionContext& context = plan_.context;
  if (!context.deadline || plan_.IsNewCandidateRequired()) return false;
  const auto uses_fitter = [&](const Task& other) {
    return plan_.subnetwork_specs[other.builder_index].train_op.fitter != nullptr;
  };
  const auto first_sgd_task = std::ranges::find_if_not(tasks_, uses_fitter);
  const bool has_only_fitters = first_sgd_task == tasks_.end();
  if (plan_.iteration_number == 0 && &task == (has_only_fitters ? tasks_.data() : &*first_sgd_task))
    return false;
  const std::chrono::duration<double, std::nano> min_duration(
      uses_fitter(task) ? task.cost_flops / kFlopPerNanosecond / 8 : 0);
  if (uses_fitter(task) && !has_only_fitters) {
    const std::scoped_lock lock(mutex_);
    const auto was_skipped = [&](const Task& other) {
      return other.builder_index == task.builder_index && other.has_ended && !other.result;
    };
    if (std::ranges::any_of(tasks_, was_skipped)) return true;
  }
  return Clock::now() + min_duration >=
         (has_only_fitters
              ? *context.deadline
              : ComputeTaskDeadline(task.cost_flops / task.remaining_cost_flops, context));
}

std::optional<FoldResult> FoldQueue::FitTask(size_t task_index) {
  const Task& task = tasks_[task_index];
  const ExecutionContext& context = plan_.context;
  FoldRequest request{task.builder_index, task.fold_index};
  if (context.deadline)
    request.deadline = ComputeTaskDeadline(task.cost_flops / task.remaining_cost_flops, context);
  const FoldTask fold_task = MakeFoldTask(plan_, request);
  const std::stop_token stop_token = stop_sources_[task.builder_index].get_token();
  std::optional<FoldResult> result;
  const auto train_locally = [&] {
    result = FitFold(fold_task, stop_token, progress_[task_index]);
  };
  if (!context.dispatch_fold) {
    train_locally();
  } else if (auto snapshot = context.dispatch_fold(fold_task.subnetwork_spec.untrained->name,
                                                   request, stop_token, train_locally)) {
    result.emplace(fold_task, *snapshot);
  }
  return result;
}

void FoldQueue::RunTask(size_t task_index, const std::stop_token& stop_token) {
  Task& task = tasks_[task_index];
  const ExecutionContext& context = plan_.context;
  const bool should_skip =
      !stop_token.stop_requested() && (IsUnnecessary(task) || HasInsufficientTime(task));
  std::unique_lock lock(mutex_);
  task.has_ended = task.has_ended || should_skip;
  if (!task.has_ended && !stop_token.stop_requested()) {
    lock.unlock();
    std::optional<FoldResult> result = FitTask(task_index);
    if (!result) {
      lock.lock();
      task.has_ended = !stop_token.stop_requested();
      state_changed_.notify_all();
      return;
    }
    if (context.store_task) context.store_task(GetStorageKey(task), result->Save());
    lock.lock();
    task.result = std::make_shared<FoldResult>(*std::move(result));
    task.has_ended = true;
  }
  if (task.has_ended) progress_[task_index] = 1;
  state_changed_.notify_all();
  lock.unlock();
  if (task.fold_index < pruning_fold_count_ && ShouldPrune(task.builder_index))
    stop_sources_[task.builder_index].request_stop();
}

void FoldQueue::RunAllTasks(const std::stop_token& stop_token) try {
  stop_sources_ = std::vector<std::stop_source>(plan_.subnetwork_specs.size());
  const std::stop_callback forward_stop(stop_token, [&] {
    std::ranges::for_each(stop_sources_, [](auto& source) { source.request_stop(); });
  });
  ParallelFor(tasks_.size(), CountTotalThreads(plan_.context),
              [&](size_t i) { RunTask(i, stop_token); });
} catch (...) {
  const std::scoped_lock lock(mutex_);
  exception_ = std::current_exception();
  state_changed_.notify_all();
}

bool FoldQueue::WaitForTasks(size_t task_count) {
  constexpr std::chrono::milliseconds kPollPeriod(100);
  const ExecutionContext& context = plan_.context;
  if (!runner_thread_.joinable())
    runner_thread_ =
        std::jthread([this](const std::stop_token& stop_token) { RunAllTasks(stop_token); });
  while (true) {
    if (context.on_progress) context.on_progress(ComputeProgress());
    std::unique_lock lock(mutex_);
    const bool is_ready = state_changed_.wait_for(lock, kPollPeriod, [&] {
      return exception_ ||
             std::ranges::all_of(std::span(tasks_).first(task_count), &Task::has_ended);
    });
    if (exception_) std::rethrow_exception(exception_);
    lock.unlock();
    if (is_ready) return true;
    if (context.should_cancel && context.should_cancel()) {
      runner_thread_ = {};
      return false;
    }
  }
}

double FoldQueue::ComputeProgress() const {
  double completed_cost = 0;
  for (size_t i = 0; i < tasks_.size(); ++i) completed_cost += progress_[i] * tasks_[i].cost_flops;
  return completed_cost / tasks_.front().remaining_cost_flops;
}

const FoldResult* FoldQueue::FindResult(size_t builder_index, size_t fold_index,
                                        size_t task_count) const {
  const auto task = std::ranges::find_if(tasks_, [&](auto& other) {
    return other.builder_index == builder_index && other.fold_index == fold_index;
  });
  const auto task_index = static_cast<size_t>(task - tasks_.begin());
  return task_index < task_count ? GetResult(task_index) : nullptr;
}

const FoldResult* FoldQueue::GetResult(size_t task_index) const {
  const std::scoped_lock lock(mutex_);
  return tasks_[task_index].result.get();
}

}  // namespace adagrow
