// FeaturePipeline: fits and applies the preprocessing from table columns to model features.
#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "adagrow/examples.h"
#include "adagrow/table.h"
#include "features/column_spec.h"
#include "features/feature_columns.h"
#include "features/hashed_vocabulary.h"
#include "options/data_options.h"

namespace adagrow {

/// The only conversion from a table to model inputs, shared by training and prediction.
class FeaturePipeline {
 public:
  /// The indices of one column's features in `Features`.
  struct FeatureIndices {
    std::vector<size_t> numeric;  ///< One per feature of ExpandNumericFeatures.
    /// One per feature. For a feature of small integers, the scaled value and the bin coordinate of
    /// each, and last of a missing value; otherwise empty.
    std::vector<std::vector<std::pair<float, float>>> lookup_tables;
    size_t missing_indicator = 0;
    size_t categorical = 0;
    size_t first_token = 0;
  };

  FeaturePipeline() = default;
  /// `hashed_vocabularies` is empty, or replaces the vocabulary of every categorical column.
  explicit FeaturePipeline(std::vector<ColumnSpec> columns, FeatureColumns feature_columns = {},
                           std::vector<HashedVocabulary> hashed_vocabularies = {});

  /// Fits every column of `table` except labels and weights. `is_complete` is false if `table` is a
  /// sample of a stream. Throws an InputError if no usable feature remains.
  [[nodiscard]] static FeaturePipeline Fit(const Table& table, const DataOptions& options,
                                           bool is_complete = true);
  /// For a stream of `row_count` rows: assigns codes to the new categorical values in `sample`.
  void FitHashedVocabularies(const Table& sample, const DataOptions& options, uint64_t row_count);

  /// Saves the time and memory of `Features::bin_coordinates` in a run without numeric embeddings.
  /// Numeric features keep their indices, and a stored pipeline keeps its bins.
  void DropBins() { layout_.bin_counts.clear(); }

  /// Returns a copy with the column order and scalers of `source`, for compatibility with networks
  /// trained on the output of `source`. Throws an InputError if the two read different columns.
  [[nodiscard]] FeaturePipeline MakeAlignedCopy(const FeaturePipeline& source) const;
  /// Reserves features for the logits of a pretrained model. The caller writes their values.
  void ReservePretrainedLogits(size_t logit_count) {
    layout_.pretrained_widths.push_back(logit_count);
  }
  /// Reserves `total_count` target encodings; the first `single_column_count` are not of crosses.
  void ReserveTargetEncodings(size_t single_column_count, size_t total_count) {
    layout_.single_target_encoding_count = single_column_count;
    layout_.target_encoding_count = total_count;
  }
  /// Returns the index, among the numeric features, of the value of `columns()[column_index]`.
  [[nodiscard]] size_t GetNumericFeatureIndex(size_t column_index) const {
    return feature_indices_.at(column_index).numeric.at(0);
  }
  [[nodiscard]] const FeatureIndices& GetFeatureIndices(size_t column_index) const {
    return feature_indices_.at(column_index);
  }

  /// Adds a target leakage note to each column that almost determines a label of `examples`.
  void AddLeakageNotes(const Examples& examples, const Head& head);

  [[nodiscard]] const std::vector<ColumnSpec>& columns() const { return columns_; }
  [[nodiscard]] const FeatureLayout& layout() const { return layout_; }
  /// A column that only these features read has the kind kIgnored in `columns()`.
  [[nodiscard]] const FeatureColumns& feature_columns() const { return feature_columns_; }
  /// Returns the index of the first numeric feature that `feature_columns()` produces.
  [[nodiscard]] size_t GetFeatureColumnOffset() const {
    return layout_.numeric_feature_count - layout_.token_feature_count -
           feature_columns_.dense_width();
  }
  [[nodiscard]] const std::vector<HashedVocabulary>& hashed_vocabularies() const {
    return hashed_vocabularies_;
  }
  /// Returns the type that the model reads `spec` as, directly or through a feature column.
  [[nodiscard]] ColumnKind GetEffectiveKind(const ColumnSpec& spec) const {
    return spec.kind == ColumnKind::kIgnored
               ? feature_columns_.GetColumnKind(spec.name).value_or(spec.kind)
               : spec.kind;
  }

  /// Like Table::FindColumns with the names of `columns()`, but an ignored column may be null.
  [[nodiscard]] std::vector<const Column*> FindColumns(const Table& table) const;
  /// For chunked input: makes the date order detected in `table` the expected order of later
  /// chunks. Throws an InputError if the order changes and `has_earlier_chunks` is set.
  void UpdateDateOrders(const Table& table, bool has_earlier_chunks);

  /// Makes `order` the expected order of every date column.
  void SetDateOrder(DateOrder order) {
    for (ColumnSpec& spec : columns_) {
      if (spec.kind == ColumnKind::kDate) spec.date_order = order;
    }
  }

  /// Matches columns by name, so column order and extra columns have no effect. Throws an
  /// InputError if a column is absent or has a cell that is invalid for its type.
  [[nodiscard]] Features Transform(const Table& table, std::optional<DateOrder> date_order,
                                   size_t thread_count) const;

 private:
  using ExpandedColumn = std::vector<std::vector<double>>;

  /// Writes the categorical codes or the bag of words of `columns_[index]`, and returns its
  /// unscaled numeric features.
  [[nodiscard]] ExpandedColumn ReadColumn(const Table& table, size_t index, const Column* column,
                                          std::optional<DateOrder> date_order,
                                          Features& features) const;
  /// Scales `expanded` and writes the rows in [first_row, end_row) to `features`.
  void WriteNumericFeatures(size_t index, const ExpandedColumn& expanded, size_t first_row,
                            size_t end_row, Features& features) const;

  std::vector<ColumnSpec> columns_;
  FeatureColumns feature_columns_;
  std::vector<HashedVocabulary> hashed_vocabularies_;
  std::vector<FeatureIndices> feature_indices_;
  std::unordered_map<std::string, size_t> column_indices_;  ///< Column name to index in `columns_`.
  FeatureLayout layout_;
};

}  // namespace adagrow
