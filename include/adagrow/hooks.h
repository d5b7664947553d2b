// Callbacks that run before and after training steps. For example:
//
//   class StopWhenFlat : public Hook {
//     void AfterRun(RunContext& run) override {
//       if (run.loss() < 1e-6) run.RequestStop("stop_when_flat: the loss is nearly 0");
//     }
//   };
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace adagrow {

/// The runtime's clock. Must outlive every object that it is passed to.
class TimeSource {
 public:
  virtual ~TimeSource() = default;

  /// Non-decreasing seconds from an arbitrary origin. Used for all periods.
  [[nodiscard]] virtual double GetMonotonicTime() const = 0;
  /// Seconds since the Unix epoch. Used for deadlines and file names.
  [[nodiscard]] virtual double GetUnixTime() const = 0;
};

[[nodiscard]] const TimeSource& GetSystemTimeSource();

/// Signals an early stop from the chief to the other tasks. Not stored in checkpoints.
class StopFlag {
 public:
  void Set(bool value) { value_ = value; }
  [[nodiscard]] bool is_set() const { return value_; }

 private:
  std::atomic<bool> value_ = false;
};

/// Describes a run's evaluations before the run starts.
struct EvaluationInfo {
  bool is_enabled = false;  ///< Whether the run can produce any evaluation.
  /// The evaluations use another program's step counter, so none of them is stale.
  bool is_external = false;
  std::optional<int64_t> every_steps;
  std::optional<double> every_secs;
  std::vector<std::string> metric_names;  ///< Empty if unknown.
};

struct SessionOptions {
  std::filesystem::path model_dir;
  std::filesystem::path eval_dir;  ///< If empty, `model_dir / "eval"`.
  int64_t global_step = 0;         ///< The step restored from the checkpoint.
  bool is_chief = true;
  const TimeSource* time_source = &GetSystemTimeSource();
  StopFlag* stop_flag = nullptr;  ///< If null, the session uses a private flag.
  std::function<void(const std::string&)> log;
  std::function<void(const std::string&)> warn;
  EvaluationInfo evaluation;
};

/// The run state that hooks read and control. Use only on the coordinating thread.
class RunContext {
 public:
  explicit RunContext(SessionOptions options);

  /// The number of finished steps. In AfterRun it includes the step that just ended.
  [[nodiscard]] int64_t global_step() const { return global_step_; }
  /// The global step at which this run began.
  [[nodiscard]] int64_t restored_step() const { return options_.global_step; }
  /// The loss of the last finished step; nullopt before the first step.
  [[nodiscard]] std::optional<double> loss() const { return loss_; }
  [[nodiscard]] bool is_chief() const { return options_.is_chief; }
  [[nodiscard]] const std::filesystem::path& model_dir() const { return options_.model_dir; }
  [[nodiscard]] std::filesystem::path eval_dir() const;

  [[nodiscard]] const TimeSource& time_source() const { return *options_.time_source; }
  /// Monotonic seconds, read at most once per phase and shared by all hooks.
  [[nodiscard]] double now() const {
    if (!now_) now_ = time_source().GetMonotonicTime();
    return *now_;
  }

  [[nodiscard]] const EvaluationInfo& evaluation() const { return options_.evaluation; }
  /// Call after flushing an evaluation's events, so that the stop rules check them immediately.
  void NotifyEvaluation() { ++evaluation_count_; }
  [[nodiscard]] size_t evaluation_count() const { return evaluation_count_; }

  [[nodiscard]] StopFlag& stop_flag() {
    return options_.stop_flag != nullptr ? *options_.stop_flag : private_stop_flag_;
  }
  /// Stops training after the remaining hooks of this phase have run. `reason` has the form
  /// "hook_name: explanation". Only the first reason is kept.
  void RequestStop(std::string reason);
  [[nodiscard]] bool stop_requested() const { return stop_requested_; }
  [[nodiscard]] const std::string& stop_reason() const { return stop_reason_; }

  void Log(const std::string& message) const;
  void Warn(const std::string& message) const;

 private:
  friend class Session;

  SessionOptions options_;
  int64_t global_step_;
  std::optional<double> loss_;
  mutable std::optional<double> now_;
  size_t evaluation_count_ = 0;
  StopFlag private_stop_flag_;
  bool stop_requested_ = false;
  std::string stop_reason_;
};

/// A training callback. Each phase calls a run's hooks in list order, on the coordinating thread.
class Hook {
 public:
  virtual ~Hook() = default;

  /// Called once per run. Reset the hook's state here.
  virtual void Begin(RunContext& /*run*/) {}
  /// Called after the model is initialized or restored.
  virtual void AfterCreateSession(RunContext& /*run*/) {}
  virtual void BeforeRun(RunContext& /*run*/) {}
  /// Called about ten times a second during a long step, such as one fold of the automatic search.
  /// Requesting a stop here cancels the step.
  virtual void WhileRunning(RunContext& /*run*/) {}
  virtual void AfterRun(RunContext& /*run*/) {}
  /// Called when training ends normally, including early stops. Not called after an exception.
  virtual void End(RunContext& /*run*/) {}
};

using Hooks = std::vector<std::shared_ptr<Hook>>;

/// Called before and after each checkpoint, including the initial one. The checkpoint's step is
/// `run.global_step()`.
class CheckpointSaverListener {
 public:
  virtual ~CheckpointSaverListener() = default;

  virtual void Begin(RunContext& /*run*/) {}
  /// Called after each step. Return true to save a checkpoint even if none is due.
  virtual bool ShouldSaveCheckpoint(RunContext& /*run*/) { return false; }
  virtual void BeforeSave(RunContext& /*run*/) {}
  /// Return true to request a stop.
  virtual bool AfterSave(RunContext& /*run*/) { return false; }
  virtual void End(RunContext& /*run*/) {}
};

using CheckpointSaverListeners = std::vector<std::shared_ptr<CheckpointSaverListener>>;

struct Period {
  std::optional<double> every_secs;
  std::optional<int64_t> every_steps;
};

/// A periodic timer. It is due until the first Mark, and afterwards one period after the last Mark,
/// but never at the marked step itself.
class SecondOrStepTimer {
 public:
  /// Throws an InputError unless exactly one field of `period` is set and it is non-negative.
  explicit SecondOrStepTimer(Period period);

  [[nodiscard]] bool IsDue(int64_t step, double now) const {
    if (!is_marked_) return true;
    if (step == marked_step_) return false;
    return period_.every_steps ? step - marked_step_ >= *period_.every_steps : HasElapsed(now);
  }
  /// Reads the clock only if the period is in seconds.
  [[nodiscard]] bool IsDue(const RunContext& run) const {
    return IsDue(run.global_step(), period_.every_secs ? run.now() : 0);
  }
  /// Whether a period in seconds has elapsed, regardless of the step. For use in WhileRunning.
  [[nodiscard]] bool HasElapsed(double now) const {
    return period_.every_secs && (!is_marked_ || now >= marked_time_ + *period_.every_secs);
  }

  void Mark(int64_t step, double now) {
    is_marked_ = true;
    marked_step_ = step;
    marked_time_ = now;
  }
  void Mark(const RunContext& run) { Mark(run.global_step(), run.now()); }
  void Reset() { is_marked_ = false; }

  /// Returns the (steps, seconds) since the last Mark, or nullopt if the timer is unmarked.
  [[nodiscard]] std::optional<std::pair<int64_t, double>> GetElapsedSinceMark(
      const RunContext& run) const;

 private:
  Period period_;
  bool is_marked_ = false;
  int64_t marked_step_ = 0;
  double marked_time_ = 0;
};

}  // namespace adagrow
