#include "runtime/checkpoint_list.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <limits>
#include <ranges>
#include <set>
#include <sstream>

#include "support/digits.h"
#include "support/file_system.h"
#include "support/files.h"

namespace adagrow {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kCheckpointListFile = "checkpoint";
constexpr std::string_view kCheckpointPrefix = "model.ckpt-";
constexpr std::string_view kCheckpointExtension = ".json";

// Each line has a key, a quoted name and an optional number. TensorFlow parses lines with the last
// three keys as comments.
constexpr std::string_view kNewestKey = "model_checkpoint_path:";
constexpr std::string_view kListedKey = "all_model_checkpoint_paths:";
constexpr std::string_view kArchivedKey = "#archived:";
constexpr std::string_view kScoreKey = "#score:";
constexpr std::string_view kScoreMetricKey = "#scores_are:";

std::optional<int64_t> ParseCheckpointStep(std::string_view name) {
  if (!name.starts_with(kCheckpointPrefix)) return std::nullopt;
  const auto step = ParseDigits<int64_t>(name.substr(kCheckpointPrefix.size()));
  return step && GetCheckpointName(*step) == name ? step : std::nullopt;
}

/// Clamps infinities, which `operator>>` cannot parse when the list is read back.
double ClampToFinite(double score) {
  constexpr double kMaxDouble = std::numeric_limits<double>::max();
  return std::clamp(score, -kMaxDouble, kMaxDouble);
}

std::set<int64_t> ListCheckpointSteps(const fs::path& model_dir) {
  std::set<int64_t> steps;
  for (const auto& entry : ListDirectoryEntries(model_dir)) {
    const auto step = ParseCheckpointStep(entry.path.stem().native());
    if (step && entry.path.extension() == kCheckpointExtension && !entry.is_directory) {
      steps.insert(*step);
    }
  }
  return steps;
}

}  // namespace

std::string GetCheckpointName(int64_t step) { return fmt::format("{}{}", kCheckpointPrefix, step); }

fs::path GetCheckpointPath(const fs::path& model_dir, int64_t step) {
  return model_dir / GetCheckpointName(step).append(kCheckpointExtension);
}

CheckpointList::CheckpointList(fs::path model_dir, const RunConfig& config, size_t keep_best_count,
                               const TimeSource& time_source)
    : model_dir_(std::move(model_dir)),
      keep_newest_count_(static_cast<size_t>(config.keep_checkpoint_max().value_or(0))),
      keep_best_count_(keep_best_count),
      time_source_(&time_source),
      archive_period_secs_(3600 * config.keep_checkpoint_every_n_hours().value_or(INFINITY)),
      next_archive_time_(time_source.GetMonotonicTime() + archive_period_secs_) {
  if (keep_newest_count_ == 0) keep_newest_count_ = std::numeric_limits<size_t>::max();
  const bool is_intact = ReadListFile();
  const std::set<int64_t> steps_on_disk = ListCheckpointSteps(model_dir_);
  size_t newer_count = steps_on_disk.size();
  std::erase_if(entries_, [&](const Entry& entry) { return !steps_on_disk.contains(entry.step); });
  for (const int64_t step : steps_on_disk) {
    --newer_count;
    if (std::ranges::contains(entries_, step, &Entry::step)) continue;
    // Without an intact list, the reason for retaining an old checkpoint is unknown, so keep it.
    const auto insert_position = std::ranges::find_if(
        entries_, [&](const Entry& listed_entry) { return listed_entry.step > step; });
    entries_.insert(insert_position,
                    {.step = step, .is_archived = !is_intact && newer_count >= keep_newest_count_});
  }
}

bool CheckpointList::ReadListFile() {
  if (!IsRegularFile(model_dir_ / kCheckpointListFile)) return false;
  std::istringstream lines(ReadFile(model_dir_ / kCheckpointListFile));
  bool is_intact = true;
  for (std::string line; std::getline(lines, line);) {
    std::istringstream tokens(line);
    std::string key;
    std::string name;
    double score = 0;
    tokens >> key >> std::quoted(name);
    const std::optional<int64_t> step = tokens ? ParseCheckpointStep(name) : std::nullopt;
    const auto entry = std::ranges::find(entries_, step, &Entry::step);
    if (step && entry == entries_.end() && (key == kListedKey || key == kArchivedKey)) {
      entries_.push_back({.step = *step, .is_archived = key == kArchivedKey});
    } else if (entry != entries_.end() && key == kScoreKey && tokens >> score) {
      entry->score = score;
    } else if (key == kScoreMetricKey) {
      score_metric_ = name;
    } else if (!step || key != kNewestKey) {
      is_intact = false;
    }
  }
  return is_intact && !entries_.empty();
}

void CheckpointList::Add(int64_t step, std::optional<double> score) {
  Entry entry{.step = step, .saved_at = time_source_->GetMonotonicTime()};
  if (const auto existing = std::ranges::find(entries_, step, &Entry::step);
      existing != entries_.end()) {
    entry.score = existing->score;
    entries_.erase(existing);
  }
  if (score && !std::isnan(*score)) entry.score = ClampToFinite(*score);
  entries_.push_back(entry);
  ApplyRetentionPolicy();
}

void CheckpointList::SetScoreMetric(std::string metric_name) {
  if (metric_name == score_metric_) return;
  score_metric_ = std::move(metric_name);
  for (Entry& entry : entries_) entry.score.reset();
}

void CheckpointList::SetScore(int64_t step, double score) {
  const auto entry = std::ranges::find(entries_, step, &Entry::step);
  if (entry == entries_.end() || std::isnan(score) || entry->score == ClampToFinite(score)) return;
  entry->score = ClampToFinite(score);
  ApplyRetentionPolicy();
}

void CheckpointList::DeleteAfter(int64_t step) {
  std::vector<int64_t> steps_to_delete = GetSteps();
  std::erase_if(steps_to_delete, [&](int64_t listed_step) { return listed_step <= step; });
  if (!steps_to_delete.empty()) Commit(steps_to_delete);
}

void CheckpointList::Clear() { Commit(GetSteps()); }

std::vector<int64_t> CheckpointList::GetSteps() const {
  std::vector<int64_t> steps(entries_.size());
  std::ranges::transform(entries_, steps.begin(), &Entry::step);
  std::ranges::sort(steps, std::greater());
  return steps;
}

std::vector<int64_t> CheckpointList::GetStepsByScore() const {
  std::set<std::pair<double, int64_t>> scored;
  for (const Entry& entry : entries_) {
    if (entry.score) scored.emplace(*entry.score, entry.step);
  }
  const auto steps = std::views::values(scored);
  return {steps.begin(), steps.end()};
}

void CheckpointList::ApplyRetentionPolicy() {
  std::vector<int64_t> best_steps = GetStepsByScore();
  best_steps.resize(std::min(best_steps.size(), keep_best_count_));
  auto listed_count = static_cast<size_t>(std::ranges::count(entries_, false, &Entry::is_archived));
  std::vector<int64_t> steps_to_delete;
  for (Entry& entry : entries_) {
    if (entry.is_archived || listed_count-- <= keep_newest_count_) continue;
    if (std::ranges::contains(best_steps, entry.step)) continue;
    if (entry.saved_at > next_archive_time_) {
      entry.is_archived = true;
      next_archive_time_ += archive_period_secs_;
    } else {
      steps_to_delete.push_back(entry.step);
    }
  }
  Commit(steps_to_delete);
}

void CheckpointList::Commit(const std::vector<int64_t>& steps_to_delete) {
  std::erase_if(entries_, [&](const Entry& listed_entry) {
    return std::ranges::contains(steps_to_delete, listed_entry.step);
  });
  std::string newest_line;
  std::string entry_lines;
  std::string score_lines;
  for (const Entry& entry : entries_) {
    const std::string name = fmt::format("\"{}\"", GetCheckpointName(entry.step));
    if (!entry.is_archived) newest_line = fmt::format("{} {}\n", kNewestKey, name);
    entry_lines += fmt::format("{} {}\n", entry.is_archived ? kArchivedKey : kListedKey, name);
    if (entry.score) score_lines += fmt::format("{} {} {}\n", kScoreKey, name, *entry.score);
  }
  if (entries_.empty()) {
    RemoveFile(model_dir_ / kCheckpointListFile);
  } else {
    std::ostringstream metric_line;
    if (!score_metric_.empty())
      metric_line << kScoreMetricKey << ' ' << std::quoted(score_metric_) << '\n';
    // No fsync is needed, because a lost list is rebuilt from the checkpoint files.
    WriteAtomically(model_dir_ / kCheckpointListFile,
                    newest_line + entry_lines + metric_line.str() + score_lines, Sync::kNo);
  }
  for (const int64_t step : steps_to_delete) RemoveFile(GetCheckpointPath(model_dir_, step));
}

}  // namespace adagrow
