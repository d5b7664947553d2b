// A worker's clients of the parameter servers.
#pragma once

#include <stdexcept>

#include "cluster/parameter_server.h"

namespace adagrow {

/// A parameter server is disconnected, or has advanced to another iteration.
class ServerUnavailableError : public std::runtime_error {
 public:
  explicit ServerUnavailableError(const std::string& task, bool is_lost = true);

  [[nodiscard]] bool is_disconnected() const { return is_disconnected_; }

 private:
  bool is_disconnected_;
};

/// Sends one request at a time to one server, which may be in this process.
class ParameterServerClient {
 public:
  ParameterServerClient(std::string task, std::shared_ptr<Channel> channel,
                        ParameterServer* local_server)
      : task_(std::move(task)), channel_(std::move(channel)), local_server_(local_server) {}

  /// Resets `request` to a header, and returns it for the caller to append entries.
  Message& BeginRequest(VariableRequestKind kind, size_t iteration) {
    return request.Clear().Write(kind).Write(iteration);
  }
  /// Separate, so that requests to several servers overlap. Both throw ServerUnavailableError.
  void Send();
  void Receive();

  Message request;
  Message reply;

 private:
  std::string task_;
  std::shared_ptr<Channel> channel_;
  ParameterServer* local_server_;
};

class ParameterServerClientPool {
 public:
  explicit ParameterServerClientPool(const Rendezvous& rendezvous) : rendezvous_(rendezvous) {}

  /// Connects to `task` on first use. `local_server` is this task's server, or null. Throws
  /// ServerUnavailableError if `should_continue` returns false before the connection is made.
  [[nodiscard]] ParameterServerClient& GetOrConnect(const std::string& task,
                                                    ParameterServer* local_server,
                                                    const WaitPredicate& should_continue);
  /// Closes all connections. Call it after a failure, which may have left replies unread.
  void Clear() { clients_.clear(); }

 private:
  const Rendezvous& rendezvous_;
  std::map<std::string, ParameterServerClient> clients_;
};

}  // namespace adagrow
