// Serialized training state, for checkpoints.
#pragma once

#include "adagrow/layer.h"
#include "adagrow/scalar.h"

namespace adagrow {

/// A matrix that is read lazily and in chunks, so that memory never holds two copies of it.
struct DeferredMatrix {
  size_t rows = 0;
  size_t columns = 0;
  /// Fills `out` with the row-major values that start at `offset`.
  std::function<void(size_t offset, std::span<float> out)> read;

  /// `values` must be contiguous, and must outlive the result.
  [[nodiscard]] static DeferredMatrix FromView(ConstMatrixView values) {
    return {values.rows, values.columns, [values](size_t offset, std::span<float> out) {
              std::copy_n(values.data + offset, out.size(), out.data());
            }};
  }
};

/// Whether a snapshot copies matrices immediately or refers to them as DeferredMatrix.
enum class Defer : uint8_t { kNo, kYes };

/// Training state from which training resumes exactly.
struct Snapshot {
  Scalars values;
  Weights arrays;
  std::map<std::string, DeferredMatrix>
      deferred_arrays;  ///< Additional arrays that are read lazily.
};

}  // namespace adagrow
