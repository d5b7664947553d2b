#include "cluster/chief_client.h"

namespace adagrow {

ChiefClient::~ChiefClient() {
  if (channel_) channel_->Abort();
}

bool ChiefClient::Join(const WaitPredicate& should_continue) {
  const JobStatusWatcher watcher(rendezvous_.job());
  channel_ = rendezvous_.ConnectToEndpoint(kChiefEndpoint, [&] {
    if (std::optional<JobStatus> status = watcher.Poll()) {
      rendezvous_.job().ConsumeJobStatus();
      SetJobStatus(*std::move(status));
    }
    if (has_pending_message_) return false;
    watcher.ThrowIfJoinTimedOut();
    return should_continue();
  });
  if (!channel_) return false;
  receiver_thread_ = std::jthread([this] { ReceiveCommands(); });
  Send(Handshake::FromJob(rendezvous_.job()));
  return true;
}

void ChiefClient::ReceiveCommands() {
  const Job& job = rendezvous_.job();
  std::optional<JobStatus> status;
  try {
    for (Message message; !status && channel_->Receive(message);) {
      ChiefCommand command = DecodeChiefCommand(message);
      if (auto* final_status = std::get_if<JobStatus>(&command)) {
        status = std::move(*final_status);
      } else if (std::holds_alternative<StartServerCommand>(command)) {
        if (!server_) server_ = std::make_unique<ParameterServer>(rendezvous_);
        has_server_ = true;
      } else {
        const std::scoped_lock lock(mutex_);
        if (std::holds_alternative<RoundCommand>(command)) commands_.clear();
        commands_.push_back(std::move(command));
        has_pending_message_ = true;
        state_changed_.notify_all();
      }
    }
    if (!status) status = job.ConsumeStatusAfterChiefLoss();
  } catch (const std::exception& error) {
    status = JobStatus::FromException(error);
  }
  channel_->Abort();
  SetJobStatus(status.value_or(JobStatus{}));
}

void ChiefClient::SetJobStatus(JobStatus status) {
  const std::scoped_lock lock(mutex_);
  job_status_ = std::move(status);
  commands_.clear();
  has_pending_message_ = true;
  state_changed_.notify_all();
}

void ChiefClient::Send(WorkerEvent event) {
  Message message = EncodeMessage(std::move(event));
  if (channel_) channel_->Send(message);
}

void ChiefClient::ReportFailure(const std::exception& error) {
  Send(JobStatus::FromException(error));
  std::unique_lock lock(mutex_);
  state_changed_.wait_for(lock, std::chrono::seconds(1), [&] { return job_status_ || !channel_; });
}

void ChiefClient::WaitForMessage(Seconds timeout) {
  std::unique_lock lock(mutex_);
  state_changed_.wait_for(lock, timeout, [&] { return has_pending_message_.load(); });
}

std::optional<ChiefCommand> ChiefClient::PopCommand() {
  const std::scoped_lock lock(mutex_);
  if (commands_.empty()) return {};
  ChiefCommand command = std::move(commands_.front());
  commands_.pop_front();
  has_pending_message_ = !commands_.empty();
  return command;
}

std::optional<JobStatus> ChiefClient::job_status() const {
  const std::scoped_lock lock(mutex_);
  return job_status_;
}

}  // namespace adagrow
