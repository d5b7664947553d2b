// Follows the evaluation metrics in a directory of event files as they are written.
#pragma once

#include "adagrow/events.h"

namespace adagrow {

/// Incrementally reads the event files directly in `directory`, in file name order. The directory
/// need not exist. Each byte is read once.
class EvalMetricsReader {
 public:
  using WarningCallback = std::function<void(const std::string&)>;

  explicit EvalMetricsReader(std::filesystem::path directory) : directory_(std::move(directory)) {}

  /// Reads new events and returns the history. Calls `warn` once for each corrupt file.
  const EvalHistory& Update(const WarningCallback& warn = nullptr);
  /// Removes the steps greater than `step` from the history read so far.
  void DiscardAfter(int64_t step) { history_.erase(history_.upper_bound(step), history_.end()); }

  [[nodiscard]] const EvalHistory& history() const { return history_; }
  [[nodiscard]] const std::filesystem::path& directory() const { return directory_; }

 private:
  std::filesystem::path directory_;
  std::map<std::filesystem::path, EventFileReader> file_readers_;
  EvalHistory history_;
};

/// Returns the distinct tags of `history`, sorted.
[[nodiscard]] std::vector<std::string> GetMetricNames(const EvalHistory& history);

}  // namespace adagrow
