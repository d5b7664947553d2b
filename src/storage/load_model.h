// Loads a model directory, a checkpoint or an export, and writes an export.
#pragma once

#include "storage/checkpoint_json.h"

namespace adagrow {

/// The message states only the cause. ThrowCorruptModel adds the path and the remedy.
class CorruptModelError : public InputError {
 public:
  using InputError::InputError;
};

/// Loads the manifest `file`: a checkpoint's, or adagrow.json. Throws CorruptModelError, or another
/// InputError if its format is newer or it needs a layer kind that `options` lacks.
[[nodiscard]] Checkpoint LoadManifest(const std::filesystem::path& file, SerializationMode mode,
                                      const LoadOptions& options);

/// Loads any `path` that Model::Load accepts, and throws the same errors.
[[nodiscard]] Checkpoint LoadModel(const std::filesystem::path& path, SerializationMode mode,
                                   const LoadOptions& options = {});

/// Whether `directory` holds an unfinished run that is to replace its model.
[[nodiscard]] bool HasPendingRun(const std::filesystem::path& directory);

/// Returns a message that says which of the two models of such a directory is used, and how to
/// resume or use the other.
[[nodiscard]] std::string DescribePendingRun(const std::filesystem::path& directory);

/// Loads the newest state of training in `directory`: its pending run, or else its model.
[[nodiscard]] Checkpoint LoadNewestRun(const std::filesystem::path& directory,
                                       SerializationMode mode, const LoadOptions& options);

[[noreturn]] void ThrowCorruptModel(const std::filesystem::path& path, std::string_view cause);

/// Writes the files that inference needs into the empty `directory`.
void WriteExport(const InferenceModel& model, const TrainingState& training,
                 const std::filesystem::path& directory);

/// Uploads the export in `local_directory`. Throws an InputError if `uri` has any objects other
/// than the tensor files that an interrupted upload leaves.
void UploadExport(const std::filesystem::path& local_directory, const std::filesystem::path& uri);

/// Whether `file` exists and belongs to the model in `directory`.
[[nodiscard]] bool IsModelFile(const std::filesystem::path& directory,
                               const std::filesystem::path& file);

}  // namespace adagrow
