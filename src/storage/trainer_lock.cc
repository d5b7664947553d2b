#include "storage/trainer_lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include "storage/manifest.h"
#include "support/file_system.h"
#include "support/files.h"
#include "support/lease.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

constexpr std::string_view kLeaseDirectory = "adagrow.lease";

[[noreturn]] void ThrowLocked(const std::string& directory_name) {
  ThrowInputError("another adagrow is training in {}; wait for it, or set another --model-dir",
                  directory_name);
}

}  // namespace

TrainerLock::TrainerLock(const std::filesystem::path& directory,
                         const std::function<void(const std::string&)>& warn)
    : directory_name_(MakePrintable(directory.string())) {
  if (IsUri(directory)) {
    CreateEmptyFile(directory / kLockName);
  } else {
    try {
      CreateDirectories(directory);
      lock_file_ = std::make_unique<FileDescriptor>(directory / kLockName, O_RDWR | O_CREAT);
    } catch (const std::system_error& error) {
      ThrowInputError("cannot use {} as the model directory: {}; set another --model-dir",
                      directory_name_, error.code().message());
    }
    if (flock(lock_file_->get(), LOCK_EX | LOCK_NB) == 0) return;
    if (errno == EWOULDBLOCK) ThrowLocked(directory_name_);
  }
  lease_ = Lease::TryAcquire(directory / kLeaseDirectory, [&](std::chrono::seconds max_wait) {
    if (!warn) return;
    warn(fmt::format("another adagrow has locked {}; waiting up to {} s for its lease to expire",
                     directory_name_, max_wait.count()));
  });
  if (!lease_) ThrowLocked(directory_name_);
}

TrainerLock::~TrainerLock() = default;

void TrainerLock::ValidateHeld() const {
  if (!lease_ || lease_->IsHeld()) return;
  throw std::runtime_error(fmt::format(
      "the lease on {} has expired and another adagrow has taken it, so this run saves no more",
      directory_name_));
}

}  // namespace adagrow
