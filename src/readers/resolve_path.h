// Maps a path to the file system that holds it. All data is listed and read through `ResolvePath`.
#pragma once

#include <string>

#include "support/object_store_client.h"

namespace adagrow {

/// Returns the file system of `path`, which is as the user wrote it. The local file system reports
/// a pipe or a device as `FileType::Unknown`, and its `OpenInputStream` can read them.
[[nodiscard]] ResolvedPath ResolvePath(const std::string& path);

}  // namespace adagrow
