// Excludes a second trainer from a model directory.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

namespace adagrow {

class FileDescriptor;
class Lease;

/// A flock on the directory's lock file; a Lease where the storage does not support flock.
class TrainerLock {
 public:
  /// Creates `directory`. Throws an InputError if that fails or another process has the lock. Calls
  /// `warn` before it waits for a lease to expire.
  TrainerLock(const std::filesystem::path& directory,
              const std::function<void(const std::string&)>& warn);
  ~TrainerLock();
  TrainerLock(const TrainerLock&) = delete;
  TrainerLock& operator=(const TrainerLock&) = delete;

  /// Call before each commit. Throws if another trainer has taken over an expired lease.
  void ValidateHeld() const;

 private:
  std::string directory_name_;
  std::unique_ptr<FileDescriptor> lock_file_;
  std::unique_ptr<Lease> lease_;
};

}  // namespace adagrow
