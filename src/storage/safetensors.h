// Encodes a Snapshot in the safetensors format. Its scalars are stored as JSON in the metadata.
#pragma once

#include <string>
#include <string_view>

#include "adagrow/snapshot.h"
#include "support/files.h"

namespace adagrow {

void EncodeSafetensors(const Snapshot& snapshot, const WriteCallback& write);
[[nodiscard]] std::string EncodeSafetensors(const Snapshot& snapshot);

/// Fills `out` with the bytes that start at `offset`.
using ReadBytes = std::function<void(size_t offset, std::span<char> out)>;

/// Decodes `size` bytes. Throws an InputError or a JSON exception if they are corrupt, or hold a
/// tensor that is not a two-dimensional F32 array. A deferred matrix keeps a copy of `read`.
[[nodiscard]] Snapshot DecodeSafetensors(size_t size, const ReadBytes& read, Defer defer);
[[nodiscard]] Snapshot DecodeSafetensors(std::string_view bytes);

}  // namespace adagrow
