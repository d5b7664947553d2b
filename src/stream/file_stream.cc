#include "stream/file_stream.h"

#include <algorithm>
#include <future>
#include <numeric>

#include "kernels/random.h"
#include "support/alignment.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

constexpr size_t kMaxDefaultBufferRows = size_t{1} << 18;
constexpr size_t kDefaultBufferBytes = size_t{48} << 20;
constexpr size_t kDefaultPartitionCount = 8;
/// Lower, since each Parquet reader holds a page and a dictionary of every column in memory.
constexpr size_t kParquetPartitionCount = 2;
constexpr size_t kSortedPartitionCount = 16;

using RowRanges = std::vector<RowRange>;
using Window = RowStream::Window;

/// The immutable state that all shards of a stream share.
struct StreamSource {
  std::vector<DatasetFile> files;
  HoldoutRule holdout_rule;
  FileStreamOptions options;
  size_t buffer_row_count = 0;
  size_t partition_count = 1;
};

uint64_t CountRangeRows(const RowRanges& ranges) {
  return std::transform_reduce(ranges.begin(), ranges.end(), uint64_t{0}, std::plus{},
                               [](const RowRange& range) { return range.row_count; });
}

/// Returns rows [begin, end) of the concatenation of `ranges`. Unless `is_exact`, a range goes
/// undivided to the slice that contains its middle row, since starting inside a range requires
/// reading all of its earlier rows.
RowRanges SliceRanges(const RowRanges& ranges, uint64_t begin, uint64_t end, bool is_exact) {
  RowRanges slice;
  for (uint64_t start = 0; const RowRange& range : ranges) {
    const uint64_t overlap_begin = std::max(begin, start);
    const uint64_t overlap_end = std::min(end, start + range.row_count);
    const uint64_t middle = start + (range.row_count / 2);
    if (is_exact && overlap_begin < overlap_end)
      slice.push_back({range.file_index, range.cursor, range.first_row + overlap_begin - start,
                       overlap_end - overlap_begin});
    if (!is_exact && begin <= middle && middle < end) slice.push_back(range);
    start += range.row_count;
  }
  return slice;
}

/// A subset of the row ranges, with one reader that iterates over them.
class PartitionReader {
 public:
  PartitionReader(const StreamSource& source, RowRanges ranges)
      : source_(source), ranges_(std::move(ranges)), row_count_(CountRangeRows(ranges_)) {}

  [[nodiscard]] uint64_t row_count() const { return row_count_; }

  /// Appends to `window` the training rows among the partition's rows [begin, end) in pass `pass`.
  void AppendTrainingRows(uint64_t pass, uint64_t begin, uint64_t end, Window& window) {
    ShuffleRanges(pass);
    while (begin < end) {
      const auto order_index =
          static_cast<size_t>(std::ranges::upper_bound(range_ends_, begin) - range_ends_.begin());
      const RowRange& range = ranges_[range_order_[order_index]];
      const uint64_t row = range.first_row + range.row_count - (range_ends_[order_index] - begin);
      if (!reader_ || file_index_ != range.file_index || row < first_row_ || row >= end_row_)
        LoadChunk(range, row);
      const uint64_t row_count =
          std::min(std::min(end, range_ends_[order_index]) - begin, end_row_ - row);
      const auto find_training_index = [&](uint64_t file_row) {
        return std::ranges::lower_bound(chunk_offsets_, file_row - first_row_) -
               chunk_offsets_.begin();
      };
      const std::span<const size_t> selected_rows(
          training_rows_.begin() + find_training_index(row),
          training_rows_.begin() + find_training_index(row + row_count));
      window.examples.Gather(examples_, selected_rows, window.row_count);
      window.row_count += selected_rows.size();
      begin += row_count;
    }
  }

  void Close() {
    reader_.reset();
    examples_ = Examples({}, 0, 0);
  }

 private:
  void ShuffleRanges(uint64_t pass) {
    if (std::exchange(pass_, pass) == pass) return;
    range_order_.resize(ranges_.size());
    std::ranges::iota(range_order_, 0);
    if (source_.holdout_rule.time_column.empty()) {
      const uint64_t partition_seed =
          DeriveSeed(ranges_.front().file_index, ranges_.front().first_row);
      Random(DeriveSeed(source_.options.seed ^ partition_seed, pass)).Shuffle(range_order_);
    }
    range_ends_.clear();
    for (uint64_t end = 0; const size_t i : range_order_)
      range_ends_.push_back(end += ranges_[i].row_count);
  }

  /// Reads and encodes the chunk that contains `row` of the file of `range`.
  void LoadChunk(const RowRange& range, uint64_t row) {
    const DatasetFile& file = source_.files[range.file_index];
    if (!reader_ || file_index_ != range.file_index || (row < end_row_ && !range.cursor)) {
      Close();
      reader_ =
          std::make_unique<DatasetFileReader>(file, ReadRequest{.options = source_.options.read});
      file_index_ = range.file_index;
      first_row_ = end_row_ = 0;
    }
    if (range.cursor && (row < end_row_ || end_row_ < range.cursor->row))
      reader_->Seek(*range.cursor);
    while (std::optional<Table> chunk = reader_->Next()) {
      first_row_ = chunk->sources().front().first_row;
      end_row_ = first_row_ + chunk->row_count();
      if (row >= end_row_) continue;
      EncodeChunk(*chunk);
      return;
    }
    ThrowInputError(
        "{} has lost row {} since training began; do not modify the files until training ends",
        MakePrintable(file.path), row + 1);
  }

  void EncodeChunk(Table& chunk) {
    const HoldoutRule& rule = source_.holdout_rule;
    const std::vector<double> keys =
        std::isinf(rule.threshold) ? std::vector<double>() : rule.ComputeKeys(chunk, file_index_);
    std::vector<size_t> kept_rows;
    examples_ = source_.options.encode(chunk, kept_rows);
    training_rows_.clear();
    chunk_offsets_.clear();
    for (size_t i = 0; i < kept_rows.size(); ++i) {
      if (!keys.empty() && keys[kept_rows[i]] <= rule.threshold) continue;
      training_rows_.push_back(i);
      chunk_offsets_.push_back(kept_rows[i]);
    }
  }

  const StreamSource& source_;
  RowRanges ranges_;
  uint64_t row_count_;
  std::optional<uint64_t> pass_;
  std::vector<size_t> range_order_;  ///< Indices into `ranges_`, in the order of pass `pass_`.
  std::vector<uint64_t>
      range_ends_;  ///< The cumulative row count after each entry of `range_order_`.

  std::unique_ptr<FileReader> reader_;
  size_t file_index_ = 0;
  // The current chunk: rows [first_row_, end_row_) of file `file_index_`.
  uint64_t first_row_ = 0;
  uint64_t end_row_ = 0;
  Examples examples_{{}, 0, 0};
  std::vector<size_t>
      training_rows_;  ///< Indices of the rows of `examples_` that are not held out.
  std::vector<size_t> chunk_offsets_;  ///< The chunk row of each entry of `training_rows_`.
};

class FileStream final : public RowStream {
 public:
  FileStream(std::shared_ptr<const StreamSource> source, RowRanges ranges, uint64_t position_count,
             uint64_t training_row_count)
      : source_(std::move(source)),
        ranges_(std::move(ranges)),
        position_count_(position_count),
        training_row_count_(training_row_count),
        window_count_(RoundUp(position_count, source_->buffer_row_count) /
                      source_->buffer_row_count) {
    const uint64_t row_count = CountRangeRows(ranges_);
    const size_t partition_count = window_count_ == 1 ? 1 : source_->partition_count;
    for (size_t i = 0; i < partition_count; ++i) {
      RowRanges partition_ranges =
          SliceRanges(ranges_, row_count * i / partition_count,
                      row_count * (i + 1) / partition_count, source_->options.is_sorted);
      if (!partition_ranges.empty())
        partitions_.emplace_back(*source_, std::move(partition_ranges));
    }
  }

  [[nodiscard]] uint64_t position_count() const override { return position_count_; }
  [[nodiscard]] uint64_t training_row_count() const override { return training_row_count_; }

  [[nodiscard]] const Window& GetWindow(uint64_t position) override {
    if (window_count_ == 1) return GetSingleWindow(position);
    if (ContainsPosition(current_.get(), position)) return *current_;
    if (prefetch_.valid()) prefetch_.get();
    if (ContainsPosition(next_.get(), position)) {
      current_.swap(next_);
    } else {
      FillWindow(position, current_);
    }
    if (source_->options.prefetch)
      prefetch_ =
          std::async(std::launch::async, [this, end = current_->end] { FillWindow(end, next_); });
    return *current_;
  }

  void Prefetch() override {
    if (window_count_ > 1 && current_ && !prefetch_.valid() &&
        !ContainsPosition(next_.get(), current_->end))
      FillWindow(current_->end, next_);
  }

  [[nodiscard]] std::shared_ptr<RowStream> CreateShard(size_t index, size_t count) const override {
    const uint64_t positions_per_shard = RoundUp(position_count_, count) / count;
    return std::make_shared<FileStream>(
        source_,
        SliceRanges(ranges_, index * positions_per_shard, (index + 1) * positions_per_shard, true),
        positions_per_shard, RoundUp(training_row_count_, count) / count);
  }

 private:
  static bool ContainsPosition(const Window* window, uint64_t position) {
    return window != nullptr && window->start <= position && position < window->end;
  }

  /// An input that fits the buffer is read once, and its window is reused in every pass.
  const Window& GetSingleWindow(uint64_t position) {
    if (!current_ || current_->end == 0) {
      FillWindow(0, current_);
      for (PartitionReader& partition : partitions_) partition.Close();
    }
    current_->start = position - (position % position_count_);
    current_->end = current_->start + position_count_;
    return *current_;
  }

  /// Returns the first position of window `window_index`, relative to the start of a pass.
  [[nodiscard]] uint64_t GetWindowStart(uint64_t window_index) const {
    uint64_t start = 0;
    for (const PartitionReader& partition : partitions_)
      start += partition.row_count() * window_index / window_count_;
    return window_index == window_count_ ? position_count_ : start;
  }

  void FillWindow(uint64_t position, std::unique_ptr<Window>& window) {
    const FileStreamOptions& options = source_->options;
    if (!window) {
      const size_t capacity =
          std::min(position_count_, source_->buffer_row_count) + partitions_.size();
      window = std::make_unique<Window>(
          Window{.examples = {options.layout, capacity, options.label_width}});
    }
    const uint64_t pass = position / position_count_;
    uint64_t window_index = 0;
    for (uint64_t end = window_count_; end - window_index > 1;) {
      const uint64_t middle = std::midpoint(window_index, end);
      (GetWindowStart(middle) <= position % position_count_ ? window_index : end) = middle;
    }
    window->start = window->end = window->row_count = 0;
    for (PartitionReader& partition : partitions_) {
      partition.AppendTrainingRows(pass, partition.row_count() * window_index / window_count_,
                                   partition.row_count() * (window_index + 1) / window_count_,
                                   *window);
    }
    window->start = (pass * position_count_) + GetWindowStart(window_index);
    window->end = (pass * position_count_) + GetWindowStart(window_index + 1);
  }

  std::shared_ptr<const StreamSource> source_;
  RowRanges ranges_;
  uint64_t position_count_;
  uint64_t training_row_count_;
  uint64_t window_count_;  ///< Per pass.
  std::vector<PartitionReader> partitions_;
  std::unique_ptr<Window> current_;
  std::unique_ptr<Window> next_;
  std::future<void> prefetch_;  ///< Fills `next_`. Declared last, so that it is awaited first.
};

size_t GetDefaultBufferRowCount(const FileStreamOptions& options) {
  const FeatureLayout& layout = options.layout;
  constexpr size_t kValuesPerList = 8;
  const size_t values_per_row =
      layout.numeric_feature_count + layout.bin_counts.size() + layout.cardinalities.size() +
      (kValuesPerList * layout.id_lists.size()) + (2 * options.label_width);
  return std::clamp<size_t>(kDefaultBufferBytes / (sizeof(float) * values_per_row), 1024,
                            kMaxDefaultBufferRows);
}

}  // namespace

std::shared_ptr<RowStream> MakeFileStream(const DatasetScan& scan, FileStreamOptions options) {
  size_t partition_count = scan.has_parquet ? kParquetPartitionCount : kDefaultPartitionCount;
  if (options.is_sorted) partition_count = kSortedPartitionCount;
  const size_t buffer_row_count =
      options.buffer_row_count.value_or(GetDefaultBufferRowCount(options));
  const uint64_t training_row_count = options.training_row_count;
  return std::make_shared<FileStream>(
      std::make_shared<StreamSource>(
          StreamSource{scan.files, scan.holdout_rule, std::move(options), buffer_row_count,
                       scan.holdout_rule.time_column.empty() ? partition_count : 1}),
      scan.ranges, scan.row_count, training_row_count);
}

}  // namespace adagrow
