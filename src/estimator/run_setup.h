// Initializes a training run, from scratch or from a checkpoint.
#pragma once

#include "estimator/training_inputs.h"
#include "storage/model_directory.h"

namespace adagrow {

struct RunSetup {
  std::unique_ptr<ModelDirectory> directory;  ///< Null unless this task is the chief.
  /// If the run resumes, its checkpoint includes the restored progress.
  TrainingInputs inputs;
};

/// Reads the data and locks the model directory. Throws an InputError, and changes nothing, if the
/// directory holds a model of other data or settings.
[[nodiscard]] RunSetup InitializeRun(const Estimator& estimator, Data input,
                                     std::optional<Data> validation,
                                     const ModelDirectory::WarningCallback& warn);

// Steps of InitializeRun that InitializeStreamRun also uses.
[[nodiscard]] std::unique_ptr<ModelDirectory> LockModelDirectory(
    const Estimator& estimator, const ModelDirectory::WarningCallback& warn);
/// Returns the checkpoint that the chief resumes, if any, without locking `directory`. For tasks
/// other than the chief.
[[nodiscard]] std::optional<Checkpoint> LoadCheckpointUnlocked(
    const std::filesystem::path& directory, const LoadOptions& load_options);
/// Returns the model that a pending run in `directory` is to replace, if there is such a run and
/// the model can be resumed.
[[nodiscard]] std::optional<Checkpoint> LoadModelBesidePendingRun(
    const std::filesystem::path& directory, const LoadOptions& load_options);
/// For a run that resumes the model of LoadModelBesidePendingRun.
void DiscardPendingRun(ModelDirectory& directory, const ModelDirectory::WarningCallback& warn);
/// Moves the training progress of `previous` into `inputs`. Throws an InputError unless both have
/// the same data and settings.
void RestoreProgress(Checkpoint previous, const std::filesystem::path& directory,
                     TrainingInputs& inputs);

}  // namespace adagrow
