#include "estimator/out_of_fold.h"

#include <algorithm>

#include "model/inference_model.h"
#include "model/key_extractor.h"
#include "storage/output_path.h"
#include "support/files.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {

namespace fs = std::filesystem;

struct OutOfFoldKeys {
  struct Chunk {
    size_t row_count = 0;
    std::vector<KeyColumn> keys;
  };
  std::vector<Chunk> chunks;  ///< Together they have all input rows, in order.
};

void ValidateOutOfFoldPath(const Estimator& estimator, const Data& input, const Data* validation) {
  const TrainOptions& options = estimator.options();
  const fs::path& file = options.out_of_fold;
  if (file.empty() && !options.out_of_fold_keys.empty())
    ThrowInputError("--out-of-fold-keys requires --out-of-fold");
  if (file.empty()) return;
  std::vector<fs::path> input_files;
  const auto add_files = [&](const std::vector<fs::path>& files) {
    input_files.insert(input_files.end(), files.begin(), files.end());
  };
  for (const Data* data : {&input, validation}) {
    if (data != nullptr && data->source.index() == 1) add_files(std::get<1>(data->source));
  }
  add_files(options.valid);
  add_files(options.evaluator.files);
  add_files(options.report_materializer.files);
  for (const CandidateOptions& candidate : options.candidate) add_files(candidate.train_input);
  ValidatePredictionOutputPath("--out-of-fold", file, input_files, estimator.model_dir());
  // No model file has these extensions, so this also protects model files that do not exist yet.
  if (file.extension() != ".csv" && GetOutputFormat(file) != OutputFormat::kParquet) {
    ThrowInputError("--out-of-fold must name a .csv or .parquet file; got {}",
                    MakePrintable(file.string()));
  }
}

std::shared_ptr<const OutOfFoldKeys> ReadOutOfFoldKeys(const Table& table,
                                                       const std::vector<fs::path>& paths,
                                                       const TrainOptions& options) {
  const std::vector<std::string>& names = options.out_of_fold_keys;
  if (names.empty()) return nullptr;
  const OutputFormat format = GetOutputFormat(options.out_of_fold);
  KeyExtractor extractor(names, "--out-of-fold-keys", format);
  const auto keys = std::make_shared<OutOfFoldKeys>();
  std::vector<DatasetFile> files;
  if (format == OutputFormat::kParquet && !paths.empty()) files = ListDatasetFiles(paths);
  if (files.empty() || std::ranges::any_of(files, &DatasetFile::is_pipe)) {
    extractor.InferTypes(table);
    keys->chunks.push_back({table.row_count(), extractor.Extract(table, nullptr)});
    return keys;
  }
  extractor.InferTypes(files, options.read);
  DatasetReader reader(std::move(files), {.options = options.read, .key_names = names});
  size_t row_count = 0;
  while (std::optional<Table> chunk = reader.Next()) {
    chunk->AddOmittedColumns(names);
    keys->chunks.push_back({chunk->row_count(), extractor.Extract(*chunk, &reader.file_reader())});
    row_count += chunk->row_count();
  }
  if (row_count == table.row_count()) return keys;
  ThrowInputError("{} changed from {} to {} rows; do not modify the files while they are read",
                  table.DescribeSources(), table.row_count(), row_count);
}

void AttachOutOfFoldKeys(std::shared_ptr<const OutOfFoldKeys> keys, TrainingInputs& inputs) {
  if (!keys) return;
  const Head& head = inputs.checkpoint.model.label.head();
  // Reports a duplicate column name before training.
  std::ignore =
      GetOutputColumnNames({.predictions = MakePredictions(head, {nullptr, 0, head.dimension()}),
                            .keys = keys->chunks.front().keys,
                            .held_out_rows = std::span<const std::optional<HeldOutRow>>()});
  inputs.out_of_fold_keys = std::move(keys);
}

void WriteOutOfFoldPredictions(const TrainingInputs& inputs, const Matrix& logits,
                               const fs::path& file) {
  const Problem& problem = inputs.problem;
  std::vector<std::optional<size_t>> fold_by_row(problem.training->row_count());
  // If the first iteration was interrupted, the members have no logits for some folds.
  const bool has_all_folds = !inputs.checkpoint.training.history.empty();
  for (size_t k = 0; has_all_folds && k < problem.folds.size(); ++k) {
    if (!problem.folds[k].is_scoring_fold) continue;
    for (const size_t row : problem.folds[k].held_out) fold_by_row[row] = k;
  }
  std::vector<std::optional<HeldOutRow>> output_rows;
  for (const std::optional<size_t>& row : inputs.training_row_indices) {
    std::optional<HeldOutRow>& output_row = output_rows.emplace_back();
    if (!row) continue;
    if (const std::optional<size_t> fold = fold_by_row[*row]) output_row = {*row, *fold};
  }
  const Predictions predictions = MakePredictions(inputs.checkpoint.model.label.head(), logits);
  const OutOfFoldKeys no_keys{{{output_rows.size()}}};
  WriteAtomically(file, [&](const WriteCallback& write) {
    constexpr size_t kMaxBatchRows = 8192;
    const auto writer = MakePredictionWriter(GetOutputFormat(file), write);
    std::span<const std::optional<HeldOutRow>> remaining_rows = output_rows;
    for (const auto& chunk :
         (inputs.out_of_fold_keys ? *inputs.out_of_fold_keys : no_keys).chunks) {
      for (size_t first_row = 0; first_row < chunk.row_count; first_row += kMaxBatchRows) {
        const size_t row_count = std::min(kMaxBatchRows, chunk.row_count - first_row);
        writer->Write({.predictions = predictions,
                       .keys = SliceKeys(chunk.keys, first_row, row_count),
                       .held_out_rows = remaining_rows.subspan(first_row, row_count)});
      }
      remaining_rows = remaining_rows.subspan(chunk.row_count);
    }
    writer->Finish();
  });
}

}  // namespace adagrow
