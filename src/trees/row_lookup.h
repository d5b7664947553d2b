// A lookup table from exact rows to logits, built from existing layers so that it predicts,
// explains and exports like any network: random projections of the columns, and one tree that
// isolates each stored row's projections in a tiny box.
#pragma once

#include "adagrow/examples.h"
#include "adagrow/network.h"

namespace adagrow {

struct RowLookup {
  Network network;  ///< Exposes kLogits.
  AlignedVector<float> weights;
};

/// Returns the number of bytes that each stored row adds to the weights.
[[nodiscard]] size_t GetRowLookupBytesPerRow(size_t logit_count);

/// Returns a network whose logits are row i of `logits` for row i of `features`, and 0 for other
/// rows. Rows that differ by under about 1e-4 of a column's interquartile range are not told apart.
[[nodiscard]] RowLookup BuildRowLookup(const FeatureLayout& layout, const FeatureView& features,
                                       ConstMatrixView logits);

}  // namespace adagrow
