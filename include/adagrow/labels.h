// Encoded labels and example weights, as heads consume them.
#pragma once

#include "adagrow/matrix.h"

namespace adagrow {

/// A view of labels and their weights. Both have shape [rows, head.label_width()].
struct Targets {
  ConstMatrixView labels;
  ConstMatrixView weights;

  [[nodiscard]] size_t row_count() const { return labels.rows; }
  [[nodiscard]] Targets SliceRows(size_t offset, size_t count) const {
    return {labels.SliceRows(offset, count), weights.SliceRows(offset, count)};
  }
  [[nodiscard]] Targets SliceColumns(size_t offset, size_t count) const {
    return {labels.SliceColumns(offset, count), weights.SliceColumns(offset, count)};
  }
};

/// Owns encoded labels and their weights. A class is encoded as its index, a set of classes as a
/// multi-hot row, and a numeric label as its standardized value.
struct Labels {
  Matrix values;
  Matrix weights;

  [[nodiscard]] Targets AsView() const { return {values, weights}; }
};

/// Returns a copy of the rows of `labels` at the indices `rows`.
[[nodiscard]] inline Labels GatherLabels(const Labels& labels, std::span<const size_t> rows) {
  Labels gathered{Matrix(rows.size(), labels.values.columns()),
                  Matrix(rows.size(), labels.values.columns())};
  GatherRows(labels.values, rows, gathered.values);
  GatherRows(labels.weights, rows, gathered.weights);
  return gathered;
}

}  // namespace adagrow
