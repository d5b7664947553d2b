// Enforces the size limit of a text column.
#pragma once

#include "adagrow/limits.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {

/// Throws an InputError if `byte_count` does not fit the 32-bit offsets of a text column.
inline void ValidateColumnByteCount(size_t byte_count, std::string_view column_name) {
  if (byte_count > limits::kMaxTextBytes) {
    ThrowInputError(
        "column {} has at least {} bytes of text, which exceeds the limit of 4 GiB; remove it",
        Quote(column_name), byte_count);
  }
}

}  // namespace adagrow
