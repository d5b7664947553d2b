// Random numbers that are reproducible across compilers, standard libraries and vector widths.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <span>
#include <utility>

namespace adagrow {

/// Returns the seed of the `index`-th independent stream derived from `seed` (SplitMix64).
[[nodiscard]] constexpr uint64_t DeriveSeed(uint64_t seed, uint64_t index) {
  uint64_t bits = seed + ((index + 1) * 0x9e3779b97f4a7c15);
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

/// Drops each value with probability `rate`. The decision depends only on `key` and the index.
struct Dropout {
  static constexpr uint32_t kFirstHashMultiplier = 0x85ebca6b;
  static constexpr uint32_t kSecondHashMultiplier = 0xc2b2ae35;

  float rate = 0;
  uint32_t key = 0;

  [[nodiscard]] uint32_t threshold() const { return static_cast<uint32_t>(rate * 0x1p32F); }

  /// Two rounds of xor-shift and multiply make the high bits of successive counters independent.
  [[nodiscard]] bool IsDropped(size_t index) const {
    uint32_t bits = key + static_cast<uint32_t>(index);
    bits = (bits ^ (bits >> 16)) * kFirstHashMultiplier;
    return (bits ^ (bits >> 13)) * kSecondHashMultiplier < threshold();
  }
};

class Random {
 public:
  explicit Random(uint64_t seed) : seed_(seed) {}

  uint64_t SampleBits() { return DeriveSeed(seed_, draw_count_++); }
  /// Uniform on [0, 1).
  float SampleUniform() { return static_cast<float>(SampleBits() >> 40) * 0x1p-24F; }
  /// Uniform on [-bound, bound).
  float SampleSymmetricUniform(float bound) { return ((2 * SampleUniform()) - 1) * bound; }
  float SampleNormal() {
    const float radius = std::sqrt(-2 * std::log(1 - SampleUniform()));
    return radius * std::cos(2 * std::numbers::pi_v<float> * SampleUniform());
  }
  /// Standard normal, truncated to [-2, 2].
  float SampleTruncatedNormal() {
    const float value = SampleNormal();
    return std::abs(value) <= 2 ? value : SampleTruncatedNormal();
  }
  /// Uniform on the integers in [0, `count`). Requires `count` <= 2^32.
  size_t SampleIndex(size_t count) { return ((SampleBits() >> 32) * count) >> 32; }

  void Shuffle(std::span<size_t> values) {
    for (size_t i = values.size(); i > 1; --i) std::swap(values[i - 1], values[SampleIndex(i)]);
  }

 private:
  uint64_t seed_;
  uint64_t draw_count_ = 0;
};

}  // namespace adagrow
