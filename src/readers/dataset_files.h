// Lists the files of a data set: expands directories and glob patterns, and parses Hive partitions.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace adagrow {

/// A directory name such as `city=Oslo`, unescaped.
struct PartitionValue {
  std::string name;
  std::string value;  ///< Empty for a missing value.
};

struct DatasetFile {
  std::string path;              ///< Starts as the user wrote it, and is never normalized.
  std::optional<uint64_t> size;  ///< In bytes. Unset unless `path` is a regular file.
  /// Has the same names, in the same order, for every file of the data set.
  std::vector<PartitionValue> partition;
  bool is_pipe = false;   ///< Whether the file can be read only once.
  bool is_shard = false;  ///< Whether the data set has other files, so that this one may be empty.
};

/// Replaces each directory and glob pattern by its data files, sorted by path. Any other path is
/// kept, whether or not it exists. Throws an InputError if the result would be empty, or would hold
/// files of a table that only its transaction log defines. The rules are in docs/reference/data.md.
[[nodiscard]] std::vector<DatasetFile> ListDatasetFiles(
    const std::vector<std::filesystem::path>& paths);

}  // namespace adagrow
