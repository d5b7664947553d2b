// The content of a checkpoint, in memory. storage/checkpoint_json.h defines its stored format.
#pragma once

#include <optional>

#include "adagrow/iteration.h"
#include "adagrow/snapshot.h"
#include "model/inference_model.h"
#include "model/training_state.h"

namespace adagrow {

/// The state of the search loop that only resuming needs.
struct ResumeState {
  Ensemble winner;         ///< The winner of the last finished iteration, if there is one.
  uint64_t rows_read = 0;  ///< The position in the input of step-wise training.
  std::optional<Snapshot> open_iteration;
  CrossFittedLogits cross_fitted_logits;  ///< Of the finished iterations.
};

struct Checkpoint {
  InferenceModel model;  ///< Its ensemble is the best one so far.
  TrainingState training;
  std::optional<ResumeState> resume;  ///< Absent in an export.

  [[nodiscard]] ModelReport BuildReport() const { return BuildModelReport(model, training); }

  /// Whether the model is still the initial constant, so that replacing it loses nothing.
  [[nodiscard]] bool IsUntrained() const {
    return training.global_step == 0 && model.ensemble.members.empty();
  }
};

/// Returns the public handle of a checkpoint's model, without its resume state.
[[nodiscard]] inline Model ToModel(Checkpoint checkpoint) {
  return {std::make_shared<InferenceModel>(std::move(checkpoint.model)),
          std::make_shared<TrainingState>(std::move(checkpoint.training))};
}

}  // namespace adagrow
