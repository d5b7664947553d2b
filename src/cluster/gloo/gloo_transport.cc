// Implements cluster/transport.h as a loadable module. No other source file depends on Gloo.
#include <gloo/allgatherv.h>
#include <gloo/allreduce.h>
#include <gloo/math.h>
#include <gloo/rendezvous/file_store.h>
#include <gloo/transport/tcp/device.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <future>
#include <thread>

#include "cluster/gloo/abortable_context.h"
#include "cluster/transport.h"

namespace adagrow {
namespace {

using std::chrono::milliseconds;

/// Gloo closes a group when a wait times out, so only heartbeats use a realistic timeout.
constexpr milliseconds kNoTimeout = std::chrono::years(10);
constexpr uint64_t kMessageSlot = 1;
constexpr uint64_t kHeartbeatSlot = 2;

class CancelableFileStore final : public gloo::rendezvous::FileStore {
 public:
  CancelableFileStore(const std::string& directory, const WaitPredicate& should_continue)
      : FileStore(directory), should_continue_(should_continue) {}

  using FileStore::wait;
  void wait(const std::vector<std::string>& keys, const milliseconds& /*timeout*/) override {
    constexpr milliseconds kMaxPollInterval(20);
    for (milliseconds poll_interval(1); !check(keys);
         poll_interval = std::min(2 * poll_interval, kMaxPollInterval)) {
      if (!should_continue_()) throw std::runtime_error("the rendezvous was canceled");
      std::this_thread::sleep_for(poll_interval);
    }
  }

 private:
  const WaitPredicate& should_continue_;
};

class GlooProcessGroup final : public ProcessGroup {
 public:
  GlooProcessGroup(std::shared_ptr<AbortableContext> context, milliseconds heartbeat_timeout)
      : context_(std::move(context)),
        heartbeat_timeout_(heartbeat_timeout),
        heartbeat_thread_(
            [this](const std::stop_token& stop_token) { RunHeartbeatLoop(stop_token); }) {}
  GlooProcessGroup(const GlooProcessGroup&) = delete;
  GlooProcessGroup& operator=(const GlooProcessGroup&) = delete;
  ~GlooProcessGroup() override { Abort(); }

  bool Send(size_t peer_rank, std::span<const std::byte> bytes) override {
    return RunOrAbort([&] {
      const auto gloo_buffer =
          context_->createUnboundBuffer(const_cast<std::byte*>(bytes.data()), bytes.size());
      gloo_buffer->send(static_cast<int>(peer_rank), kMessageSlot);
      gloo_buffer->waitSend(kNoTimeout);
    });
  }

  bool Receive(size_t peer_rank, std::span<std::byte> buffer) override {
    return RunOrAbort([&] {
      const auto gloo_buffer = context_->createUnboundBuffer(buffer.data(), buffer.size());
      gloo_buffer->recv(static_cast<int>(peer_rank), kMessageSlot);
      gloo_buffer->waitRecv(kNoTimeout);
    });
  }

  bool AllReduceSum(std::span<float> values) override {
    return RunOrAbort([&] {
      gloo::AllreduceOptions options(context_);
      options.setOutput(values.data(), values.size());
      options.setReduceFunction([](void* sum, const void* a, const void* b, size_t count) {
        gloo::sum<float>(sum, a, b, count);
      });
      options.setTimeout(kNoTimeout);
      gloo::allreduce(options);
    });
  }

  bool AllGather(std::span<std::byte> buffer, std::span<const size_t> byte_counts) override {
    return RunOrAbort([&] {
      gloo::AllgathervOptions options(context_);
      options.setOutput(buffer.data(), {byte_counts.begin(), byte_counts.end()});
      options.setTimeout(kNoTimeout);
      gloo::allgatherv(options);
    });
  }

  void Abort() override { context_->Abort(); }

 private:
  bool RunOrAbort(const std::function<void()>& call) try {
    call();
    return true;
  } catch (const std::exception&) {
    Abort();  // Otherwise ranks that are not adjacent to the failed one would block forever.
    return false;
  }

  /// Exchanges heartbeats with the neighbors in the ring, the topology of the collectives.
  void RunHeartbeatLoop(const std::stop_token& stop_token) {
    const int next_rank = (context_->rank + 1) % context_->size;
    const int previous_rank = (context_->rank + context_->size - 1) % context_->size;
    std::array<std::byte, 2> payloads{};
    const auto exchange_heartbeat = [&] {
      const auto send_buffer = context_->createUnboundBuffer(payloads.data(), 1);
      const auto receive_buffer = context_->createUnboundBuffer(&payloads[1], 1);
      receive_buffer->recv(previous_rank, kHeartbeatSlot);
      send_buffer->send(next_rank, kHeartbeatSlot);
      receive_buffer->waitRecv(heartbeat_timeout_);
      send_buffer->waitSend(heartbeat_timeout_);
    };
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any timer;
    while (!stop_token.stop_requested() && RunOrAbort(exchange_heartbeat))
      timer.wait_for(lock, stop_token, std::min(milliseconds(1000), heartbeat_timeout_ / 10),
                     [] { return false; });
  }

  std::shared_ptr<AbortableContext> context_;
  milliseconds heartbeat_timeout_;
  std::jthread heartbeat_thread_;
};

/// Gloo's event thread spins while another thread holds a connection's lock, so on a shared core it
/// must not preempt the thread that woke it. It inherits SCHED_BATCH from its creator.
std::shared_ptr<gloo::transport::Device> MakeDevice(const char* host) {
  return std::async(std::launch::async,
                    [host] {
                      const sched_param priority{};
                      sched_setscheduler(0, SCHED_BATCH, &priority);
                      return gloo::transport::tcp::CreateDevice(host);
                    })
      .get();
}

class GlooTransport final : public Transport {
 public:
  GlooTransport(const char* host, milliseconds heartbeat_timeout)
      : device_(MakeDevice(host)), heartbeat_timeout_(heartbeat_timeout) {}

  std::unique_ptr<ProcessGroup> Connect(const std::string& directory, size_t rank,
                                        size_t world_size,
                                        const WaitPredicate& should_continue) override try {
    auto context =
        std::make_shared<AbortableContext>(static_cast<int>(rank), static_cast<int>(world_size));
    context->setTimeout(heartbeat_timeout_ /
                        5);  // Gloo's connect timeout is five times this value.
    CancelableFileStore store(directory, should_continue);
    context->Connect(store, device_);
    return std::make_unique<GlooProcessGroup>(std::move(context), heartbeat_timeout_);
  } catch (const std::exception&) {
    return nullptr;
  }

 private:
  std::shared_ptr<gloo::transport::Device> device_;
  milliseconds heartbeat_timeout_;
};

}  // namespace

extern "C" [[gnu::visibility("default")]] OpenTransport AdagrowOpenTransport;

Transport* AdagrowOpenTransport(const char* host, double heartbeat_timeout_secs,
                                std::string& error) try {
  std::signal(SIGPIPE, SIG_IGN);  // Gloo may write to the socket of a peer that has exited.
  const std::chrono::duration<double> heartbeat_timeout(heartbeat_timeout_secs);
  return new GlooTransport(host, std::chrono::duration_cast<milliseconds>(heartbeat_timeout));
} catch (const std::exception& failure) {
  error = failure.what();
  return nullptr;
}

}  // namespace adagrow
