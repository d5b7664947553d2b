// Persists finished folds, so that a resumed run does not repeat them.
#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "adagrow/snapshot.h"

namespace adagrow {

/// Stores the result of each finished (candidate, fold) task of the open iteration.
class TaskStore {
 public:
  /// Loads the results that runs with the same `run_id` stored, unless `from_scratch` is set.
  /// Corrupt files are ignored.
  TaskStore(std::filesystem::path model_dir, std::string run_id, bool from_scratch);

  /// Writes the buffered results. Until this call, the directory is not modified.
  void EnableWrites();
  /// Thread-safe.
  void Store(const std::string& key, Snapshot result);
  /// Returns the loaded result of `key` and removes it from memory, or returns nullopt.
  [[nodiscard]] std::optional<Snapshot> Take(const std::string& key);
  /// Removes every task's file.
  void Clear();

 private:
  void Write(const Snapshot& result) const;

  std::filesystem::path model_dir_;
  std::string run_id_;
  std::map<std::string, Snapshot> loaded_results_;
  bool from_scratch_;
  std::mutex mutex_;
  bool writes_enabled_ = false;
  std::vector<Snapshot> buffered_results_;
};

}  // namespace adagrow
