#include "distill/model_profile.h"

#include <ctime>
#include <numeric>

#include "ensemble/member_graph.h"
#include "storage/checkpoint.h"
#include "storage/json_archive.h"

namespace adagrow {
namespace {

void AccumulateModelSize(const InferenceModel& model, ModelProfile& profile) {
  for (const auto& member : CollectWithAncestors({model.ensemble.mixture})) {
    if (!member->builder_name.empty()) profile.model_count += member->weights.size();
    for (const auto& weights : member->weights)
      profile.byte_count += weights.size() * sizeof(float);
  }
  for (const auto& pretrained_model : model.pretrained)
    AccumulateModelSize(*pretrained_model, profile);
  if (!model.target_encodings) return;
  for (const TargetEncodingTables::Table& table : model.target_encodings->tables())
    profile.byte_count += table.values.AsSpan().size_bytes() + std::span(table.keys).size_bytes();
}

Table SliceTable(const Table& table, size_t first_row, size_t row_count) {
  std::vector<size_t> rows(row_count);
  std::ranges::iota(rows, first_row);
  std::vector<Column> columns;
  for (const Column& column : table.columns()) columns.push_back(column.SelectRows(rows));
  return Table(std::move(columns), table.sources().front().name,
               table.sources().front().decimal_mark);
}

/// Returns the calling thread's CPU time, which is independent of other load on the machine.
double GetThreadCpuMicroseconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (1e6 * static_cast<double>(now.tv_sec)) + (1e-3 * static_cast<double>(now.tv_nsec));
}

/// Returns the median CPU time, in microseconds, of predicting one of `tables`.
double MeasurePredictMicroseconds(const InferenceModel& model, const std::vector<Table>& tables,
                                  const PredictOptions& options) {
  std::vector<double> times;
  for (const Table& table : tables) {
    const double start = GetThreadCpuMicroseconds();
    std::ignore = model.Predict(table, options);
    times.push_back(GetThreadCpuMicroseconds() - start);
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

void WriteProfile(const JsonArchive& archive, const ModelProfile& profile) {
  archive.GetChild("models").Write(profile.model_count);
  archive.GetChild("bytes").Write(profile.byte_count);
  archive.GetChild("microseconds_for_one_row").Write(profile.microseconds_for_one_row);
  archive.GetChild("microseconds_per_row_in_batch").Write(profile.microseconds_per_row_in_batch);
  archive.GetChild("metrics").Write(profile.metrics);
}

}  // namespace

ModelProfile ProfileModel(const Model& model, const Table& table,
                          const std::optional<Table>& validation, PredictOptions options) {
  constexpr size_t kSingleRows = 101;
  constexpr size_t kBatchRows = 1024;
  ModelProfile profile;
  AccumulateModelSize(model.inference_model(), profile);
  if (validation) profile.metrics = model.Evaluate(*validation, options).metrics;
  for (const auto& progress_metric : model.training_state().GetProgressMetrics())
    profile.metrics.erase(progress_metric.first);
  options.threads = 1;
  InferenceModel timed_model = model.inference_model();
  // Infers date orders from the whole table, since a single row may be ambiguous.
  if (!options.date_order) timed_model.pipeline.UpdateDateOrders(table, false);
  std::vector<Table> single_rows;
  single_rows.reserve(kSingleRows);
  for (size_t i = 0; i < kSingleRows; ++i)
    single_rows.push_back(SliceTable(table, i % table.row_count(), 1));
  profile.microseconds_for_one_row = MeasurePredictMicroseconds(timed_model, single_rows, options);
  const size_t row_count = std::min(kBatchRows, table.row_count());
  profile.microseconds_per_row_in_batch =
      MeasurePredictMicroseconds(timed_model, std::vector(3, SliceTable(table, 0, row_count)),
                                 options) /
      static_cast<double>(row_count);
  return profile;
}

std::string ToJson(const Distillation& distillation) {
  const auto write = [&](const JsonArchive& archive) {
    WriteProfile(archive.GetChild("teacher"), distillation.teacher);
    WriteProfile(archive.GetChild("student"), distillation.student);
    archive.GetChild("synthetic_row_count").Write(distillation.synthetic_row_count);
    archive.GetChild("compared_rows").Write(distillation.compared_row_count);
    archive.GetChild("divergence").Write(distillation.divergence);
    archive.GetChild("divergence_name").Write(distillation.divergence_name);
  };
  return WriteJsonText(write, JsonLayout::kIndented);
}

}  // namespace adagrow
