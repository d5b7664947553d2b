#include "cluster/worker_registry.h"

#include <fmt/format.h>

#include <ranges>
#include <utility>

#include "support/scope_guard.h"
#include "support/text.h"

namespace adagrow {
namespace {

constexpr size_t kMaxWorkerThreads = 1024;

bool SendCommand(Channel& channel, ChiefCommand command) {
  Message message = EncodeMessage(std::move(command));
  return channel.Send(message);
}

}  // namespace

WorkerRegistry::WorkerRegistry(const Rendezvous& rendezvous, size_t local_thread_count)
    : job_(rendezvous.job()), free_local_thread_count_(local_thread_count) {
  listener_.emplace(rendezvous, kChiefEndpoint,
                    [this](const std::shared_ptr<Channel>& channel) { HandleConnection(channel); });
}

void WorkerRegistry::HandleConnection(const std::shared_ptr<Channel>& channel) {
  Message message;
  if (!channel->Receive(message)) return;
  const std::shared_ptr<Task> task =
      HandleHandshake(std::get<Handshake>(DecodeWorkerEvent(message)), channel);
  if (!task) {
    std::ignore = channel->Receive(message);  // The task disconnects after reading the rejection.
    return;
  }
  const ScopeGuard unregister([&] {
    const std::scoped_lock lock(mutex_);
    task->is_disconnected = true;
    tasks_.erase(task->name);
    if (task->is_admitted) {
      changes_.log_messages.push_back(task->name + " was lost");
      ++version_;
      has_pending_changes_ = true;
    }
    state_changed_.notify_all();
  });
  while (channel->Receive(message)) HandleEvent(*task, DecodeWorkerEvent(message));
}

std::shared_ptr<WorkerRegistry::Task> WorkerRegistry::HandleHandshake(
    const Handshake& handshake, const std::shared_ptr<Channel>& channel) {
  const Handshake expected = Handshake::FromJob(job_);
  const std::string name = MakePrintable(handshake.task);
  const std::scoped_lock lock(mutex_);
  if (job_status_) {
    SendCommand(*channel, *job_status_);
  } else if (handshake.version != expected.version) {
    RejectTask(name, *channel,
               fmt::format("is adagrow {}, but the chief is adagrow {}", Quote(handshake.version),
                           expected.version));
  } else if (handshake.expected_tasks != expected.expected_tasks) {
    RejectTask(name, *channel,
               fmt::format("expects the tasks {}, but the chief expects {}",
                           Quote(handshake.expected_tasks), Quote(expected.expected_tasks)));
  } else if (tasks_.contains(name)) {
    RejectTask(name, *channel, "has the same task name as another process");
  } else {
    return tasks_[name] = std::make_shared<Task>(Task{.name = name, .channel = channel});
  }
  return nullptr;
}

void WorkerRegistry::RejectTask(const std::string& name, Channel& channel,
                                const std::string& reason) {
  const JobStatus status{JobStatus::Kind::kInvalidInput,
                         fmt::format("{} {}; start every task with the same version, cluster, data "
                                     "and settings, and a unique task index",
                                     name, reason)};
  SendCommand(channel, status);
  if (!has_admitted_all_ && !startup_failure_) startup_failure_ = status;
  changes_.log_messages.push_back(fmt::format("{} was rejected: it {}", name, reason));
  has_pending_changes_ = true;
}

void WorkerRegistry::HandleEvent(Task& task, WorkerEvent event) {
  const std::scoped_lock lock(mutex_);
  if (auto* ready = std::get_if<ReadyEvent>(&event)) {
    task.ready = std::move(*ready);
    has_pending_changes_ = true;
  } else if (auto* done = std::get_if<FoldResultEvent>(&event)) {
    if (task.fold_results.contains(done->request_id))
      task.fold_results[done->request_id] = std::move(done->result);
  } else if (const auto* progress = std::get_if<RoundProgress>(&event)) {
    const auto tracked = progress_.find(task.name);
    if (tracked != progress_.end() && tracked->second.round_id == progress->round_id)
      tracked->second = *progress;
  } else if (const auto* status = std::get_if<JobStatus>(&event)) {
    const std::string reason = MakePrintable(status->reason);
    if (status->kind == JobStatus::Kind::kDone) {
      changes_.stop_reason = fmt::format("{} (on {}, which serves variables)", reason, task.name);
    } else {
      changes_.log_messages.push_back(fmt::format("{} has failed: {}", task.name, reason));
      if (!has_admitted_all_ && !startup_failure_)
        startup_failure_ = {status->kind, changes_.log_messages.back()};
    }
    has_pending_changes_ = true;
    // A failed task waits for the disconnection as an acknowledgment.
    if (status->kind != JobStatus::Kind::kDone) task.channel->Abort();
  }
  state_changed_.notify_all();
}

WorkerRegistry::Changes WorkerRegistry::AdmitReadyTasks(
    const ProvenanceComparator& compare_provenance) {
  if (!has_pending_changes_.exchange(false)) return {};
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, task] : tasks_) {
    if (!task->ready || task->is_admitted) continue;
    const bool is_worker = std::ranges::contains(job_.workers(), name);
    if (const std::string difference = is_worker ? compare_provenance(task->ready->provenance) : "";
        !difference.empty()) {
      RejectTask(name, *task->channel, "differs from the chief, which has " + difference);
      task->ready.reset();
      continue;
    }
    task->is_admitted = true;
    if (is_worker)
      worker_thread_counts_[name] = std::min(task->ready->thread_count, kMaxWorkerThreads);
    if (has_admitted_all_) changes_.log_messages.push_back(name + " has joined");
    ++version_;
  }
  if (startup_failure_) startup_failure_->ThrowIfFailed();
  has_admitted_all_ = has_admitted_all_ || GetMissingTasks().empty();
  state_changed_.notify_all();
  return std::exchange(changes_, {});
}

std::shared_ptr<WorkerRegistry::Task> WorkerRegistry::FindAdmittedTask(
    const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = tasks_.find(name);
  return found != tasks_.end() && found->second->is_admitted ? found->second : nullptr;
}

bool WorkerRegistry::IsAdmitted(const std::string& task) const {
  return FindAdmittedTask(task) != nullptr;
}

std::vector<std::string> WorkerRegistry::GetMissingTasks() const {
  std::vector<std::string> missing = job_.GetFollowerTasks();
  std::erase_if(missing, [&](const std::string& task) { return IsAdmitted(task); });
  return missing;
}

std::vector<std::string> WorkerRegistry::GetAdmittedWorkers() const {
  std::vector<std::string> workers = job_.workers();
  std::erase_if(workers, [&](const std::string& task) { return !IsAdmitted(task); });
  return workers;
}

void WorkerRegistry::TrackProgress(const std::vector<std::string>& workers,
                                   RoundProgress initial_progress) {
  const std::scoped_lock lock(mutex_);
  progress_.clear();
  for (const std::string& worker : workers) progress_[worker] = initial_progress;
}

bool WorkerRegistry::IsAnyWorkerBusy() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(progress_, [](const auto& entry) { return !entry.second.is_idle; });
}

uint64_t WorkerRegistry::GetMinRowsRead() const {
  const std::scoped_lock lock(mutex_);
  uint64_t min_rows_read = UINT64_MAX;
  for (const RoundProgress& progress : std::views::values(progress_))
    min_rows_read = std::min(min_rows_read, progress.rows_read);
  return min_rows_read;
}

void WorkerRegistry::Send(const std::string& task, const ChiefCommand& command) const {
  if (const auto found = FindAdmittedTask(task)) SendCommand(*found->channel, command);
}

size_t WorkerRegistry::CountWorkerThreads() const {
  const std::scoped_lock lock(mutex_);
  size_t total = 0;
  for (const size_t thread_count : std::views::values(worker_thread_counts_)) total += thread_count;
  return total;
}

std::shared_ptr<WorkerRegistry::Task> WorkerRegistry::FindAvailableWorker() const {
  for (const auto& [name, thread_count] : worker_thread_counts_) {
    if (auto task = FindAdmittedTask(name); task && task->fold_results.size() < thread_count)
      return task;
  }
  return nullptr;
}

std::optional<std::string> WorkerRegistry::DispatchFold(
    TrainFoldCommand command, const std::stop_token& stop_token,
    const std::function<void()>& train_locally) {
  const auto start = std::chrono::steady_clock::now();
  const double time_limit_seconds = command.time_limit_seconds;
  std::unique_lock lock(mutex_);
  while (state_changed_.wait(lock, stop_token, [&] {
    return free_local_thread_count_ > 0 || FindAvailableWorker();
  }) && !stop_token.stop_requested()) {
    if (free_local_thread_count_ > 0) {
      --free_local_thread_count_;
      lock.unlock();
      const ScopeGuard release([&] {
        lock.lock();
        ++free_local_thread_count_;
        state_changed_.notify_all();
      });
      train_locally();
      return {};
    }
    const std::shared_ptr<Task> worker = FindAvailableWorker();
    command.request_id = ++last_request_id_;
    command.time_limit_seconds =
        time_limit_seconds - Seconds(std::chrono::steady_clock::now() - start).count();
    const std::optional<std::string>& pending_result = worker->fold_results[command.request_id];
    lock.unlock();
    SendCommand(*worker->channel, command);
    lock.lock();
    state_changed_.wait(lock, stop_token,
                        [&] { return pending_result || worker->is_disconnected; });
    std::optional<std::string> result =
        std::move(worker->fold_results.extract(command.request_id).mapped());
    state_changed_.notify_all();
    if (result) return result;
    lock.unlock();
    SendCommand(*worker->channel, CancelFoldCommand{command.request_id});
    lock.lock();
  }
  return {};
}

void WorkerRegistry::ShutDown(const JobStatus& status) {
  std::unique_lock lock(mutex_);
  job_status_ = status;
  const auto connected_tasks = tasks_;
  lock.unlock();
  {
    // One thread for each task, so that a network partition delays neither the rest nor the chief.
    std::vector<std::jthread> senders;
    for (const auto& task : std::views::values(connected_tasks))
      senders.emplace_back([&] { SendCommand(*task->channel, status); });
    lock.lock();
    state_changed_.wait_for(lock, std::chrono::seconds(1), [&] { return tasks_.empty(); });
    for (const std::string& name : job_.GetFollowerTasks()) {
      if (!connected_tasks.contains(name) || tasks_.contains(name))
        job_.WriteJobStatus(name, status);
    }
    lock.unlock();
    listener_.reset();
  }
}

}  // namespace adagrow
