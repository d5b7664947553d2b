#include "search/iteration_trainer.h"

#include "kernels/random.h"
#include "search/selection.h"
#include "support/throw_input_error.h"

namespace adagrow {

uint64_t IterationPlan::DeriveModelSeed(size_t model_index) const {
  return DeriveSeed(DeriveSeed(search.seed, iteration_number), model_index);
}

void IterationPlan::ValidateReplay(size_t candidate_count) const {
  ValidateReplayIndex(search.best_ensemble_indices, iteration_number, candidate_count);
}

void ThrowAllCandidatesDiverged() {
  ThrowInputError(
      "every candidate diverged or is ineligible for selection; lower --learning-rate or "
      "--weight-decay, or leave them unset");
}

}  // namespace adagrow
