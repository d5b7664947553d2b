// The migration from format 1, which adagrow 0.1 wrote. No other file depends on that format.
#pragma once

#include "support/json_fwd.h"

namespace adagrow {

/// Rewrites a manifest's `model` from format 1 to format 2. Tensor files are the same in both.
/// Throws an InputError or a JSON exception if `model` is corrupt.
void MigrateFromFormat1(Json& model);

}  // namespace adagrow
