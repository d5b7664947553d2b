// EarlyStoppingHook, and the stop rules that do not read evaluations.
#include <fmt/chrono.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <csignal>
#include <ctime>

#include "runtime/early_stopping_hook.h"
#include "support/digits.h"
#include "support/file_system.h"
#include "support/text.h"
#include "support/throw_config_error.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

Period ResolveCheckPeriod(CheckPeriod period, double default_secs) {
  if (period.run_every_secs && period.run_every_steps) {
    ThrowInputError("run_every_secs={} and run_every_steps={} are mutually exclusive; set only one",
                    *period.run_every_secs, *period.run_every_steps);
  }
  if (period.run_every_steps) return {.every_steps = period.run_every_steps};
  return {.every_secs = period.run_every_secs.value_or(default_secs)};
}

class PredicateHook final : public EarlyStoppingHook {
 public:
  PredicateHook(std::function<bool()> should_stop, CheckPeriod period)
      : EarlyStoppingHook("make_early_stopping_hook", period, 60),
        should_stop_(std::move(should_stop)) {}

 private:
  std::optional<std::string> GetStopReason(RunContext& run) override {
    if (!should_stop_()) return std::nullopt;
    return fmt::format("should_stop_fn returned true at step {}", run.global_step());
  }

  std::function<bool()> should_stop_;
};

class StopFileHook final : public EarlyStoppingHook {
 public:
  explicit StopFileHook(CheckPeriod period)
      : EarlyStoppingHook("oss_stop_hook", period, 10),
        within_step_timer_(
            {.every_secs = period.run_every_secs.value_or(period.run_every_steps ? 1 : 10)}) {}

  /// Checks before the first step. Otherwise a stop file from an earlier run would let this run
  /// replace the existing model with one that is trained for a single step.
  void AfterCreateSession(RunContext& run) override {
    if (!run.is_chief() || !HasStopFile(run.model_dir())) return;
    is_stale_ = true;
    const bool was_stopping = run.stop_requested();
    PollStopCondition(run, true);
    if (!was_stopping && run.stop_requested()) run.Warn("nothing is trained; " + run.stop_reason());
  }
  void Begin(RunContext& run) override {
    EarlyStoppingHook::Begin(run);
    within_step_timer_.Reset();
    is_stale_ = false;
  }

  /// A period in steps never elapses during a long step, so poll once a second instead.
  void WhileRunning(RunContext& run) override {
    const bool is_due = within_step_timer_.HasElapsed(run.now());
    if (is_due) within_step_timer_.Mark(run);
    PollStopCondition(run, is_due);
  }

 private:
  std::optional<std::string> GetStopReason(RunContext& run) override {
    if (!HasStopFile(run.model_dir())) return std::nullopt;
    return fmt::format("{} exists{}; delete it to continue training",
                       MakePrintable((run.model_dir() / kOssStopSignal).string()),
                       is_stale_ ? " and was created before this run began" : "");
  }

  SecondOrStepTimer within_step_timer_;
  bool is_stale_ = false;
};

class DeadlineHook final : public EarlyStoppingHook {
 public:
  explicit DeadlineHook(int64_t dead_line)
      : EarlyStoppingHook("deadline_stop_hook", {}, 0), dead_line_(dead_line) {}

 private:
  std::optional<std::string> GetStopReason(RunContext& run) override {
    if (static_cast<int64_t>(run.time_source().GetUnixTime()) <= dead_line_) return std::nullopt;
    return fmt::format("the deadline of {:%F %T} UTC has passed",
                       std::chrono::sys_seconds(std::chrono::seconds(dead_line_)));
  }

  int64_t dead_line_;
};

class SignalHook final : public Hook {
 public:
  explicit SignalHook(const std::atomic<int>& signal) : signal_(&signal) {}

  void WhileRunning(RunContext& run) override { AfterRun(run); }
  void AfterRun(RunContext& run) override {
    const int signal_number = *signal_;
    if (signal_number == 0) return;
    std::string name = fmt::format("signal {}", signal_number);
    if (signal_number == SIGINT) name = "SIGINT";
    if (signal_number == SIGTERM) name = "SIGTERM";
    if (run.is_chief()) run.stop_flag().Set(true);
    run.RequestStop(fmt::format("signal_stop_hook: {} was received", name));
  }

 private:
  const std::atomic<int>* signal_;
};

/// Parses "YYYYMMDD HH:MM:SS". Avoids strptime, which accepts short fields and February 31.
std::optional<int64_t> ParseLocalTime(std::string_view text) {
  if (text.size() != 17 || text[8] != ' ' || text[11] != ':' || text[14] != ':')
    return std::nullopt;
  bool is_valid = true;
  const auto parse_field = [&](size_t start, size_t length, int max_value) {
    const int value = ParseDigits<int>(text.substr(start, length)).value_or(max_value + 1);
    is_valid = is_valid && value <= max_value;
    return value;
  };
  const int year = parse_field(0, 4, 9999);
  const int month = parse_field(4, 2, 12);
  std::tm local_time{.tm_sec = parse_field(15, 2, 60),
                     .tm_min = parse_field(12, 2, 59),
                     .tm_hour = parse_field(9, 2, 23),
                     .tm_mday = parse_field(6, 2, 31),
                     .tm_mon = month - 1,
                     .tm_year = year - 1900,
                     .tm_isdst = -1};
  if (!is_valid || !(std::chrono::year(year) / month / local_time.tm_mday).ok())
    return std::nullopt;
  return std::mktime(&local_time);
}

}  // namespace

EarlyStoppingHook::EarlyStoppingHook(std::string name, CheckPeriod period, double default_secs)
    : name_(std::move(name)), timer_(ResolveCheckPeriod(period, default_secs)) {}

void EarlyStoppingHook::Begin(RunContext& run) {
  timer_.Reset();
  if (run.is_chief()) run.stop_flag().Set(false);
}

void EarlyStoppingHook::CheckRule(RunContext& run) {
  timer_.Mark(run);
  if (const std::optional<std::string> reason = GetStopReason(run)) {
    run.stop_flag().Set(true);
    RequestStop(run, *reason);
  }
}

void EarlyStoppingHook::PollStopFlag(RunContext& run) const {
  if (run.stop_flag().is_set()) RequestStop(run, "the chief has stopped early");
}

void EarlyStoppingHook::RequestStop(RunContext& run, const std::string& reason) const {
  if (run.stop_requested()) return;
  run.RequestStop(fmt::format("{}: {}", name_, reason));
  run.Log(fmt::format("Stopping at step {}. {}", run.global_step(), run.stop_reason()));
}

bool HasStopFile(const std::filesystem::path& model_dir) try {
  // In an object store this takes one request, and PathExists three.
  return !GetFileVersion(model_dir / kOssStopSignal).empty();
} catch (const std::system_error&) {
  return false;  // An outage ends training only if it prevents a write.
}

std::optional<size_t> FindEarlyStopVar(std::span<const std::string> names) {
  const std::string flag_name = fmt::format("{}/{}", kEarlyStopSigScope, kEarlyStopSigName);
  const auto found = std::ranges::find_if(
      names, [&](const std::string& name) { return name.contains(flag_name); });
  return found != names.end() ? std::optional<size_t>(found - names.begin()) : std::nullopt;
}

std::shared_ptr<Hook> MakeEarlyStoppingHook(std::function<bool()> should_stop_fn,
                                            CheckPeriod period) {
  if (!should_stop_fn) ThrowInputError("should_stop_fn is null; expected a function");
  return std::make_shared<PredicateHook>(std::move(should_stop_fn), period);
}

std::shared_ptr<Hook> OssStopHook(CheckPeriod period) {
  return std::make_shared<StopFileHook>(period);
}

std::shared_ptr<Hook> DeadlineStopHook(int64_t dead_line) {
  return std::make_shared<DeadlineHook>(ParseTime(static_cast<double>(dead_line)));
}

std::shared_ptr<Hook> SignalStopHook(const std::atomic<int>& signal) {
  return std::make_shared<SignalHook>(signal);
}

int64_t ParseTime(std::string_view text) {
  const auto time = text.size() == 10 ? ParseDigits<int64_t>(text) : ParseLocalTime(text);
  if (time) return *time;
  ThrowConfigError(
      "bad_time",
      "{} is not a valid time; expected a local time such as '20270508 23:59:59', or a "
      "ten-digit Unix time",
      Quote(text));
}

int64_t ParseTime(double unix_seconds) {
  constexpr double kYear10000 = 253'402'300'800;
  if (std::abs(unix_seconds) < kYear10000) return static_cast<int64_t>(unix_seconds);
  ThrowConfigError("bad_time",
                   "{} is not a valid Unix time; expected seconds with a magnitude below {}",
                   unix_seconds, kYear10000);
}

}  // namespace adagrow
