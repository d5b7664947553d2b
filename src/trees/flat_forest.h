// A forest as one array of floats, the format for both storage and inference:
//
//   tree count, node count, leaf count, leaf width | bias | {root, first output} per tree |
//   nodes | leaves | left fractions
//
// A node is {column, threshold, left child, right child}; values <= threshold go left. A root or
// child is the index of a later node, or -1 - the index of a leaf. A tree's nodes are contiguous,
// root first. Only boosted trees have left fractions: for each node, the fraction of its training
// rows that went left.
#pragma once

#include <span>
#include <vector>

#include "adagrow/matrix.h"

namespace adagrow {

class ForestWriter {
 public:
  /// The largest index that a float represents exactly.
  static constexpr size_t kMaxNodes = size_t{1} << 24;

  /// Each leaf adds `leaf_width` values to consecutive outputs.
  ForestWriter(std::span<const float> bias, size_t leaf_width)
      : bias_(bias.begin(), bias.end()), leaf_width_(leaf_width) {}

  [[nodiscard]] size_t node_count() const { return nodes_.size() / 4; }
  [[nodiscard]] size_t leaf_count() const { return leaves_.size() / leaf_width_; }

  [[nodiscard]] size_t byte_count() const {
    return sizeof(float) * (nodes_.size() + leaves_.size());
  }

  /// AddNode and AddLeaf return the encoded index to pass as a root or child.
  int AddNode(size_t column, float threshold);
  int AddLeaf(std::span<const float> values);
  void SetChildren(int node, int left, int right);
  void AddTree(int root, size_t first_output);
  /// Moves the last tree's most visited nodes to its front, to speed up inference.
  /// `node_row_counts[i]` is the number of rows that reach its node i. Requires a forest without
  /// left fractions.
  void ReorderNodesByFrequency(std::span<const size_t> node_row_counts);
  /// Call once per node in node order, or never.
  void AddLeftFraction(float fraction) { left_fractions_.push_back(fraction); }

  /// Returns the flat forest, with every leaf value multiplied by `scale`.
  [[nodiscard]] std::vector<float> Finish(float scale = 1) const;

 private:
  std::vector<float> bias_;
  size_t leaf_width_;
  std::vector<float> trees_;
  std::vector<float> nodes_;
  std::vector<float> leaves_;
  std::vector<float> left_fractions_;
};

/// A non-owning view of the sections of a flat forest that has passed ValidateForest.
struct ForestView {
  ForestView(std::span<const float> forest, size_t output_count);

  [[nodiscard]] int32_t GetRoot(size_t tree) const { return static_cast<int32_t>(trees(tree, 0)); }
  [[nodiscard]] size_t GetFirstOutput(size_t tree) const {
    return static_cast<size_t>(trees(tree, 1));
  }
  /// Returns the index after the last node of `tree`, which must have at least one node.
  [[nodiscard]] int32_t GetNodeEnd(size_t tree) const;
  /// Returns the cost per row of a batch, in the unit of kernels/cost_model.h. Independent of the
  /// CPU.
  [[nodiscard]] double EstimateCostFlops() const;

  std::span<const float> bias;
  ConstMatrixView trees;
  ConstMatrixView nodes;
  ConstMatrixView leaves;
  std::span<const float> left_fractions;
};

/// Returns the number of floats in a buffer for the input of PredictTransposed.
[[nodiscard]] size_t GetTransposedBufferSize(size_t row_count, size_t column_count);
/// Returns a padded view of `buffer` with shape [column_count, row_count], for PredictTransposed.
[[nodiscard]] MatrixView MakeTransposedView(size_t row_count, size_t column_count,
                                            std::span<float> buffer);
/// destination(c, r) = source(r, c)
void Transpose(ConstMatrixView source, MatrixView destination);

/// out = bias + the leaf values that each row reaches, summed in tree order. Does not allocate.
void PredictTransposed(const ForestView& forest, ConstMatrixView transposed_input, MatrixView out);
/// PredictTransposed for untransposed `columns` of shape [rows, columns].
void PredictForest(std::span<const float> forest, ConstMatrixView columns, MatrixView out);

/// Throws InputError unless inference on `forest` stays within bounds and terminates.
void ValidateForest(std::span<const float> forest, size_t column_count, size_t output_count);

}  // namespace adagrow
