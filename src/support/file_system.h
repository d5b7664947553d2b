// Metadata and directory operations on a local path or an object store URI.
//
// An object store has no directories: one exists while a key has it as a prefix. A failed request
// throws std::system_error, and is never reported as a missing file.
#pragma once

#include <chrono>
#include <filesystem>
#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

#include "support/uri.h"

namespace adagrow {

struct FileStatus {
  std::filesystem::file_type type = std::filesystem::file_type::not_found;
  uint64_t size = 0;
  std::chrono::nanoseconds modification_time{};  ///< Unix time, on the clock of the server.
};

/// Follows symbolic links. A local path that cannot be accessed is reported as not found.
[[nodiscard]] FileStatus GetFileStatus(const std::filesystem::path& path);
[[nodiscard]] bool PathExists(const std::filesystem::path& path);
[[nodiscard]] bool IsDirectory(const std::filesystem::path& path);
[[nodiscard]] bool IsRegularFile(const std::filesystem::path& path);

/// Whether two paths name the same file or directory. Local ones must exist.
[[nodiscard]] bool IsSamePath(const std::filesystem::path& first,
                              const std::filesystem::path& second);
/// Returns an absolute path without symbolic links, or a normalized URI. `path` need not exist.
[[nodiscard]] std::filesystem::path GetCanonicalPath(const std::filesystem::path& path);

/// Returns a token that changes whenever `file` is replaced, or "" if it does not exist.
[[nodiscard]] std::string GetFileVersion(const std::filesystem::path& file);

struct DirectoryEntry {
  std::filesystem::path path;  ///< Starts with the path of the listed directory.
  bool is_directory = false;
};

enum class Recursive : uint8_t { kNo, kYes };

/// Returns the entries in no particular order; none if `directory` is missing or inaccessible.
[[nodiscard]] std::vector<DirectoryEntry> ListDirectoryEntries(
    const std::filesystem::path& directory, Recursive recursive = Recursive::kNo);

/// Returns a binary stream that supports `seekg` to a position. If a local file cannot be opened
/// the stream has failed; a missing object throws an InputError, possibly from a later read.
[[nodiscard]] std::unique_ptr<std::istream> OpenSeekableStream(const std::filesystem::path& file);

/// Creates `directory` and its parents. Does nothing in an object store.
void CreateDirectories(const std::filesystem::path& directory);
/// Creates and returns a new local directory, which the caller removes.
[[nodiscard]] std::filesystem::path MakeTemporaryDirectory();
/// Returns whether `file` existed.
bool RemoveFile(const std::filesystem::path& file);
/// For cleanup that a later run repeats: ignores failures.
void TryRemoveFile(const std::filesystem::path& file);
/// Removes `directory` and its contents, if it exists.
void RemoveDirectory(const std::filesystem::path& directory);
/// Atomic for local paths. In an object store, each object is copied and then deleted.
void RenamePath(const std::filesystem::path& source, const std::filesystem::path& target);

}  // namespace adagrow
