// A vocabulary with hashed out-of-vocabulary buckets, for high-cardinality categorical columns.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "adagrow/matrix.h"
#include "adagrow/table.h"

namespace adagrow {

/// Returns a 64-bit hash of each cell, or 0 for an empty cell. The number 7 and the strings 7 and
/// 7.0 hash equally, as do True and true.
[[nodiscard]] std::vector<uint64_t> HashCells(const Column& column);

/// Encodes a categorical column with too many values to enumerate. Values that repeat in a sample
/// have dedicated codes, starting at 1. All others are hashed into the buckets that follow, or map
/// to code 0 if there are no buckets. A value without a code is first looked up in its normal form,
/// in which 0213 is 213, Oslo is oslo, and NA is empty.
class HashedVocabulary {
 public:
  /// Determines the hash bucket count of a column.
  struct BucketLimits {
    std::optional<size_t> bucket_count;  ///< If unset, the count is estimated from the sample.
    size_t max_bucket_count = 0;         ///< Caps the estimate. 0 if the sample contains every row.
  };

  /// The hash of the normal form of a known value, if the two differ.
  struct Alias {
    uint64_t key = 0;
    size_t known_index = 0;
  };
  using Aliases = std::vector<Alias>;

  HashedVocabulary() : HashedVocabulary({}, 0, Aliases{}) {}
  /// If `aliases` is unset, values are never normalized.
  HashedVocabulary(std::vector<uint64_t> known_keys, size_t bucket_count,
                   std::optional<Aliases> aliases);

  /// Returns a copy that also has codes for the values that repeat in `sample`. A nonzero bucket
  /// count is kept.
  [[nodiscard]] HashedVocabulary ExtendVocabulary(const Column& sample,
                                                  const BucketLimits& bucket_limits) const;
  /// Maps each code to the code that its values had in `previous`, which this vocabulary extends.
  [[nodiscard]] std::vector<size_t> MapToPreviousCodes(const HashedVocabulary& previous) const;

  [[nodiscard]] const std::vector<uint64_t>& known_keys() const { return known_keys_; }
  [[nodiscard]] const std::optional<Aliases>& aliases() const { return aliases_; }
  [[nodiscard]] size_t bucket_count() const { return bucket_count_; }
  [[nodiscard]] size_t cardinality() const { return 1 + known_keys_.size() + bucket_count_; }

  void Encode(const Column& column, Array2DView<int32_t> out) const;

 private:
  [[nodiscard]] size_t FindSlot(uint64_t key) const;
  [[nodiscard]] size_t GetCode(uint64_t key, uint64_t normal_key) const;

  std::vector<uint64_t> known_keys_;
  size_t bucket_count_;
  std::optional<Aliases> aliases_;
  std::unordered_map<uint64_t, size_t> alias_codes_;
  std::vector<uint32_t> hash_table_;  ///< Open-addressing table of codes; 0 marks an empty slot.
};

}  // namespace adagrow
