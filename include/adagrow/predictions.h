// A model's predictions for a table, and their CSV format.
#pragma once

#include <string>
#include <vector>

#include "adagrow/head.h"

namespace adagrow {

struct HeadPredictions {
  std::string name;  ///< Empty unless the model has several heads.
  Task task = Task::kRegression;
  /// The name of each column of `values`: a class, a quantile, or a label column.
  std::vector<std::string> columns;
  /// Rows by `columns`: class probabilities, or values in the label's units.
  Array2D<double> values;
  /// Classification only, in the shape of `values`: 1 where the decision rule predicts the class.
  Array2D<uint8_t> decisions;

  /// Returns the index of the class that a binary or multi-class head predicts for `row`.
  [[nodiscard]] size_t GetPredictedClass(size_t row) const;
};

struct Predictions {
  std::vector<HeadPredictions> heads;

  [[nodiscard]] size_t row_count() const { return heads.empty() ? 0 : heads.front().values.rows(); }
};

/// Returns CSV with the columns that docs/reference/cli.md lists. Text that a spreadsheet would
/// evaluate as a formula is prefixed with an apostrophe.
[[nodiscard]] std::string ToCsv(const Predictions& predictions);

}  // namespace adagrow
