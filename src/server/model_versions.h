// Discovers, loads and hot-swaps the versions of a served model.
#pragma once

#include <atomic>
#include <chrono>
#include <mutex>

#include "adagrow/server.h"
#include "server/served_model.h"

namespace adagrow {

/// The loaded versions of a model. A request keeps its version alive through shared ownership.
class ModelVersions {
 public:
  using ModelPointer = std::shared_ptr<const ServedModel>;

  /// Throws an InputError unless a latest version and all labelled versions can be loaded.
  ModelVersions(std::filesystem::path path, ServeOptions options);

  /// If the newest model on disk has changed, loads it and then switches to it. A failed load is
  /// logged and retried with backoff. Call from one thread only.
  void Refresh();

  [[nodiscard]] ModelPointer GetLatest() const;
  /// Returns the latest and the labelled versions, in descending order of version.
  [[nodiscard]] std::vector<ModelPointer> GetAll() const;
  /// Returns null for an unknown `label`. The label `latest` always exists.
  [[nodiscard]] ModelPointer FindByLabel(const std::string& label) const;

  [[nodiscard]] uint64_t failed_load_count() const { return failed_load_count_; }

 private:
  /// Identifies a model on disk. A change in any field triggers a reload.
  struct Source {
    std::filesystem::path path;
    std::optional<int64_t> version;  ///< The version number, if this is an export.
    std::string manifest_version;    ///< See GetFileVersion.

    bool operator==(const Source&) const = default;
  };

  /// Returns the numbered exports in `path_`, newest first, or `path_` itself if it has none.
  [[nodiscard]] std::vector<Source> ListSources() const;
  /// Returns null if `source` is still training and another version is already being served.
  [[nodiscard]] ModelPointer Load(const Source& source) const;
  void LoadAsLatest(const Source& source);
  void Log(const std::string& message) const;

  std::filesystem::path path_;
  ServeOptions options_;
  std::map<std::string, ModelPointer> models_by_label_;
  Source last_source_;
  std::optional<Source> failed_source_;
  std::chrono::steady_clock::time_point failed_since_;
  std::chrono::steady_clock::time_point retry_at_;
  std::atomic<uint64_t> failed_load_count_ = 0;
  mutable std::mutex mutex_;
  ModelPointer latest_;
};

}  // namespace adagrow
