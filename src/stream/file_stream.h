// Streams training rows from files through a shuffle buffer.
#pragma once

#include <functional>

#include "dataset/row_stream.h"
#include "stream/dataset_scan.h"

namespace adagrow {

struct FileStreamOptions {
  ReadOptions read;
  FeatureLayout layout;
  size_t label_width = 0;
  /// Removes unlabelled rows from the table, encodes the rest, and sets `kept_rows` to their
  /// indices.
  std::function<Examples(Table&, std::vector<size_t>& kept_rows)> encode;
  uint64_t training_row_count = 0;
  std::optional<size_t> buffer_row_count;
  /// Whether labels are clustered in file order. Each window then reads from more partitions, which
  /// are cut at exact rows even though that costs extra reading.
  bool is_sorted = false;
  bool prefetch = false;  ///< Fill the next window on another thread.
  uint64_t seed = 0;
};

/// Splits the input into a few partitions, whose row ranges are reshuffled in each pass. A window
/// takes the same fraction of every partition. With a time-based holdout rule there is one
/// partition, read in file order.
[[nodiscard]] std::shared_ptr<RowStream> MakeFileStream(const DatasetScan& scan,
                                                        FileStreamOptions options);

}  // namespace adagrow
