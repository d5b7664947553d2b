#include "storage/training_state_json.h"

#include "storage/report_json.h"
#include "support/json.h"

namespace adagrow {

void Serialize(const JsonArchive& archive, CsvDialect& dialect) {
  archive.Field("separator", dialect.separator);
  archive.Field("decimal_mark", dialect.decimal_mark);
  archive.Field("has_thousands_separators", dialect.has_thousands_separators);
}

void Serialize(const JsonArchive& archive, Provenance& provenance) {
  archive.Field("fingerprint", provenance.fingerprint);
  archive.Field("fingerprint_seed", provenance.fingerprint_seed);
  archive.Field("run_id", provenance.run_id);
  archive.Field("settings", provenance.settings);
  archive.Field("training_mode", provenance.training_mode);
  archive.Field("row_count", provenance.row_count);
  archive.Field("unlabelled_row_count", provenance.unlabelled_row_count);
  archive.Field("validation_row_count", provenance.validation_row_count);
  archive.Field("fold_count", provenance.fold_count);
  archive.Field("scheme", provenance.scheme);
  archive.Field("split_column", provenance.split_column);
  archive.Field("preset", provenance.preset);
  archive.Field("seed", provenance.seed);
  archive.Field("csv_dialect", provenance.csv_dialect);
}

void Serialize(const JsonArchive& archive, StreamRecord& record) {
  archive.Field("files", record.files);
  archive.Field("earlier_files", record.earlier_files);
  archive.Field("earlier_row_count", record.earlier_row_count);
  archive.Field("continued_at", record.continued_at);
  archive.Field("max_rows", record.max_rows);
  archive.Field("user", record.user);
}

void Serialize(const JsonArchive& archive, TrainingState& state) {
  archive.Field("provenance", state.provenance);
  archive.OptionalField("stream", state.stream, state.stream.has_value());
  archive.Field("global_step", state.global_step);
  archive.Field("stop_reason", state.stop_reason);
  const JsonArchive results = archive.AllowNan();  // A diverged candidate has non-finite losses.
  results.Field("metrics", state.metrics);
  results.OptionalField("validation", state.validation, !state.validation.empty());
  results.Field("history", state.history);
  results.Field("open_iteration", state.open_iteration);
  results.OptionalField("diagnostics", state.diagnostics, !state.diagnostics.empty());
  results.OptionalField("importance", state.importance, state.importance.rows > 0);
  results.OptionalField("placement", state.placement, !state.placement.empty());
}

std::string FormatProvenanceJson(const Provenance& provenance) {
  return FormatAsJson(provenance, JsonLayout::kCompact);
}

Provenance ParseProvenanceJson(std::string_view text) {
  const Json json = ParseStoredJson(text);
  return JsonArchive::ForReading(json).Read<Provenance>();
}

}  // namespace adagrow
