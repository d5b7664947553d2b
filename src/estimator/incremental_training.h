// Incremental training (`--continue`): migrates a streamed model to a run on new files.
#pragma once

#include "storage/checkpoint.h"

namespace adagrow {

/// Returns the StreamRecord of a run that continues `previous`, with `files` left empty.
/// `directory` is used in error messages.
[[nodiscard]] StreamRecord BuildContinuedStreamRecord(const Checkpoint& previous,
                                                      const std::string& directory);

/// Copies the settings of `previous` that determine its members' shapes into `settings`. Throws an
/// InputError if `settings` has conflicting values.
void InheritSettings(Settings previous, const std::string& directory, Settings& settings);

/// Returns the columns of `sample` that `pipeline` ignores for being constant or empty in the first
/// run's files, but that have usable values now.
[[nodiscard]] std::vector<std::string> FindNewlyUsableColumns(const FeaturePipeline& pipeline,
                                                              const Table& sample);

/// Moves the ensemble and the history of `previous` into `checkpoint`, whose pipeline may have
/// larger ID vocabularies. Predictions are unchanged.
void MigrateModel(Checkpoint previous, std::span<const LayerKind> layers, Checkpoint& checkpoint);

}  // namespace adagrow
