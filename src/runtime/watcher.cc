#include "runtime/watcher.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "events/eval_metrics_reader.h"
#include "events/event_files.h"
#include "runtime/runtime_factories.h"
#include "support/file_system.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

namespace fs = std::filesystem;

enum class EventDirectoryRole : uint8_t { kEvaluation, kUnknown, kTraining };

/// Classifies `directory` by the tokens of its name, such as "eval_val" or "Loss_train".
EventDirectoryRole ClassifyEventDirectory(const fs::path& directory) {
  std::string name = FoldCase(directory.filename().string());
  std::ranges::replace_if(name, [](char c) { return c < 'a' || c > 'z'; }, ' ');
  const auto has_token = [padded = " " + name + " "](std::string_view token) {
    return padded.contains(fmt::format(" {} ", token));
  };
  if (has_token("train") || has_token("training")) return EventDirectoryRole::kTraining;
  const bool is_evaluation = std::ranges::any_of(
      std::array{"eval", "evaluation", "val", "valid", "validation"}, has_token);
  return is_evaluation ? EventDirectoryRole::kEvaluation : EventDirectoryRole::kUnknown;
}

/// Whether `history` has any of `metrics`. Empty `metrics`, as for a custom function, matches all.
bool HasAnyMetric(const EvalHistory& history, const std::vector<std::string>& metrics) {
  return std::ranges::any_of(std::views::values(history), [&](const Metrics& scalars) {
    return metrics.empty() ||
           std::ranges::any_of(metrics, [&](const auto& name) { return scalars.contains(name); });
  });
}

}  // namespace

Watcher::Watcher(fs::path directory, const std::optional<fs::path>& eval_dir,
                 StopOptions stop_options, LogCallback log)
    : directory_(std::move(directory)),
      stop_options_(std::move(stop_options)),
      log_(std::move(log)),
      is_searching_(!GetStopMetricNames(stop_options_).empty() || stop_options_.early_stop_func) {
  ValidatePath(directory_, "the directory to watch");
  std::ignore = MakeStopHooks(stop_options_, false);  // Validates the options before waiting.
  if (!is_searching_ && !stop_options_.dead_line) {
    ThrowInputError("no stop rule is set; set one, such as --stop-if-no-decrease loss");
  }
  if (eval_dir) {
    is_searching_ = false;
    WatchEvalDirectory(GetEvalDirectory({.eval_dir = eval_dir}, directory_));
  } else {
    // The deadline and the stop file are checked even before any evaluation exists.
    session_ = std::make_unique<Session>(
        MakeStopHooks({.dead_line = stop_options_.dead_line}, false), MakeSessionOptions({}));
  }
}

SessionOptions Watcher::MakeSessionOptions(const fs::path& eval_dir) const {
  return {.model_dir = directory_,
          .eval_dir = eval_dir,
          .warn = log_,
          .evaluation = {.is_enabled = true, .is_external = true}};
}

std::optional<std::string> Watcher::CheckRules() {
  if (is_searching_) SelectEvalDirectory();
  session_->context().NotifyEvaluation();
  session_->Poll();
  const bool is_first_check = !std::exchange(has_checked_, true);
  if (!session_->should_stop()) return std::nullopt;
  return session_->stop_reason() + (is_first_check ? " (already true before watching began)" : "");
}

void Watcher::FindEventDirectories() {
  for (const DirectoryEntry& entry : ListDirectoryEntries(directory_, Recursive::kYes)) {
    const fs::path parent = entry.path.parent_path();
    if (IsEventFile(entry.path)) reader_by_directory_.try_emplace(parent, parent);
  }
}

void Watcher::SelectEvalDirectory() {
  FindEventDirectories();
  // Estimator writes training losses next to its checkpoints, with the same tags as evaluations.
  const bool only_evaluations = IsRegularFile(directory_ / "checkpoint");
  const std::vector<std::string> metrics = GetStopMetricNames(stop_options_);
  std::map<std::pair<EventDirectoryRole, ptrdiff_t>, std::vector<std::string>> directories_by_rank;
  std::string available_directories;
  for (auto& [path, reader] : reader_by_directory_) {
    const fs::path relative = path.lexically_relative(directory_);
    const EventDirectoryRole role = ClassifyEventDirectory(relative);
    if (reader.Update().empty()) continue;
    const ptrdiff_t depth = relative == "." ? 0 : std::ranges::distance(relative);
    if (depth <= 1 || available_directories.empty()) {
      available_directories += fmt::format("\n  {}: {}", MakePrintable(path.string()),
                                           QuoteList(GetMetricNames(reader.history())));
    }
    const bool is_eligible = only_evaluations
                                 ? role == EventDirectoryRole::kEvaluation && depth == 1
                                 : role != EventDirectoryRole::kTraining;
    if (is_eligible && HasAnyMetric(reader.history(), metrics))
      directories_by_rank[{role, depth}].push_back(path);
  }
  if (directories_by_rank.empty()) {
    LogIfChanged(fmt::format(
        "Waiting for evaluations{} under {}{}", metrics.empty() ? "" : " of " + QuoteList(metrics),
        MakePrintable(directory_.string()),
        available_directories.empty()
            ? ""
            : ". To read one of these directories, set --eval-dir:" + available_directories));
    return;
  }
  const auto& [rank, best_directories] = *directories_by_rank.begin();
  if (std::ranges::contains(best_directories, watched_eval_dir_.string())) return;
  if (best_directories.size() > 1) {
    ThrowInputError(
        "several directories contain matching evaluations: {}; select one with --eval-dir",
        MakePrintable(fmt::format("{}", fmt::join(best_directories, ", "))));
  }
  WatchEvalDirectory(best_directories.front());
  is_searching_ = rank.first != EventDirectoryRole::kEvaluation;
}

void Watcher::WatchEvalDirectory(const fs::path& eval_dir) {
  watched_eval_dir_ = eval_dir;
  LogIfChanged(fmt::format("Reading the evaluations in {}", MakePrintable(eval_dir.string())));
  session_ =
      std::make_unique<Session>(MakeStopHooks(stop_options_, false), MakeSessionOptions(eval_dir));
}

void Watcher::LogIfChanged(const std::string& message) {
  if (std::exchange(last_message_, message) != message) log_(message);
}

}  // namespace adagrow
