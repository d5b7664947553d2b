// The first pass over streamed files: builds an index of row ranges, samples and a holdout set.
#pragma once

#include <chrono>
#include <cmath>
#include <optional>
#include <vector>

#include "features/label_set.h"
#include "options/data_options.h"
#include "readers/dataset_reader.h"

namespace adagrow {

/// Consecutive rows of one file.
struct RowRange {
  size_t file_index = 0;
  std::optional<ReadCursor> cursor;  ///< At or before `first_row`; nullopt means the file's start.
  uint64_t first_row = 0;
  uint64_t row_count = 0;
};

/// Holds out the rows whose key is at most `threshold`. The key is the negated time if
/// `time_column` is set, otherwise a hash in [0, 1) of the row's group or of its file and index.
struct HoldoutRule {
  std::string group_column;
  std::string time_column;
  std::optional<DateOrder> date_order;
  uint64_t seed = 0;
  double threshold = -HUGE_VAL;

  /// Returns each row's key. `chunk` comes from file `file_index`, with no rows removed.
  [[nodiscard]] std::vector<double> ComputeKeys(const Table& chunk, size_t file_index) const;
};

struct ScanOptions {
  bool needs_holdout = true;  ///< Whether to hold out validation rows.
  /// Once the sample is full, the scan stops at `max_rows` or, if that is unset, at `deadline`.
  std::optional<std::chrono::steady_clock::time_point> deadline;
  std::optional<uint64_t> max_rows;
};

struct DatasetScan {
  std::vector<DatasetFile> files;
  std::vector<RowRange> ranges;
  bool has_parquet = false;
  uint64_t row_count = 0;
  bool is_truncated = false;  ///< Whether a limit of ScanOptions stopped the scan.
  std::string fingerprint;

  Table sample{{}};  ///< A uniform sample of all rows, in file order.
  std::vector<size_t>
      sample_training_rows;  ///< Indices of the rows of `sample` that are not held out.
  Table label_sample{{}};    ///< `sample`, plus one row of each class.

  HoldoutRule holdout_rule;
  Table validation{{}};  ///< The held-out rows, truncated to the in-memory capacity.
  uint64_t held_out_row_count =
      0;  ///< Exact, or a slight underestimate if `validation` is truncated.

  /// For each distinct spelling of "all labels are missing": an example row, and the row count.
  std::vector<std::pair<Table, uint64_t>> missing_label_patterns;

  [[nodiscard]] bool is_sample_complete() const { return sample.row_count() == row_count; }
  [[nodiscard]] uint64_t CountUnlabelledRows(const LabelSet& label) const;
};

/// Reads `files` once, in constant memory. Throws an InputError if the files have no rows.
[[nodiscard]] DatasetScan ScanFiles(std::vector<DatasetFile> files, const DataOptions& options,
                                    const ScanOptions& scan_options);

}  // namespace adagrow
