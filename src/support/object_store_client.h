// Creates Arrow's clients of the object stores, from each store's environment variables.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

namespace arrow::fs {
class FileSystem;
}  // namespace arrow::fs

namespace adagrow {

struct ResolvedPath {
  std::shared_ptr<arrow::fs::FileSystem> file_system;
  std::string path;  ///< In the syntax of `file_system`. Messages show the unresolved path instead.
};

/// Returns the client of the bucket of `uri`, which retries transient errors. The first call for a
/// scheme initializes its library, so a process that uses no URI initializes none. Thread-safe.
[[nodiscard]] ResolvedPath ResolveUri(const std::filesystem::path& uri);

}  // namespace adagrow
