// Validates the search settings and fills in their defaults.
#pragma once

#include "adagrow/search.h"

namespace adagrow {

/// Returns `search` with its defaults filled in. Throws an InputError that names any setting that
/// is invalid, or incompatible with `problem.training_mode`.
[[nodiscard]] Search ResolveSearchConfig(Search search, const Problem& problem);

/// Returns the default λ of ExactEnsembler: 0.1 / rows, times the labels' dispersion.
[[nodiscard]] double GetDefaultLambda(const Problem& problem);

}  // namespace adagrow
