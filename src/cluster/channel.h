// A point-to-point message channel between two tasks.
#pragma once

#include <mutex>

#include "cluster/message.h"
#include "cluster/transport.h"

namespace adagrow {

/// Delivers messages in order. Send and Receive return false once the peer is disconnected.
class Channel {
 public:
  Channel(std::unique_ptr<ProcessGroup> process_group, size_t peer_rank)
      : process_group_(std::move(process_group)), peer_rank_(peer_rank) {}

  /// Blocks until the peer receives `message`. Thread-safe.
  bool Send(Message& message);
  /// Not thread-safe. Throws if the message's length exceeds limits::kMaxMessageBytes.
  [[nodiscard]] bool Receive(Message& message);
  void Abort() { process_group_->Abort(); }

 private:
  std::unique_ptr<ProcessGroup> process_group_;
  size_t peer_rank_;
  std::mutex send_mutex_;
};

}  // namespace adagrow
