// TensorFlow-compatible hashing of feature values.
#pragma once

#include <cstdint>
#include <string_view>

namespace adagrow {

/// Whether this build has FarmHash.
[[nodiscard]] bool HasFarmHash();

/// Returns FarmHash's portable 64-bit fingerprint. Throws an InputError in a build without
/// FarmHash.
[[nodiscard]] uint64_t ComputeFingerprint64(std::string_view bytes);

/// The default initial hash of a feature cross.
inline constexpr uint64_t kCrossHashKey = 0xDECAFCAFFE;

/// Combines the `hash` of a feature cross with `value`: a string's fingerprint or an integer.
[[nodiscard]] constexpr uint64_t CombineCrossHash(uint64_t hash, uint64_t value) {
  constexpr uint64_t kFactor = 0xC6A4A7935BD1E995;
  const auto mix = [](uint64_t x) { return x ^ (x >> 47); };
  return mix(mix((hash ^ kFactor ^ (mix(value * kFactor) * kFactor)) * kFactor) * kFactor);
}

}  // namespace adagrow
