// Selects and calibrates the link function that converts a forest's mean labels to logits.
#pragma once

#include "adagrow/problem.h"
#include "trees/tree_layers.h"

namespace adagrow {

/// Returns the link function for `head`, or `nullopt` if forests do not support `head`.
[[nodiscard]] std::optional<TreeLink> SelectForestLink(const Head& head);

/// Derives `smoothing` from the class priors. `sharpness` is 0 unless another value significantly
/// lowers the loss of `means`, the forest's predictions for the held-out rows.
[[nodiscard]] LinkParameters FitLinkParameters(const Problem& problem, const Matrix& means,
                                               Targets held_out_targets);

}  // namespace adagrow
