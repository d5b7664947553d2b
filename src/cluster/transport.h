// The interface to Gloo. A module implements it, which only a job of several tasks loads. No
// exception crosses this interface, because the module may use another C++ runtime.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>

namespace adagrow {

/// Polled every few milliseconds during a wait. Returning false cancels the wait.
using WaitPredicate = std::function<bool()>;

/// A fixed group of connected processes that monitor each other by heartbeats. Calls block without
/// a timeout. Once a process is disconnected, the current call and all later ones return false.
class ProcessGroup {
 public:
  virtual ~ProcessGroup() = default;

  [[nodiscard]] virtual bool Send(size_t peer_rank, std::span<const std::byte> bytes) = 0;
  /// The peer may send fewer bytes than `buffer` holds.
  [[nodiscard]] virtual bool Receive(size_t peer_rank, std::span<std::byte> buffer) = 0;
  /// Sums `values` over all ranks in place. The result is bit-identical in every process.
  [[nodiscard]] virtual bool AllReduceSum(std::span<float> values) = 0;
  /// `buffer` has one segment of `byte_counts[rank]` bytes for each rank. Each rank fills its
  /// segment before the call, and receives all the other segments.
  [[nodiscard]] virtual bool AllGather(std::span<std::byte> buffer,
                                       std::span<const size_t> byte_counts) = 0;
  /// Ends every call on this group, in all of its processes. Thread-safe.
  virtual void Abort() = 0;
};

class Transport {
 public:
  virtual ~Transport() = default;

  /// Connects to the other ranks through `directory`, which no earlier group may have used. A rank
  /// opens its ports only after all lower ranks have arrived. Returns null on failure or if
  /// `should_continue` returns false. Thread-safe.
  [[nodiscard]] virtual std::unique_ptr<ProcessGroup> Connect(
      const std::string& directory, size_t rank, size_t world_size,
      const WaitPredicate& should_continue) = 0;
};

/// Listens only on `host`. A peer that is silent for `heartbeat_timeout_secs` is disconnected.
/// Returns null and sets `error` if `host` is not a local address.
using OpenTransport = Transport*(const char* host, double heartbeat_timeout_secs,
                                 std::string& error);
inline constexpr const char* kOpenTransportSymbol = "AdagrowOpenTransport";

}  // namespace adagrow
