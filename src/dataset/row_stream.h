// The interface to training data that does not fit in memory.
#pragma once

#include <cstdint>
#include <memory>

#include "adagrow/examples.h"

namespace adagrow {

/// A stream of training rows. Each row has a position, which keeps increasing across epochs.
/// Held-out and unlabeled rows also occupy positions.
class RowStream {
 public:
  /// The training rows at positions [start, end), stored in the first `row_count` of `examples`.
  struct Window {
    uint64_t start = 0;
    uint64_t end = 0;
    size_t row_count = 0;
    Examples examples;
  };

  virtual ~RowStream() = default;

  /// The number of positions in one epoch.
  [[nodiscard]] virtual uint64_t position_count() const = 0;
  /// The number of training rows in one epoch, or a slight overestimate if it is unknown.
  [[nodiscard]] virtual uint64_t training_row_count() const = 0;
  /// Returns the window that contains `position`, valid until the next call. The result depends
  /// only on `position`. Sequential access is fastest.
  [[nodiscard]] virtual const Window& GetWindow(uint64_t position) = 0;
  /// Prefetches the next window, unless that read has finished or is in progress.
  virtual void Prefetch() {}
  /// Returns one of `shard_count` disjoint shards with equal position counts. A shard reads only
  /// its own rows.
  [[nodiscard]] virtual std::shared_ptr<RowStream> CreateShard(size_t shard_index,
                                                               size_t shard_count) const = 0;
};

}  // namespace adagrow
