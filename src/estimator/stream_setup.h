// Initializes a run that streams its input files.
#pragma once

#include "estimator/run_setup.h"

namespace adagrow {

/// InitializeRun for `--stream`: starts a new run, resumes one, or continues a model on new files.
[[nodiscard]] RunSetup InitializeStreamRun(const Estimator& estimator, const Data& input,
                                           std::optional<Data> validation,
                                           const ModelDirectory::WarningCallback& warn);

}  // namespace adagrow
