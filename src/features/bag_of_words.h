// Bag-of-words features for free-text columns. Labels are not used.
#pragma once

#include "adagrow/matrix.h"
#include "adagrow/table.h"
#include "features/column_spec.h"

namespace adagrow {

/// Whether the cells average several tokens each, and those tokens recur in other cells.
[[nodiscard]] bool IsFreeTextColumn(const Column& column);

/// Sets `spec.token_hashes` and `spec.bucket_count`. The memory budget is divided among
/// `text_column_count` columns.
void FitBagOfWords(const Column& column, size_t text_column_count, ColumnSpec& spec);

/// Returns log(1 + length in bytes) for each cell.
[[nodiscard]] std::vector<double> ComputeLogLengths(const Column& column);

/// `out` must be zero-filled, with one column per token of `spec` followed by one per hash bucket.
void WriteBagOfWords(const Column& column, const ColumnSpec& spec, MatrixView out);

}  // namespace adagrow
