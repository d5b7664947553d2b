#include "model/training_state.h"

#include <fmt/format.h>

#include <algorithm>
#include "model/inference_model.h"
#include "support/text.h"

namespace adagrow {

Metrics TrainingState::GetProgressMetrics() const {
  Metrics progress = {{"global_step", static_cast<double>(global_step)}};
  size_t iteration_number = 0;
  const auto add_iteration = [&](const IterationReport& iteration) {
    progress["iteration"] = static_cast<double>(iteration_number);
    progress[fmt::format("best_ensemble_index_{}", iteration_number++)] =
        static_cast<double>(iteration.best_candidate_index);
  };
  std::ranges::for_each(history, add_iteration);
  if (open_iteration) add_iteration(*open_iteration);
  return progress;
}

double ComputeRunCostFlops(const TrainingState& training) {
  double cost_flops = 0;
  const auto add_iteration = [&](const IterationReport& iteration) {
    for (const SubnetworkReport& report : iteration.subnetworks)
      cost_flops += std::max(report.cost_flops, report.flop);
  };
  std::ranges::for_each(training.history, add_iteration);
  if (training.open_iteration) add_iteration(*training.open_iteration);
  return cost_flops;
}

std::string DescribeValidationSettings(const ModelReport& report) {
  const ValidationResult& first = report.validation.front();
  std::string text = fmt::format("scheme {}", GetEnumName(first.scheme));
  if (first.column) text += " by " + Quote(*first.column);
  if (first.scheme != ValidationScheme::kHoldout) text += ", " + FormatCount(report.folds, "fold");
  if (report.preset) text += fmt::format(", preset {}", GetEnumName(*report.preset));
  return fmt::format("{}, seed {}", text, report.seed);
}

std::string DescribeValidatedRows(const ValidationResult& result) {
  switch (result.scheme) {
    case ValidationScheme::kRandom:
      return result.differs ? "rows that repeat training rows as often as those repeat each other"
                            : "rows like the training rows";
    case ValidationScheme::kDistinctRows:
      return "rows that repeat no training row";
    case ValidationScheme::kGroup:
      return "new values of " + Quote(result.column.value_or(""));
    case ValidationScheme::kTime:
      return "later values of " + Quote(result.column.value_or(""));
    default:
      return "rows like the validation rows";
  }
}

ModelReport BuildModelReport(const InferenceModel& model, const TrainingState& state) {
  const Provenance& provenance = state.provenance;
  ModelReport report{.head = model.label.head(),
                     .labels = model.label.MakeReports(),
                     .rows = provenance.row_count,
                     .unlabelled_rows = provenance.unlabelled_row_count,
                     .validation_rows = provenance.validation_row_count,
                     .training_mode = provenance.training_mode,
                     .folds = provenance.fold_count,
                     .metrics = state.metrics,
                     .validation = state.validation,
                     .preset = provenance.preset,
                     .seed = provenance.seed,
                     .diagnostics = state.diagnostics,
                     .importance = state.importance,
                     .distilled = provenance.settings.contains(kDistilledSetting),
                     .iterations = state.history,
                     .open_iteration = state.open_iteration,
                     .global_step = state.global_step,
                     .stop_reason = state.stop_reason.empty()
                                        ? "training is in progress, or was interrupted"
                                        : state.stop_reason,
                     .placement = state.placement};
  if (model.ensemble.mixture) report.members = model.ensemble.Report().members;
  if (!state.metrics.empty())
    report.measured_on = provenance.validation_row_count > 0 ? "validation" : "out-of-fold";
  if (!state.metrics.empty() && report.validation.empty()) {
    report.validation.emplace_back(
        provenance.validation_row_count > 0 ? ValidationScheme::kHoldout : provenance.scheme,
        provenance.split_column, state.metrics);
  }
  for (const ColumnSpec& spec : model.pipeline.columns()) {
    report.columns.push_back(
        {.name = spec.name, .kind = model.pipeline.GetEffectiveKind(spec), .note = spec.note});
  }
  return report;
}

}  // namespace adagrow
