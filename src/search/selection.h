// Selects an iteration's winning candidate and explains the choice.
#pragma once

#include <optional>
#include <span>

#include "adagrow/search.h"

namespace adagrow {

/// Returns the index of the best non-NaN score, the lowest index on a tie. A sole eligible score is
/// returned even if it is NaN. Otherwise returns nullopt if all eligible scores are NaN.
[[nodiscard]] std::optional<size_t> FindBestIndex(std::span<const double> scores,
                                                  Objective objective, bool is_first_eligible);

/// Throws an InputError if `indices[iteration_number]` exists and is not below `candidate_count`.
void ValidateReplayIndex(std::span<const size_t> indices, size_t iteration_number,
                         size_t candidate_count);

/// Sets `report.best_candidate_index` and `report.explanation` from the candidates' scores,
/// best_ensemble_indices and force_grow. A diverged or untrained candidate never wins. Returns
/// false if no candidate can win.
bool SelectBestCandidate(const Search& search, size_t iteration_number, IterationReport& report);

}  // namespace adagrow
