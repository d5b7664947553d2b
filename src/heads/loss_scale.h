// The natural scale of a head's loss on given labels. Penalties, regularization and thresholds on
// gains refer to it, so that they act alike at any scale of the labels and weights.
#pragma once

#include "adagrow/head.h"

namespace adagrow {

/// Returns `head` with each `head_weight` divided by that head's dispersion: the variance of the
/// labels over the variance that its likelihood implies. Unweighted classes have a dispersion of 1,
/// and rates near 1e-5 have one near 1e-5. Standardized labels, custom losses and dispersions
/// within a factor of 4 of 1 keep their weight.
[[nodiscard]] Head ScaleToUnitDispersion(const Head& head, Targets targets);

/// Returns the `ComputeAverageLoss` of predictions that equal the labels. It is 0 unless a head is
/// Poisson or logistic.
[[nodiscard]] double ComputeMinLoss(const Head& head, Targets targets);

}  // namespace adagrow
