// Passes reports from finished iterations to the generator.
#pragma once

#include "search/iteration_trainer.h"
#include "search/scorer.h"

namespace adagrow {

/// Returns a report for the previous ensemble and for each subnetwork that did not diverge.
[[nodiscard]] std::vector<MaterializedReport> MaterializeReports(const IterationPlan& plan,
                                                                 const IterationResults& results,
                                                                 const Ensemble& winner,
                                                                 Scorer& scorer);

/// Returns the context of the iteration after `state`, which must outlive the result.
[[nodiscard]] GeneratorContext MakeGeneratorContext(const SearchState& state,
                                                    const Problem& problem);

}  // namespace adagrow
