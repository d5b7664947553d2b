// Parses and validates the monotone constraints of `--monotone`.
#pragma once

#include <string>
#include <vector>

#include "model/inference_model.h"

namespace adagrow {

/// Returns +1, -1 or 0 for each numeric feature of `model`, or an empty vector if `constraints` is
/// empty. Each constraint is `COLUMN=+` or `COLUMN=-`. Throws an InputError if one is malformed, or
/// if the task or the column does not support constraints.
[[nodiscard]] std::vector<int> ParseMonotoneConstraints(const std::vector<std::string>& constraints,
                                                        const InferenceModel& model);

}  // namespace adagrow
