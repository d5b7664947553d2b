// Exact Shapley values of boosted trees (Lundberg's path-dependent TreeSHAP). At a split on an
// absent column, both children are weighted by their fractions of the training rows.
#pragma once

#include <vector>

#include "trees/flat_forest.h"

namespace adagrow {

/// A leaf's contribution to a column's Shapley value is an integral over t in [0, 1] of a product
/// with one factor for each other column on the leaf's path. Gauss-Legendre quadrature evaluates it
/// exactly, and lets one depth-first traversal of a tree process all leaves.
class TreeShap {
 public:
  /// Whether `forest` has left fractions, scalar leaves and a depth of at most 512.
  [[nodiscard]] static bool CanExplain(const ForestView& forest);

  /// The array that `forest` refers to must outlive this object.
  explicit TreeShap(const ForestView& forest);

  /// For each output, the bias plus the trees' mean over the training rows.
  [[nodiscard]] const std::vector<double>& expected_values() const { return expected_values_; }

  /// Adds to `out(o, c)` `factors[o]` times the contribution of column c of `row` to output o.
  void AddContributions(std::span<const float> row, std::span<const float> factors,
                        Array2DView<double> out) const;

 private:
  struct QuadratureRule {
    std::vector<double> points;
    std::vector<double> weights;
  };
  class RowTraversal;

  ForestView forest_;
  std::vector<double> expected_values_;
  std::vector<size_t> depths_;  ///< One per tree.
  std::vector<QuadratureRule>
      rules_;  ///< Indexed by point count; a rule that no tree uses is empty.
};

}  // namespace adagrow
