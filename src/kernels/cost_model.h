// The unit of the deterministic cost model.
#pragma once

namespace adagrow {

/// Cost is measured in matrix-product FLOPs. Other operations are converted from their estimated
/// time at this fixed rate, so that no decision depends on the clock.
inline constexpr double kFlopPerNanosecond = 200;

}  // namespace adagrow
