// Detects distribution shift between the training data and the data to predict.
#pragma once

#include <string>
#include <vector>

#include "features/pipeline.h"

namespace adagrow {

/// Returns a warning for each column whose values are all missing, unseen or outside the training
/// range. One such value is normal, but a whole column suggests a different unit or format.
/// `features` is the output of `pipeline` for `table`.
[[nodiscard]] std::vector<std::string> DetectColumnDrift(const FeaturePipeline& pipeline,
                                                         const Table& table,
                                                         const Features& features);

}  // namespace adagrow
