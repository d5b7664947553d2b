// One AdaNet iteration: trains new subnetworks and selects the best candidate ensemble.
//
//   Iteration iteration(search, problem);
//   while (!iteration.is_over() && iteration.Step()) {}
//   const EstimatorSpec spec = iteration.Ask(Mode::kEvaluate, held_out);
//   iteration = iteration.Next(iteration.Finish());
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include <map>
#include "adagrow/hooks.h"
#include "adagrow/search.h"
#include "adagrow/snapshot.h"

namespace adagrow {

/// Out-of-fold logits by subnetwork name, in which no row's label took part in the early stopping
/// that selected its logits. The rows of an unfinished fold are NaN.
using CrossFittedLogits = std::map<std::string, std::shared_ptr<const Matrix>>;

/// The state that one iteration passes to the next.
struct SearchState {
  Ensemble ensemble;  ///< The winner of the last finished iteration.
  std::vector<IterationReport> history;
  uint64_t rows_read = 0;                 ///< The position in the shared input.
  CrossFittedLogits cross_fitted_logits;  ///< Of all k-fold subnetworks, kept or not.

  [[nodiscard]] int64_t global_step() const {
    return history.empty() ? 0 : history.back().global_step;
  }
};

class GradientSynchronizer;

/// Identifies one fold of one subnetwork, for training in another process.
struct FoldRequest {
  size_t builder_index = 0;
  size_t fold_index = 0;
  std::optional<std::chrono::steady_clock::time_point> deadline;
};

/// The threads, deadline and callbacks of an iteration. Only `deadline` affects the result.
struct ExecutionContext {
  size_t thread_count = 1;
  /// K-fold training shortens its schedules so that it ends by this time.
  std::optional<std::chrono::steady_clock::time_point> deadline;
  /// Receives the completed fraction of the iteration.
  std::function<void(double)> on_progress;
  /// Polled about 10 times per second during a long step. Returning true cancels the step.
  std::function<bool()> should_cancel;
  /// Stores a finished fold under `key`, so that it is not retrained. Called from any thread.
  std::function<void(const std::string& key, const Snapshot&)> store_task;
  std::function<std::optional<Snapshot>(const std::string& key)> load_task;
  /// Distributed training: returns the number of threads that other processes have for folds.
  std::function<size_t()> get_remote_thread_count;
  /// Distributed training: returns the result of Iteration::TrainFold in another process. Returns
  /// nullopt if it was cancelled, or if it called `train_locally` on one of the `thread_count`
  /// local threads instead. Called concurrently, once per local and remote thread.
  std::function<std::optional<Snapshot>(const std::string& subnetwork_name, const FoldRequest&,
                                        const std::stop_token&,
                                        const std::function<void()>& train_locally)>
      dispatch_fold;
  SessionOptions session_options;  ///< For the sessions that run each subnetwork's hooks.
};

/// An iteration's subnetworks and candidates, frozen at their current weights.
struct IterationResults {
  std::vector<SubnetworkReport> reports;
  Members subnetworks;                    ///< Null where the report has no loss.
  std::vector<Ensemble> candidates;       ///< The previous ensemble comes first, if there is one.
  CrossFittedLogits cross_fitted_logits;  ///< Of `subnetworks`, in k-fold training.
};

/// Scalars and histograms for TensorBoard.
struct Summary {
  std::string directory;  ///< `subnetwork/{name}` or `ensemble/{name}`
  Metrics scalars;
  std::map<std::string, std::vector<double>> histograms;
};

/// Throws an InputError if the Search is invalid or one of its components returns an invalid value.
class Iteration {
 public:
  /// Calls the generator and builds its subnetworks. `problem` must outlive the iteration.
  Iteration(const Search& search, const Problem& problem, const ExecutionContext& workers = {},
            SearchState state = {});
  Iteration(Iteration&& other) noexcept;
  Iteration& operator=(Iteration&& other) noexcept;
  ~Iteration();

  [[nodiscard]] size_t number() const;
  [[nodiscard]] int64_t global_step() const;
  /// The position in the shared input.
  [[nodiscard]] uint64_t rows_read() const;
  /// Whether Step or Restore was called.
  [[nodiscard]] bool has_started() const;
  /// Whether every new subnetwork has stopped training.
  [[nodiscard]] bool is_over() const;

  /// The new subnetworks as built, without weights.
  [[nodiscard]] Members new_subnetworks() const;

  /// Step-wise training: trains on one batch and returns the best candidate's loss on that batch.
  /// K-fold training: waits for one fold and returns its held-out loss. Returns nullopt if the
  /// input has ended, the step was cancelled or the iteration is over.
  std::optional<double> Step();

  /// Synchronizes later steps with other processes. Null returns to single-process training.
  void SetGradientSynchronizer(const std::shared_ptr<GradientSynchronizer>& synchronizer);
  /// Trains one fold for the chief. Callable from any thread. Returns nullopt if cancelled.
  [[nodiscard]] std::optional<Snapshot> TrainFold(const FoldRequest& request,
                                                  const std::stop_token& stop_token) const;

  [[nodiscard]] const IterationResults& results();
  [[nodiscard]] const std::vector<Ensemble>& candidates() { return results().candidates; }
  /// The report, with the selection that the current weights would give.
  [[nodiscard]] const IterationReport& report();
  /// 0 while no candidate has been trained.
  [[nodiscard]] size_t best_candidate_index() { return report().best_candidate_index; }
  /// The best candidate, or the previous ensemble (a constant in iteration 0) if none is trained.
  [[nodiscard]] const Ensemble& best_ensemble();

  /// Returns the ensemble whose residual the new `subnetwork` learns, or null.
  [[nodiscard]] const Ensemble* GetOffsetEnsemble(const Member& subnetwork) const;

  /// Runs candidate `best_candidate_index()` on `examples`. Mode::kPredict reads no labels.
  [[nodiscard]] EstimatorSpec Ask(Mode mode, const Examples& examples);
  /// Returns the last batch's summary of each subnetwork and candidate in step-wise training.
  [[nodiscard]] std::vector<Summary> GetSummaries() const;

  /// Selects the winner and materializes the reports.
  [[nodiscard]] SearchState Finish();
  /// Returns the iteration after `state`, which reuses this one's cached frozen outputs.
  [[nodiscard]] Iteration CreateNext(SearchState state) const;
  /// In-place Next that frees the current networks first. If it throws, `*this` is unusable.
  void Advance(SearchState state);

  /// Deferred arrays of the result refer to the iteration and are valid until its next step.
  [[nodiscard]] Snapshot Save(Defer defer = Defer::kNo);
  /// Requires an iteration that was built with the same arguments and has not been stepped.
  void Restore(const Snapshot& snapshot);

 private:
  class Impl;
  explicit Iteration(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace adagrow
