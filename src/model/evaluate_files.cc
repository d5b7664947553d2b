#include "adagrow/evaluate.h"
#include "heads/running_metrics.h"
#include "model/inference_model.h"
#include "model/training_state.h"
#include "readers/dataset_reader.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

namespace fs = std::filesystem;

/// Whether `files` are small enough to read at once, so that all rows inform the detection of date
/// and number formats.
bool AreFilesSmall(const std::vector<DatasetFile>& files, const TrainingState& training) {
  constexpr uintmax_t kMaxTotalBytes = 8 << 20;
  uintmax_t total_bytes = 0;
  for (const DatasetFile& file : files) {
    if (!file.size && training.stream) return false;
    total_bytes += file.size.value_or(0);
  }
  return total_bytes <= kMaxTotalBytes;
}

}  // namespace

Evaluation EvaluateFiles(const Model& model, const std::vector<fs::path>& paths,
                         const EvaluateOptions& options) {
  const InferenceModel& inference = model.inference_model();
  const TrainingState& training = model.training_state();
  const std::vector<DatasetFile> files = ListDatasetFiles(paths);
  const ReadOptions read_options = training.provenance.WithDialectHint(options.read);
  const std::string user =
      options.user.empty() && training.stream ? training.stream->user : options.user;
  RunningMetrics running_metrics(inference.GetHead(options.predict));
  PredictOptions predict_options = options.predict;
  size_t row_count = 0;
  const auto add_rows = [&](Table& table, const Labels& labels) {
    if (!options.user.empty()) table.AddOmittedColumns({&user, 1});
    const Column* users = options.user.empty() ? table.FindColumns({&user, 1}).front()
                                               : &table.RequireColumn(user, "named in --user");
    running_metrics.Add(
        inference.ComputeLogits(inference.Transform(table, predict_options).AsView(),
                                predict_options.threads),
        labels.AsView(), users != nullptr ? HashCells(*users) : std::vector<uint64_t>());
    predict_options.warn = nullptr;  // Column drift is checked on the first chunk only.
  };
  if (AreFilesSmall(files, training)) {
    Table table = ReadDataset(files, read_options, options.predict.threads);
    row_count = table.row_count();
    add_rows(table, inference.label.Encode(table));
  } else {
    DatasetReader reader(files, {.options = read_options});
    while (std::optional<Table> chunk = reader.Next()) {
      row_count += chunk->row_count();
      const Labels labels = inference.label.EncodeChunk(*chunk);
      if (chunk->row_count() > 0) add_rows(*chunk, labels);
    }
  }
  std::vector<double> weight_factors;
  for (const LabelSource& source : inference.label.sources()) {
    const double weight = running_metrics.GetTotalWeight(weight_factors.size());
    if (weight == 0) {
      ThrowInputError(
          "{}: no row has a value in the label {} and a weight above 0; expected at least one",
          MakePrintable(files.front().path), QuoteList(source.label_columns));
    }
    weight_factors.push_back(
        source.standardize ? static_cast<double>(running_metrics.row_count()) / weight : 1);
  }
  Metrics metrics = running_metrics.ComputeMetrics(weight_factors);
  metrics.merge(training.GetProgressMetrics());
  return {.metrics = std::move(metrics),
          .unlabelled_rows = row_count - running_metrics.row_count()};
}

}  // namespace adagrow
