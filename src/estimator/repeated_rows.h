// The member `repeated_rows`, which moves the prediction for an exact copy of a training row toward
// that row's labels. Folds keep copies together, so no other member is selected for memorizing.
#pragma once

#include <optional>

#include "adagrow/problem.h"
#include "model/inference_model.h"

namespace adagrow {

/// Adds the member to `model.ensemble` if the labels of a row's copies significantly improve its
/// `out_of_fold_logits`. Then returns those logits as the member would change them if it knew all
/// rows but the one predicted. The member's logits are 0 for any row that is not a copy.
[[nodiscard]] std::optional<Matrix> AddRepeatedRowsMember(const Problem& problem,
                                                          const Matrix& out_of_fold_logits,
                                                          size_t thread_count,
                                                          InferenceModel& model);

}  // namespace adagrow
