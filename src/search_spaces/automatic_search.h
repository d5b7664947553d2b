// The configuration of the automatic search on an in-memory table.
#pragma once

#include "adagrow/search.h"
#include "options/search_space_options.h"

namespace adagrow {

/// The penalty per ensemble member, for the automatic search and for distillation.
inline constexpr double kMemberPenalty = 2e-4;

/// Returns the number of cross-validation folds that `preset` uses if `--folds` is unset.
[[nodiscard]] size_t GetDefaultFoldCount(Preset preset);

/// Returns the default search: k-fold bagged networks and trees, whose mixture weights are solved
/// exactly on out-of-fold predictions. `external_candidates` join the first iteration.
[[nodiscard]] Search BuildAutomaticSearch(const SearchSpaceOptions& options, const Problem& problem,
                                          Builders external_candidates = {});

}  // namespace adagrow
