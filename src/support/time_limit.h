// An optional wall-clock time limit.
#pragma once

#include <chrono>
#include <optional>

namespace adagrow {

/// A limit of `seconds` measured from construction; unlimited if `seconds` is `nullopt`.
class TimeLimit {
 public:
  using Clock = std::chrono::steady_clock;

  explicit TimeLimit(std::optional<double> seconds) : seconds_(seconds) {}

  /// Returns the time at which `fraction` of the limit has elapsed, or `nullopt` if unlimited.
  [[nodiscard]] std::optional<Clock::time_point> GetDeadline(double fraction) const {
    if (!seconds_) return {};
    const std::chrono::duration<double> allowed(fraction * *seconds_);
    return start_time_ + std::chrono::duration_cast<Clock::duration>(allowed);
  }

  [[nodiscard]] bool HasElapsed(double fraction) const {
    return Clock::now() > GetDeadline(fraction).value_or(Clock::time_point::max());
  }

 private:
  std::optional<double> seconds_;
  Clock::time_point start_time_ = Clock::now();
};

}  // namespace adagrow
