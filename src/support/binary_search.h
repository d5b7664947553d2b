// Branchless binary search.
#pragma once

#include <cstddef>
#include <span>

namespace adagrow {

/// Returns the index of the last element of `sorted_values` (ascending) that is <= `value`, or 0 if
/// there is none. Unlike std::upper_bound, it has no data-dependent branch to mispredict.
template <class T>
[[nodiscard]] size_t FindFloorIndex(std::span<const T> sorted_values, T value) {
  size_t index = 0;
  for (size_t count = sorted_values.size(); count > 1; count -= count / 2)
    index += static_cast<size_t>(sorted_values[index + (count / 2)] <= value) * (count / 2);
  return index;
}

}  // namespace adagrow
