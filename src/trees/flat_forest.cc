#include "trees/flat_forest.h"

#include <array>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "kernels/cost_model.h"
#include "kernels/tree_traversal.h"
#include "support/alignment.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

constexpr size_t kForestHeaderSize = 4;
constexpr size_t kTileRows = 128;
/// In a large tree, dense traversal is profitable for this many of the most visited nodes.
constexpr int32_t kDenseTopNodeCount = 96;

double ComputeMeanNodeCount(const ForestView& forest) {
  return static_cast<double>(forest.nodes.rows) /
         static_cast<double>(std::max<size_t>(1, forest.trees.rows));
}

/// Advances the rows through the first `dense_node_count` nodes of `tree`. The buffer behind
/// `node_indices` must be padded to a multiple of kDenseRowMultiple.
void BeginTraversal(const ForestView& forest, size_t tree, int32_t dense_node_count,
                    ConstMatrixView x, std::span<int32_t> node_indices) {
  const int32_t root = forest.GetRoot(tree);
  if (dense_node_count > 0 && root >= 0) {
    TraverseTreeDense(forest.nodes, root,
                      root + std::min(dense_node_count, forest.GetNodeEnd(tree) - root), x,
                      node_indices.data());
  } else {
    std::ranges::fill(node_indices, root);
  }
}

/// Computes the full prediction of small trees with scalar leaves, for up to kTileRows rows.
void PredictSmallTrees(const ForestView& forest, ConstMatrixView x, MatrixView out) {
  constexpr size_t kMaxOutputs = 32;
  alignas(kCacheLineBytes) std::array<int32_t, kTileRows> buffer;
  alignas(kCacheLineBytes) std::array<float, kMaxOutputs * kTileRows> sum_buffer;
  const std::span node_indices(buffer.data(), RoundUp(out.rows, kDenseRowMultiple));
  for (size_t first = 0; first < out.columns; first += kMaxOutputs) {
    const MatrixView sums{sum_buffer.data(), std::min(kMaxOutputs, out.columns - first),
                          node_indices.size()};
    for (size_t c = 0; c < sums.rows; ++c)
      std::ranges::fill(sums.GetRow(c), forest.bias[first + c]);
    for (size_t t = 0; t < forest.trees.rows; ++t) {
      const size_t c = forest.GetFirstOutput(t) - first;
      if (c >= sums.rows) continue;
      BeginTraversal(forest, t, INT32_MAX, x, node_indices);
      AddLeafValues(forest.leaves.AsSpan(), node_indices, &sums(c, 0));
    }
    Transpose(sums.SliceColumns(0, out.rows), out.SliceColumns(first, sums.rows));
  }
}

/// Adds the leaf values of `tree_count` trees starting at `first_tree`, for up to kTileRows rows.
void AccumulateTreeTile(const ForestView& forest, size_t first_tree, size_t tree_count,
                        int32_t dense_node_count, ConstMatrixView x, MatrixView out) {
  alignas(kCacheLineBytes) std::array<int32_t, kMaxTraversalPaths> buffer;
  const Array2DView<int32_t> node_indices{
      buffer.data(), tree_count, out.rows,
      dense_node_count > 0 ? RoundUp(out.rows, kDenseRowMultiple) : out.rows};
  for (size_t t = 0; t < tree_count; ++t)
    BeginTraversal(forest, first_tree + t, dense_node_count, x, node_indices.GetRow(t));
  if (dense_node_count != INT32_MAX) TraverseTrees(forest.nodes, x, node_indices);
  if (forest.leaves.columns == out.columns) {
    AddLeafValues(forest.leaves, node_indices, out);
    return;
  }
  for (size_t t = 0; t < tree_count; ++t) {
    const MatrixView tree_out =
        out.SliceColumns(forest.GetFirstOutput(first_tree + t), forest.leaves.columns);
    if (tree_out.columns > 1) {
      AddLeafValues(forest.leaves, node_indices.SliceRows(t, 1), tree_out);
      continue;
    }
    for (size_t r = 0; r < tree_out.rows; ++r)
      tree_out(r, 0) += forest.leaves.data[-1 - node_indices(t, r)];
  }
}

/// Whether `value` is an integer in [`begin`, `end`).
bool IsIntegerInRange(float value, double begin, double end) {
  return value >= begin && value < end && value == std::floor(value);
}

/// Validates the header's counts, and that they match the size of `forest`.
void ValidateForestSize(std::span<const float> forest, size_t output_count) {
  if (forest.size() < kForestHeaderSize)
    ThrowInputError("corrupt tree data: found {} values; expected at least {}", forest.size(),
                    kForestHeaderSize);
  for (size_t i = 0; i < kForestHeaderSize; ++i) {
    if (!IsIntegerInRange(forest[i], 0, ForestWriter::kMaxNodes + 1)) {
      ThrowInputError("corrupt tree data: header field {} is {}; expected an integer from 0 to {}",
                      i, forest[i], ForestWriter::kMaxNodes);
    }
  }
  const double tree_count = forest[0];
  const double node_count = forest[1];
  const double leaf_count = forest[2];
  const double leaf_width = forest[3];
  if (leaf_width < 1)
    ThrowInputError("corrupt tree data: leaf width is {}; expected at least 1", leaf_width);
  const double required_size = static_cast<double>(kForestHeaderSize + output_count) +
                               (2 * tree_count) + (4 * node_count) + (leaf_count * leaf_width);
  const auto size = static_cast<double>(forest.size());
  if (size != required_size && size != required_size + node_count) {
    ThrowInputError("corrupt tree data: found {} values; expected {}, or {} with left fractions",
                    forest.size(), required_size, required_size + node_count);
  }
}

/// Validates the nodes of `tree`, which must have at least one.
void ValidateTreeNodes(const ForestView& forest, size_t tree, size_t column_count) {
  const auto leaf_count = static_cast<double>(forest.leaves.rows);
  const int32_t end = forest.GetNodeEnd(tree);
  if (forest.GetRoot(tree) >= end) {
    ThrowInputError(
        "corrupt tree data: tree {} has root {}; expected an index below the next root, {}", tree,
        forest.GetRoot(tree), end);
  }
  for (int32_t i = forest.GetRoot(tree); i < end; ++i) {
    const auto node = forest.nodes.GetRow(static_cast<size_t>(i));
    if (!IsIntegerInRange(node[0], 0, static_cast<double>(column_count))) {
      ThrowInputError("corrupt tree data: node {} splits on feature {}; expected an index below {}",
                      i, node[0], column_count);
    }
    for (const float child : node.last(2)) {
      if (!IsIntegerInRange(child, -leaf_count, 0) && !IsIntegerInRange(child, i + 1, end)) {
        ThrowInputError(
            "corrupt tree data: node {} has child {}; expected a leaf in [{}, 0) or a node in [{}, "
            "{})",
            i, child, -leaf_count, i + 1, end);
      }
    }
  }
}

}  // namespace

int ForestWriter::AddNode(size_t column, float threshold) {
  nodes_.insert(nodes_.end(), {static_cast<float>(column), threshold, 0, 0});
  return static_cast<int>(node_count()) - 1;
}

int ForestWriter::AddLeaf(std::span<const float> values) {
  leaves_.insert(leaves_.end(), values.begin(), values.end());
  return -static_cast<int>(leaf_count());
}

void ForestWriter::SetChildren(int node, int left, int right) {
  nodes_[(4 * static_cast<size_t>(node)) + 2] = static_cast<float>(left);
  nodes_[(4 * static_cast<size_t>(node)) + 3] = static_cast<float>(right);
}

void ForestWriter::AddTree(int root, size_t first_output) {
  trees_.insert(trees_.end(), {static_cast<float>(root), static_cast<float>(first_output)});
}

void ForestWriter::ReorderNodesByFrequency(std::span<const size_t> node_row_counts) {
  if (std::ssize(node_row_counts) <= kDenseTopNodeCount) return;
  std::vector<size_t> order(node_row_counts.begin(), node_row_counts.end());
  std::ranges::nth_element(order, order.begin() + kDenseTopNodeCount, std::greater{});
  const size_t row_count_threshold = order[kDenseTopNodeCount];
  std::ranges::iota(order, 0);
  std::ranges::stable_partition(order,
                                [&](size_t i) { return node_row_counts[i] > row_count_threshold; });
  const size_t root = node_count() - node_row_counts.size();
  std::vector<float> new_indices(node_row_counts.size());
  for (size_t i = 0; i < order.size(); ++i) new_indices[order[i]] = static_cast<float>(root + i);
  const MatrixView tree_nodes{&nodes_[4 * root], node_row_counts.size(), 4};
  const Matrix original_nodes = ToMatrix(tree_nodes);
  for (size_t i = 0; i < order.size(); ++i) {
    std::ranges::copy(original_nodes.AsView().GetRow(order[i]), tree_nodes.GetRow(i).begin());
    for (float& child : tree_nodes.GetRow(i).last(2)) {
      if (child >= 0) child = new_indices[static_cast<size_t>(child) - root];
    }
  }
}

std::vector<float> ForestWriter::Finish(float scale) const {
  if (std::max(node_count(), leaf_count()) > kMaxNodes) {
    throw std::length_error(
        fmt::format("forest has {} nodes and {} leaves; the limit is {} of each", node_count(),
                    leaf_count(), kMaxNodes));
  }
  std::vector<float> forest;
  forest.reserve(kForestHeaderSize + bias_.size() + trees_.size() + nodes_.size() + leaves_.size() +
                 left_fractions_.size());
  for (const size_t count : {trees_.size() / 2, node_count(), leaf_count(), leaf_width_}) {
    forest.push_back(static_cast<float>(count));
  }
  for (const auto* part : {&bias_, &trees_, &nodes_})
    forest.insert(forest.end(), part->begin(), part->end());
  for (const float value : leaves_) forest.push_back(scale * value);
  forest.insert(forest.end(), left_fractions_.begin(), left_fractions_.end());
  return forest;
}

ForestView::ForestView(std::span<const float> forest, size_t output_count) {
  const float* next = forest.data() + kForestHeaderSize;
  const auto take_matrix = [&](size_t row_count, size_t column_count) {
    return ConstMatrixView{std::exchange(next, next + (row_count * column_count)), row_count,
                           column_count};
  };
  const auto get_header_count = [&](size_t i) { return static_cast<size_t>(forest[i]); };
  bias = take_matrix(1, output_count).AsSpan();
  trees = take_matrix(get_header_count(0), 2);
  nodes = take_matrix(get_header_count(1), 4);
  leaves = take_matrix(get_header_count(2), get_header_count(3));
  left_fractions = {next, forest.data() + forest.size()};
}

int32_t ForestView::GetNodeEnd(size_t tree) const {
  while (++tree < trees.rows) {
    if (GetRoot(tree) >= 0) return GetRoot(tree);
  }
  return static_cast<int32_t>(nodes.rows);
}

double ForestView::EstimateCostFlops() const {
  const double mean_node_count = ComputeMeanNodeCount(*this);
  return kFlopPerNanosecond * static_cast<double>(trees.rows) *
         (std::min(2 * EstimateTraversalNanoseconds(mean_node_count, 1),
                   0.5 + (mean_node_count / 30)) +
          (0.1 * static_cast<double>(leaves.columns)));
}

size_t GetTransposedBufferSize(size_t row_count, size_t column_count) {
  // The stride is an odd number of cache lines, so that columns map to different cache sets.
  return column_count * (RoundUp(row_count, kDenseRowMultiple) | kDenseRowMultiple);
}

MatrixView MakeTransposedView(size_t row_count, size_t column_count, std::span<float> buffer) {
  return {buffer.data(), column_count, row_count, GetTransposedBufferSize(row_count, 1)};
}

void Transpose(ConstMatrixView source, MatrixView destination) {
  for (size_t first = 0; first < source.rows; first += kCacheLineFloats) {
    const size_t end = std::min(first + kCacheLineFloats, source.rows);
    for (size_t c = 0; c < source.columns; ++c) {
      for (size_t r = first; r < end; ++r) destination(c, r) = source(r, c);
    }
  }
}

void PredictTransposed(const ForestView& forest, ConstMatrixView transposed_input, MatrixView out) {
  FillRows(forest.bias, out);
  if (out.rows == 0) return;
  const size_t tile_rows = std::min(kTileRows, out.rows);
  const auto is_dense_faster = [&](double node_count) {
    return EstimateDenseTraversalNanoseconds(node_count, tile_rows) <
           EstimateTraversalNanoseconds(node_count, tile_rows);
  };
  const bool use_dense = is_dense_faster(ComputeMeanNodeCount(forest));
  const int32_t top_node_count = is_dense_faster(kDenseTopNodeCount) ? kDenseTopNodeCount : 0;
  const int32_t dense_node_count = use_dense ? INT32_MAX : top_node_count;
  const size_t tile_tree_count =
      kMaxTraversalPaths /
      (dense_node_count > 0 ? RoundUp(tile_rows, kDenseRowMultiple) : tile_rows);
  // For small trees, a block of rows stays in cache while all trees process it. For large trees,
  // each tree stays in cache while it processes all rows.
  const size_t block_rows = use_dense ? kTileRows : out.rows;
  for (size_t block = 0; block < out.rows; block += block_rows) {
    const size_t end = std::min(block + block_rows, out.rows);
    if (use_dense && forest.leaves.columns == 1) {
      PredictSmallTrees(forest, transposed_input.SliceColumns(block, end - block),
                        out.SliceRows(block, end - block));
      continue;
    }
    for (size_t tree = 0; tree < forest.trees.rows; tree += tile_tree_count) {
      for (size_t first = block; first < end; first += kTileRows) {
        const size_t row_count = std::min(kTileRows, end - first);
        AccumulateTreeTile(forest, tree, std::min(tile_tree_count, forest.trees.rows - tree),
                           dense_node_count, transposed_input.SliceColumns(first, row_count),
                           out.SliceRows(first, row_count));
      }
    }
  }
}

void PredictForest(std::span<const float> forest, ConstMatrixView columns, MatrixView out) {
  const size_t block_rows = std::min(8 * kTileRows, out.rows);
  AlignedVector<float> buffer(GetTransposedBufferSize(block_rows, columns.columns));
  for (size_t first = 0; first < out.rows; first += block_rows) {
    const size_t row_count = std::min(block_rows, out.rows - first);
    const MatrixView transposed_input = MakeTransposedView(row_count, columns.columns, buffer);
    Transpose(columns.SliceRows(first, row_count), transposed_input);
    PredictTransposed({forest, out.columns}, transposed_input, out.SliceRows(first, row_count));
  }
}

void ValidateForest(std::span<const float> forest, size_t column_count, size_t output_count) {
  ValidateForestSize(forest, output_count);
  const ForestView view(forest, output_count);
  for (size_t i = 0; i < view.left_fractions.size(); ++i) {
    const float fraction = view.left_fractions[i];
    const bool is_valid = fraction > 0 && fraction < 1;  // False for NaN.
    if (!is_valid)
      ThrowInputError("corrupt tree data: node {} has left fraction {}; expected one in (0, 1)", i,
                      fraction);
  }
  const auto node_count = static_cast<double>(view.nodes.rows);
  const auto leaf_count = static_cast<double>(view.leaves.rows);
  const double output_end =
      static_cast<double>(output_count) - static_cast<double>(view.leaves.columns) + 1;
  for (size_t t = 0; t < view.trees.rows; ++t) {
    if (!IsIntegerInRange(view.trees(t, 0), -leaf_count, node_count)) {
      ThrowInputError("corrupt tree data: tree {} has root {}; expected an integer in [{}, {})", t,
                      view.trees(t, 0), -leaf_count, node_count);
    }
    if (!IsIntegerInRange(view.trees(t, 1), 0, output_end)) {
      ThrowInputError("corrupt tree data: tree {} has first output {}; expected an index below {}",
                      t, view.trees(t, 1), output_end);
    }
  }
  for (size_t t = 0; t < view.trees.rows; ++t) {
    if (view.GetRoot(t) >= 0) ValidateTreeNodes(view, t, column_count);
  }
}

}  // namespace adagrow
