// Content-addressed tensor files. Each is named by its checksum, so a new model never overwrites
// the files of an old one, and checkpoints share identical files.
#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "adagrow/snapshot.h"
#include "support/files.h"

namespace adagrow {

inline constexpr std::string_view kWeightsDirectory = "members";
inline constexpr std::string_view kResumeDirectory = "resume";

/// Returns the new file's path relative to `directory`: `<subdirectory>/<checksum>.safetensors`.
[[nodiscard]] std::string WriteTensorFile(const std::filesystem::path& directory,
                                          std::string_view subdirectory, const Snapshot& content,
                                          Sync sync = Sync::kYes);

/// Throws an InputError if `file` is not a path of that form, or is missing or corrupt. Deferred
/// matrices keep the file open.
[[nodiscard]] Snapshot ReadTensorFile(const std::filesystem::path& directory,
                                      const std::string& file, Defer defer = Defer::kNo);

/// Returns the tensor files in `subdirectory`, temporary ones included, relative to `directory`.
[[nodiscard]] std::set<std::string> ListTensorFiles(const std::filesystem::path& directory,
                                                    std::string_view subdirectory);

/// Removes the files that ListTensorFiles returns, except `referenced_files`.
void RemoveTensorFiles(const std::filesystem::path& directory, std::string_view subdirectory,
                       const std::set<std::string>& referenced_files = {});

}  // namespace adagrow
