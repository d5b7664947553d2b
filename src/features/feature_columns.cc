#include "features/feature_columns.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "adagrow/limits.h"
#include "features/cell_parser.h"
#include "features/fingerprint.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/number_parser.h"

namespace adagrow {
namespace {

/// The maximum number of ids that one feature cross may produce for one row.
constexpr size_t kMaxCrossedIds = 10'000;

/// A variable-length list per row: ids, or the inputs of a cross. `row_offsets` indexes `values`.
struct RaggedIds {
  std::vector<size_t> row_offsets = {0};
  std::vector<uint64_t> values;
  std::vector<float> weights;

  void Add(uint64_t value, float weight = 1) {
    values.push_back(value);
    weights.push_back(weight);
  }
  void EndRow() { row_offsets.push_back(values.size()); }
  [[nodiscard]] std::span<const uint64_t> GetRow(size_t row) const {
    return std::span(values).subspan(row_offsets[row], row_offsets[row + 1] - row_offsets[row]);
  }
};

void InterleaveIdLists(std::span<const RaggedIds> embedded, size_t row_count, IdLists& lists) {
  for (size_t row = 0, cell = 0; row < row_count; ++row) {
    for (const RaggedIds& ids : embedded) {
      for (size_t i = ids.row_offsets[row]; i < ids.row_offsets[row + 1]; ++i)
        lists.ids.push_back({static_cast<uint32_t>(ids.values[i]), ids.weights[i]});
      lists.offsets[++cell] = lists.ids.size();
    }
  }
}

void ValidateFeatureColumn(const FeatureColumn& feature) {
  using enum FeatureKind;
  const FeatureKind kind = feature.kind;
  if (kind == kCrossed && feature.keys.size() < 2)
    ThrowInputError("keys has {}; a cross requires at least 2",
                    FormatCount(feature.keys.size(), "column"));
  const bool is_scaled = kind == kNumeric && feature.normalizer == Normalizer::kRobust;
  if (feature.keys.empty()) ThrowInputError("keys is empty; expected at least 1 key");
  if (feature.keys.size() != feature.types.size())
    ThrowInputError("types has size {}; expected {}, one per key", feature.types.size(),
                    feature.keys.size());
  if (is_scaled && feature.scalers.size() != feature.shape)
    ThrowInputError("scales has size {}; expected shape={}", feature.scalers.size(), feature.shape);
  if (feature.shape > limits::kMaxColumns)
    ThrowInputError("shape is {}; expected at most {}", feature.shape, limits::kMaxColumns);
  if (const auto pair = std::ranges::adjacent_find(feature.boundaries, std::greater_equal{});
      pair != feature.boundaries.end())
    ThrowInputError("boundaries must be strictly increasing; got {} before {}", pair[0], pair[1]);
  if (kind != kNumeric && (feature.GetIdCount() == 0 || feature.GetIdCount() > INT32_MAX))
    ThrowInputError("the id count is {}; expected 1 to 2^31 - 1", feature.GetIdCount());
  const bool has_oov_buckets = kind == kVocabulary && feature.bucket_count > 0;
  if (kind == kHashed || kind == kCrossed || has_oov_buckets)
    std::ignore = ComputeFingerprint64("");
  if (!feature.default_value || (kind != kVocabulary && kind != kIdentity)) return;
  const double id = *feature.default_value;
  if (id == -1 && kind == kVocabulary) return;
  if (has_oov_buckets)
    ThrowInputError("default_value={} conflicts with num_oov_buckets={}; set only one", id,
                    feature.bucket_count);
  if (id < 0 || id >= static_cast<double>(feature.GetIdCount()) || id != std::floor(id))
    ThrowInputError("default_value is {}; expected an integer id from 0 to {}", id,
                    feature.GetIdCount() - 1);
}

double ParseNumericItem(std::string_view item, const Table& table, const Column& column,
                        size_t row) {
  const auto number = ParseNumber(item, table.sources().front().decimal_mark);
  if (number ? std::isfinite(static_cast<float>(*number)) : IsMissingToken(item))
    return number.value_or(NAN);
  ThrowInputError("{}: {} is not a finite number; fix or clear the cell",
                  table.FormatCellLocation(row, column), Quote(item));
}

/// Returns the number or the list of numbers at `row`; empty if the column has another type.
std::span<const double> GetCellNumbers(const Column& column, size_t row) {
  if (column.type() == ColumnType::kNumber) return column.numbers().subspan(row, 1);
  if (column.type() != ColumnType::kList || column.list_items().type() != ColumnType::kNumber)
    return {};
  const auto [first_item, end_item] = column.GetItemRange(row);
  return column.list_items().numbers().subspan(first_item, end_item - first_item);
}

float NormalizeFeatureValue(const FeatureColumn& feature, size_t component, double value) {
  if (feature.normalizer == Normalizer::kRobust) return feature.scalers[component].Transform(value);
  if (std::isnan(value)) return 0;
  const bool is_logarithmic = feature.normalizer == Normalizer::kLog;
  return static_cast<float>(is_logarithmic ? std::copysign(std::log1p(std::abs(value)), value)
                                           : value);
}

}  // namespace

size_t FeatureColumn::GetIdCount() const {
  return kind == FeatureKind::kBucketized ? shape * (boundaries.size() + 1)
                                          : vocabulary.size() + bucket_count;
}

void SplitListItems(std::string_view cell, char separator, std::vector<std::string_view>& items) {
  items.clear();
  for (size_t start = 0, end = 0; !cell.empty() && end <= cell.size(); ++end) {
    if (end < cell.size() && cell[end] != separator && cell[end] != kListSeparator) continue;
    items.push_back(Trim(cell.substr(start, end - start)));
    start = end + 1;
  }
}

std::optional<int64_t> ParseIntegerItem(std::string_view item) {
  if (item.ends_with(".0")) item.remove_suffix(2);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(item.data(), item.data() + item.size(), value);
  const bool has_leading_zero =
      item.size() > 1 && (item.starts_with('0') || item.starts_with("-0"));
  if (error != std::errc{} || end != item.data() + item.size() || has_leading_zero) return {};
  return value;
}

Array2D<double> ReadNumericItems(const Table& table, const Column& column,
                                 const FeatureColumn& feature) {
  Array2D<double> values(column.size(), feature.shape);
  std::ranges::fill(values.AsSpan(), NAN);
  std::vector<std::string_view> items;
  for (size_t row = 0; row < column.size(); ++row) {
    if (const std::span<const double> numbers = GetCellNumbers(column, row);
        numbers.size() == feature.shape &&
        std::ranges::none_of(numbers, [](double x) { return std::abs(x) >= 1e38; })) {
      std::ranges::copy(numbers, values.AsView().GetRow(row).begin());
      continue;
    }
    const std::string cell = column.FormatCell(row);
    if (IsMissingToken(cell)) continue;
    SplitListItems(cell, feature.separator, items);
    if (items.size() != feature.shape) {
      ThrowInputError("{} has {}, but the feature {} has shape={}; fix or clear the cell",
                      table.FormatCellLocation(row, column), FormatCount(items.size(), "value"),
                      Quote(feature.name), feature.shape);
    }
    for (size_t c = 0; c < items.size(); ++c)
      values(row, c) = ParseNumericItem(items[c], table, column, row);
  }
  for (double& value : values.AsSpan()) {
    if (std::isnan(value)) value = feature.default_value.value_or(NAN);
  }
  return values;
}

/// Computes the values and ids of the feature columns for one table.
class FeatureColumns::Transformer {
 public:
  Transformer(const FeatureColumns& owner, const Table& table)
      : owner_(owner),
        table_(table),
        empty_column_("", std::vector<double>(table.row_count(), NAN)) {}

  [[nodiscard]] Array2D<double> ReadNumericValues(const FeatureColumn& feature) const {
    return ReadNumericItems(table_, RequireColumn(feature.keys[0]), feature);
  }

  [[nodiscard]] RaggedIds ComputeIds(const FeatureColumn& feature) const {
    if (feature.kind == FeatureKind::kCrossed) return ComputeCrossedIds(feature);
    if (feature.kind == FeatureKind::kBucketized) return Bucketize(feature);
    return LookUpIds(feature, 0);
  }

 private:
  [[nodiscard]] const Column& RequireColumn(const std::string& name) const {
    const bool is_omitted = table_.sources().front().omits_empty_columns &&
                            table_.FindColumns({&name, 1}).front() == nullptr;
    return is_omitted ? empty_column_
                      : table_.RequireColumn(name, "which the model was trained on");
  }

  [[nodiscard]] RaggedIds Bucketize(const FeatureColumn& feature) const {
    // TensorFlow compares in float32, so that the value 0.1 is not below a boundary of 0.1.
    const std::vector<float> boundaries(feature.boundaries.begin(), feature.boundaries.end());
    const Array2D<double> values = ReadNumericValues(feature);
    RaggedIds ids;
    for (size_t row = 0; row < values.rows(); ++row, ids.EndRow()) {
      for (size_t c = 0; c < values.columns(); ++c) {
        if (std::isnan(values(row, c))) continue;
        const auto upper = std::ranges::upper_bound(boundaries, static_cast<float>(values(row, c)));
        ids.Add((c * (boundaries.size() + 1)) + static_cast<size_t>(upper - boundaries.begin()));
      }
    }
    return ids;
  }

  /// Returns the id of `item`, a value of `feature.keys[key_index]`; for a cross, the input to its
  /// hash. Returns nullopt if the value is missing or dropped.
  [[nodiscard]] std::optional<uint64_t> ComputeItemId(const FeatureColumn& feature,
                                                      size_t key_index, std::string_view item,
                                                      size_t row) const {
    using enum FeatureKind;
    const bool may_be_integer =
        feature.kind == kIdentity || feature.types[key_index] == IdType::kInteger;
    const std::optional<int64_t> integer = may_be_integer ? ParseIntegerItem(item) : std::nullopt;
    if (item.empty() || integer == -1) return {};
    if (integer) item = item.substr(0, item.find('.'));
    if (feature.kind == kCrossed)
      return integer ? static_cast<uint64_t>(*integer) : ComputeFingerprint64(item);
    if (feature.kind == kHashed) return ComputeFingerprint64(item) % feature.bucket_count;
    if (feature.kind == kVocabulary) {
      const auto& vocabulary =
          owner_.vocabularies_[static_cast<size_t>(&feature - owner_.features().data())];
      if (const auto found = vocabulary.find(std::string(item)); found != vocabulary.end())
        return found->second;
      if (feature.bucket_count > 0)
        return vocabulary.size() + (ComputeFingerprint64(item) % feature.bucket_count);
    } else if (integer && *integer >= 0 && std::cmp_less(*integer, feature.bucket_count)) {
      return *integer;
    } else if (!feature.default_value) {
      ThrowInputError(
          "{}: {} is not an id from 0 to {}; fix the cell, or set default_value for the feature {}",
          table_.FormatCellLocation(row, RequireColumn(feature.keys[key_index])), Quote(item),
          feature.bucket_count - 1, Quote(feature.name));
    }
    const double default_id = feature.default_value.value_or(-1);
    return default_id < 0 ? std::nullopt : std::optional(static_cast<uint64_t>(default_id));
  }

  [[nodiscard]] RaggedIds LookUpIds(const FeatureColumn& feature, size_t key_index) const {
    const Column& column = RequireColumn(feature.keys[key_index]);
    const Column* weight_column =
        feature.weight_key.empty() ? nullptr : &RequireColumn(feature.weight_key);
    RaggedIds ids;
    std::vector<std::string_view> items;
    std::vector<std::string_view> weights;
    for (size_t row = 0; row < column.size(); ++row, ids.EndRow()) {
      const std::string cell = column.FormatCell(row);
      SplitListItems(cell, feature.separator, items);
      const std::span<const double> typed_weights =
          weight_column != nullptr ? GetCellNumbers(*weight_column, row) : std::span<double>();
      const bool has_typed_weights =
          typed_weights.size() == items.size() &&
          std::ranges::all_of(typed_weights, [](double x) { return std::abs(x) < 1e38; });
      const std::string weight_cell =
          weight_column != nullptr && !has_typed_weights ? weight_column->FormatCell(row) : "";
      SplitListItems(weight_cell, feature.separator, weights);
      for (size_t i = 0; i < items.size(); ++i) {
        const std::optional<uint64_t> id = ComputeItemId(feature, key_index, items[i], row);
        if (!id) continue;
        double weight = weight_column == nullptr ? 1 : NAN;
        if (has_typed_weights) weight = typed_weights[i];
        if (weights.size() == items.size())
          weight = ParseNumericItem(weights[i], table_, *weight_column, row);
        if (std::isnan(weight)) {
          ThrowInputError("{}: invalid weights {}; expected one weight for each of the {} in {}",
                          table_.FormatCellLocation(row, *weight_column), Quote(weight_cell),
                          FormatCount(items.size(), "value"), Quote(column.name()));
        }
        ids.Add(*id, static_cast<float>(weight));
      }
    }
    return ids;
  }

  [[nodiscard]] RaggedIds ComputeCrossedIds(const FeatureColumn& feature) const {
    std::vector<RaggedIds> inputs;
    for (const std::string& key : feature.keys) {
      const auto source_feature = std::ranges::find(owner_.features(), key, &FeatureColumn::name);
      const bool is_feature =
          source_feature != owner_.features().end() && source_feature->is_crossable();
      inputs.push_back(is_feature ? ComputeIds(*source_feature)
                                  : LookUpIds(feature, inputs.size()));
    }
    RaggedIds ids;
    std::vector<uint64_t> hashes;
    std::vector<uint64_t> next_hashes;
    for (size_t row = 0; row < table_.row_count(); ++row, ids.EndRow()) {
      hashes.assign(1, feature.hash_key);
      for (const RaggedIds& input : inputs) {
        if (hashes.size() * input.GetRow(row).size() > kMaxCrossedIds) {
          ThrowInputError(
              "{}: the cross {} has at least {} ids in this row; the limit is {}, so shorten its "
              "lists",
              table_.FormatCellLocation(row, table_.columns().front()), Quote(feature.name),
              hashes.size() * input.GetRow(row).size(), kMaxCrossedIds);
        }
        next_hashes.clear();
        for (const uint64_t hash : hashes) {
          for (const uint64_t value : input.GetRow(row))
            next_hashes.push_back(CombineCrossHash(hash, value));
        }
        hashes.swap(next_hashes);
      }
      for (const uint64_t hash : hashes) ids.Add(hash % feature.bucket_count);
    }
    return ids;
  }

  const FeatureColumns& owner_;
  const Table& table_;
  Column empty_column_;
};

FeatureColumns::FeatureColumns(std::vector<FeatureColumn> features)
    : features_(std::move(features)) {
  std::ranges::sort(features_, {}, &FeatureColumn::name);
  for (const FeatureColumn& feature : features_) try {
      if (std::ranges::count(features_, feature.name, &FeatureColumn::name) > 1)
        ThrowInputError("duplicate name; set a unique name for each feature");
      ValidateFeatureColumn(feature);
      auto& vocabulary = vocabularies_.emplace_back();
      for (const std::string& token : feature.vocabulary) {
        if (!vocabulary.emplace(token, vocabulary.size()).second)
          ThrowInputError("the vocabulary contains {} twice; remove one", Quote(token));
      }
      dense_width_ += feature.GetDenseWidth();
      if (feature.kind != FeatureKind::kNumeric && feature.input == IdInput::kEmbedding) {
        lists_.push_back(
            {feature.GetIdCount(), feature.dimension, feature.combiner, feature.max_norm});
      }
      if (dense_width_ > limits::kMaxColumns)
        ThrowInputError(
            "the total dense input width is {}, above the limit of {}; use an embedding",
            dense_width_, limits::kMaxColumns);
    } catch (const InputError& error) {
      ThrowInputError("feature {}: {}", Quote(feature.name), error.what());
    }
}

std::optional<ColumnKind> FeatureColumns::GetColumnKind(const std::string& column) const {
  std::optional<ColumnKind> kind;
  for (const FeatureColumn& feature : features_) {
    const bool is_key = std::ranges::contains(feature.keys, column);
    const bool is_numeric =
        feature.kind == FeatureKind::kNumeric || feature.kind == FeatureKind::kBucketized;
    if (feature.weight_key == column || (is_key && is_numeric)) return ColumnKind::kNumeric;
    if (is_key) kind = ColumnKind::kCategorical;
  }
  return kind;
}

void FeatureColumns::Transform(const Table& table, MatrixView dense_features,
                               IdLists& lists) const {
  if (features_.empty()) return;
  const Transformer writer(*this, table);
  std::vector<RaggedIds> embedded;
  for (size_t offset = 0; const FeatureColumn& feature : features_) {
    if (feature.kind == FeatureKind::kNumeric) {
      const Array2D<double> values = writer.ReadNumericValues(feature);
      for (size_t row = 0; row < table.row_count(); ++row) {
        for (size_t c = 0; c < feature.shape; ++c)
          dense_features(row, offset + c) = NormalizeFeatureValue(feature, c, values(row, c));
      }
    } else if (feature.input == IdInput::kIndicator) {
      const RaggedIds ids = writer.ComputeIds(feature);
      for (size_t row = 0, i = 0; row < table.row_count(); ++row) {
        for (const uint64_t id : ids.GetRow(row))
          dense_features(row, offset + id) += ids.weights[i++];
      }
    } else if (feature.input == IdInput::kEmbedding) {
      embedded.push_back(writer.ComputeIds(feature));
    }
    offset += feature.GetDenseWidth();
  }
  InterleaveIdLists(embedded, table.row_count(), lists);
}

}  // namespace adagrow
