#include "trees/tree_shap.h"

#include <cmath>
#include <numbers>
#include <utility>

namespace adagrow {
namespace {

constexpr size_t kMaxShapDepth = 512;

/// Returns, for each node, the length of its longest path to a leaf.
std::vector<size_t> ComputeSubtreeDepths(const ForestView& forest) {
  std::vector<size_t> depths(forest.nodes.rows);
  for (size_t t = 0; t < forest.trees.rows; ++t) {
    for (int32_t i = forest.GetRoot(t) < 0 ? 0 : forest.GetNodeEnd(t);
         i-- > std::max(forest.GetRoot(t), 0);) {
      const auto node = static_cast<size_t>(i);
      for (const float child : forest.nodes.GetRow(node).last(2))
        depths[node] =
            std::max(depths[node], 1 + (child < 0 ? 0 : depths[static_cast<size_t>(child)]));
    }
  }
  return depths;
}

double ComputeSubtreeMean(const ForestView& forest, float child) {
  if (child < 0) return forest.leaves(static_cast<size_t>(-1 - child), 0);
  const auto node = static_cast<size_t>(child);
  return std::lerp(ComputeSubtreeMean(forest, forest.nodes(node, 3)),
                   ComputeSubtreeMean(forest, forest.nodes(node, 2)),
                   double{forest.left_fractions[node]});
}

/// Returns point `i` of the `point_count`-point Gauss-Legendre rule on [0, 1] and its weight, by
/// Newton's method on the Legendre polynomial.
std::pair<double, double> ComputeGaussLegendrePoint(size_t i, size_t point_count) {
  const auto n = static_cast<double>(point_count);
  double x = std::cos(std::numbers::pi * (static_cast<double>(i) + 0.75) / (n + 0.5));
  double derivative = 1;
  for (int step = 0; step < 8; ++step) {
    double value = 1;
    double previous_value = 0;
    for (size_t order = 1; order <= point_count; ++order) {
      const auto k = static_cast<double>(order);
      previous_value =
          std::exchange(value, ((((2 * k) - 1) * x * value) - ((k - 1) * previous_value)) / k);
    }
    derivative = n * ((x * value) - previous_value) / ((x * x) - 1);
    x -= value / derivative;
  }
  return {(1 + x) / 2, 1 / ((1 - (x * x)) * derivative * derivative)};
}

/// Returns the point count that exactly integrates a polynomial of degree below `depth`.
size_t GetQuadraturePointCount(size_t depth) { return (depth + 1) / 2; }

}  // namespace

/// Traverses the trees for one row and accumulates its Shapley values.
class TreeShap::RowTraversal {
 public:
  RowTraversal(const ForestView& forest, std::span<const float> row, size_t max_depth)
      : forest_(forest),
        row_(row),
        columns_(row.size()),
        products_(max_depth + 1, GetQuadraturePointCount(max_depth)),
        sums_(products_),
        log_derivatives_(products_) {}

  void Run(int32_t root, const QuadratureRule& rule, double factor, std::span<double> out) {
    points_ = rule.points;
    out_ = out;
    for (size_t q = 0; q < points_.size(); ++q) products_(0, q) = factor * rule.weights[q];
    Visit(static_cast<size_t>(root), 0);
  }

 private:
  /// The combined effect of the splits on one column along the current path. The column's factor in
  /// the path product is zero_fraction * (1 - t) + one_fraction * t.
  struct ColumnState {
    double zero_fraction = 1;  ///< Fraction of the training rows that satisfy these splits.
    double one_fraction = 1;   ///< 1 if the explained row satisfies these splits, else 0.
  };

  /// On entry, row `depth` of `products_` holds the product of the factors above `node`. On return,
  /// that row of `sums_` holds the sum over the subtree's leaves of leaf value times path product.
  void Visit(size_t node, size_t depth) {
    const auto c = static_cast<size_t>(forest_.nodes(node, 0));
    const ColumnState previous = columns_[c];
    const bool goes_right = row_[c] > forest_.nodes(node, 1);
    const size_t point_count = points_.size();
    double* const product = &products_(depth, 0);
    double* const sum = &sums_(depth, 0);
    double* const log_derivative = &log_derivatives_(depth, 0);
    const bool is_repeated_column = previous.zero_fraction != 1;
    for (size_t q = 0; q < point_count; ++q) {
      sum[q] = log_derivative[q] = 0;
      if (!is_repeated_column) continue;
      const double inverse = 1 / (previous.zero_fraction +
                                  ((previous.one_fraction - previous.zero_fraction) * points_[q]));
      product[q] *= inverse;  // The new factor replaces the column's earlier one.
      log_derivative[q] = (previous.one_fraction - previous.zero_fraction) * inverse;
    }
    for (const bool is_right : {false, true}) {
      const double left_fraction = forest_.left_fractions[node];
      const ColumnState current =
          columns_[c] = {previous.zero_fraction * (is_right ? 1 - left_fraction : left_fraction),
                         is_right == goes_right ? previous.one_fraction : 0};
      const double factor_slope = current.one_fraction - current.zero_fraction;
      const float child = forest_.nodes(node, is_right ? 3 : 2);
      double total = 0;
      if (child < 0) {
        const double leaf = forest_.leaves(static_cast<size_t>(-1 - child), 0);
        for (size_t q = 0; q < point_count; ++q) {
          const double subtree_sum =
              leaf * product[q] * (current.zero_fraction + (factor_slope * points_[q]));
          sum[q] += subtree_sum;
          total += (leaf * product[q] * factor_slope) - (subtree_sum * log_derivative[q]);
        }
      } else {
        for (size_t q = 0; q < point_count; ++q)
          products_(depth + 1, q) =
              product[q] * (current.zero_fraction + (factor_slope * points_[q]));
        Visit(static_cast<size_t>(child), depth + 1);
        for (size_t q = 0; q < point_count; ++q) {
          const double subtree_sum = sums_(depth + 1, q);
          sum[q] += subtree_sum;
          total += subtree_sum *
                   ((factor_slope / (current.zero_fraction + (factor_slope * points_[q]))) -
                    log_derivative[q]);
        }
      }
      out_[c] += total;
    }
    columns_[c] = previous;
  }

  const ForestView& forest_;
  std::span<const float> row_;
  std::vector<ColumnState> columns_;
  // These three arrays have shape [depth, quadrature point].
  Array2D<double> products_;
  Array2D<double> sums_;
  Array2D<double> log_derivatives_;
  std::span<const double> points_;
  std::span<double> out_;
};

bool TreeShap::CanExplain(const ForestView& forest) {
  return forest.leaves.columns == 1 && forest.left_fractions.size() == forest.nodes.rows &&
         std::ranges::all_of(ComputeSubtreeDepths(forest),
                             [](size_t depth) { return depth <= kMaxShapDepth; });
}

TreeShap::TreeShap(const ForestView& forest)
    : forest_(forest), expected_values_(forest.bias.begin(), forest.bias.end()) {
  const std::vector<size_t> subtree_depths = ComputeSubtreeDepths(forest);
  for (size_t t = 0; t < forest.trees.rows; ++t) {
    expected_values_[forest.GetFirstOutput(t)] += ComputeSubtreeMean(forest, forest.trees(t, 0));
    depths_.push_back(
        forest.GetRoot(t) < 0 ? 0 : subtree_depths[static_cast<size_t>(forest.GetRoot(t))]);
    const size_t point_count = GetQuadraturePointCount(depths_.back());
    rules_.resize(std::max(rules_.size(), point_count + 1));
    for (QuadratureRule& rule = rules_[point_count]; rule.points.size() < point_count;) {
      const auto [point, weight] = ComputeGaussLegendrePoint(rule.points.size(), point_count);
      rule.points.push_back(point);
      rule.weights.push_back(weight);
    }
  }
}

void TreeShap::AddContributions(std::span<const float> row, std::span<const float> factors,
                                Array2DView<double> out) const {
  RowTraversal traversal(forest_, row, 2 * rules_.size());
  for (size_t t = 0; t < depths_.size(); ++t) {
    const size_t output = forest_.GetFirstOutput(t);
    if (depths_[t] > 0)
      traversal.Run(forest_.GetRoot(t), rules_[GetQuadraturePointCount(depths_[t])],
                    factors[output], out.GetRow(output));
  }
}

}  // namespace adagrow
