// Record framing of TFRecord and TensorBoard event files: the payload length, its checksum, the
// payload, and the payload's checksum.
#pragma once

#include <crc32c/crc32c.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

namespace adagrow::record_frame {

static_assert(std::endian::native == std::endian::little,
              "Record framing requires a little-endian host.");

using Length = uint64_t;
using Checksum = uint32_t;

inline constexpr size_t kHeaderBytes = sizeof(Length) + sizeof(Checksum);
inline constexpr size_t kFrameBytes = kHeaderBytes + sizeof(Checksum);

template <class Number>
[[nodiscard]] Number ReadNumber(std::string_view bytes, size_t offset) {
  Number number{};
  std::memcpy(&number, &bytes[offset], sizeof number);
  return number;
}

[[nodiscard]] inline Checksum ComputeMaskedCrc(std::string_view bytes) {
  return std::rotr(crc32c::Crc32c(bytes.data(), bytes.size()), 15) + 0xA282EAD8U;
}

/// Returns the first `size` of `bytes`, or `nullopt` if the checksum after them is wrong or
/// missing.
[[nodiscard]] inline std::optional<std::string_view> GetVerifiedBytes(std::string_view bytes,
                                                                      size_t size) {
  if (bytes.size() < size + sizeof(Checksum)) return {};
  if (ReadNumber<Checksum>(bytes, size) != ComputeMaskedCrc(bytes.substr(0, size))) return {};
  return bytes.substr(0, size);
}

/// Returns the payload length, or `nullopt` if `bytes` does not start with a valid record header.
[[nodiscard]] inline std::optional<Length> ReadPayloadLength(std::string_view bytes) {
  if (!GetVerifiedBytes(bytes, sizeof(Length))) return {};
  return ReadNumber<Length>(bytes, 0);
}

}  // namespace adagrow::record_frame
