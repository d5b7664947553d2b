#include "support/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>
#include <system_error>
#include <utility>

#include "adagrow/limits.h"
#include "support/object_store.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

namespace fs = std::filesystem;

/// Returns the `result` of a system call. Throws std::system_error if it is negative.
template <class Result>
Result ValidateSystemCall(Result result, std::string_view action, const fs::path& path) {
  if (result >= 0) return result;
  const int error = errno;
  throw std::system_error(error, std::generic_category(),
                          fmt::format("cannot {} {}", action, MakePrintable(path.string())));
}

/// Returns N if `path` is, or links to, /proc/self/fd/N, as /dev/stdout and /dev/fd/N do.
std::optional<int> FindOwnDescriptor(fs::path path) {
  constexpr int kMaxLinkCount = 40;
  std::error_code ignored;
  for (int i = 0; i < kMaxLinkCount && fs::is_symlink(path, ignored); ++i) {
    if (fs::equivalent(path.parent_path(), "/proc/self/fd", ignored))
      return std::stoi(path.filename());
    path = path.parent_path() / fs::read_symlink(path);
  }
  return {};
}

void WriteAll(int descriptor, const fs::path& path, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto written =
        ValidateSystemCall(write(descriptor, bytes.data(), bytes.size()), "write", path);
    bytes.remove_prefix(static_cast<size_t>(written));
  }
}

/// Ignores a mount that does not implement fsync, as CIFS and FUSE drivers for directories.
void SyncFile(const FileDescriptor& file, const fs::path& path) {
  const int result = fsync(file.get());
  if (result != 0 && (errno == EINVAL || errno == ENOTSUP || errno == ENOSYS)) return;
  ValidateSystemCall(result, "write", path);
}

/// Makes the rename to `path` durable, if the mount can. The file is complete either way, so only
/// an error of the storage itself is reported.
void SyncParentDirectory(const fs::path& path) try {
  SyncFile(FileDescriptor(path.parent_path(), O_RDONLY), path);
} catch (const std::system_error& error) {
  if (std::ranges::contains(std::array{EIO, ENOSPC, EDQUOT}, error.code().value())) throw;
}

std::string ReadLocalFile(const fs::path& path) try {
  const FileDescriptor file(path, O_RDONLY);
  std::string bytes;
  if (fs::is_regular_file(path)) {
    ValidateFileSize(fs::file_size(path), path);
    bytes.reserve(fs::file_size(path));
  }
  std::array<char, size_t{1} << 16> buffer{};
  while (const auto bytes_read =
             ValidateSystemCall(read(file.get(), buffer.data(), buffer.size()), "read", path)) {
    bytes.append(buffer.data(), static_cast<size_t>(bytes_read));
    ValidateFileSize(bytes.size(), path);
  }
  return bytes;
} catch (const std::system_error& error) {
  ThrowInputError("{}; check the path", error.what());
}

}  // namespace

void ValidateFileSize(size_t byte_count, const fs::path& path) {
  if (byte_count > limits::kMaxTextBytes) {
    ThrowInputError(
        "{} is larger than the limit of 4 GiB (at least {} bytes); split the file, or use Parquet",
        MakePrintable(path.string()), byte_count);
  }
}

FileDescriptor::FileDescriptor(const fs::path& path, int flags, mode_t mode)
    : descriptor_(ValidateSystemCall(open(path.c_str(), flags | O_CLOEXEC, mode), "open", path)) {}

FileDescriptor::~FileDescriptor() {
  if (descriptor_ >= 0) close(descriptor_);
}

void FileDescriptor::Close(const fs::path& path) {
  ValidateSystemCall(close(std::exchange(descriptor_, -1)), "write", path);
}

std::string ReadFile(const fs::path& path) {
  return IsUri(path) ? object_store::Read(path) : ReadLocalFile(path);
}

void WriteAtomically(const fs::path& path, std::string_view bytes, Sync sync) {
  WriteAtomically(path, [&](const WriteCallback& write) { write(bytes); }, sync);
}

void WriteAtomically(const fs::path& path, const std::function<void(const WriteCallback&)>& produce,
                     Sync sync) {
  if (IsUri(path)) {
    object_store::Write(path, produce);
    return;
  }
  const auto write_to = [&](const FileDescriptor& file) {
    produce([&](std::string_view bytes) { WriteAll(file.get(), path, bytes); });
  };
  // Reopening or replacing the file would lose the descriptor's offset and append mode.
  if (const std::optional<int> descriptor = FindOwnDescriptor(path)) {
    produce([&](std::string_view bytes) { WriteAll(*descriptor, path, bytes); });
    return;
  }
  if (fs::is_other(path)) {
    FileDescriptor file(path, O_WRONLY);
    write_to(file);
    file.Close(path);
    return;
  }
  // Resolves symbolic links, so that the rename replaces the link's target and not the link.
  const fs::path target = fs::weakly_canonical(fs::absolute(path));
  const fs::path temporary =
      fmt::format("{}.{}{}", target.string(), getpid(), kTemporaryFileSuffix);
  try {
    const fs::file_status existing = fs::status(target);
    const mode_t mode = fs::exists(existing) ? static_cast<mode_t>(existing.permissions()) : 0666;
    FileDescriptor file(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, mode);
    // Restores the bits that the umask removed. Some mounts fix all modes, and reject this.
    if (fs::exists(existing)) fchmod(file.get(), mode);
    write_to(file);
    if (sync == Sync::kYes) SyncFile(file, path);
    file.Close(path);
    fs::rename(temporary, target);
  } catch (...) {
    TryRemoveFile(temporary);
    throw;
  }
  if (sync == Sync::kYes) SyncParentDirectory(target);
}

void CreateEmptyFile(const fs::path& path) {
  if (IsUri(path)) {
    WriteAtomically(path, "");
  } else {
    FileDescriptor(path, O_WRONLY | O_CREAT | O_TRUNC).Close(path);
  }
}

void AppendToFile(const fs::path& path, std::string_view bytes) {
  FileDescriptor file(path, O_WRONLY | O_CREAT | O_APPEND);
  WriteAll(file.get(), path, bytes);
  file.Close(path);
}

}  // namespace adagrow
