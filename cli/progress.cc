#include "cli/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <indicators/progress_bar.hpp>
#include <iostream>

#include "cli/describe.h"
#include "support/text.h"

namespace adagrow::cli {
namespace {

constexpr size_t kMaxListedNames = 12;
constexpr double kRedrawIntervalSeconds = 0.1;
constexpr double kLogIntervalSeconds = 30;

bool IsStderrTerminal() {
  const char* const terminal = std::getenv("TERM");  // NOLINT(concurrency-mt-unsafe)
  return isatty(STDERR_FILENO) == 1 &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

}  // namespace

ProgressReporter::ProgressReporter() {
  namespace option = indicators::option;
  if (IsStderrTerminal()) {
    bar_ = std::make_unique<indicators::ProgressBar>(
        option::BarWidth{20}, option::ShowPercentage{true}, option::Stream{std::cerr});
  }
}

ProgressReporter::~ProgressReporter() { EraseBar(); }

TrainCallbacks ProgressReporter::MakeCallbacks() {
  return {
      .on_start = [this](const ModelReport& report) { ReportStart(report); },
      .on_progress = [this](double fraction) { ReportProgress(fraction); },
      .on_commit = [this](const ModelReport& report) { ReportIteration(report); },
      .on_log = [this](const std::string& message) { PrintMessage(message); },
      .on_warning = [this](const std::string& message) { PrintMessage("Warning: " + message); }};
}

void ProgressReporter::ReportStart(const ModelReport& report) {
  std::cerr << DescribeData(report, kMaxListedNames);
  if (report.global_step > 0) {
    std::cerr << fmt::format("Resuming after {}, at step {}\n",
                             FormatCount(report.iterations.size(), "iteration"),
                             report.global_step);
  }
  UpdateFromReport(report);
}

void ProgressReporter::ReportProgress(double fraction) {
  const double seconds = GetElapsedSeconds();
  if (seconds < next_update_seconds_) return;
  next_update_seconds_ = seconds + (bar_ ? kRedrawIntervalSeconds : kLogIntervalSeconds);
  // The progress bar marks itself complete at 100, so the percentage is capped at 99.
  const size_t percent = std::min<size_t>(99, static_cast<size_t>(100 * fraction));
  if (!bar_) {
    std::cerr << fmt::format("Iteration {}: {}% done, after {:.0f} s\n", iteration_, percent,
                             seconds);
    return;
  }
  bar_->set_option(indicators::option::PrefixText{fmt::format("Iteration {} ", iteration_)});
  bar_->set_option(
      indicators::option::PostfixText{fmt::format(" {:.1f} s  {}", seconds, score_text_)});
  bar_->set_progress(percent);
}

void ProgressReporter::ReportIteration(const ModelReport& report) {
  EraseBar();
  std::cerr << DescribeLastIteration(report, GetElapsedSeconds());
  UpdateFromReport(report);
}

void ProgressReporter::UpdateFromReport(const ModelReport& report) {
  iteration_ = report.iterations.size();
  next_update_seconds_ = bar_ ? 0 : GetElapsedSeconds() + kLogIntervalSeconds;
  if (iteration_ > 0) score_text_ = DescribeScore(report, report.iterations.back().winner().loss);
}

void ProgressReporter::PrintMessage(const std::string& message) const {
  EraseBar();
  std::cerr << MakePrintable(message) << '\n';
}

void ProgressReporter::EraseBar() const {
  if (bar_) std::cerr << "\r\033[K";
}

double ProgressReporter::GetElapsedSeconds() const {
  return std::chrono::duration<double>(Clock::now() - start_time_).count();
}

}  // namespace adagrow::cli
