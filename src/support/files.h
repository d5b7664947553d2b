// Whole-file reads and atomic writes of a local path or an object store URI.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace adagrow {

/// Suffix of the temporary file that WriteAtomically renames on completion.
inline constexpr std::string_view kTemporaryFileSuffix = ".unfinished";

/// Returns the contents of a file or pipe. Throws InputError if `path` cannot be read or is larger
/// than limits::kMaxTextBytes.
[[nodiscard]] std::string ReadFile(const std::filesystem::path& path);

/// Throws an InputError if `byte_count`, the size of `path`, exceeds limits::kMaxTextBytes.
void ValidateFileSize(size_t byte_count, const std::filesystem::path& path);

/// Whether to call fsync. With kNo, a write survives a process crash but not always a system crash.
enum class Sync : uint8_t { kYes, kNo };

/// Writes a temporary file, syncs it and renames it, so that `path` is never partially written.
/// On failure, throws std::system_error and leaves `path` unchanged. A device, a pipe or an open
/// descriptor such as /dev/stdout is written directly. So is an object, which appears only when its
/// upload is complete.
void WriteAtomically(const std::filesystem::path& path, std::string_view bytes,
                     Sync sync = Sync::kYes);

using WriteCallback = std::function<void(std::string_view)>;

/// Streaming overload: writes the chunks that `produce` passes to its callback.
void WriteAtomically(const std::filesystem::path& path,
                     const std::function<void(const WriteCallback&)>& produce,
                     Sync sync = Sync::kYes);

/// Creates or truncates `path`. Throws std::system_error on failure.
void CreateEmptyFile(const std::filesystem::path& path);

/// Appends to the local file `path`. Throws std::system_error on failure.
void AppendToFile(const std::filesystem::path& path, std::string_view bytes);

/// An open local file descriptor, closed on destruction.
class FileDescriptor {
 public:
  /// Opens `path` with the `flags` and `mode` of open(2). Throws std::system_error on failure.
  FileDescriptor(const std::filesystem::path& path, int flags, mode_t mode = 0666);
  ~FileDescriptor();
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;

  [[nodiscard]] int get() const { return descriptor_; }
  /// Throws std::system_error that names `path` if close(2) fails, which is when a network file
  /// system reports a failed write.
  void Close(const std::filesystem::path& path);

 private:
  int descriptor_;
};

}  // namespace adagrow
