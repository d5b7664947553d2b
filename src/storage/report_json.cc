#include "storage/report_json.h"

#include <fmt/format.h>

#include "support/json.h"

namespace adagrow {

void Serialize(const JsonArchive& archive, MaterializedReport& report) {
  archive.Field("iteration_number", report.iteration_number);
  archive.Field("name", report.name);
  archive.Field("hparams", report.hparams);
  archive.Field("attributes", report.attributes);
  archive.Field("metrics", report.metrics);
  archive.Field("included_in_final_ensemble", report.included_in_final_ensemble);
}

void Serialize(const JsonArchive& archive, LearningCurve& curve) {
  archive.Field("stride", curve.stride);
  archive.Field("losses", curve.losses);
}

void Serialize(const JsonArchive& archive, SubnetworkReport& report) {
  archive.Field("name", report.name);
  archive.Field("family", report.family);
  archive.Field("hparams", report.hparams);
  archive.Field("complexity", report.complexity);
  archive.Field("loss", report.loss);
  archive.Field("steps", report.steps);
  archive.Field("epochs", report.epochs);
  archive.Field("flop", report.flop);
  archive.Field("cost_flops", report.cost_flops);
  archive.Field("end_reason", report.end_reason);
  archive.OptionalField("curve", report.learning_curve, !report.learning_curve.losses.empty());
}

void Serialize(const JsonArchive& archive, MemberReport& report) {
  archive.Field("name", report.name);
  archive.Field("iteration", report.iteration);
  archive.Field("weight", report.weight);
  archive.Field("entries", report.entries);
  archive.Field("loss", report.loss);
}

void Serialize(const JsonArchive& archive, CandidateReport& report) {
  archive.Field("name", report.name);
  archive.Field("members", report.members);
  archive.Field("loss", report.loss);
  archive.Field("penalty", report.penalty);
  archive.Field("adanet_loss", report.adanet_loss);
  archive.Field("score", report.score);
}

void Serialize(const JsonArchive& archive, IterationReport& report) {
  archive.Field("subnetworks", report.subnetworks);
  archive.Field("candidates", report.candidates);
  archive.Field("has_previous", report.has_previous);
  archive.Field("score_name", report.score_name);
  archive.Field("objective", report.objective);
  archive.Field("best_candidate_index", report.best_candidate_index);
  archive.Field("explanation", report.explanation);
  archive.Field("global_step", report.global_step);
  archive.Field("reports", report.reports);
  if (archive.is_reading() && report.best_candidate_index >= report.candidates.size()) {
    archive.GetChild("best_candidate_index")
        .ThrowInvalidValue(fmt::format("an index below {}", report.candidates.size()));
  }
}

void Serialize(const JsonArchive& archive, CalibrationBin& bin) {
  archive.Field("weight_fraction", bin.weight_fraction);
  archive.Field("predicted", bin.predicted);
  archive.Field("observed", bin.observed);
}

void Serialize(const JsonArchive& archive, ConfusionCell& cell) {
  archive.Field("actual", cell.actual);
  archive.Field("predicted", cell.predicted);
  archive.Field("weight", cell.weight);
}

void Serialize(const JsonArchive& archive, HeadDiagnostics& diagnostics) {
  archive.Field("calibration", diagnostics.calibration);
  archive.Field("classes", diagnostics.classes);
  archive.Field("confusion", diagnostics.confusion);
  archive.Field("misclassifications", diagnostics.misclassifications);
  archive.Field("residuals", diagnostics.residuals);
  archive.Field("residual_range", diagnostics.residual_range);
}

void Serialize(const JsonArchive& archive, PlacedVariable& variable) {
  archive.Field("name", variable.name);
  archive.Field("device", variable.device);
  archive.Field("bytes", variable.bytes);
}

void Serialize(const JsonArchive& archive, ColumnImportance& column) {
  archive.Field("name", column.name);
  archive.Field("increase", column.increase);
  archive.Field("standard_error", column.standard_error);
}

void Serialize(const JsonArchive& archive, Importance& importance) {
  archive.Field("rows", importance.rows);
  archive.Field("score", importance.score);
  archive.Field("columns", importance.columns);
}

void Serialize(const JsonArchive& archive, ConfidenceInterval& interval) {
  archive.Field("lower", interval.lower);
  archive.Field("upper", interval.upper);
}

void Serialize(const JsonArchive& archive, ValidationResult& result) {
  archive.Field("scheme", result.scheme);
  archive.Field("column", result.column);
  archive.Field("metrics", result.metrics);
  archive.Field("intervals", result.intervals);
  archive.Field("is_surrogate", result.is_surrogate);
  archive.Field("differs", result.differs);
}

void Serialize(const JsonArchive& archive, ColumnReport& report) {
  archive.Field("name", report.name);
  archive.Field("kind", report.kind);
  archive.Field("note", report.note);
}

void Serialize(const JsonArchive& archive, LabelReport& report) {
  archive.Field("name", report.name);
  archive.Field("columns", report.columns);
  archive.Field("task", report.task);
  archive.Field("classes", report.classes);
  archive.Field("quantiles", report.quantiles);
  archive.Field("weight", report.weight);
  archive.Field("metric", report.metric);
  archive.Field("class_weights", report.class_weights);
  archive.Field("decision_threshold", report.decision_threshold);
  archive.Field("decision_factors", report.decision_factors);
  archive.Field("note", report.note);
}

Metrics ParseMetricsJson(std::string_view text) {
  const Json json = ParseStoredJson(text);
  return JsonArchive::ForReading(json).AllowNan().Read<Metrics>();
}

std::string ToJson(const ModelReport& report) {
  Json json;
  const auto archive = JsonArchive::ForWriting(json);
  archive.GetChild("labels").Write(report.labels);
  archive.GetChild("rows").Write(report.rows);
  archive.GetChild("unlabelled_rows").Write(report.unlabelled_rows);
  archive.GetChild("validation_rows").Write(report.validation_rows);
  archive.GetChild("folds").Write(report.folds);
  archive.GetChild("columns").Write(report.columns);
  archive.GetChild("members").Write(report.members);
  archive.GetChild("measured_on").Write(report.measured_on);
  archive.GetChild("metrics").Write(report.metrics);
  archive.GetChild("validation").Write(report.validation);
  for (size_t i = 0; i < report.validation.size(); ++i)
    json["validation"][i]["holds_for"] = DescribeValidatedRows(report.validation[i]);
  archive.GetChild("preset").Write(report.preset);
  archive.GetChild("seed").Write(report.seed);
  archive.GetChild("importance").Write(report.importance);
  archive.GetChild("distilled").Write(report.distilled);
  archive.GetChild("global_step").Write(report.global_step);
  archive.GetChild("stop_reason").Write(report.stop_reason);
  archive.GetChild("iterations").Write(report.iterations);
  archive.GetChild("open_iteration").Write(report.open_iteration);
  archive.GetChild("diagnostics").Write(report.diagnostics);
  archive.GetChild("placement").Write(report.placement);
  archive.GetChild("flop").Write(ComputeTotalFlops(report.iterations));
  return FormatIndentedJson(json);
}

std::string ToJson(const Metrics& metrics) { return FormatAsJson(metrics, JsonLayout::kIndented); }

std::string ToJson(const Importance& importance) {
  return FormatAsJson(importance, JsonLayout::kIndented);
}

}  // namespace adagrow
