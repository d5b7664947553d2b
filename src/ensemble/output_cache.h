// Caches the outputs of frozen members on a fixed set of rows.
#pragma once

#include <map>
#include <memory>
#include <span>

#include "ensemble/frozen_graph.h"

namespace adagrow {

/// Computes each output once, and keeps it until its member is destroyed. The results do not depend
/// on `thread_count`.
class OutputCache {
 public:
  /// The data of `features` must outlive the cache.
  OutputCache(const FeatureView& features, size_t thread_count)
      : features_(features), thread_count_(thread_count) {}

  /// Computes the `outputs` that are not cached. Intermediate outputs are not cached.
  std::vector<ConstMatrixView> GetOrCompute(std::span<const MemberOutput> outputs);
  ConstMatrixView GetOrCompute(const MemberOutput& output) {
    return GetOrCompute({&output, 1}).front();
  }
  /// Like GetOrCompute, but optimized for gathering rows. Narrow outputs are also copied into
  /// packed blocks, so that one row of a large ensemble spans few cache lines. The views may be
  /// strided.
  std::vector<ConstMatrixView> GetOrComputePacked(std::span<const MemberOutput> outputs);

  /// Inserts `values`, which the caller computed.
  void Insert(const MemberOutput& output, Matrix values) {
    entries_[output.key()] = {output.member, std::move(values)};
  }

 private:
  struct Entry {
    std::weak_ptr<const Member> member;
    Matrix values;
    std::shared_ptr<const Matrix>
        packed_block;         ///< Null until enough narrow outputs can fill a block.
    size_t first_column = 0;  ///< Within `packed_block`.
  };

  void ComputeOutputs(std::span<const MemberOutput> outputs);
  void PackOutputs(std::span<Entry* const> entries, size_t width) const;

  FeatureView features_;
  size_t thread_count_;
  std::map<MemberOutput::Key, Entry> entries_;
};

}  // namespace adagrow
