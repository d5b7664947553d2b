// The configuration of the automatic search on streamed input, which uses step-wise training.
#pragma once

#include "adagrow/search.h"
#include "options/search_space_options.h"

namespace adagrow {

/// Returns a search over CTR architectures. Each iteration is one pass over the input, or several
/// if the input is small, and all builders of an iteration train on the same batches.
[[nodiscard]] Search BuildStreamedSearch(const SearchSpaceOptions& options, const Problem& problem);

/// Modifies `search` to end with iteration number `iteration`, in which every ensemble member
/// continues training from its weights. Those weights were trained on `earlier_row_count` rows.
void ConfigureIncrementalTraining(const SearchSpaceOptions& options, const Problem& problem,
                                  size_t iteration, size_t earlier_row_count, Search& search);

}  // namespace adagrow
