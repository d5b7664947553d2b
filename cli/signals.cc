#include "cli/signals.h"

#include <csignal>
#include <cstdint>
#include <ctime>
#include <initializer_list>

#include "adagrow/early_stopping.h"

namespace adagrow::cli {
namespace {

constexpr int64_t kSignalDebounceMilliseconds = 100;

// Global because a signal handler takes no context argument.
std::atomic<int> received_signal = 0;
std::atomic<int64_t> first_signal_milliseconds = -1;

void HandleStopSignal(int signal_number) {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  const int64_t now_milliseconds = (time.tv_sec * 1000) + (time.tv_nsec / 1'000'000);
  int64_t first_signal_time = -1;
  if (first_signal_milliseconds.compare_exchange_strong(first_signal_time, now_milliseconds)) {
    received_signal = signal_number;
  } else if (now_milliseconds - first_signal_time > kSignalDebounceMilliseconds) {
    std::signal(signal_number, SIG_DFL);
    std::raise(signal_number);
  }
}

class DeferredSignalHook final : public Hook {
 public:
  void Begin(RunContext& run) override {
    hook_ = SignalStopHook(InstallStopSignalHandlers());
    hook_->Begin(run);
  }
  void WhileRunning(RunContext& run) override { hook_->WhileRunning(run); }
  void AfterRun(RunContext& run) override { hook_->AfterRun(run); }

 private:
  std::shared_ptr<Hook> hook_;
};

}  // namespace

const std::atomic<int>& InstallStopSignalHandlers() {
  struct sigaction action{};
  action.sa_handler = HandleStopSignal;
  action.sa_flags = SA_RESTART;
  sigemptyset(&action.sa_mask);
  for (const int signal_number : {SIGINT, SIGTERM}) sigaction(signal_number, &action, nullptr);
  return received_signal;
}

std::shared_ptr<Hook> MakeDeferredSignalHook() { return std::make_shared<DeferredSignalHook>(); }

}  // namespace adagrow::cli
