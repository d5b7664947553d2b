// Rounds sizes up, such as to a multiple of the cache line.
#pragma once

#include "adagrow/matrix.h"

namespace adagrow {

inline constexpr size_t kCacheLineFloats = kCacheLineBytes / sizeof(float);

[[nodiscard]] constexpr size_t RoundUp(size_t size, size_t multiple) {
  return (size + multiple - 1) / multiple * multiple;
}

}  // namespace adagrow
