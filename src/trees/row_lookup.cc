#include "trees/row_lookup.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/random.h"
#include "trees/flat_forest.h"
#include "trees/tree_layers.h"

namespace adagrow {
namespace {

constexpr size_t kProjectionCount = 3;
/// Well above the rounding error of a projection, here or in another runtime.
constexpr float kProjectionTolerance = 2e-5F;

/// Returns [columns, kProjectionCount] weights under which every projection is of order 1.
Matrix MakeProjectionKernel(const FeatureLayout& layout) {
  const size_t numeric_count = layout.numeric_feature_count;
  Matrix kernel(numeric_count + layout.cardinalities.size(), kProjectionCount);
  Random random(0);
  for (size_t c = 0; c < kernel.rows(); ++c) {
    const float scale =
        c < numeric_count ? 1 : 8 / static_cast<float>(layout.cardinalities[c - numeric_count]);
    for (float& weight : kernel.AsView().GetRow(c))
      weight = scale * random.SampleNormal() / std::sqrt(static_cast<float>(kernel.rows()));
  }
  return kernel;
}

Matrix ProjectRows(const FeatureView& features, const Matrix& kernel) {
  Matrix projections(features.row_count(), kProjectionCount);
  for (size_t r = 0; r < projections.rows(); ++r) {
    for (size_t k = 0; k < kProjectionCount; ++k) {
      double sum = 0;
      size_t c = 0;
      for (const double value : features.numeric.GetRow(r)) sum += value * kernel(c++, k);
      for (const double code : features.categorical.GetRow(r)) sum += code * kernel(c++, k);
      projections(r, k) = static_cast<float>(sum);
    }
  }
  return projections;
}

/// Writes a k-d tree whose leaves check both bounds of each projection.
struct LookupTreeWriter {
  Matrix projections;
  ConstMatrixView logits;
  ForestWriter forest{std::vector<float>(logits.columns), logits.columns};
  int zero_leaf = forest.AddLeaf(std::vector<float>(logits.columns));

  int WriteSubtree(std::span<size_t> rows, size_t depth) {
    if (rows.size() == 1) return WriteBounds(rows.front(), 0);
    const size_t k = depth % kProjectionCount;
    std::ranges::sort(rows, {}, [&](size_t row) { return std::pair(projections(row, k), row); });
    const size_t half = rows.size() / 2;
    const int node = forest.AddNode(
        k, std::midpoint(projections(rows[half - 1], k), projections(rows[half], k)));
    const int left = WriteSubtree(rows.first(half), depth + 1);
    forest.SetChildren(node, left, WriteSubtree(rows.subspan(half), depth + 1));
    return node;
  }

  int WriteBounds(size_t row, size_t k) {
    if (k == kProjectionCount) return forest.AddLeaf(logits.GetRow(row));
    const int lower = forest.AddNode(k, projections(row, k) - kProjectionTolerance);
    const int upper = forest.AddNode(k, projections(row, k) + kProjectionTolerance);
    forest.SetChildren(lower, zero_leaf, upper);
    forest.SetChildren(upper, WriteBounds(row, k + 1), zero_leaf);
    return lower;
  }
};

}  // namespace

size_t GetRowLookupBytesPerRow(size_t logit_count) {
  return sizeof(float) * ((4 * (1 + (2 * kProjectionCount))) + logit_count);
}

RowLookup BuildRowLookup(const FeatureLayout& layout, const FeatureView& features,
                         ConstMatrixView logits) {
  const Matrix kernel = MakeProjectionKernel(layout);
  LookupTreeWriter writer{ProjectRows(features, kernel), logits};
  std::vector<size_t> rows(logits.rows);
  std::ranges::iota(rows, 0);
  writer.forest.AddTree(writer.WriteSubtree(rows, 0), 0);

  Network network(layout);
  const Value projections =
      network.Dense("projections", AddColumnsLayer(network, 0), kProjectionCount);
  network.ExposeValue(kLogits, AddTreesLayer(network, projections, logits.columns));
  AlignedVector<float> weights =
      network.parameters().Initialize(0, {{"projections/kernel", kernel}});
  weights.append_range(PackTreeWeights(writer.forest.Finish()));
  return {std::move(network), std::move(weights)};
}

}  // namespace adagrow
