// Compares tree traversal with a scalar reference, on every instruction set that the CPU supports.
#include <array>

#include "kernels/tree_traversal.h"
#include "support/alignment.h"
#include "tests/unit/simd_targets.h"
#include "trees/flat_forest.h"

namespace adagrow {
namespace {

using TreeKernelTest = SimdTargetTest;
ADAGROW_INSTANTIATE_FOR_SIMD_TARGETS(TreeKernelTest);

int AddRandomTree(size_t depth, size_t width, Random& random, ForestWriter& writer) {
  if (depth == 0 || random.SampleIndex(8) == 0)
    return writer.AddLeaf(MakeRandomMatrix(1, width, random).AsSpan());
  const int node = writer.AddNode(random.SampleIndex(5), std::round(2 * random.SampleNormal()));
  const int left = AddRandomTree(depth - 1, width, random, writer);
  writer.SetChildren(node, left, AddRandomTree(depth - 1, width, random, writer));
  return node;
}

float ComputeReferencePrediction(const ForestView& forest, std::span<const float> row,
                                 size_t output) {
  float sum = forest.bias[output];
  for (size_t t = 0; t < forest.trees.rows; ++t) {
    int node_index = forest.GetRoot(t);
    while (node_index >= 0) {
      const auto node = forest.nodes.GetRow(static_cast<size_t>(node_index));
      node_index =
          static_cast<int>(row[static_cast<size_t>(node[0])] <= node[1] ? node[2] : node[3]);
    }
    if (const size_t c = output - forest.GetFirstOutput(t); c < forest.leaves.columns)
      sum += forest.leaves(static_cast<size_t>(-1 - node_index), c);
  }
  return sum;
}

// Except in small batches, dense traversal handles small trees and the top levels of large trees.
TEST_P(TreeKernelTest, PredictionsEqualScalarTraversal) {
  struct Shape {
    size_t depth;
    size_t width;
    size_t output_count;
    size_t tree_count;
  };
  for (const auto& [depth, width, output_count, tree_count] :
       std::to_array<Shape>({{3, 1, 1, 600},
                             {5, 1, 3, 20},
                             {7, 1, 40, 90},
                             {8, 1, 1, 5},
                             {4, 19, 19, 9},
                             {13, 1, 1, 6},
                             {13, 3, 3, 6}})) {
    ForestWriter writer(SampleMatrix(1, output_count).AsSpan(), width);
    for (size_t t = 0; t < tree_count; ++t)
      writer.AddTree(AddRandomTree(depth, width, random(), writer), t % (output_count - width + 1));
    const std::vector<float> forest = writer.Finish();
    ValidateForest(forest, 5, output_count);
    for (const size_t row_count : {1, 5, 17, 70, 300}) {
      Matrix x = SampleMatrix(row_count, 5, 2);
      for (float& value : x.AsSpan()) value = std::round(value);  // Many equal a threshold.
      Matrix out(row_count, output_count);
      PredictForest(forest, x, out);
      ExpectMatrixNear(out, 0, [&](size_t r, size_t c) {
        return ComputeReferencePrediction({forest, output_count}, x.AsView().GetRow(r), c);
      });
    }
  }
}

// `AddLeafValues` also reads the leaf indices of the padding rows, at any vector width.
TEST_P(TreeKernelTest, DenseTraversalAssignsLeavesToPaddingRows) {
  const std::array<float, 4> stump = {0, 0, -1, -2};
  for (size_t row_count = 1; row_count < 150; ++row_count) {
    const size_t padded_row_count = RoundUp(row_count, kDenseRowMultiple);
    const Matrix x = SampleMatrix(1, padded_row_count);
    std::vector<int32_t> leaf_indices(padded_row_count + 1, 7);
    TraverseTreeDense({stump.data(), 1, 4}, 0, 1, x.AsView().SliceColumns(0, row_count),
                      leaf_indices.data());
    for (size_t r = 0; r < padded_row_count; ++r)
      ASSERT_EQ(leaf_indices[r], x(0, r) > 0 ? -2 : -1) << row_count;
    EXPECT_EQ(leaf_indices.back(), 7);
  }
}

}  // namespace
}  // namespace adagrow
