// The row-sparse gradient of an embedding table.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "adagrow/matrix.h"

namespace adagrow {

/// The gradient of a table of which a batch reads few rows. Holds the distinct indices of those
/// rows, and one row of derivatives for each index.
class SparseGradient {
 public:
  explicit SparseGradient(size_t width) : width_(width) {}

  /// Removes all rows and reserves capacity for `max_rows`. Allocates only to grow the capacity.
  void Clear(size_t max_rows) {
    rows_.clear();
    rows_.reserve(max_rows);
    if (values_.size() < max_rows * width_) values_.resize(max_rows * width_);
    buckets_.assign(std::bit_ceil((2 * max_rows) + 1), kEmptyBucket);
  }

  /// Returns the index of `row` in `rows()`. A new row is inserted with derivatives of 0.
  size_t FindOrInsertRow(uint32_t row) {
    const size_t mask = buckets_.size() - 1;
    size_t bucket = (row * uint64_t{0x9e3779b97f4a7c15} >> 32) & mask;
    for (; buckets_[bucket] != kEmptyBucket; bucket = (bucket + 1) & mask) {
      if (rows_[buckets_[bucket]] == row) return buckets_[bucket];
    }
    buckets_[bucket] = static_cast<uint32_t>(rows_.size());
    rows_.push_back(row);
    std::ranges::fill(values().GetRow(buckets_[bucket]), 0.F);
    return buckets_[bucket];
  }

  /// The table's row indices, in insertion order.
  [[nodiscard]] std::span<const uint32_t> rows() const { return rows_; }
  [[nodiscard]] MatrixView values() { return {values_.data(), rows_.size(), width_}; }
  [[nodiscard]] ConstMatrixView values() const { return {values_.data(), rows_.size(), width_}; }

 private:
  static constexpr uint32_t kEmptyBucket = UINT32_MAX;

  size_t width_;
  std::vector<uint32_t> rows_;
  AlignedVector<float> values_;
  std::vector<uint32_t> buckets_;  ///< Hash table with linear probing and a load factor up to 0.5.
};

}  // namespace adagrow
