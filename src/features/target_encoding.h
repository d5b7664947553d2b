// Target encoding (CatBoost's "target statistics") of categorical columns and their pairwise
// crosses: the smoothed mean label and the count of the rows that share a value.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "adagrow/head.h"
#include "adagrow/layer.h"

namespace adagrow {

/// Lookup tables of target encodings, fitted on the training rows and applied to new rows.
class TargetEncodingTables {
 public:
  /// The encodings of one categorical column or cross.
  struct Table {
    std::vector<size_t> column_indices;
    std::vector<uint64_t> keys;  ///< Ascending. A key is the codes as one mixed-radix number.
    Matrix values;               ///< One row per key. An unknown key encodes as zeros.
  };

  TargetEncodingTables() = default;
  TargetEncodingTables(std::vector<Table> tables, std::vector<size_t> cardinalities)
      : tables_(std::move(tables)), cardinalities_(std::move(cardinalities)) {}
  /// The inverse of Save. Throws an InputError if `saved` is inconsistent with `cardinalities`.
  TargetEncodingTables(const Weights& saved, std::vector<size_t> cardinalities);

  [[nodiscard]] size_t GetWidth() const;
  /// Returns the width of the single-column encodings, which precede those of the crosses.
  [[nodiscard]] size_t GetSingleColumnWidth() const;
  [[nodiscard]] std::span<const Table> tables() const { return tables_; }

  void LookUp(Array2DView<const int32_t> codes, size_t thread_count, MatrixView out) const;
  [[nodiscard]] Weights Save() const;

 private:
  std::vector<Table> tables_;
  std::vector<size_t> cardinalities_;
};

/// Computes out-of-fold target encodings of the training rows, which avoids target leakage.
class TargetEncoder {
 public:
  /// Selects the crosses from the row count and the cardinalities only, never from the labels. Rows
  /// with equal `row_groups`, which may be empty, share an inner fold.
  TargetEncoder(const FeatureLayout& layout, const Head& head, const Examples& training,
                uint64_t seed, std::vector<uint32_t> row_groups = {});

  /// Builds lookup tables from all rows if `source_rows` is empty. Otherwise the tables reproduce
  /// EncodeOutOfFold(source_rows) for the training rows outside `source_rows`.
  [[nodiscard]] TargetEncodingTables BuildTables(std::span<const size_t> source_rows = {}) const;

  /// Returns [rows, width] encodings computed only from the labels of `source_rows`. A source row
  /// is encoded from the source rows outside its inner fold.
  [[nodiscard]] Matrix EncodeOutOfFold(std::span<const size_t> source_rows, size_t width) const;

 private:
  struct ColumnGroup {
    std::vector<size_t> column_indices;
    std::vector<uint64_t> keys;
    std::vector<uint32_t> row_key_indices;
    std::vector<uint32_t> counts;  ///< Rows per key. Empty if the count feature is uninformative.
  };
  class Accumulator;

  void AddGroup(std::vector<size_t> column_indices, Array2DView<const int32_t> codes);
  [[nodiscard]] size_t GetGroupWidth(const ColumnGroup& group) const;

  std::vector<size_t> cardinalities_;
  Matrix targets_;  ///< [rows, target count]: the values to average, derived from the labels.
  std::vector<float> weights_;
  uint64_t seed_;
  std::vector<uint32_t> row_groups_;
  std::vector<ColumnGroup> groups_;
};

}  // namespace adagrow
