#include "features/target_encoding.h"

#include <cmath>
#include <numeric>

#include "kernels/random.h"
#include "support/alignment.h"
#include "support/binary_search.h"
#include "support/parallel.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

constexpr size_t kMaxEncodedTargets = 8;
constexpr size_t kInnerFoldCount = 10;
/// Smoothing: the weight of the global mean in each key's mean, in rows.
constexpr double kPriorWeight = 3;

uint64_t ComputeEncodingKey(std::span<const size_t> column_indices,
                            std::span<const size_t> cardinalities, std::span<const int32_t> codes) {
  uint64_t key = 0;
  for (const size_t c : column_indices)
    key = (key * cardinalities[c]) + static_cast<uint64_t>(codes[c]);
  return key;
}

/// Quantizes a count coarsely, so that a model cannot use it to identify a category.
float ComputeCountFeature(size_t other_row_count) {
  return std::floor(2 * std::log2(1 + static_cast<float>(other_row_count))) / 8;
}

/// Returns the targets to encode: the labels, or for a multiclass head one indicator for each of
/// the most frequent classes.
Matrix BuildEncodingTargets(const Head& head, const Labels& labels) {
  struct Source {
    size_t column;
    std::optional<float> equals;
  };
  std::vector<Source> sources;
  for (const HeadPart& part : head.parts()) {
    if (part.spec.task != Task::kMulticlass) {
      const size_t count = part.spec.task == Task::kQuantile ? 1 : part.label_width;
      for (size_t c = 0; c < count; ++c) sources.push_back({part.label_offset + c, {}});
      continue;
    }
    std::vector<std::pair<double, float>> classes(part.dimension);
    for (size_t k = 0; k < classes.size(); ++k) classes[k].second = static_cast<float>(k);
    for (size_t r = 0; r < labels.values.rows(); ++r)
      --classes[static_cast<size_t>(labels.values(r, part.label_offset))].first;
    std::ranges::sort(classes);
    classes.resize(
        std::min(classes.size(), std::max<size_t>(1, kMaxEncodedTargets / head.parts().size())));
    for (const auto& entry : classes) sources.push_back({part.label_offset, entry.second});
  }
  Matrix targets(labels.values.rows(), std::min(sources.size(), kMaxEncodedTargets));
  for (size_t r = 0; r < targets.rows(); ++r) {
    for (size_t c = 0; c < targets.columns(); ++c) {
      const float label = labels.values(r, sources[c].column);
      targets(r, c) = sources[c].equals ? static_cast<float>(label == sources[c].equals) : label;
    }
  }
  return targets;
}

}  // namespace

/// Accumulates the total weight and the weighted targets for each key of one group. The last row of
/// `sums_` holds the totals over all keys.
class TargetEncoder::Accumulator {
 public:
  Accumulator(const TargetEncoder& encoder, const ColumnGroup& group)
      : encoder_(encoder),
        group_(group),
        sums_(group.keys.size() + 1, 1 + encoder.targets_.columns()) {}

  void AddRow(size_t row, double sign) {
    const double weight = sign * encoder_.weights_[row];
    for (const size_t key : {size_t{group_.row_key_indices[row]}, group_.keys.size()}) {
      sums_(key, 0) += weight;
      for (size_t c = 1; c < sums_.columns(); ++c)
        sums_(key, c) += weight * encoder_.targets_(row, c - 1);
    }
  }

  /// Writes the smoothed difference between the mean of `key` and the global mean for each target,
  /// followed by the count feature if the group has one.
  void WriteEncoding(size_t key, size_t excluded_row_count, std::span<float> out) const {
    const size_t total_index = group_.keys.size();
    for (size_t c = 1; c < sums_.columns(); ++c) {
      const double mean = sums_(total_index, c) / std::max(sums_(total_index, 0), 1e-9);
      // After all rows of a key are subtracted, the rounding residue would leak the row's label.
      out[c - 1] = sums_(key, 0) < 1e-9
                       ? 0
                       : static_cast<float>((sums_(key, c) - (mean * sums_(key, 0))) /
                                            (sums_(key, 0) + kPriorWeight));
    }
    if (!group_.counts.empty())
      out[sums_.columns() - 1] = ComputeCountFeature(group_.counts[key] - excluded_row_count);
  }

 private:
  const TargetEncoder& encoder_;
  const ColumnGroup& group_;
  Array2D<double> sums_;
};

TargetEncoder::TargetEncoder(const FeatureLayout& layout, const Head& head,
                             const Examples& training, uint64_t seed,
                             std::vector<uint32_t> row_groups)
    : cardinalities_(layout.cardinalities), seed_(seed), row_groups_(std::move(row_groups)) {
  if (cardinalities_.empty()) return;
  targets_ = BuildEncodingTargets(head, training.labels);
  for (size_t r = 0; r < training.row_count(); ++r)
    weights_.push_back(std::ranges::min(training.labels.weights.AsView().GetRow(r)));
  const Array2DView<const int32_t> codes = training.features.categorical;
  std::vector<size_t> order(cardinalities_.size());
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, std::greater{}, [&](size_t c) { return cardinalities_[c]; });
  // Encodings cost memory and time, so a table with more rows gets fewer. A column with at most two
  // values gets no single-column encoding, since its code carries the same information.
  const size_t max_width = std::clamp<size_t>(20'000'000 / training.row_count(), 24, 120);
  size_t total_width = 0;
  const auto add_group = [&](std::vector<size_t> column_indices) {
    if (total_width + targets_.columns() > max_width) return;
    AddGroup(std::move(column_indices), codes);
    total_width += GetGroupWidth(groups_.back());
  };
  for (const size_t c : order) {
    if (cardinalities_[c] > 3) add_group({c});
  }
  for (size_t second = 1; second < order.size(); ++second) {
    for (size_t first = 0; first < second; ++first) add_group({order[first], order[second]});
  }
}

void TargetEncoder::AddGroup(std::vector<size_t> column_indices, Array2DView<const int32_t> codes) {
  ColumnGroup& group =
      groups_.emplace_back(ColumnGroup{.column_indices = std::move(column_indices)});
  std::vector<std::pair<uint64_t, uint32_t>> sorted(codes.rows);
  for (size_t r = 0; r < codes.rows; ++r)
    sorted[r] = {ComputeEncodingKey(group.column_indices, cardinalities_, codes.GetRow(r)), r};
  std::ranges::sort(sorted);
  group.row_key_indices.resize(codes.rows);
  for (const auto& [key, row] : sorted) {
    if (group.keys.empty() || group.keys.back() != key) {
      group.keys.push_back(key);
      group.counts.push_back(0);
    }
    ++group.counts.back();
    group.row_key_indices[row] = static_cast<uint32_t>(group.keys.size() - 1);
  }
  // Drop the counts of a single column, whose code is already its frequency rank, and of a cross
  // whose keys are frequent, where counts carry little information.
  if (group.column_indices.size() == 1 || group.keys.size() * 50 < codes.rows) group.counts.clear();
}

size_t TargetEncoder::GetGroupWidth(const ColumnGroup& group) const {
  return targets_.columns() + (group.counts.empty() ? 0 : 1);
}

TargetEncodingTables TargetEncoder::BuildTables(std::span<const size_t> source_rows) const {
  std::vector<TargetEncodingTables::Table> tables;
  for (const ColumnGroup& group : groups_) {
    Accumulator sums(*this, group);
    for (size_t row = 0; source_rows.empty() && row < weights_.size(); ++row) sums.AddRow(row, 1);
    for (const size_t row : source_rows) sums.AddRow(row, 1);
    Matrix values(group.keys.size(), GetGroupWidth(group));
    for (size_t key = 0; key < values.rows(); ++key)
      sums.WriteEncoding(key, source_rows.empty() ? 0 : 1, values.AsView().GetRow(key));
    tables.push_back({group.column_indices, group.keys, std::move(values)});
  }
  return {std::move(tables), cardinalities_};
}

Matrix TargetEncoder::EncodeOutOfFold(std::span<const size_t> source_rows, size_t width) const {
  std::vector<std::vector<size_t>> inner_folds(kInnerFoldCount);
  std::vector<bool> is_source(weights_.size());
  for (const size_t row : source_rows) {
    const size_t unit = row_groups_.empty() ? row : row_groups_[row];
    inner_folds[DeriveSeed(seed_ + source_rows.size() + source_rows.back(), unit) % kInnerFoldCount]
        .push_back(row);
    is_source[row] = true;
  }
  Matrix encodings(weights_.size(), width);
  for (size_t offset = 0; const ColumnGroup& group : groups_) {
    if (offset + GetGroupWidth(group) > width) break;
    const MatrixView out = encodings.AsView().SliceColumns(offset, GetGroupWidth(group));
    offset += out.columns;
    Accumulator sums(*this, group);
    for (const size_t row : source_rows) sums.AddRow(row, 1);
    for (size_t row = 0; row < out.rows; ++row) {
      if (!is_source[row]) sums.WriteEncoding(group.row_key_indices[row], 1, out.GetRow(row));
    }
    for (const std::vector<size_t>& rows : inner_folds) {
      for (const size_t row : rows) sums.AddRow(row, -1);
      for (const size_t row : rows)
        sums.WriteEncoding(group.row_key_indices[row], 1, out.GetRow(row));
      for (const size_t row : rows) sums.AddRow(row, 1);
    }
  }
  return encodings;
}

TargetEncodingTables::TargetEncodingTables(const Weights& saved, std::vector<size_t> cardinalities)
    : cardinalities_(std::move(cardinalities)) {
  const auto to_index = [&](std::string_view tensor_name, float value, size_t end) {
    if (std::isnan(value) || value < 0 || value >= static_cast<float>(end)) {
      ThrowInputError(
          "corrupt target encoding: table {} has the value {} in {}; expected an index below {}",
          tables_.size() - 1, value, tensor_name, end);
    }
    return static_cast<size_t>(value);
  };
  std::vector<int32_t> codes(cardinalities_.size());
  while (saved.contains(fmt::format("{}/values", tables_.size()))) {
    const std::string name = std::to_string(tables_.size());
    for (const char* suffix : {"/categories", "/codes"}) {
      if (!saved.contains(name + suffix))
        ThrowInputError("corrupt target encoding: the tensor {}{} is missing", name, suffix);
    }
    Table& table = tables_.emplace_back(Table{.values = saved.at(name + "/values")});
    for (const float c : saved.at(name + "/categories").AsSpan())
      table.column_indices.push_back(to_index("categories", c, cardinalities_.size()));
    const Matrix& all_codes = saved.at(name + "/codes");
    if (table.column_indices.empty())
      ThrowInputError("corrupt target encoding: {}/categories is empty; expected at least 1 column",
                      name);
    if (all_codes.rows() != table.values.rows() ||
        all_codes.columns() != table.column_indices.size()) {
      ThrowInputError("corrupt target encoding: {}/codes has shape ({}, {}); expected ({}, {})",
                      name, all_codes.rows(), all_codes.columns(), table.values.rows(),
                      table.column_indices.size());
    }
    for (size_t key = 0; key < all_codes.rows(); ++key) {
      for (size_t i = 0; const size_t c : table.column_indices)
        codes[c] = static_cast<int32_t>(to_index("codes", all_codes(key, i++), cardinalities_[c]));
      table.keys.push_back(ComputeEncodingKey(table.column_indices, cardinalities_, codes));
    }
  }
}

size_t TargetEncodingTables::GetWidth() const {
  size_t total = 0;
  for (const Table& table : tables_) total += table.values.columns();
  return total;
}

size_t TargetEncodingTables::GetSingleColumnWidth() const {
  size_t total = 0;
  for (const Table& table : tables_)
    total += table.column_indices.size() == 1 ? table.values.columns() : 0;
  return total;
}

void TargetEncodingTables::LookUp(Array2DView<const int32_t> codes, size_t thread_count,
                                  MatrixView out) const {
  constexpr size_t kBlockRows = 4096;
  ParallelFor(RoundUp(out.rows, kBlockRows) / kBlockRows, thread_count, [&](size_t block) {
    for (size_t offset = 0; const Table& table : tables_) {
      for (size_t r = block * kBlockRows; r < std::min(out.rows, (block + 1) * kBlockRows); ++r) {
        const uint64_t key =
            ComputeEncodingKey(table.column_indices, cardinalities_, codes.GetRow(r));
        const size_t key_index = FindFloorIndex<uint64_t>(table.keys, key);
        if (table.keys.empty() || table.keys[key_index] != key) continue;
        std::ranges::copy(table.values.AsView().GetRow(key_index), &out(r, offset));
      }
      offset += table.values.columns();
    }
  });
}

Weights TargetEncodingTables::Save() const {
  Weights saved;
  for (size_t t = 0; const Table& table : tables_) {
    const std::string name = std::to_string(t++);
    Matrix& column_indices = saved[name + "/categories"] = Matrix(1, table.column_indices.size());
    Matrix& codes = saved[name + "/codes"] = Matrix(table.keys.size(), table.column_indices.size());
    std::ranges::transform(table.column_indices, column_indices.AsSpan().begin(),
                           [](size_t c) { return static_cast<float>(c); });
    for (size_t r = 0; uint64_t key : table.keys) {
      for (size_t i = table.column_indices.size(); i-- > 0;
           key /= cardinalities_[table.column_indices[i]]) {
        codes(r, i) = static_cast<float>(key % cardinalities_[table.column_indices[i]]);
      }
      ++r;
    }
    saved[name + "/values"] = table.values;
  }
  return saved;
}

}  // namespace adagrow
