// Recognizes and removes the event files of a directory.
#pragma once

#include <filesystem>
#include <string_view>

namespace adagrow {

inline constexpr std::string_view kEventFilePrefix = "events.out.tfevents.";

/// Recursively deletes the event files that an EventWriter created under `directory`, and no
/// others.
void RemoveEventFiles(const std::filesystem::path& directory);

/// Whether `path` has the file name of an event file, from any writer.
[[nodiscard]] bool IsEventFile(const std::filesystem::path& path);

}  // namespace adagrow
