// The checkpoint format: the `model` object of a manifest, and the tensor files that it names.
// docs/model-directory.md describes it.
#pragma once

#include <filesystem>
#include <map>
#include <set>

#include "storage/checkpoint.h"
#include "storage/member_json.h"

namespace adagrow {

struct SerializedManifest {
  std::string text;
  std::set<std::string> tensor_files;  ///< The files that `text` names.
};

/// Writes the tensor files of successive checkpoints into one directory, each file only once.
class CheckpointWriter {
 public:
  explicit CheckpointWriter(std::filesystem::path directory) : directory_(std::move(directory)) {}

  /// Returns the manifest, with everything that resuming needs.
  [[nodiscard]] SerializedManifest WriteCheckpoint(const Checkpoint& checkpoint);
  /// Returns the text of an export's manifest, which cannot be resumed.
  [[nodiscard]] std::string WriteExport(const InferenceModel& model, const TrainingState& training);

 private:
  using MemberEntries = std::map<std::shared_ptr<const Member>, std::shared_ptr<const Json>>;

  /// `winner` is a second ensemble whose networks are stored too, or null.
  Json WriteInferenceModel(const InferenceModel& model, const Ensemble* winner,
                           SerializationMode mode, MemberEntries& entries);

  std::filesystem::path directory_;
  MemberEntries written_members_;  ///< The members of the previous checkpoint.
  /// The files of the target encodings and the reference rows, which are immutable.
  std::map<std::shared_ptr<const void>, std::string> immutable_files_;
};

/// Reads a manifest's `model`. Throws MissingLayerKindError, or an InputError or a JSON exception
/// if `json` is corrupt.
[[nodiscard]] Checkpoint ReadCheckpoint(const std::filesystem::path& directory, const Json& json,
                                        SerializationMode mode, const LoadOptions& options);

/// Returns the tensor files that a manifest's `model` names.
[[nodiscard]] std::set<std::string> ListReferencedFiles(const Json& json);

}  // namespace adagrow
