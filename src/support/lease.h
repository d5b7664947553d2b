// Mutual exclusion for storage without locks: object stores, and mounts on which flock fails.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

namespace adagrow {

/// An exclusive lease, which needs only that a listing shows every completed write.
///
/// A contender writes an empty entry into a directory, and has the lease if it then lists no other.
/// A thread renews the lease: it writes an entry with the next sequence number, checks that the
/// previous one still exists, and removes that. A contender removes the entries that have expired
/// by the storage's clock, or whose process on the same host has exited. A holder that has been
/// suspended or disconnected therefore finds out at its next renewal.
class Lease {
 public:
  using WaitCallback = std::function<void(std::chrono::seconds max_wait)>;

  /// Returns null if the lease has a live holder. Until that is known, which takes the rest of the
  /// lease's duration if a holder on another host was killed, it waits and calls `on_wait` once.
  [[nodiscard]] static std::unique_ptr<Lease> TryAcquire(const std::filesystem::path& directory,
                                                         const WaitCallback& on_wait);

  /// Use TryAcquire.
  explicit Lease(std::filesystem::path directory);
  ~Lease();
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  /// Returns whether the lease lasts long enough for one more request and its retries. Renews it
  /// first if necessary, and throws std::system_error if that fails.
  [[nodiscard]] bool IsHeld();

 private:
  enum class ClaimResult : uint8_t { kAcquired, kRefused, kRetry, kWait };

  [[nodiscard]] std::filesystem::path GetEntryPath(uint64_t sequence_number) const;
  /// Sets `last_renewal` to the name of another holder's newest entry, which changes if it is live.
  [[nodiscard]] ClaimResult Claim(std::string& last_renewal) const;
  void Renew();
  void RenewUntilStopped(const std::stop_token& stop_token);

  std::filesystem::path directory_;
  std::string owner_;  ///< `HOST-PID-START_TIME-NONCE`. An entry is named `OWNER.SEQUENCE_NUMBER`.
  std::mutex mutex_;
  uint64_t confirmed_number_ = 0;  ///< 0 is the claim.
  uint64_t written_number_ = 0;
  std::chrono::system_clock::time_point renewed_at_;  ///< This clock advances during a suspend.
  bool is_lost_ = false;
  std::jthread renewer_;
};

}  // namespace adagrow
