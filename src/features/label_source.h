// LabelSource: infers one head's task and classes, and reads its labels and weights from a table.
#pragma once

#include <string>
#include <vector>

#include "adagrow/head.h"
#include "adagrow/table.h"

namespace adagrow {

/// Whether a table is the complete dataset or one chunk of it.
enum class DatasetCoverage : uint8_t { kComplete, kChunk };

/// Unnormalized weights keep their rows, which count toward the size of a batch.
[[nodiscard]] inline bool DropsZeroWeights(const HeadOptions& options) {
  return options.standardize && !options.weight.empty();
}

/// One head, and the columns of a table that hold its labels and weights.
struct LabelSource {
  HeadSpec spec;
  std::vector<std::string> label_columns;
  std::vector<std::string> weight_columns;  ///< Empty, one name, or one per label column.
  char class_separator = 0;  ///< Nonzero if the single label column holds lists of classes.
  std::vector<double> missing_value_sentinels;  ///< Numbers that mean a missing label.
  /// The currency or percent sign of each numeric label column; "" or absent to accept any.
  std::vector<std::string> unit_symbols;
  bool standardize = true;
  bool has_string_classes = false;  ///< Whether Python returns a class such as "1" as a string.
  bool drops_zero_weights = false;  ///< Whether a row of weight 0 counts as having no label.
  std::string note;

  /// Infers the task and the classes unless `options` sets them. Does not fit the standardization.
  [[nodiscard]] static LabelSource Infer(const Table& table, const HeadOptions& options,
                                         std::vector<double> sentinels);

  /// Returns the [rows, label width] raw labels, with NaN for a missing label. With kComplete,
  /// throws an InputError if a label column is missing in every row.
  [[nodiscard]] Array2D<double> ReadLabels(
      const Table& table, DatasetCoverage coverage = DatasetCoverage::kComplete) const;

  /// Returns one weight per element of `labels`, 0 where the label is NaN. If `standardize` is set
  /// and `coverage` is kComplete, normalizes the weights to a mean of 1. Rows are weighted equally
  /// if `table` lacks the weight column.
  [[nodiscard]] Array2D<double> ReadWeights(
      const Table& table, const Array2D<double>& labels,
      DatasetCoverage coverage = DatasetCoverage::kComplete) const;

  /// Fits the label's mean and scale, and sets `note`. Throws an InputError if the label is
  /// constant.
  void Fit(const Table& table, const Array2D<double>& labels);
};

}  // namespace adagrow
