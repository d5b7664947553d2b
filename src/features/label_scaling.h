// Fits the transform between a numeric label and the values that its head trains on.
#pragma once

#include <optional>

#include "adagrow/head.h"

namespace adagrow {

/// Sets `label_mean`, `label_scale` and `non_negative_columns` of a regression or quantile `spec`.
/// A quantile head whose standard deviation is dominated by outliers gets a robust scale.
void FitLabelScaling(const Array2D<double>& labels, const Array2D<double>& weights, HeadSpec& spec);

/// Returns another scaling that is worth trying on a single label column: the log link for a
/// non-negative, heavy-tailed regression, or the standard deviation in place of a robust scale.
[[nodiscard]] std::optional<HeadSpec> ProposeLabelScaling(const Array2D<double>& labels,
                                                          const Array2D<double>& weights,
                                                          const HeadSpec& spec);

/// Clips the standardized labels of quantile heads far outside the range of their predictions. That
/// leaves the gradients unchanged, but keeps outliers from dominating losses and target encodings.
/// Returns whether any label changed.
bool ClipQuantileOutliers(const Head& head, Labels& labels);

}  // namespace adagrow
