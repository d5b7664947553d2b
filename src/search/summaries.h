// TensorBoard summaries of subnetworks and candidates, with AdaNet's tags.
#pragma once

#include "adagrow/iteration.h"

namespace adagrow {

[[nodiscard]] Summary SummarizeSubnetwork(const std::string& name, double loss, double complexity,
                                          size_t step_count);

/// Summarizes the losses and the penalty of `candidate`, but not its mixture weights.
[[nodiscard]] Summary SummarizeCandidate(const CandidateReport& candidate, size_t step_count);

/// Adds each member's weight norm. `head_suffix` is `_{name}` for a multi-head, and else empty.
void AddWeightNorms(const std::vector<double>& norms, const std::string& head_suffix,
                    Summary& summary);

/// Summarizes the new subnetworks and candidates of a finished k-fold iteration, with their
/// out-of-fold losses.
[[nodiscard]] std::vector<Summary> SummarizeKFoldIteration(const IterationReport& report);

}  // namespace adagrow
