#include "support/lease.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <fstream>
#include <random>
#include <sstream>

#include "support/checksum.h"
#include "support/file_system.h"
#include "support/files.h"

namespace adagrow {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds kLeaseDuration{60};
constexpr std::chrono::seconds kRenewalPeriod{5};
/// Leaves more of kLeaseDuration than the retries of one request take.
constexpr std::chrono::seconds kMaxRenewalAge = 3 * kRenewalPeriod;

/// Returns a token that is equal for the processes whose IDs this process can look up.
std::string GetHostToken() {
  std::string boot_id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot_id;
  std::error_code error;
  const fs::path pid_namespace = fs::read_symlink("/proc/self/ns/pid", error);
  if (boot_id.empty() || error) boot_id = std::to_string(std::random_device()());
  return Checksum().Add(boot_id).Add(pid_namespace.native()).ToHex();
}

/// Returns the start time, which distinguishes processes with the same ID. Returns "zombie" for one
/// that has exited, and "" if /proc does not show it.
std::string GetProcessStartTime(pid_t pid) {
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid)), line);
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  std::string field;
  if (fields >> field && field == "Z") return "zombie";
  for (int index = 4; index <= 22; ++index) fields >> field;
  return field;
}

enum class OwnerState : uint8_t { kRunning, kExited, kUnknown };

OwnerState GetOwnerState(std::string owner) {
  std::ranges::replace(owner, '-', ' ');
  std::string host;
  pid_t pid = 0;
  std::string start_time;
  std::istringstream(owner) >> host >> pid >> start_time;
  // An entry of this process may be one that it failed to remove during an outage.
  if (host != GetHostToken() || pid <= 0 || pid == getpid()) return OwnerState::kUnknown;
  if (kill(pid, 0) != 0 && errno == ESRCH) return OwnerState::kExited;
  const std::string actual_start_time = GetProcessStartTime(pid);
  if (actual_start_time.empty()) return OwnerState::kUnknown;
  return actual_start_time == start_time ? OwnerState::kRunning : OwnerState::kExited;
}

}  // namespace

Lease::Lease(fs::path directory)
    : directory_(std::move(directory)),
      owner_(fmt::format("{}-{}-{}-{:08x}", GetHostToken(), getpid(), GetProcessStartTime(getpid()),
                         std::random_device()())) {}

// NOLINTNEXTLINE(bugprone-exception-escape): only an invalid URI throws, and this one was used.
Lease::~Lease() {
  renewer_ = {};
  for (uint64_t number = confirmed_number_; number <= written_number_; ++number)
    TryRemoveFile(GetEntryPath(number));
}

fs::path Lease::GetEntryPath(uint64_t sequence_number) const {
  return directory_ / fmt::format("{}.{}", owner_, sequence_number);
}

std::unique_ptr<Lease> Lease::TryAcquire(const fs::path& directory, const WaitCallback& on_wait) {
  CreateDirectories(directory);
  auto lease = std::make_unique<Lease>(directory);
  const auto deadline = std::chrono::steady_clock::now() + (2 * kLeaseDuration);
  std::string last_renewal;
  bool has_waited = false;
  while (std::chrono::steady_clock::now() < deadline) {
    const ClaimResult result = lease->Claim(last_renewal);
    if (result == ClaimResult::kRefused) break;
    if (result == ClaimResult::kAcquired) {
      if (!lease->IsHeld()) break;
      lease->renewer_ = std::jthread([self = lease.get()](const std::stop_token& stop_token) {
        self->RenewUntilStopped(stop_token);
      });
      return lease;
    }
    if (result == ClaimResult::kRetry) continue;
    // Withdraws the claim for a random time, so that one of two simultaneous contenders wins.
    RemoveFile(lease->GetEntryPath(0));
    if (!last_renewal.empty() && !std::exchange(has_waited, true)) on_wait(kLeaseDuration);
    std::this_thread::sleep_for(std::chrono::milliseconds(100 + (std::random_device()() % 900)));
  }
  return nullptr;
}

Lease::ClaimResult Lease::Claim(std::string& last_renewal) const {
  CreateEmptyFile(GetEntryPath(0));
  std::vector<DirectoryEntry> others = ListDirectoryEntries(directory_);
  const size_t own_count = std::erase_if(
      others, [&](const DirectoryEntry& entry) { return entry.path.stem() == owner_; });
  if (own_count == 0) return ClaimResult::kWait;  // The listing is outdated.
  if (others.empty()) return ClaimResult::kAcquired;
  const auto now = GetFileStatus(GetEntryPath(0)).modification_time;
  ClaimResult result = ClaimResult::kRetry;
  std::pair<std::chrono::nanoseconds, std::string> newest_renewal;
  for (const DirectoryEntry& entry : others) {
    const FileStatus status = GetFileStatus(entry.path);
    if (status.type == fs::file_type::not_found) continue;
    const OwnerState state = GetOwnerState(entry.path.stem());
    if (state == OwnerState::kExited || now - status.modification_time > kLeaseDuration) {
      RemoveFile(entry.path);
      continue;
    }
    result = ClaimResult::kWait;
    if (entry.path.extension() == ".0") continue;
    if (state == OwnerState::kRunning && now - status.modification_time < kMaxRenewalAge)
      return ClaimResult::kRefused;
    newest_renewal = std::max(newest_renewal, {status.modification_time, entry.path.filename()});
  }
  if (newest_renewal.second.empty()) return result;
  if (last_renewal.empty()) last_renewal = newest_renewal.second;
  return last_renewal == newest_renewal.second ? result : ClaimResult::kRefused;
}

void Lease::Renew() {
  const auto start_time = std::chrono::system_clock::now();
  CreateEmptyFile(GetEntryPath(++written_number_));
  is_lost_ = !PathExists(GetEntryPath(confirmed_number_));
  if (is_lost_) return;
  renewed_at_ = start_time;
  for (; confirmed_number_ < written_number_; ++confirmed_number_)
    TryRemoveFile(GetEntryPath(confirmed_number_));
}

void Lease::RenewUntilStopped(const std::stop_token& stop_token) {
  std::unique_lock lock(mutex_);
  std::condition_variable_any timer;
  while (!timer.wait_for(lock, stop_token, kRenewalPeriod, [&] { return is_lost_; }) &&
         !stop_token.stop_requested()) {
    try {
      Renew();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): IsHeld reports it.
    }
  }
}

bool Lease::IsHeld() {
  const std::scoped_lock lock(mutex_);
  while (!is_lost_ && std::chrono::system_clock::now() - renewed_at_ > kMaxRenewalAge) Renew();
  return !is_lost_;
}

}  // namespace adagrow
