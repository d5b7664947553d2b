#include "support/checksum.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <memory>

namespace adagrow {

Checksum& Checksum::Add(std::string_view bytes) {
  value_ = XXH3_64bits_withSeed(bytes.data(), bytes.size(), value_);
  return *this;
}

Checksum& Checksum::AddChunks(
    const std::function<void(const std::function<void(std::string_view)>&)>& produce) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(),
                                                                       XXH3_freeState);
  if (!state) throw std::bad_alloc();
  XXH3_64bits_reset_withSeed(state.get(), value_);
  produce(
      [&](std::string_view bytes) { XXH3_64bits_update(state.get(), bytes.data(), bytes.size()); });
  value_ = XXH3_64bits_digest(state.get());
  return *this;
}

std::string Checksum::ToHex() const { return fmt::format("{:016x}", value_); }

}  // namespace adagrow
