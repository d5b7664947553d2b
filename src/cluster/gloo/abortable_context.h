// A Gloo context whose waits can all be aborted. Gloo does not guarantee that: a transfer that is
// in progress when its connection fails is not notified, and blocks until its timeout.
#pragma once

#include <gloo/rendezvous/context.h>
#include <gloo/transport/context.h>

#include <mutex>
#include <set>
#include <stdexcept>
#include <utility>

namespace adagrow {

/// Wraps a transport context, and tracks the buffers that it creates.
class BufferTracker final : public gloo::transport::Context {
 public:
  explicit BufferTracker(std::shared_ptr<gloo::transport::Context> inner)
      : Context(inner->rank, inner->size), inner_(std::move(inner)) {}

  std::unique_ptr<gloo::transport::Pair>& getPair(int peer) override {
    return inner_->getPair(peer);
  }
  std::unique_ptr<gloo::transport::Pair>& createPair(int peer) override {
    return inner_->createPair(peer);
  }
  std::unique_ptr<gloo::transport::UnboundBuffer> createUnboundBuffer(void* bytes,
                                                                      size_t byte_count) override {
    return std::make_unique<Buffer>(*this, inner_->createUnboundBuffer(bytes, byte_count));
  }

  void Abort() {
    {
      const std::scoped_lock lock(mutex_);
      if (std::exchange(is_aborted_, true)) return;
      for (Buffer* buffer : buffers_) {
        buffer->abortWaitRecv();
        buffer->abortWaitSend();
      }
    }
    // Forcing a timeout is the only way to close the connections while other threads use them.
    std::byte unused_byte{};
    try {
      inner_->createUnboundBuffer(&unused_byte, 1)->waitRecv(std::chrono::milliseconds(1));
    } catch (const std::exception&) {
      return;
    }
  }

 private:
  /// Its waits throw when aborted, because Gloo's collectives ignore their return values.
  class Buffer final : public gloo::transport::UnboundBuffer {
   public:
    Buffer(BufferTracker& tracker, std::unique_ptr<UnboundBuffer> inner)
        : UnboundBuffer(inner->ptr, inner->size), tracker_(tracker), inner_(std::move(inner)) {
      const std::scoped_lock lock(tracker_.mutex_);
      ThrowUnlessActive(!tracker_.is_aborted_);
      tracker_.buffers_.insert(this);
    }
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer() override {
      const std::scoped_lock lock(tracker_.mutex_);
      tracker_.buffers_.erase(this);
    }

    bool waitRecv(int* peer, std::chrono::milliseconds timeout) override {
      return ThrowUnlessActive(inner_->waitRecv(peer, timeout));
    }
    bool waitSend(int* peer, std::chrono::milliseconds timeout) override {
      return ThrowUnlessActive(inner_->waitSend(peer, timeout));
    }
    void abortWaitRecv() override { inner_->abortWaitRecv(); }
    void abortWaitSend() override { inner_->abortWaitSend(); }
    void send(int peer, uint64_t slot, size_t offset, size_t byte_count) override {
      inner_->send(peer, slot, offset, byte_count);
    }
    void recv(int peer, uint64_t slot, size_t offset, size_t byte_count) override {
      inner_->recv(peer, slot, offset, byte_count);
    }
    void recv(std::vector<int> peers, uint64_t slot, size_t offset, size_t byte_count) override {
      inner_->recv(std::move(peers), slot, offset, byte_count);
    }

   private:
    static bool ThrowUnlessActive(bool is_active) {
      if (!is_active) throw std::runtime_error("the process group was aborted");
      return true;
    }

    BufferTracker& tracker_;
    std::unique_ptr<UnboundBuffer> inner_;
  };

  std::shared_ptr<gloo::transport::Context> inner_;
  std::mutex mutex_;
  std::set<Buffer*> buffers_;
  bool is_aborted_ = false;
};

class AbortableContext final : public gloo::rendezvous::Context {
 public:
  using Context::Context;

  void Connect(gloo::rendezvous::Store& store, std::shared_ptr<gloo::transport::Device>& device) {
    connectFullMesh(store, device);
    tracker_ = std::make_shared<BufferTracker>(transportContext_);
    transportContext_ = tracker_;
  }
  /// Requires that Connect has returned. Thread-safe.
  void Abort() { tracker_->Abort(); }

 private:
  std::shared_ptr<BufferTracker> tracker_;
};

}  // namespace adagrow
