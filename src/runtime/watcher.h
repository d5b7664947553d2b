// The implementation of `adagrow watch`.
#pragma once

#include "adagrow/runtime_options.h"
#include "events/eval_metrics_reader.h"
#include "runtime/session.h"

namespace adagrow {

/// Applies stop rules to the event files that another program writes under a directory.
class Watcher {
 public:
  using LogCallback = std::function<void(const std::string&)>;

  /// If `eval_dir` is nullopt, searches `directory` for the evaluation directory, as described in
  /// docs/reference/runtime.md. Throws an InputError if `stop_options` has no rule.
  Watcher(std::filesystem::path directory, const std::optional<std::filesystem::path>& eval_dir,
          StopOptions stop_options, LogCallback log);

  /// Reads new events. Returns the stop reason if a rule triggers.
  [[nodiscard]] std::optional<std::string> CheckRules();

 private:
  [[nodiscard]] SessionOptions MakeSessionOptions(const std::filesystem::path& eval_dir) const;
  /// Switches to a higher-ranked evaluation directory, if one has appeared.
  void SelectEvalDirectory();
  void FindEventDirectories();
  void WatchEvalDirectory(const std::filesystem::path& eval_dir);
  void LogIfChanged(const std::string& message);

  std::filesystem::path directory_;
  StopOptions stop_options_;
  LogCallback log_;
  bool is_searching_;
  bool has_checked_ = false;
  std::map<std::filesystem::path, EvalMetricsReader> reader_by_directory_;
  std::filesystem::path watched_eval_dir_;
  std::string last_message_;
  std::unique_ptr<Session> session_;
};

}  // namespace adagrow
