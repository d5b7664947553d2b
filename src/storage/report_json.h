// The JSON keys of reports. Checkpoints store them, and `inspect --json` prints them.
#pragma once

#include <string_view>

#include "adagrow/report.h"
#include "storage/json_archive.h"

namespace adagrow {

void Serialize(const JsonArchive& archive, MaterializedReport& report);
void Serialize(const JsonArchive& archive, LearningCurve& curve);
void Serialize(const JsonArchive& archive, SubnetworkReport& report);
void Serialize(const JsonArchive& archive, MemberReport& report);
void Serialize(const JsonArchive& archive, CandidateReport& report);
void Serialize(const JsonArchive& archive, IterationReport& report);
void Serialize(const JsonArchive& archive, CalibrationBin& bin);
void Serialize(const JsonArchive& archive, ConfusionCell& cell);
void Serialize(const JsonArchive& archive, HeadDiagnostics& diagnostics);
void Serialize(const JsonArchive& archive, PlacedVariable& variable);
void Serialize(const JsonArchive& archive, ColumnImportance& column);
void Serialize(const JsonArchive& archive, Importance& importance);
void Serialize(const JsonArchive& archive, ConfidenceInterval& interval);
void Serialize(const JsonArchive& archive, ValidationResult& result);
void Serialize(const JsonArchive& archive, ColumnReport& report);
void Serialize(const JsonArchive& archive, LabelReport& report);

/// The inverse of ToJson(Metrics). A null becomes NaN.
[[nodiscard]] Metrics ParseMetricsJson(std::string_view text);

}  // namespace adagrow
