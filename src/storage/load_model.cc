#include "storage/load_model.h"

#include "adagrow/run_config.h"
#include "runtime/export_directory.h"
#include "storage/manifest.h"
#include "storage/tensor_files.h"
#include "support/file_system.h"
#include "support/json.h"

namespace adagrow {
namespace {

namespace fs = std::filesystem;

bool IsCheckpointPath(const fs::path& path) {
  return path.filename().string().starts_with("model.ckpt-") ||
         path.filename() == kPendingManifestName;
}

fs::path GetManifestPath(const fs::path& path) {
  if (!IsCheckpointPath(path) || IsDirectory(path)) return path / kManifestName;
  return path.extension() == ".json" ? path : fs::path(path.string() + ".json");
}

}  // namespace

Checkpoint LoadManifest(const fs::path& file, SerializationMode mode, const LoadOptions& options) {
  const std::string directory_name = MakePrintable(file.parent_path().string());
  while (true) {
    const std::string text = ReadFile(file);
    try {
      const Json model = ParseManifest(text);
      if (mode == SerializationMode::kResume && !model.contains("resume")) break;
      return ReadCheckpoint(file.parent_path(), model, mode, options);
    } catch (const NewerFormatError& error) {
      ThrowInputError("the model in {} is too new: {}", directory_name, error.what());
    } catch (const MissingLayerKindError& error) {
      ThrowInputError("cannot use the model in {}: {}", directory_name, error.what());
    } catch (const InputError& error) {
      // Retry if a trainer has replaced the manifest, and may have removed the files that it named.
      if (ReadFile(file) == text) throw CorruptModelError(error.what());
    } catch (const Json::exception& error) {
      // An object that is replaced during a download may arrive truncated.
      if (ReadFile(file) == text) throw CorruptModelError(MakePrintable(error.what()));
    }
  }
  ThrowInputError("{} is an export, which cannot be resumed; pass it to --warm-start-from instead",
                  directory_name);
}

Checkpoint LoadModel(const fs::path& path, SerializationMode mode, const LoadOptions& options) {
  ValidatePath(path, "the model");
  const fs::path file = GetManifestPath(path);
  if (!PathExists(file)) {
    ThrowInputError(
        "{} holds no model ({} is missing); expected the --model-dir of a finished adagrow train",
        MakePrintable(path.string()), MakePrintable(file.filename().string()));
  }
  try {
    return LoadManifest(file, mode, options);
  } catch (const CorruptModelError& error) {
    ThrowCorruptModel(path, error.what());
  }
}

bool HasPendingRun(const fs::path& directory) {
  return PathExists(directory / kPendingManifestName);
}

std::string DescribePendingRun(const fs::path& directory) {
  return fmt::format(
      "the run that overwrites {} has not ended, so the previous model is still in use; if that "
      "run has stopped, resume it by repeating it without --overwrite, or load its unfinished "
      "model from {}",
      MakePrintable(directory.string()),
      MakePrintable((directory / kPendingManifestName).string()));
}

Checkpoint LoadNewestRun(const fs::path& directory, SerializationMode mode,
                         const LoadOptions& options) {
  try {
    if (HasPendingRun(directory)) return LoadModel(directory / kPendingManifestName, mode, options);
  } catch (const InputError&) {
    if (HasPendingRun(directory)) throw;  // Otherwise its trainer has just published it.
  }
  return LoadModel(directory, mode, options);
}

void ThrowCorruptModel(const fs::path& path, std::string_view cause) {
  ThrowInputError(
      "the model in {} is corrupt: {}; restore it from a backup, or train with --overwrite",
      MakePrintable(path.string()), cause);
}

Model Model::Load(const fs::path& path, const LoadOptions& options) {
  return ToModel(LoadModel(path, SerializationMode::kPredict, options));
}

ModelReport InspectModel(const fs::path& path) {
  return LoadModel(path, SerializationMode::kInspect).BuildReport();
}

void WriteExport(const InferenceModel& model, const TrainingState& training,
                 const fs::path& directory) {
  WriteAtomically(directory / kManifestName,
                  CheckpointWriter(directory).WriteExport(model, training));
}

void UploadExport(const fs::path& local_directory, const fs::path& uri) {
  const auto is_foreign = [](const DirectoryEntry& entry) {
    return entry.path.filename() != kWeightsDirectory;
  };
  if (IsRegularFile(uri) || std::ranges::any_of(ListDirectoryEntries(uri), is_foreign)) {
    ThrowInputError("{} exists and is not empty; expected a new or empty directory",
                    MakePrintable(uri.string()));
  }
  UploadModel(local_directory, uri);
}

bool IsModelFile(const fs::path& directory, const fs::path& file) {
  if (!PathExists(file)) return false;
  const fs::path root = GetCanonicalPath(GetManifestPath(directory).replace_filename("."));
  const fs::path target = GetCanonicalPath(file);
  const auto is_in_directory = [&](const fs::path& parent) {
    return IsSamePath(target.parent_path(), parent);
  };
  const bool is_metadata_file = target.filename() == kManifestName ||
                                target.filename() == "checkpoint" || IsCheckpointPath(target);
  return (is_metadata_file && is_in_directory(root)) || is_in_directory(root / kWeightsDirectory) ||
         is_in_directory(root / kResumeDirectory);
}

}  // namespace adagrow
