// The AdaNet outer loop, shared by all searches. The components in Search define its behavior.
#pragma once

#include "adagrow/iteration.h"
#include "runtime/session.h"

namespace adagrow {

class SearchLoop {
 public:
  /// Resumes from `state` and, if an iteration was in progress, from its `snapshot`. Unless the
  /// search has ended, builds the next iteration, so an invalid `search` throws here.
  SearchLoop(const Search& search, const Problem& problem, ExecutionContext workers,
             SearchState state, const std::optional<Snapshot>& snapshot);

  /// Steps until the search ends, `session` stops or the input ends, and returns the stop reason.
  /// Calls `commit` at the end of each iteration, before the hooks see that step.
  std::string Run(Session& session, const std::function<void()>& commit);

  /// The state after the last finished iteration.
  [[nodiscard]] const SearchState& state() const { return state_; }
  [[nodiscard]] int64_t global_step() const;
  [[nodiscard]] double loss() const { return loss_; }  ///< The loss of the last step.
  /// The iteration of the last step; null if the search had already ended at construction.
  [[nodiscard]] Iteration* iteration() { return iteration_ ? &*iteration_ : nullptr; }
  /// Like iteration(), but null if that iteration is finished.
  [[nodiscard]] Iteration* open_iteration() { return is_iteration_open_ ? iteration() : nullptr; }
  /// Returns those of `state()` and of the open iteration's subnetworks.
  [[nodiscard]] CrossFittedLogits GetCrossFittedLogits();

  /// Empty unless a stopping rule of the search has ended it.
  [[nodiscard]] const std::string& end_reason() const { return end_reason_; }

 private:
  Search search_;
  const Problem& problem_;
  std::optional<std::chrono::steady_clock::time_point> deadline_;
  SearchState state_;
  std::string end_reason_;
  Session* session_ = nullptr;
  std::optional<Iteration> iteration_;
  bool is_iteration_open_ = false;
  double loss_ = 0;
};

inline constexpr const char* kTimeLimitReason = "the time limit was reached";

}  // namespace adagrow
