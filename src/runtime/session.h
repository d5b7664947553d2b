// Runs hooks around a training loop:
//
//   Session session(hooks, {.model_dir = directory, .global_step = step});
//   while (!session.should_stop()) {
//     session.BeforeRun();
//     const double loss = Step();
//     session.AfterRun(++step, loss);
//   }
//   session.End();
#pragma once

#include "adagrow/hooks.h"

namespace adagrow {

/// Starts no thread. The destructor calls no hook, so End is skipped if an exception is thrown.
class Session {
 public:
  /// Calls Begin and AfterCreateSession, either of which may already request a stop.
  Session(Hooks hooks, SessionOptions options);

  [[nodiscard]] bool should_stop() const { return run_.stop_requested(); }
  /// The reason of the first stop request.
  [[nodiscard]] const std::string& stop_reason() const { return run_.stop_reason(); }
  [[nodiscard]] RunContext& context() { return run_; }

  void BeforeRun() { CallHooks(&Hook::BeforeRun); }
  /// Calls each hook's WhileRunning.
  void Poll() { CallHooks(&Hook::WhileRunning); }
  /// `global_step` includes the step that just ended.
  void AfterRun(int64_t global_step, std::optional<double> loss);
  void End() { CallHooks(&Hook::End); }

 private:
  void CallHooks(void (Hook::*phase)(RunContext&)) {
    run_.now_.reset();
    for (const auto& hook : hooks_) ((*hook).*phase)(run_);
  }

  Hooks hooks_;
  RunContext run_;
};

/// Runs `action`, which returns an optional loss, as the only step of a new session.
void RunAsOneStep(const Hooks& hooks, SessionOptions options,
                  const std::function<std::optional<double>()>& action);

}  // namespace adagrow
