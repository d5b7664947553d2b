// The instance of LightGBM's shared library that adagrow calls.
//
// LightGBM keeps its thread count in a global variable, which every call with parameters
// overwrites, and sizes its buffers by it. A call by the host program on another thread would
// corrupt adagrow's datasets, and adagrow would change the host's setting. So adagrow calls a
// private copy.
#pragma once

namespace adagrow {

/// Returns the address of the function `name` of LightGBM's C API. The first call loads the copy.
[[nodiscard]] void* FindLightGbmFunction(const char* name);

/// For a program in which only adagrow calls LightGBM: saves the time and memory of the copy. Call
/// it before any training.
void DisablePrivateLightGbmCopy();

}  // namespace adagrow
