// Validates and writes the file of out-of-fold predictions.
#pragma once

#include "estimator/training_inputs.h"

namespace adagrow {

/// Throws an InputError if the `--out-of-fold` path is not writable, or would overwrite an input
/// file or a model file.
void ValidateOutOfFoldPath(const Estimator& estimator, const Data& input, const Data* validation);

/// Returns the `--out-of-fold-keys` of all rows of `table`, or null if there are none. `paths` are
/// those that `table` was read from, if any. They are read again for the types of Parquet output.
[[nodiscard]] std::shared_ptr<const OutOfFoldKeys> ReadOutOfFoldKeys(
    const Table& table, const std::vector<std::filesystem::path>& paths,
    const TrainOptions& options);

/// Stores `keys` in `inputs`. Throws an InputError if one has the name of another output column.
void AttachOutOfFoldKeys(std::shared_ptr<const OutOfFoldKeys> keys, TrainingInputs& inputs);

/// Writes the predictions of the out-of-fold `logits`, one row per input row.
void WriteOutOfFoldPredictions(const TrainingInputs& inputs, const Matrix& logits,
                               const std::filesystem::path& file);

}  // namespace adagrow
