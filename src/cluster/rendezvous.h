// Rendezvous through the shared file system. A listening task creates a directory for its endpoint,
// and each client creates a subdirectory in it to set up its Gloo connection.
#pragma once

#include <atomic>
#include <list>
#include <thread>

#include "cluster/channel.h"
#include "cluster/job.h"

namespace adagrow {

class Rendezvous {
 public:
  /// Throws an InputError if this build lacks Gloo, or the task's host is not a local address.
  explicit Rendezvous(const Job& job);

  [[nodiscard]] const Job& job() const { return job_; }

  /// Blocks until a task listens on `endpoint`. Returns null if `should_continue` returns false.
  /// Throws if the listener responds through the file system but is unreachable over the network.
  [[nodiscard]] std::shared_ptr<Channel> ConnectToEndpoint(
      const std::string& endpoint, const WaitPredicate& should_continue) const;
  /// Joins the process group `group_id`. Returns null on failure or if `should_continue` cancels.
  [[nodiscard]] std::unique_ptr<ProcessGroup> CreateProcessGroup(
      size_t group_id, size_t rank, size_t world_size, const WaitPredicate& should_continue) const;

 private:
  friend class ConnectionListener;

  [[nodiscard]] std::unique_ptr<ProcessGroup> ConnectRanks(
      const std::filesystem::path& directory, size_t rank, size_t world_size,
      const WaitPredicate& should_continue) const;

  const Job& job_;
  std::unique_ptr<Transport> transport_;
};

/// Accepts connections and handles each on a separate thread. The destructor aborts them all.
class ConnectionListener {
 public:
  /// The channel is aborted when the handler returns or throws.
  using Handler = std::function<void(const std::shared_ptr<Channel>&)>;

  ConnectionListener(const Rendezvous& rendezvous, const std::string& endpoint, Handler handler);

 private:
  struct Connection {
    std::filesystem::path directory;
    std::atomic<bool> is_closed = false;
    std::jthread thread;
  };

  void AcceptConnections(const std::stop_token& stop_token);
  void ServeConnection(const std::filesystem::path& directory,
                       const std::stop_token& stop_token) const;

  const Rendezvous& rendezvous_;
  std::filesystem::path directory_;
  Handler handler_;
  std::list<Connection> connections_;
  std::jthread accept_thread_;  ///< Declared last, so that it is joined first.
};

}  // namespace adagrow
