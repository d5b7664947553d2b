// The `predict`, `importance` and `distill` commands.
#pragma once

#include "cli/commands.h"

namespace adagrow::cli {

void RunPredict(const Arguments& arguments);
void RunImportance(const Arguments& arguments);
/// Loads the teacher from `arguments.model_dir` and writes the student to `arguments.output`.
void RunDistill(const Arguments& arguments);

}  // namespace adagrow::cli
