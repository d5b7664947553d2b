// Out-of-fold logits of an ensemble that are free of the optimism of its selection.
// docs/design/search.md describes the method.
#pragma once

#include <vector>

#include "adagrow/iteration.h"

namespace adagrow {

struct UnbiasedLogits {
  Matrix logits;                ///< One row for each training row.
  std::vector<bool> is_scored;  ///< Whether every member has a finished fold that held the row out.
};

/// Applies the mixture of `ensemble` to the `candidates`' cross-fitted logits. In the directions in
/// which the labels barely determine the weights, these are replaced by equal weights on all
/// `candidates`, kept or not, which cannot depend on noise in the labels.
[[nodiscard]] UnbiasedLogits ComputeUnbiasedLogits(const Problem& problem, const Ensemble& ensemble,
                                                   const CrossFittedLogits& candidates);

}  // namespace adagrow
