#include "estimator/checkpoint_update.h"

#include "support/text.h"

namespace adagrow {

void UpdateCheckpointFromSearch(SearchLoop& growth, Checkpoint& checkpoint) {
  const SearchState& state = growth.state();
  Iteration* const iteration = growth.open_iteration();
  const bool is_in_progress =
      iteration != nullptr && (iteration->has_started() || state.history.empty());
  checkpoint.model.ensemble = is_in_progress ? iteration->best_ensemble() : state.ensemble;
  checkpoint.training.history = state.history;
  checkpoint.training.open_iteration =
      is_in_progress ? std::optional(iteration->report()) : std::nullopt;
  checkpoint.training.global_step = growth.global_step();
  checkpoint.resume = {state.ensemble, state.rows_read,
                       is_in_progress && iteration->has_started()
                           ? std::optional(iteration->Save(Defer::kYes))
                           : std::nullopt,
                       state.cross_fitted_logits};
}

std::string DescribeUnfinishedModel(const Checkpoint& checkpoint) {
  if (checkpoint.model.ensemble.members.empty())
    return "; nothing better was trained yet, so the model is a constant";
  size_t fold_count = 0;
  for (const auto& member : checkpoint.model.ensemble.members) fold_count += member->weights.size();
  return "; the first iteration had not finished, so the model is " +
         (checkpoint.training.provenance.training_mode == TrainingMode::kKFold
              ? "made of " + FormatCount(fold_count, "finished fold")
              : "its best candidate so far");
}

bool IsInterruption(std::string_view stop_reason) {
  return stop_reason.starts_with("signal_stop_hook: ");
}

}  // namespace adagrow
