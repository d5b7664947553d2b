// Console progress reporting for training.
#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "adagrow/train.h"

namespace indicators {
class ProgressBar;
}

namespace adagrow::cli {

/// Reports training progress on standard error: a line per iteration and, on a terminal, a bar.
class ProgressReporter {
 public:
  ProgressReporter();
  ~ProgressReporter();
  ProgressReporter(const ProgressReporter&) = delete;
  ProgressReporter& operator=(const ProgressReporter&) = delete;

  /// The returned callbacks must not outlive this object.
  [[nodiscard]] TrainCallbacks MakeCallbacks();

 private:
  using Clock = std::chrono::steady_clock;

  void ReportStart(const ModelReport& report);
  void ReportProgress(double fraction);
  void ReportIteration(const ModelReport& report);
  void UpdateFromReport(const ModelReport& report);
  void PrintMessage(const std::string& message) const;
  void EraseBar() const;
  [[nodiscard]] double GetElapsedSeconds() const;

  Clock::time_point start_time_ = Clock::now();
  double next_update_seconds_ = 0;  ///< In seconds since the start.
  size_t iteration_ = 0;
  std::string score_text_;
  std::unique_ptr<indicators::ProgressBar> bar_;  ///< Null unless standard error is a terminal.
};

}  // namespace adagrow::cli
