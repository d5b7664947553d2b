// The operations of support/files.h and support/file_system.h on URIs. Only those call them.
#pragma once

#include "support/file_system.h"
#include "support/files.h"

namespace adagrow::object_store {

[[nodiscard]] FileStatus GetStatus(const std::filesystem::path& uri);
[[nodiscard]] std::string GetVersion(const std::filesystem::path& uri);
[[nodiscard]] std::vector<DirectoryEntry> List(const std::filesystem::path& uri,
                                               Recursive recursive);
[[nodiscard]] std::unique_ptr<std::istream> Open(const std::filesystem::path& uri);
[[nodiscard]] std::string Read(const std::filesystem::path& uri);
void Write(const std::filesystem::path& uri,
           const std::function<void(const WriteCallback&)>& produce);
bool Remove(const std::filesystem::path& uri);
void RemovePrefix(const std::filesystem::path& uri);
void Move(const std::filesystem::path& source, const std::filesystem::path& target);

}  // namespace adagrow::object_store
