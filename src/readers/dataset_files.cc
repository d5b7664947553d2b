#include "readers/dataset_files.h"

#include <arrow/filesystem/filesystem.h>
#include <arrow/util/uri.h>
#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <span>

#include "adagrow/limits.h"
#include "readers/input_stream.h"
#include "readers/resolve_path.h"
#include "support/files.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "support/uri.h"
#include "table/text_encoding.h"

namespace adagrow {
namespace {

constexpr std::string_view kMissingPartitionValue = "__HIVE_DEFAULT_PARTITION__";
constexpr const char* kGlobCharacters = "*?[\\";

// A directory is written with its trailing slash, and the working directory as "".

std::string GetParentDirectory(std::string_view path) {
  while (path.ends_with('/')) path.remove_suffix(1);
  return std::string(path.substr(0, path.rfind('/') + 1));
}

std::string_view GetLastComponent(std::string_view path) {
  while (path.ends_with('/')) path.remove_suffix(1);
  return path.substr(path.rfind('/') + 1);
}

bool IsPartitionName(std::string_view name) { return name.contains('=') && !name.starts_with('='); }

/// Whether `name` is a marker, checksum or log that Hadoop, Spark, Dask or adagrow writes beside
/// data files.
bool IsBookkeepingName(std::string_view name) {
  const auto names = {"_SUCCESS",   "_metadata",  "_common_metadata",
                      "_temporary", "_delta_log", "_spark_metadata"};
  return std::ranges::contains(names, name) || name.starts_with("_started_") ||
         name.starts_with("_committed_") || name.ends_with(".crc") ||
         name.ends_with("._COPYING_") || name.ends_with(kTemporaryFileSuffix);
}

struct ListedEntry {
  std::string name;
  bool is_directory = false;
  std::optional<uint64_t> size;  ///< Unset unless the entry is a regular file.

  /// Whether traversals skip the entry, as Spark's do. `~$` starts Excel's lock files.
  [[nodiscard]] bool IsHidden() const {
    return name.starts_with('.') || name.starts_with("~$") || IsBookkeepingName(name) ||
           (name.starts_with('_') && !(is_directory && IsPartitionName(name)));
  }
};

/// Returns no entries if `directory` does not exist.
std::vector<ListedEntry> ListEntries(const std::string& directory) {
  const std::string path = directory.empty() ? "." : directory;
  if (GetPathStatus(path).type != PathType::kDirectory) return {};
  const ResolvedPath resolved = ResolvePath(path);
  arrow::fs::FileSelector selector;
  selector.base_dir = resolved.path;
  const auto infos = resolved.file_system->GetFileInfo(selector);
  ValidateOpenStatus(infos.status(), path);
  std::vector<ListedEntry> entries;
  for (const arrow::fs::FileInfo& info : *infos) {
    entries.push_back({info.base_name(), info.IsDirectory()});
    if (info.IsFile()) entries.back().size = static_cast<uint64_t>(info.size());
  }
  return entries;
}

/// Returns the name of the table format whose log is in `directory`, or "" if there is none.
std::string_view DetectTableFormat(const std::string& directory) {
  const auto has_directory = [&](const char* name) {
    return ProbePathType(directory + name) == PathType::kDirectory;
  };
  if (has_directory("_delta_log")) return "Delta Lake";
  if (has_directory(".hoodie")) return "Hudi";
  const auto is_iceberg_metadata = [](const ListedEntry& entry) {
    return entry.name.contains(".metadata.json");
  };
  return has_directory("metadata") &&
                 std::ranges::any_of(ListEntries(directory + "metadata/"), is_iceberg_metadata)
             ? "Iceberg"
             : "";
}

/// Rejects the files of Delta Lake, Hudi and Iceberg tables. Examines each directory once.
class TableFormatValidator {
 public:
  /// Throws an InputError if `directory` is the root of a table, one of its partitions, or its
  /// `data` directory.
  void ValidateDirectory(std::string directory) {
    while (IsPartitionName(GetLastComponent(directory))) directory = GetParentDirectory(directory);
    if (!validated_directories_.insert(directory).second) return;
    if (const std::string_view format = DetectTableFormat(directory); !format.empty()) {
      ThrowInputError(
          "{} is a table in the {} format, whose files also hold deleted and replaced rows; export "
          "its current snapshot as Parquet, or pass that as an Arrow table in Python",
          MakePrintable(directory.empty() ? "./" : directory), format);
    }
    const std::string parent = GetParentDirectory(directory);
    const bool is_bucket = IsUri(directory) && ParseUri(directory).key.empty();
    if (GetLastComponent(directory) == "data" && !is_bucket) ValidateDirectory(parent);
  }

 private:
  std::set<std::string> validated_directories_;
};

/// Collects the files under a directory, or the matches of a glob pattern.
class FileCollector {
 public:
  /// `root` is the directory at which the traversal starts.
  FileCollector(std::string root, TableFormatValidator& validator)
      : root_(std::move(root)), validator_(validator) {}

  /// The size of each file, by path.
  [[nodiscard]] const auto& files() const { return files_; }

  void AddDirectory(const std::string& directory, size_t depth = 0) {
    ValidateDepth(directory, depth);
    for (const ListedEntry& entry : ListEntries(directory)) {
      if (entry.IsHidden()) continue;
      if (entry.is_directory) AddDirectory(directory + entry.name + '/', depth + 1);
      if (entry.size > 0) AddFile(directory, entry);
    }
  }

  /// Adds the paths under `directory` whose components match those of `pattern`.
  void AddMatches(const std::string& directory, std::span<const std::string> pattern,
                  size_t depth = 0) {
    if (pattern.empty() || (pattern.size() == 1 && pattern.front() == "**")) {
      AddDirectory(directory, depth);
      return;
    }
    const std::string& component = pattern.front();
    if (pattern.size() > 1 && component.find_first_of(kGlobCharacters) == std::string::npos) {
      AddMatches(directory + component + '/', pattern.subspan(1), depth);
      return;
    }
    ValidateDepth(directory, depth);
    const bool is_recursive = component == "**";
    if (is_recursive) AddMatches(directory, pattern.subspan(1), depth);
    for (const ListedEntry& entry : ListEntries(directory)) {
      const std::string path = directory + entry.name;
      if (is_recursive) {
        if (entry.is_directory && !entry.IsHidden()) AddMatches(path + '/', pattern, depth + 1);
      } else if (fnmatch(component.c_str(), entry.name.c_str(), FNM_PERIOD) == 0 &&
                 !IsBookkeepingName(entry.name) && !entry.name.starts_with("~$")) {
        if (entry.is_directory) AddMatches(path + '/', pattern.subspan(1), depth);
        if (!entry.is_directory && pattern.size() == 1) AddFile(directory, entry);
      }
    }
  }

 private:
  void AddFile(const std::string& directory, const ListedEntry& entry) {
    // A table may keep its files in subdirectories of any name.
    for (std::string ancestor = directory;; ancestor = GetParentDirectory(ancestor)) {
      validator_.ValidateDirectory(ancestor);
      if (ancestor.size() <= root_.size()) break;
    }
    files_.emplace(directory + entry.name, entry.size);
  }

  static void ValidateDepth(const std::string& directory, size_t depth) {
    if (depth <= limits::kMaxNestingDepth) return;
    ThrowInputError("{} is nested deeper than the limit of {} levels; check for a cycle of links",
                    MakePrintable(directory), limits::kMaxNestingDepth);
  }

  std::string root_;
  TableFormatValidator& validator_;
  std::map<std::string, std::optional<uint64_t>> files_;
};

std::vector<std::string> SplitPathComponents(std::string_view path) {
  std::vector<std::string> components;
  for (const auto component : std::views::split(path, '/')) {
    if (!component.empty()) components.emplace_back(component.begin(), component.end());
  }
  return components;
}

/// Builds the list of files from the user's paths.
class DatasetLister {
 public:
  explicit DatasetLister(size_t path_count) : has_several_paths_(path_count > 1) {}

  void AddPath(const std::string& path) {
    // A shell expands `parts/*` to the markers too.
    if (has_several_paths_ && IsBookkeepingName(GetLastComponent(path)) &&
        ProbePathType(path) != PathType::kAbsent)
      return;
    const size_t glob_offset = path.find_first_of(kGlobCharacters);
    const bool is_pattern =
        glob_offset != std::string::npos && ProbePathType(path) == PathType::kAbsent;
    const PathStatus status = is_pattern ? PathStatus{} : GetPathStatus(path);
    const bool is_directory = status.type == PathType::kDirectory;
    const std::string root =
        is_directory ? path + (path.ends_with('/') ? "" : "/")
                     : path.substr(0, path.rfind('/', is_pattern ? glob_offset : path.size()) + 1);
    FileCollector collector(root, validator_);
    if (is_directory) collector.AddDirectory(root);
    if (is_pattern)
      collector.AddMatches(root, SplitPathComponents(std::string_view(path).substr(root.size())));
    for (const auto& [file_path, size] : collector.files())
      AddFile({.path = file_path, .size = size, .is_pipe = !size}, root);
    if (is_directory || !collector.files().empty()) return;
    // An absent file is reported when it is opened, since the path may end in a sheet name.
    DatasetFile file{.path = path, .is_pipe = status.type == PathType::kPipeOrDevice};
    if (status.type == PathType::kFile) file.size = status.size;
    if (file.size && has_several_paths_) validator_.ValidateDirectory(root);
    AddFile(std::move(file), root);
  }

  std::vector<DatasetFile> Finish(const std::string& first_path) && {
    if (files_.empty()) {
      ThrowInputError(
          "{} holds no data files; empty files and names that start with '.' or '_' are skipped",
          MakePrintable(first_path));
    }
    // A name in the user's own part of a path may be a coincidence, unless all files have it.
    std::erase_if(names_, [&](const std::string& name) {
      return !discovered_names_.contains(name) && !std::ranges::all_of(files_, [&](auto& file) {
        return std::ranges::contains(file.partition, name, &PartitionValue::name);
      });
    });
    for (DatasetFile& file : files_) {
      file.is_shard = files_.size() > 1;
      const std::vector<PartitionValue> parsed = std::exchange(file.partition, {});
      for (const std::string& name : names_) {
        const auto innermost = std::ranges::find_last(parsed, name, &PartitionValue::name);
        file.partition.push_back({name, innermost.empty() ? "" : innermost.front().value});
      }
    }
    return std::move(files_);
  }

 private:
  /// The partitions of `file` are those below `root`, and those in which `root` ends.
  void AddFile(DatasetFile file, const std::string& root) {
    std::string outer_root = root;
    while (IsPartitionName(GetLastComponent(outer_root)))
      outer_root = GetParentDirectory(outer_root);
    const std::string directory = GetParentDirectory(file.path);
    AddPartitions(std::string_view(root).substr(outer_root.size()), false, file);
    if (directory.size() > root.size())
      AddPartitions(std::string_view(directory).substr(root.size()), true, file);
    files_.push_back(std::move(file));
  }

  void AddPartitions(std::string_view directories, bool is_discovered, DatasetFile& file) {
    for (const std::string_view component : SplitPathComponents(directories)) {
      if (!IsPartitionName(component)) continue;
      const size_t offset = component.find('=');
      const std::string name = ToUtf8(arrow::util::UriUnescape(component.substr(0, offset)));
      const std::string value = ToUtf8(arrow::util::UriUnescape(component.substr(offset + 1)));
      file.partition.push_back({name, value == kMissingPartitionValue ? "" : value});
      if (!std::ranges::contains(names_, name)) names_.push_back(name);
      if (is_discovered) discovered_names_.insert(name);
    }
  }

  bool has_several_paths_;
  TableFormatValidator validator_;
  std::vector<DatasetFile> files_;
  std::vector<std::string> names_;          ///< Of the partitions, in order of first occurrence.
  std::set<std::string> discovered_names_;  ///< Those found below a directory or by a pattern.
};

}  // namespace

std::vector<DatasetFile> ListDatasetFiles(const std::vector<std::filesystem::path>& paths) {
  if (paths.empty()) ThrowInputError("no input files were specified; pass a CSV or Parquet file");
  DatasetLister lister(paths.size());
  for (const std::filesystem::path& path : paths) lister.AddPath(path.native());
  return std::move(lister).Finish(paths.front().native());
}

}  // namespace adagrow
