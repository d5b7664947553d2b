#include "adagrow/hooks.h"

#include <chrono>
#include <cmath>

#include "support/throw_input_error.h"

namespace adagrow {
namespace {

class SystemTimeSource final : public TimeSource {
 public:
  [[nodiscard]] double GetMonotonicTime() const override {
    return ReadClock<std::chrono::steady_clock>();
  }
  [[nodiscard]] double GetUnixTime() const override {
    return ReadClock<std::chrono::system_clock>();
  }

 private:
  template <class SystemClock>
  static double ReadClock() {
    return std::chrono::duration<double>(SystemClock::now().time_since_epoch()).count();
  }
};

}  // namespace

const TimeSource& GetSystemTimeSource() {
  static const SystemTimeSource time_source;
  return time_source;
}

RunContext::RunContext(SessionOptions options)
    : options_(std::move(options)), global_step_(options_.global_step) {}

std::filesystem::path RunContext::eval_dir() const {
  return options_.eval_dir.empty() ? model_dir() / "eval" : options_.eval_dir;
}

void RunContext::RequestStop(std::string reason) {
  if (!std::exchange(stop_requested_, true)) stop_reason_ = std::move(reason);
}

void RunContext::Log(const std::string& message) const {
  if (options_.log) options_.log(message);
}

void RunContext::Warn(const std::string& message) const {
  if (options_.warn) options_.warn(message);
}

SecondOrStepTimer::SecondOrStepTimer(Period period) : period_(period) {
  if (period.every_secs.has_value() == period.every_steps.has_value()) {
    ThrowInputError("a period requires exactly one of every_secs and every_steps; got {}",
                    period.every_secs ? "both" : "neither");
  }
  const double length = period.every_secs.value_or(period.every_steps.value_or(0));
  if (length < 0 || std::isnan(length)) {
    ThrowInputError("{} must be 0 or more; got {}",
                    period.every_secs ? "every_secs" : "every_steps", length);
  }
}

std::optional<std::pair<int64_t, double>> SecondOrStepTimer::GetElapsedSinceMark(
    const RunContext& run) const {
  if (!is_marked_) return std::nullopt;
  return std::pair(run.global_step() - marked_step_, run.now() - marked_time_);
}

}  // namespace adagrow
