// The stopping rules of the search loop.
#pragma once

#include <string>

#include "adagrow/iteration.h"

namespace adagrow {

/// Returns why the search should end after `state`, or an empty string. The result depends on
/// counted cost, never on wall-clock time.
[[nodiscard]] std::string GetSearchStopReason(const Search& search, const Problem& problem,
                                              const SearchState& state);

}  // namespace adagrow
