// TensorFlow-style feature columns, declared by `[[feature]]` sections. The rules are in
// docs/reference/feature-columns.md.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "adagrow/examples.h"
#include "adagrow/stream_options.h"
#include "adagrow/table.h"
#include "features/robust_scaler.h"

namespace adagrow {

/// One `[[feature]]` section, with defaults resolved, the vocabulary loaded and scalers fitted.
struct FeatureColumn {
  std::string name;
  FeatureKind kind = FeatureKind::kNumeric;
  std::vector<std::string> keys;  ///< One column, or the inputs of a cross.
  std::vector<IdType> types;      ///< One per key.
  char separator = kListSeparator;
  std::optional<double> default_value;

  size_t shape = 1;
  Normalizer normalizer = Normalizer::kRobust;
  std::vector<RobustScaler> scalers;  ///< `shape` scalers if `normalizer` is kRobust.
  std::vector<double> boundaries;
  std::vector<std::string> vocabulary;
  size_t bucket_count = 0;  ///< Hash, cross or identity buckets, or out-of-vocabulary buckets.
  uint64_t hash_key = 0;

  std::string weight_key;
  IdInput input = IdInput::kEmbedding;
  size_t dimension = 0;
  Combiner combiner = Combiner::kMean;
  float max_norm = 0;

  /// Returns the number of distinct ids.
  [[nodiscard]] size_t GetIdCount() const;
  /// Returns the number of dense inputs that this feature produces.
  [[nodiscard]] size_t GetDenseWidth() const {
    if (kind == FeatureKind::kNumeric) return shape;
    return input == IdInput::kIndicator ? GetIdCount() : 0;
  }
  /// Whether a cross that names this feature uses its ids instead of a column's raw values.
  [[nodiscard]] bool is_crossable() const {
    return kind == FeatureKind::kBucketized || kind == FeatureKind::kVocabulary ||
           kind == FeatureKind::kIdentity;
  }
};

/// Validates `sections` against each other and `table`, infers key types and fits scalers.
[[nodiscard]] std::vector<FeatureColumn> BuildFeatureColumns(
    const Table& table, std::span<const FeatureOptions> sections);

/// Returns the default section for a list column that has none. Returns nullopt for float lists of
/// varying length, and if the section needs FarmHash and this build lacks it.
[[nodiscard]] std::optional<FeatureOptions> MakeDefaultListFeature(const Column& column);

/// Overwrites `items` with the items of `cell`, including empty ones. An empty cell has no items.
void SplitListItems(std::string_view cell, char separator, std::vector<std::string_view>& items);
/// Accepts 7 and 7.0; rejects leading zeros, as in 007.
[[nodiscard]] std::optional<int64_t> ParseIntegerItem(std::string_view item);
/// Returns the [rows, shape] values of a numeric or bucketized feature. A missing value becomes
/// `feature.default_value`, or NaN if that is unset.
[[nodiscard]] Array2D<double> ReadNumericItems(const Table& table, const Column& column,
                                               const FeatureColumn& feature);

class FeatureColumns {
 public:
  FeatureColumns() = default;
  /// Sorts `features` by name. Throws an InputError if a feature is invalid.
  explicit FeatureColumns(std::vector<FeatureColumn> features);

  [[nodiscard]] const std::vector<FeatureColumn>& features() const { return features_; }
  /// The total width of the numeric and indicator features.
  [[nodiscard]] size_t dense_width() const { return dense_width_; }
  /// One entry per embedded feature.
  [[nodiscard]] const std::vector<IdList>& lists() const { return lists_; }
  /// Returns the type that `column` is read as, or nullopt if no feature reads it.
  [[nodiscard]] std::optional<ColumnKind> GetColumnKind(const std::string& column) const;

  /// Writes the features of `table`. `dense_features` must be zero-filled. Throws an InputError
  /// that names the first invalid cell.
  void Transform(const Table& table, MatrixView dense_features, IdLists& lists) const;

 private:
  class Transformer;

  std::vector<FeatureColumn> features_;
  std::vector<std::unordered_map<std::string, uint64_t>> vocabularies_;  ///< One per feature.
  size_t dense_width_ = 0;
  std::vector<IdList> lists_;
};

}  // namespace adagrow
