#include "kernels/tree_traversal.h"

#include <array>
#include <cmath>
#include <utility>

#include "support/alignment.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/tree_traversal.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace adagrow::HWY_NAMESPACE {
namespace {

/// Each lane holds the current node index of one row. Interleaving kVectors vectors hides the
/// latency of each vector's dependency on its previous step.
template <size_t kVectors>
void TraverseDenseTile(ConstMatrixView nodes, int32_t root, int32_t end, ConstMatrixView x,
                       int32_t* node_indices) {
  Vector lane_nodes[kVectors];  // NOLINT(modernize-avoid-c-arrays): std::array drops the alignment.
#pragma GCC unroll 8
  for (size_t v = 0; v < kVectors; ++v) lane_nodes[v] = Splat(static_cast<float>(root));
  Vector current_node = lane_nodes[0];
  for (int32_t i = root; i < end; ++i, current_node = hn::Add(current_node, Splat(1))) {
    const float* const node = nodes.data + (4 * static_cast<ptrdiff_t>(i));
    const float* const column = &x(static_cast<uint32_t>(node[0]), 0);
    const Vector threshold = Splat(node[1]);
    const Vector left = Splat(node[2]);
    const Vector right = Splat(node[3]);
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) {
      const auto goes_right = hn::Gt(hn::LoadU(kFloatTag, column + (v * kLanes)), threshold);
      lane_nodes[v] = hn::IfThenElse(hn::Eq(lane_nodes[v], current_node),
                                     hn::IfThenElse(goes_right, right, left), lane_nodes[v]);
    }
  }
  const hn::RebindToSigned<FloatTag> int_tag;
#pragma GCC unroll 8
  for (size_t v = 0; v < kVectors; ++v)
    hn::StoreU(hn::ConvertInRangeTo(int_tag, lane_nodes[v]), int_tag, node_indices + (v * kLanes));
}

void TraverseTreeDense(ConstMatrixView nodes, int32_t root, int32_t end, ConstMatrixView x,
                       int32_t* node_indices) {
  static_assert(kDenseRowMultiple % kLanes == 0);
  x.columns = RoundUp(x.columns, kDenseRowMultiple);
  for (size_t first = 0; first < x.columns;) {
    const size_t remaining_vectors = (x.columns - first) / kLanes;
    const ConstMatrixView remaining_x = x.SliceColumns(first, x.columns - first);
    if (remaining_vectors >= 8) {
      TraverseDenseTile<8>(nodes, root, end, remaining_x, node_indices + first);
      first += 8 * kLanes;
    } else if (remaining_vectors >= 3) {
      TraverseDenseTile<3>(nodes, root, end, remaining_x, node_indices + first);
      first += 3 * kLanes;
    } else {
      TraverseDenseTile<1>(nodes, root, end, remaining_x, node_indices + first);
      first += kLanes;
    }
  }
}

size_t GetFloatLaneCount() { return hn::Lanes(kFloatTag); }

void AddVectorLeafValues(ConstMatrixView leaves, Array2DView<const int32_t> node_indices,
                         MatrixView sums) {
  for (size_t r = 0; r < sums.rows; ++r) {
    ForEachChunk(sums.columns, [&](auto chunk) HWY_ATTR {
      Vector sum = chunk.Load(&sums(r, 0));
      for (size_t t = 0; t < node_indices.rows; ++t)
        sum = hn::Add(sum, chunk.Load(&leaves(static_cast<size_t>(-1 - node_indices(t, r)), 0)));
      chunk.Store(sum, &sums(r, 0));
    });
  }
}

/// A small tree's leaves are contiguous and fit in a few vectors, so shuffles replace the gather.
void AddScalarLeafValues(std::span<const float> leaves, std::span<const int32_t> node_indices,
                         float* sums) {
  constexpr auto kSignedLanes = static_cast<int32_t>(kLanes);
  const hn::RebindToSigned<FloatTag> int_tag;
  const auto load_leaf_indices = [&](size_t r) HWY_ATTR {
    return hn::Not(hn::LoadU(int_tag, &node_indices[r]));
  };
  auto min_leaf = load_leaf_indices(0);
  auto max_leaf = min_leaf;
  for (size_t r = kSignedLanes; r < node_indices.size(); r += kSignedLanes) {
    min_leaf = hn::Min(min_leaf, load_leaf_indices(r));
    max_leaf = hn::Max(max_leaf, load_leaf_indices(r));
  }
  const int32_t first_leaf = hn::ReduceMin(int_tag, min_leaf);
  const int32_t leaf_count = hn::ReduceMax(int_tag, max_leaf) + 1 - first_leaf;
  const float* const tree_leaves = leaves.data() + first_leaf;
  const bool use_shuffles =
      leaf_count <= 8 * kSignedLanes &&
      std::cmp_less_equal(first_leaf + leaf_count + kSignedLanes, leaves.size());
  for (size_t r = 0; r < node_indices.size(); r += kSignedLanes) {
    const auto leaf = hn::Sub(load_leaf_indices(r), hn::Set(int_tag, first_leaf));
    const auto lane =
        hn::IndicesFromVec(kFloatTag, hn::And(leaf, hn::Set(int_tag, kSignedLanes - 1)));
    Vector value = use_shuffles ? hn::TableLookupLanes(hn::LoadU(kFloatTag, tree_leaves), lane)
                                : hn::GatherIndex(kFloatTag, tree_leaves, leaf);
    for (int32_t start = kSignedLanes; use_shuffles && start < leaf_count; start += kSignedLanes) {
      value =
          hn::IfThenElse(hn::RebindMask(kFloatTag, hn::Lt(leaf, hn::Set(int_tag, start))), value,
                         hn::TableLookupLanes(hn::LoadU(kFloatTag, tree_leaves + start), lane));
    }
    hn::StoreU(hn::Add(hn::LoadU(kFloatTag, sums + r), value), kFloatTag, sums + r);
  }
}

}  // namespace
}  // namespace adagrow::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace adagrow {

HWY_EXPORT(TraverseTreeDense);
HWY_EXPORT(GetFloatLaneCount);
HWY_EXPORT(AddVectorLeafValues);
HWY_EXPORT(AddScalarLeafValues);

void TraverseTrees(ConstMatrixView nodes, ConstMatrixView x, Array2DView<int32_t> node_indices) {
  // Each step depends on the previous one, so all paths advance one step in turn, without branches.
  // A path that reaches a leaf is removed from `active`.
  // An entry packs the node index (bits 32-63), row (16-31) and offset in `node_indices` (0-15).
  std::array<uint64_t, kMaxTraversalPaths> active;
  // With few rows most nodes are not in cache, and prefetching overlaps the cache misses.
  const auto prefetch_node = [&](int64_t node) {
    __builtin_prefetch(nodes.data + (4 * std::max<int64_t>(node, 0)));
  };
  size_t active_count = 0;
  for (size_t t = 0; t < node_indices.rows; ++t) {
    for (size_t r = 0; r < node_indices.columns; ++r) {
      active[active_count] = (static_cast<uint64_t>(node_indices(t, r)) << 32) | (r << 16) |
                             ((t * node_indices.stride) + r);
      active_count += static_cast<size_t>(node_indices(t, r) >= 0);
    }
    prefetch_node(node_indices(t, 0));
  }
  while (active_count > 0) {
    size_t remaining_count = 0;
    for (size_t i = 0; i < active_count; ++i) {
      const auto path = static_cast<uint32_t>(active[i]);
      const float* const node = nodes.data + (4 * (active[i] >> 32));
      const bool goes_right =
          x(static_cast<size_t>(static_cast<int64_t>(node[0])), path >> 16) > node[1];
      const auto child = static_cast<int64_t>(node[2 + static_cast<size_t>(goes_right)]);
      node_indices.data[static_cast<uint16_t>(path)] = static_cast<int32_t>(child);
      active[remaining_count] = (static_cast<uint64_t>(child) << 32) | path;
      if (node_indices.columns < kDenseRowMultiple) prefetch_node(child);
      remaining_count += static_cast<size_t>(child >= 0);
    }
    active_count = remaining_count;
  }
}

void TraverseTreeDense(ConstMatrixView nodes, int32_t root, int32_t end, ConstMatrixView x,
                       int32_t* node_indices) {
  HWY_DYNAMIC_DISPATCH(TraverseTreeDense)(nodes, root, end, x, node_indices);
}

double EstimateTraversalNanoseconds(double node_count, size_t row_count) {
  return static_cast<double>(row_count) * (1 + (1.2 * std::log2(1 + node_count)));
}

double EstimateDenseTraversalNanoseconds(double node_count, size_t row_count) {
  const size_t lane_count = HWY_DYNAMIC_DISPATCH(GetFloatLaneCount)();
  const size_t vector_count = RoundUp(row_count, kDenseRowMultiple) / lane_count;
  return 5 + (node_count * (1.5 + (0.35 * static_cast<double>(vector_count))));
}

void AddLeafValues(ConstMatrixView leaves, Array2DView<const int32_t> node_indices,
                   MatrixView sums) {
  if (leaves.columns > 1) {
    HWY_DYNAMIC_DISPATCH(AddVectorLeafValues)(leaves, node_indices, sums);
    return;
  }
  for (size_t r = 0; r < sums.rows; ++r) {
    float sum = sums(r, 0);
    for (size_t t = 0; t < node_indices.rows; ++t) sum += leaves.data[-1 - node_indices(t, r)];
    sums(r, 0) = sum;
  }
}

void AddLeafValues(std::span<const float> leaves, std::span<const int32_t> node_indices,
                   float* sums) {
  HWY_DYNAMIC_DISPATCH(AddScalarLeafValues)(leaves, node_indices, sums);
}

}  // namespace adagrow
#endif
