// Adds target encodings to a k-fold problem and its model.
#pragma once

#include "adagrow/options.h"
#include "adagrow/problem.h"
#include "model/inference_model.h"

namespace adagrow {

/// Fits target encodings on the training rows, and adds them to `model` and to the examples of
/// `problem`. The examples are modified in place, so they must not be shared yet. Returns the
/// encoder, or null if there is nothing to encode.
[[nodiscard]] std::shared_ptr<const TargetEncoder> AddTargetEncodings(const TrainOptions& options,
                                                                      InferenceModel& model,
                                                                      Problem& problem);

}  // namespace adagrow
