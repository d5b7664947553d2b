#include "runtime/session.h"

#include <algorithm>

#include "support/throw_input_error.h"

namespace adagrow {

Session::Session(Hooks hooks, SessionOptions options)
    : hooks_(std::move(hooks)), run_(std::move(options)) {
  if (const auto hook = std::ranges::find(hooks_, nullptr); hook != hooks_.end()) {
    ThrowInputError("hooks[{}] is null; remove it from the list", hook - hooks_.begin());
  }
  CallHooks(&Hook::Begin);
  CallHooks(&Hook::AfterCreateSession);
}

void Session::AfterRun(int64_t global_step, std::optional<double> loss) {
  run_.global_step_ = global_step;
  run_.loss_ = loss;
  CallHooks(&Hook::AfterRun);
}

void RunAsOneStep(const Hooks& hooks, SessionOptions options,
                  const std::function<std::optional<double>()>& action) {
  const int64_t step = options.global_step;
  Session session(hooks, std::move(options));
  session.BeforeRun();
  session.AfterRun(step, action());
  session.End();
}

}  // namespace adagrow
