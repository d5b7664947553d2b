// The connection of a worker or parameter server to the chief.
#pragma once

#include <condition_variable>
#include <deque>

#include "cluster/parameter_server.h"
#include "cluster/protocol.h"
#include "cluster/rendezvous.h"

namespace adagrow {

class ChiefClient {
 public:
  explicit ChiefClient(const Rendezvous& rendezvous) : rendezvous_(rendezvous) {}
  ChiefClient(const ChiefClient&) = delete;
  ChiefClient& operator=(const ChiefClient&) = delete;
  ~ChiefClient();

  /// Blocks until connected to the chief. Returns false if `should_continue` returns false or the
  /// job has ended. Throws after the job's `join_timeout`.
  [[nodiscard]] bool Join(const WaitPredicate& should_continue);

  /// Sends `event` to the chief. Thread-safe.
  void Send(WorkerEvent event);
  /// Sends `error` to the chief, and waits up to 1 s for the chief to close the connection.
  void ReportFailure(const std::exception& error);

  /// Whether a command or the final job status is pending.
  [[nodiscard]] bool has_pending_message() const { return has_pending_message_; }
  /// Blocks until has_pending_message() or until `timeout` has elapsed.
  void WaitForMessage(Seconds timeout);
  /// Removes and returns the oldest command. A RoundCommand discards all commands before it.
  [[nodiscard]] std::optional<ChiefCommand> PopCommand();
  /// Set once the job has ended or the chief is disconnected.
  [[nodiscard]] std::optional<JobStatus> job_status() const;

  /// Null until the chief has placed variables on this task.
  [[nodiscard]] ParameterServer* server() const { return has_server_ ? server_.get() : nullptr; }

 private:
  void ReceiveCommands();
  void SetJobStatus(JobStatus status);

  const Rendezvous& rendezvous_;
  std::shared_ptr<Channel> channel_;
  std::unique_ptr<ParameterServer> server_;
  std::atomic<bool> has_server_ = false;
  mutable std::mutex mutex_;
  std::condition_variable state_changed_;
  std::deque<ChiefCommand> commands_;
  std::optional<JobStatus> job_status_;
  std::atomic<bool> has_pending_message_ = false;
  std::jthread receiver_thread_;
};

}  // namespace adagrow
