// Builds the Problem and the Search of a streamed run from the scan of its files.
#pragma once

#include "estimator/training_inputs.h"
#include "stream/dataset_scan.h"

namespace adagrow {

/// Fits the label set and the feature pipeline of `model` on the samples in `scan`.
void FitStreamTransforms(const DatasetScan& scan, const Estimator& estimator,
                         InferenceModel& model);

/// Fills in the rest of `inputs`, whose checkpoint must already have its label set, feature
/// pipeline and settings.
void BuildStreamInputs(const DatasetScan& scan, const StreamRecord& record,
                       std::optional<Data> validation, const Estimator& estimator,
                       TrainingInputs& inputs);

}  // namespace adagrow
