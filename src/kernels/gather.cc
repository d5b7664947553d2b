#include "kernels/gather.h"

#include <hwy/cache_control.h>

#include <cstring>

#include "support/alignment.h"

namespace adagrow {
namespace {

/// Copies each row in chunks of kChunkFloats; the last chunk may overlap the previous one. For
/// short rows this is faster than masked vectors, which access the next cache line.
template <size_t kChunkFloats>
void GatherInChunks(ConstMatrixView source, std::span<const size_t> row_indices,
                    MatrixView destination) {
  constexpr size_t kPrefetchDistance = 24;  // Hardware prefetching cannot predict the rows.
  const size_t last_offset = source.columns - kChunkFloats;
  for (size_t i = 0; i < row_indices.size(); ++i) {
    if (i + kPrefetchDistance < row_indices.size())
      hwy::Prefetch(&source(row_indices[i + kPrefetchDistance], last_offset));
    const float* const source_row = &source(row_indices[i], 0);
    float* const destination_row = &destination(i, 0);
    for (size_t c = 0; kChunkFloats > 1 && c < last_offset; c += kChunkFloats)
      std::memcpy(destination_row + c, source_row + c, kChunkFloats * sizeof(float));
    std::memcpy(destination_row + last_offset, source_row + last_offset,
                kChunkFloats * sizeof(float));
  }
}

}  // namespace

void GatherFloatRows(ConstMatrixView source, std::span<const size_t> row_indices,
                     MatrixView destination) {
  if (source.columns >= kCacheLineFloats) {
    GatherInChunks<kCacheLineFloats>(source, row_indices, destination);
  } else if (source.columns >= 4) {
    GatherInChunks<4>(source, row_indices, destination);
  } else if (source.columns >= 2) {
    GatherInChunks<2>(source, row_indices, destination);
  } else if (source.columns == 1) {
    GatherInChunks<1>(source, row_indices, destination);
  }
}

}  // namespace adagrow
