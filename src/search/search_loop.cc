#include "search/search_loop.h"

#include "search/stopping.h"

namespace adagrow {

SearchLoop::SearchLoop(const Search& search, const Problem& problem, ExecutionContext workers,
                       SearchState state, const std::optional<Snapshot>& snapshot)
    : search_(search),
      problem_(problem),
      deadline_(workers.deadline),
      state_(std::move(state)),
      end_reason_(GetSearchStopReason(search, problem, state_)),
      is_iteration_open_(end_reason_.empty()) {
  if (!is_iteration_open_) return;
  workers.should_cancel = [this] {
    session_->Poll();
    return session_->should_stop();
  };
  iteration_.emplace(search, problem, workers, state_);
  if (snapshot) iteration_->Restore(*snapshot);
}

int64_t SearchLoop::global_step() const {
  return is_iteration_open_ && iteration_ ? iteration_->global_step() : state_.global_step();
}

CrossFittedLogits SearchLoop::GetCrossFittedLogits() {
  CrossFittedLogits logits = state_.cross_fitted_logits;
  if (Iteration* open = open_iteration(); open != nullptr && open->has_started())
    logits.insert_range(open->results().cross_fitted_logits);
  return logits;
}

std::string SearchLoop::Run(Session& session, const std::function<void()>& commit) {
  session_ = &session;
  const auto now = std::chrono::steady_clock::now;
  auto iteration_start = now();
  while (iteration_ && end_reason_.empty() && !session.should_stop()) {
    if (!is_iteration_open_) {
      iteration_->Advance(state_);
      is_iteration_open_ = true;
      iteration_start = now();
    }
    session.BeforeRun();
    const std::optional<double> loss = iteration_->Step();
    if (!loss) return session.should_stop() ? session.stop_reason() : "the input ended";
    loss_ = *loss;
    if (iteration_->is_over()) {
      state_ = iteration_->Finish();
      is_iteration_open_ = false;
      end_reason_ = GetSearchStopReason(search_, problem_, state_);
      // Do not start an iteration with less than a third of the last one's duration remaining.
      if (deadline_ && now() + ((now() - iteration_start) / 3) >= *deadline_) {
        end_reason_ = kTimeLimitReason;
      }
      commit();
    }
    session.AfterRun(global_step(), loss);
  }
  return session.should_stop() ? session.stop_reason() : end_reason_;
}

}  // namespace adagrow
