// Incremental 64-bit checksums of files and fingerprints.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace adagrow {

/// An incremental XXH3 hash. Detects corruption and modification; it is not cryptographic.
class Checksum {
 public:
  Checksum() = default;
  /// Continues from `state`, the `value()` of another checksum.
  explicit Checksum(uint64_t state) : value_(state) {}

  /// Hashes `bytes` with the current value as the seed.
  Checksum& Add(std::string_view bytes);

  /// Equivalent to one `Add` of the concatenated chunks that `produce` passes to its callback.
  Checksum& AddChunks(
      const std::function<void(const std::function<void(std::string_view)>&)>& produce);

  template <class T>
  Checksum& AddValues(std::span<const T> values) {
    return Add({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
  }

  [[nodiscard]] uint64_t value() const { return value_; }
  /// Returns the value as 16 hexadecimal digits.
  [[nodiscard]] std::string ToHex() const;

 private:
  uint64_t value_ = 0;
};

}  // namespace adagrow
