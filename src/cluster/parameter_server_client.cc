#include "cluster/parameter_server_client.h"

#include <fmt/format.h>

namespace adagrow {

ServerUnavailableError::ServerUnavailableError(const std::string& task, bool is_lost)
    : std::runtime_error(
          fmt::format("{}, which holds variables, is lost; restart the job to resume from its "
                      "last checkpoint",
                      task)),
      is_disconnected_(is_lost) {}

void ParameterServerClient::Send() {
  if (channel_ && !channel_->Send(request)) throw ServerUnavailableError(task_);
}

void ParameterServerClient::Receive() {
  if (!channel_) local_server_->HandleRequest(request, reply);
  if (channel_ && !channel_->Receive(reply)) throw ServerUnavailableError(task_);
  if (reply.Read<uint8_t>() == 0) throw ServerUnavailableError(task_, false);
}

ParameterServerClient& ParameterServerClientPool::GetOrConnect(
    const std::string& task, ParameterServer* local_server, const WaitPredicate& should_continue) {
  if (const auto found = clients_.find(task); found != clients_.end()) return found->second;
  const bool is_local = task == rendezvous_.job().task();
  auto channel = is_local ? nullptr
                          : rendezvous_.ConnectToEndpoint(ParameterServer::GetEndpointName(task),
                                                          should_continue);
  if (is_local ? local_server == nullptr : !channel) throw ServerUnavailableError(task);
  return clients_.try_emplace(task, task, std::move(channel), local_server).first->second;
}

}  // namespace adagrow
