// The stored keys of a run's inputs, progress and validation results.
#pragma once

#include "model/training_state.h"
#include "storage/json_archive.h"

namespace adagrow {

void Serialize(const JsonArchive& archive, CsvDialect& dialect);
void Serialize(const JsonArchive& archive, Provenance& provenance);
void Serialize(const JsonArchive& archive, StreamRecord& record);
void Serialize(const JsonArchive& archive, TrainingState& state);

[[nodiscard]] std::string FormatProvenanceJson(const Provenance& provenance);
[[nodiscard]] Provenance ParseProvenanceJson(std::string_view text);

}  // namespace adagrow
