#include "support/file_system.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <cstdlib>
#include <fstream>

#include "support/object_store.h"

namespace adagrow {

namespace fs = std::filesystem;

FileStatus GetFileStatus(const fs::path& path) {
  if (IsUri(path)) return object_store::GetStatus(path);
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return {};
  fs::file_type type = fs::file_type::unknown;
  if (S_ISREG(status.st_mode)) type = fs::file_type::regular;
  if (S_ISDIR(status.st_mode)) type = fs::file_type::directory;
  return {type, static_cast<uint64_t>(status.st_size),
          std::chrono::seconds(status.st_mtim.tv_sec) +
              std::chrono::nanoseconds(status.st_mtim.tv_nsec)};
}

bool PathExists(const fs::path& path) {
  return GetFileStatus(path).type != fs::file_type::not_found;
}

bool IsDirectory(const fs::path& path) {
  return GetFileStatus(path).type == fs::file_type::directory;
}

bool IsRegularFile(const fs::path& path) {
  return GetFileStatus(path).type == fs::file_type::regular;
}

bool IsSamePath(const fs::path& first, const fs::path& second) {
  if (IsUri(first) || IsUri(second)) return GetCanonicalPath(first) == GetCanonicalPath(second);
  std::error_code ignored;
  return fs::equivalent(first, second, ignored);
}

fs::path GetCanonicalPath(const fs::path& path) {
  if (IsUri(path)) {
    const auto [scheme, bucket, key] = ParseUri(path);
    return fmt::format("{}://{}{}{}", scheme, bucket, key.empty() ? "" : "/", key);
  }
  std::error_code ignored;
  return (fs::weakly_canonical(fs::absolute(path, ignored), ignored) / "").parent_path();
}

std::string GetFileVersion(const fs::path& file) {
  if (IsUri(file)) return object_store::GetVersion(file);
  struct stat status{};
  if (stat(file.c_str(), &status) != 0) return "";
  return fmt::format("{} {} {}.{}", status.st_ino, status.st_size, status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec);
}

std::vector<DirectoryEntry> ListDirectoryEntries(const fs::path& directory, Recursive recursive) {
  if (IsUri(directory)) return object_store::List(directory, recursive);
  std::vector<DirectoryEntry> entries;
  std::error_code error;
  for (fs::recursive_directory_iterator
           entry(directory, fs::directory_options::skip_permission_denied, error),
       end;
       !error && entry != end; entry.increment(error)) {
    std::error_code ignored;
    entries.push_back({entry->path(), entry->is_directory(ignored)});
    if (recursive == Recursive::kNo) entry.disable_recursion_pending();
  }
  if (error == std::errc::io_error) throw fs::filesystem_error("cannot list", directory, error);
  return entries;
}

std::unique_ptr<std::istream> OpenSeekableStream(const fs::path& file) {
  if (IsUri(file)) return object_store::Open(file);
  return std::make_unique<std::ifstream>(file, std::ios::binary);
}

void CreateDirectories(const fs::path& directory) {
  if (!IsUri(directory)) fs::create_directories(directory);
}

fs::path MakeTemporaryDirectory() {
  std::string path_template = (fs::temp_directory_path() / "adagrow-XXXXXX").string();
  if (mkdtemp(path_template.data()) == nullptr)
    throw std::system_error(errno, std::generic_category(),
                            "cannot create the temporary directory " + path_template);
  return path_template;
}

bool RemoveFile(const fs::path& file) {
  return IsUri(file) ? object_store::Remove(file) : fs::remove(file);
}

void TryRemoveFile(const fs::path& file) {
  try {
    RemoveFile(file);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the contract.
  }
}

void RemoveDirectory(const fs::path& directory) {
  if (IsUri(directory)) {
    object_store::RemovePrefix(directory);
  } else {
    fs::remove_all(directory);
  }
}

void RenamePath(const fs::path& source, const fs::path& target) {
  if (IsUri(source)) {
    object_store::Move(source, target);
  } else {
    fs::rename(source, target);
  }
}

}  // namespace adagrow
