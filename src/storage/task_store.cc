#include "storage/task_store.h"

#include "adagrow/error.h"
#include "storage/tensor_files.h"
#include "support/file_system.h"
#include "support/json.h"

namespace adagrow {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kTasksDirectory = "tasks";

std::optional<Snapshot> TryReadTaskFile(const fs::path& model_dir, const fs::path& name) try {
  return ReadTensorFile(model_dir, (kTasksDirectory / name).string());
} catch (const InputError&) {
  return {};
} catch (const Json::exception&) {
  return {};
}

}  // namespace

TaskStore::TaskStore(fs::path model_dir, std::string run_id, bool from_scratch)
    : model_dir_(std::move(model_dir)), run_id_(std::move(run_id)), from_scratch_(from_scratch) {
  if (from_scratch) return;
  for (const auto& file : ListDirectoryEntries(model_dir_ / kTasksDirectory)) {
    std::optional<Snapshot> task = TryReadTaskFile(model_dir_, file.path.filename());
    if (!task || task->values["run"] != Scalar(run_id_)) continue;
    const std::string key = TextAt(task->values, "key");
    loaded_results_[key] = *std::move(task);
  }
}

void TaskStore::EnableWrites() {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(writes_enabled_, true)) return;
  if (from_scratch_) Clear();
  for (const Snapshot& result : std::exchange(buffered_results_, {})) Write(result);
}

void TaskStore::Store(const std::string& key, Snapshot result) {
  result.values["run"] = run_id_;
  result.values["key"] = key;
  if (const std::scoped_lock lock(mutex_); !writes_enabled_) {
    buffered_results_.push_back(std::move(result));
    return;
  }
  Write(result);
}

void TaskStore::Write(const Snapshot& result) const {
  // Not synced: a file that a power failure corrupts fails its checksum, and its task is repeated.
  std::ignore = WriteTensorFile(model_dir_, kTasksDirectory, result, Sync::kNo);
}

std::optional<Snapshot> TaskStore::Take(const std::string& key) {
  auto entry = loaded_results_.extract(key);
  if (!entry) return {};
  return std::move(entry.mapped());
}

void TaskStore::Clear() {
  loaded_results_.clear();
  RemoveTensorFiles(model_dir_, kTasksDirectory);
  if (!IsUri(model_dir_)) TryRemoveFile(model_dir_ / kTasksDirectory);
}

}  // namespace adagrow
