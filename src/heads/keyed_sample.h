// Hash-based sampling of logits and labels in bounded memory.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "adagrow/labels.h"

namespace adagrow {

/// Stores fewer than `max_rows` rows of logits and labels. On reaching that limit it halves the
/// range of accepted keys, so rows with the same key are all kept or all discarded.
class KeyedSample {
 public:
  KeyedSample(size_t dimension, size_t label_width, size_t max_rows)
      : dimension_(dimension),
        label_width_(label_width),
        row_width_(dimension + (2 * label_width)),
        max_rows_(max_rows) {}

  /// Adds row `row` of `logits` and `targets` if `key`, a uniform hash, is in the accepted range.
  void Add(uint64_t key, ConstMatrixView logits, Targets targets, size_t row) {
    if (key > max_key_) return;
    keys_.push_back(key);
    for (const ConstMatrixView part : {logits, targets.labels, targets.weights})
      values_.insert(values_.end(), part.GetRow(row).begin(), part.GetRow(row).end());
    while (keys_.size() >= max_rows_) HalveKeyRange();
  }

  /// The fraction of the key space that is accepted.
  [[nodiscard]] double sampling_fraction() const {
    return (static_cast<double>(max_key_) + 1) * 0x1p-64;
  }
  [[nodiscard]] std::span<const uint64_t> keys() const { return keys_; }
  [[nodiscard]] ConstMatrixView logits() const {
    return GetAllColumns().SliceColumns(0, dimension_);
  }
  [[nodiscard]] Targets targets() const {
    return {GetAllColumns().SliceColumns(dimension_, label_width_),
            GetAllColumns().SliceColumns(dimension_ + label_width_, label_width_)};
  }

 private:
  [[nodiscard]] ConstMatrixView GetAllColumns() const {
    return {values_.data(), keys_.size(), row_width_};
  }

  void HalveKeyRange() {
    max_key_ /= 2;
    size_t kept_count = 0;
    for (size_t row = 0; row < keys_.size(); ++row) {
      if (keys_[row] > max_key_ || max_key_ == 0) continue;
      std::copy_n(&values_[row * row_width_], row_width_, &values_[kept_count * row_width_]);
      keys_[kept_count++] = keys_[row];
    }
    keys_.resize(kept_count);
    values_.resize(kept_count * row_width_);
  }

  size_t dimension_;
  size_t label_width_;
  size_t row_width_;
  size_t max_rows_;
  uint64_t max_key_ = UINT64_MAX;
  std::vector<uint64_t> keys_;
  std::vector<float> values_;
};

}  // namespace adagrow
