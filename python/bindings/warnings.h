// Python warnings about a training run. The command line prints the same facts in its report.
#pragma once

#include "adagrow/options.h"
#include "adagrow/report.h"

namespace adagrow::python {

/// Issues a warning of the class `adagrow.errors.<class_name>`. Acquires the GIL.
void EmitWarning(const std::string& message, const char* class_name);

/// Warns of suspected target leakage, and of columns, cells and rows that training does not use.
void WarnAboutTrainingData(const ModelReport& report, const TrainOptions& options);

/// Warns if the model of `report` predicts the same for every row.
void WarnIfConstant(const ModelReport& report);

}  // namespace adagrow::python
