#include "adagrow/predict_files.h"

#include <numeric>
#include <utility>

#include "model/explain.h"
#include "model/key_extractor.h"
#include "model/prediction_writer.h"
#include "model/training_state.h"
#include "readers/dataset_reader.h"
#include "support/text.h"

namespace adagrow {
namespace {

/// Predicts successive chunks of the input, and passes the rows to a writer.
class ChunkPredictor {
 public:
  ChunkPredictor(const Model& model, PredictFilesOptions options, PredictionWriter& writer)
      : model_(std::make_shared<InferenceModel>(model.inference_model())),
        options_(std::move(options)),
        writer_(writer) {
    if (options_.explain) explainer_.emplace(*model_);
  }

  [[nodiscard]] bool is_exact() const { return explainer_ && explainer_->is_exact(); }

  void WriteChunk(const Table& table, std::span<const KeyColumn> keys) {
    if (!options_.predict.date_order) model_->pipeline.UpdateDateOrders(table, row_count_ > 0);
    row_count_ += table.row_count();
    // Explanations are slow and many classes make wide rows, so a chunk is split into batches.
    constexpr size_t kMaxBatchCells = size_t{1} << 21;
    constexpr size_t kMaxExplainedRows = 256;
    const size_t max_batch_rows =
        explainer_
            ? std::min(kMaxExplainedRows, 1 + (kMaxBatchCells / explainer_->contribution_count()))
            : 1 + (kMaxBatchCells / model_->label.head().dimension());
    if (table.row_count() <= max_batch_rows) {
      WriteBatch(table, keys);
      return;
    }
    // Reports an invalid cell before any batch of this chunk is written.
    std::ignore = model_->Transform(table, options_.predict);
    options_.predict.warn = nullptr;
    for (size_t first_row = 0; first_row < table.row_count(); first_row += max_batch_rows) {
      std::vector<size_t> row_indices(std::min(max_batch_rows, table.row_count() - first_row));
      std::ranges::iota(row_indices, first_row);
      WriteBatch(table.SelectRows(row_indices), SliceKeys(keys, first_row, row_indices.size()));
    }
  }

 private:
  void WriteBatch(const Table& table, std::span<const KeyColumn> keys) {
    const Predictions predictions = model_->Predict(table, options_.predict);
    options_.predict.warn = nullptr;  // Column drift is checked on the first chunk only.
    std::optional<Explanation> explanation;
    if (explainer_) explanation = explainer_->Explain(table, options_.predict);
    writer_.Write({predictions, keys, explanation ? &*explanation : nullptr});
  }

  /// A copy of the model, because its pipeline records the date order of the input files.
  std::shared_ptr<InferenceModel> model_;
  PredictFilesOptions options_;
  PredictionWriter& writer_;
  std::optional<ModelExplainer> explainer_;
  size_t row_count_ = 0;
};

/// Returns the number of rows at the end of `chunk` in which every cell is empty.
size_t CountTrailingEmptyRows(const Table& chunk) {
  size_t end_row = chunk.row_count();
  const auto is_empty = [&](const Column& column) {
    return column.FormatCell(end_row - 1).empty();
  };
  while (end_row > 0 && std::ranges::all_of(chunk.columns(), is_empty)) --end_row;
  return chunk.row_count() - end_row;
}

}  // namespace

OutputFormat GetOutputFormat(const std::filesystem::path& path) {
  const auto extensions = {".parquet", ".parq", ".pq"};
  return std::ranges::contains(extensions, FoldCase(path.extension().native()))
             ? OutputFormat::kParquet
             : OutputFormat::kCsv;
}

bool PredictFiles(const Model& model, const std::vector<std::filesystem::path>& paths,
                  const PredictFilesOptions& options, const WriteCallback& write) {
  const std::unique_ptr<PredictionWriter> writer = MakePredictionWriter(options.format, write);
  ChunkPredictor predictor(model, options, *writer);
  const ReadOptions read_options = model.training_state().provenance.WithDialectHint(options.read);
  std::vector<DatasetFile> files = ListDatasetFiles(paths);
  KeyExtractor key_extractor(options.keys, "--keys", options.format);
  key_extractor.InferTypes(files, read_options);
  DatasetReader reader(std::move(files), {.options = read_options, .key_names = options.keys});
  bool has_warned_of_padding = false;
  while (std::optional<Table> chunk = reader.Next()) {
    chunk->AddOmittedColumns(options.keys);
    predictor.WriteChunk(*chunk, key_extractor.Extract(*chunk, &reader.file_reader()));
    if (const size_t count = CountTrailingEmptyRows(*chunk);
        count > 1 && !reader.file_reader().is_columnar() && options.predict.warn &&
        !std::exchange(has_warned_of_padding, true)) {
      options.predict.warn(
          fmt::format("{}: rows {} to {} have no values, and get predictions like any other row; "
                      "remove them if "
                      "they are padding",
                      chunk->DescribeSources(),
                      chunk->sources().front().first_row + chunk->row_count() - count + 1,
                      chunk->sources().front().first_row + chunk->row_count()));
    }
  }
  writer->Finish();
  return predictor.is_exact();
}

}  // namespace adagrow
