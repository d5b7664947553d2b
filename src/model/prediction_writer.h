// Writes predictions as CSV or Parquet, batch by batch, with optional keys and explanations.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "adagrow/explanation.h"
#include "adagrow/predict_files.h"
#include "adagrow/predictions.h"
#include "heads/single_head.h"
#include "support/files.h"

namespace arrow {
class Array;
}  // namespace arrow

namespace adagrow {

/// An input column that is copied to the output. For CSV output, `values` has the type `utf8`.
struct KeyColumn {
  std::string name;
  std::shared_ptr<arrow::Array> values;
};

/// The index of a row of out-of-fold predictions, and of the fold that held the row out.
struct HeldOutRow {
  size_t row = 0;
  size_t fold = 0;
};

/// Consecutive output rows. All batches of a file have the same columns and key types.
struct PredictionBatch {
  const Predictions& predictions;
  std::span<const KeyColumn> keys;           ///< With one value per output row.
  const Explanation* explanation = nullptr;  ///< With the same rows as `predictions`.
  /// If set, there is one output row per entry, and a `fold` column. A row whose entry is `nullopt`
  /// has only keys.
  std::optional<std::span<const std::optional<HeldOutRow>>> held_out_rows;

  [[nodiscard]] size_t row_count() const {
    return held_out_rows ? held_out_rows->size() : predictions.row_count();
  }
  /// Returns the source of output row `row`. Its `fold` is 0 without `held_out_rows`.
  [[nodiscard]] std::optional<HeldOutRow> GetSourceRow(size_t row) const {
    return held_out_rows ? (*held_out_rows)[row] : HeldOutRow{row};
  }
};

/// Returns the names of the output columns: the keys, the fold, each head's predicted class and
/// values, and each explained output's logit, baseline and contributions. Throws an InputError if
/// a key has the name of another column.
[[nodiscard]] std::vector<std::string> GetOutputColumnNames(const PredictionBatch& batch);

/// Whether the values of `head` are probabilities, which are computed in single precision.
[[nodiscard]] inline bool HasProbabilities(const HeadPredictions& head) {
  return HasClasses(head.task) || head.task == Task::kLogistic;
}

class PredictionWriter {
 public:
  virtual ~PredictionWriter() = default;

  /// Calls the writer's callback once, with the bytes that are complete. There may be none.
  virtual void Write(const PredictionBatch& batch) = 0;
  /// Completes the file. Requires an earlier call of `Write`.
  virtual void Finish() {}
};

[[nodiscard]] std::unique_ptr<PredictionWriter> MakeCsvPredictionWriter(WriteCallback write);
[[nodiscard]] std::unique_ptr<PredictionWriter> MakeParquetPredictionWriter(WriteCallback write);

[[nodiscard]] inline std::unique_ptr<PredictionWriter> MakePredictionWriter(OutputFormat format,
                                                                            WriteCallback write) {
  return format == OutputFormat::kParquet ? MakeParquetPredictionWriter(std::move(write))
                                          : MakeCsvPredictionWriter(std::move(write));
}

}  // namespace adagrow
