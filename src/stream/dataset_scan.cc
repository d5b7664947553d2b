#include "stream/dataset_scan.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_set>

#include "adagrow/limits.h"
#include "features/cell_parser.h"
#include "features/hashed_vocabulary.h"
#include "features/sentinel_values.h"
#include "features/time_column.h"
#include "kernels/random.h"
#include "support/checksum.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/number_parser.h"

namespace adagrow {
namespace {

constexpr size_t kMaxSampleRows = 100'000;
constexpr size_t kMaxSampleBytes = size_t{64} << 20;
constexpr double kDefaultHoldoutFraction = 0.1;
/// Shorter row ranges would make streaming reopen files too often.
constexpr size_t kMinRangeRows = 8192;

/// Maps 64 random bits to a uniform value in [0, 1).
double MapToUnitInterval(uint64_t bits) { return static_cast<double>(bits >> 11) * 0x1p-53; }

/// Returns a hash in [0, 1) of `file_index` and each row's index in that file.
std::vector<double> HashRowIndices(const Table& chunk, size_t file_index, uint64_t seed) {
  std::vector<double> hashes(chunk.row_count());
  seed = DeriveSeed(seed, file_index);
  for (size_t row = chunk.sources().front().first_row; double& hash : hashes)
    hash = MapToUnitInterval(DeriveSeed(seed, row++));
  return hashes;
}

void AppendRows(Table& destination, Table source) {
  if (destination.columns().empty()) {
    destination = std::move(source);
  } else {
    destination.Extend(source);
  }
}

/// Keeps the `capacity` rows with the lowest ranks, in input order.
class Reservoir {
 public:
  struct Tag {
    std::pair<double, double> rank;
    double key;
  };

  explicit Reservoir(size_t capacity) : capacity_(capacity) {}

  template <class TagFunction>
  void AddRows(const Table& chunk, TagFunction get_tag) {
    std::vector<size_t> selected_rows;
    for (size_t row = 0; row < chunk.row_count(); ++row) {
      const Tag tag = get_tag(row);
      if (tag.rank > max_rank_) continue;
      selected_rows.push_back(row);
      tags.push_back(tag);
    }
    // A file's first chunk is always appended, which validates its columns against the first
    // file's.
    if (!selected_rows.empty() || chunk.sources().front().first_row == 0)
      AppendRows(rows, chunk.SelectRows(selected_rows));
    if (tags.size() > capacity_ + (capacity_ / 2)) ShrinkToCapacity();
  }

  void ShrinkToCapacity() {
    if (tags.size() <= capacity_) return;
    std::vector<Tag> ranked_tags = tags;
    const auto last = ranked_tags.begin() + static_cast<ptrdiff_t>(capacity_ - 1);
    std::ranges::nth_element(ranked_tags, last, {}, &Tag::rank);
    max_rank_ = last->rank;
    const std::vector<size_t> kept_rows =
        FindRows([&](const Tag& tag) { return tag.rank <= max_rank_; });
    rows.RetainRows(kept_rows);
    std::erase_if(tags, [&](const Tag& tag) { return tag.rank > max_rank_; });
  }

  template <class Predicate>
  [[nodiscard]] std::vector<size_t> FindRows(Predicate predicate) const {
    std::vector<size_t> indices;
    for (size_t i = 0; i < tags.size(); ++i) {
      if (predicate(tags[i])) indices.push_back(i);
    }
    return indices;
  }

  [[nodiscard]] std::vector<double> GetSortedKeys() const {
    std::vector<double> keys(tags.size());
    std::ranges::transform(tags, keys.begin(), &Tag::key);
    std::ranges::sort(keys);
    return keys;
  }

  Table rows{{}};
  std::vector<Tag> tags;

 private:
  size_t capacity_;
  std::pair<double, double> max_rank_{HUGE_VAL, HUGE_VAL};
};

/// Collects exactly what a sample may miss: rare classes, and the number of unlabelled rows.
class LabelCollector {
 public:
  LabelCollector(const Table& first_chunk, const DataOptions& options)
      : missing_value_sentinels_(options.missing_values) {
    for (const HeadOptions& head : ResolveHeadOptions(first_chunk, options)) {
      for (const std::string& name : head.label)
        label_names.push_back(first_chunk.RequireColumn(name, "the label").name());
    }
    seen_values_.resize(label_names.size());
  }

  void AddChunk(const Table& chunk) {
    std::vector<size_t> new_value_rows;
    std::vector<DistinctCells> labels;
    std::vector<bool> is_unlabelled(chunk.row_count(), true);
    for (size_t c = 0; c < label_names.size(); ++c) {
      std::optional<Column> storage;
      const DistinctCells& cells = labels.emplace_back(
          FindDistinctCells(MaskSentinels(chunk, chunk.RequireColumn(label_names[c], "the label"),
                                          missing_value_sentinels_, storage)));
      std::vector<bool> is_missing_token;
      for (size_t row = 0; row < chunk.row_count(); ++row) {
        const uint32_t code = cells.codes[row];
        if (code == is_missing_token.size()) {
          is_missing_token.push_back(IsMissingToken(cells.values[code]));
          if (seen_values_[c].size() <= limits::kMaxClasses &&
              seen_values_[c].insert(cells.values[code]).second)
            new_value_rows.push_back(row);
        }
        is_unlabelled[row] = is_unlabelled[row] && is_missing_token[code];
      }
    }
    std::ranges::sort(new_value_rows);
    new_value_rows.erase(std::ranges::unique(new_value_rows).begin(), new_value_rows.end());
    if (!new_value_rows.empty()) AppendRows(class_examples, chunk.SelectRows(new_value_rows));
    for (size_t row = 0; row < chunk.row_count(); ++row) {
      if (!is_unlabelled[row]) continue;
      std::string pattern;
      for (const DistinctCells& cells : labels) pattern += cells.values[cells.codes[row]] + '\n';
      const auto [entry, is_inserted] =
          pattern_indices_.try_emplace(pattern, missing_label_patterns.size());
      if (is_inserted) missing_label_patterns.emplace_back(chunk.SelectRows({&row, 1}), 0);
      ++missing_label_patterns[entry->second].second;
    }
  }

  std::vector<std::string> label_names;
  Table class_examples{{}};  ///< The first row with each distinct label value.
  decltype(DatasetScan::missing_label_patterns) missing_label_patterns;

 private:
  std::vector<double> missing_value_sentinels_;
  std::vector<std::unordered_set<std::string>> seen_values_;
  std::map<std::string, size_t> pattern_indices_;
};

/// Returns the sample's row capacity, so that rows like those of `first_chunk` fit kMaxSampleBytes.
size_t ComputeSampleCapacity(const Table& first_chunk) {
  size_t byte_count = 0;
  for (const Column& column : first_chunk.columns()) {
    // The size as text, so that the sample does not depend on how a format stores its values.
    if (column.type() != ColumnType::kNumber) byte_count += column.ToText().string_data().size();
    byte_count += 6 * first_chunk.row_count();
  }
  return std::clamp<size_t>(kMaxSampleBytes * first_chunk.row_count() / byte_count, 1000,
                            kMaxSampleRows);
}

void AddToChecksum(const Column& column, Checksum& checksum) {
  checksum.Add(column.name()).Add(column.string_data()).AddValues(column.numbers());
  checksum.AddValues(column.codes()).AddValues(column.timestamps());
  if (column.type() == ColumnType::kList) AddToChecksum(column.list_items(), checksum);
}

/// Accumulates the samples, the holdout set and the fingerprint of a DatasetScan, chunk by chunk.
class DatasetScanner {
 public:
  /// `first_chunk` must have at least one row.
  DatasetScanner(const Table& first_chunk, const DataOptions& options, bool needs_holdout,
                 DatasetScan& scan)
      : options_(options),
        needs_holdout_(needs_holdout),
        capacity_(ComputeSampleCapacity(first_chunk)),
        sample_(capacity_),
        holdout_candidates_(options.holdout ? capacity_ : capacity_ / 2),
        label_collector_(first_chunk, options),
        scan_(scan) {}

  [[nodiscard]] bool has_full_sample() const { return scan_.row_count > capacity_; }

  void AddChunk(Table& chunk, size_t file_index, size_t partition_column_count) {
    // The fingerprint covers the files' content, and is independent of their paths.
    for (const Column& column :
         chunk.columns().first(chunk.columns().size() - partition_column_count))
      AddToChecksum(column, checksum_);
    chunk.AddOmittedColumns(label_collector_.label_names);
    label_collector_.AddChunk(chunk);
    const std::vector<double> hashes = HashRowIndices(chunk, file_index, ~options_.seed);
    const std::vector<double> keys =
        needs_holdout_ ? scan_.holdout_rule.ComputeKeys(chunk, file_index) : hashes;
    sample_.AddRows(chunk, [&](size_t r) { return Reservoir::Tag{{hashes[r], 0}, keys[r]}; });
    if (needs_holdout_)
      holdout_candidates_.AddRows(
          chunk, [&](size_t r) { return Reservoir::Tag{{keys[r], hashes[r]}, keys[r]}; });
    scan_.row_count += chunk.row_count();
  }

  void Finish() {
    sample_.ShrinkToCapacity();
    if (needs_holdout_) SelectHoldoutRows();
    scan_.fingerprint = checksum_.ToHex();
    scan_.sample_training_rows =
        sample_.FindRows([&](auto& tag) { return tag.key > scan_.holdout_rule.threshold; });
    scan_.sample = std::move(sample_.rows);
    scan_.missing_label_patterns = std::move(label_collector_.missing_label_patterns);
    scan_.label_sample = scan_.sample;
    if (!scan_.is_sample_complete()) scan_.label_sample.Extend(label_collector_.class_examples);
  }

 private:
  void SelectHoldoutRows() {
    holdout_candidates_.ShrinkToCapacity();
    const std::vector<double> lowest_keys = holdout_candidates_.GetSortedKeys();
    const std::vector<double> sample_keys = sample_.GetSortedKeys();
    const auto row_count = static_cast<double>(scan_.row_count);
    const double fraction = options_.holdout.value_or(kDefaultHoldoutFraction);
    const auto target_count = static_cast<size_t>(std::max(1.0, std::round(fraction * row_count)));
    double& threshold = scan_.holdout_rule.threshold;
    threshold = lowest_keys[std::min(target_count, lowest_keys.size()) - 1];
    if (options_.holdout && target_count > lowest_keys.size())
      threshold = std::max(
          threshold,
          sample_keys[static_cast<size_t>(fraction * static_cast<double>(sample_keys.size()))]);
    // Rows with equal keys are never separated, and at least one key must remain for training.
    if (threshold >= sample_keys.back()) {
      std::vector<double> smaller_keys = sample_keys;
      smaller_keys.push_back(lowest_keys.front());
      std::erase_if(smaller_keys, [&](double key) { return key >= sample_keys.back(); });
      if (smaller_keys.empty()) ThrowSingleHoldoutKey();
      threshold = std::ranges::max(smaller_keys);
    }
    const auto is_held_out = [&](const Reservoir::Tag& tag) { return tag.key <= threshold; };
    scan_.validation =
        holdout_candidates_.rows.SelectRows(holdout_candidates_.FindRows(is_held_out));
    scan_.held_out_row_count = scan_.validation.row_count();
    if (lowest_keys.back() > threshold) return;
    // The reservoir dropped held-out rows, so estimate their count, minus 5 standard deviations.
    const auto held_out_sample_count = static_cast<double>(sample_.FindRows(is_held_out).size());
    const double lower_bound = (held_out_sample_count - (5 * std::sqrt(held_out_sample_count))) *
                               row_count / static_cast<double>(sample_keys.size());
    scan_.held_out_row_count =
        std::max(scan_.held_out_row_count, static_cast<uint64_t>(std::max(0.0, lower_bound)));
  }

  [[noreturn]] void ThrowSingleHoldoutKey() const {
    if (options_.time.empty() && options_.group.empty())
      ThrowInputError(
          "the input has 1 row, too few to hold out a validation row; add rows, or set --valid");
    ThrowInputError(
        "--{} has the same value in every row, so no row can be held out; name a column with 2 or "
        "more distinct values",
        options_.time.empty() ? "group" : "time");
  }

  const DataOptions& options_;
  bool needs_holdout_;
  size_t capacity_;
  Reservoir sample_;
  Reservoir holdout_candidates_;  ///< The rows with the lowest holdout keys.
  LabelCollector label_collector_;
  Checksum checksum_;
  DatasetScan& scan_;
};

}  // namespace

std::vector<double> HoldoutRule::ComputeKeys(const Table& chunk, size_t file_index) const {
  if (!time_column.empty()) {
    std::vector<double> keys =
        ParseTimeColumn(chunk, chunk.RequireColumn(time_column, "named in --time"), date_order);
    std::ranges::transform(keys, keys.begin(), std::negate{});
    return keys;
  }
  std::vector<double> keys = HashRowIndices(chunk, file_index, seed);
  if (group_column.empty()) return keys;
  for (size_t row = 0;
       const uint64_t key : HashCells(chunk.RequireColumn(group_column, "named in --group"))) {
    // A row with an empty group cell (key 0) keeps its own hash, so it forms a separate group.
    if (key != 0) keys[row] = MapToUnitInterval(DeriveSeed(seed, key));
    ++row;
  }
  return keys;
}

uint64_t DatasetScan::CountUnlabelledRows(const LabelSet& label) const {
  uint64_t count = 0;
  for (auto [row, occurrence_count] : missing_label_patterns)
    count += label.EncodeChunk(row).values.rows() == 0 ? occurrence_count : 0;
  return count;
}

DatasetScan ScanFiles(std::vector<DatasetFile> files, const DataOptions& options,
                      const ScanOptions& scan_options) {
  DatasetScan scan{
      .files = std::move(files),
      .holdout_rule = {options.group, options.time, options.read.date_order, options.seed}};
  std::optional<DatasetScanner> scanner;
  const auto is_limit_reached = [&] {
    return scanner && scanner->has_full_sample() &&
           (scan_options.max_rows ? scan.row_count >= *scan_options.max_rows
                                  : scan_options.deadline &&
                                        std::chrono::steady_clock::now() > *scan_options.deadline);
  };
  for (size_t file_index = 0; file_index < scan.files.size() && !scan.is_truncated; ++file_index) {
    DatasetFileReader reader(scan.files[file_index], {.options = options.read});
    scan.has_parquet = scan.has_parquet || reader.is_columnar();
    for (auto cursor = reader.Tell(); auto chunk = reader.Next(); cursor = reader.Tell()) {
      if (chunk->row_count() == 0) continue;
      scan.is_truncated = is_limit_reached();
      if (scan.is_truncated) break;
      const size_t first_row = chunk->sources().front().first_row;
      if (first_row == 0 || (cursor && scan.ranges.back().row_count >= kMinRangeRows))
        scan.ranges.push_back({file_index, cursor, first_row, 0});
      scan.ranges.back().row_count += chunk->row_count();
      if (!scanner) scanner.emplace(*chunk, options, scan_options.needs_holdout, scan);
      scanner->AddChunk(*chunk, file_index, reader.partition_column_count());
    }
  }
  if (!scanner)
    ThrowInputError("{} has no rows; expected at least 1", MakePrintable(scan.files.front().path));
  scanner->Finish();
  return scan;
}

}  // namespace adagrow
