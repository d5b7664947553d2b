#include "ensemble/quadratic_solver.h"

#include <algorithm>
#include <numeric>

namespace adagrow {
namespace {

/// Returns the unconstrained minimizer over the variables at `free_indices`, with the others fixed
/// at zero. Gauss-Jordan elimination needs no pivoting on a positive definite matrix.
std::vector<double> SolveUnconstrained(const Array2D<double>& hessian,
                                       std::span<const double> linear,
                                       const std::vector<size_t>& free_indices) {
  const size_t n = free_indices.size();
  Array2D<double> system(n, n + 1);
  for (size_t i = 0; i < n; ++i) {
    for (size_t j = 0; j < n; ++j) system(i, j) = hessian(free_indices[i], free_indices[j]);
    system(i, n) = -linear[free_indices[i]];
  }
  for (size_t pivot = 0; pivot < n; ++pivot) {
    for (size_t i = 0; i < n; ++i) {
      const double factor = i == pivot ? 0 : system(i, pivot) / system(pivot, pivot);
      for (size_t j = pivot; j <= n; ++j) system(i, j) -= factor * system(pivot, j);
    }
  }
  std::vector<double> x(linear.size());
  for (size_t i = 0; i < n; ++i) x[free_indices[i]] = system(i, n) / system(i, i);
  return x;
}

/// Moves `x` to the minimizer over `free_indices`, and removes each variable that reaches zero.
void MinimizeOverFreeSet(const Array2D<double>& hessian, std::span<const double> linear,
                         std::vector<size_t>& free_indices, std::vector<double>& x) {
  while (true) {
    const std::vector<double> target = SolveUnconstrained(hessian, linear, free_indices);
    double step_size = 1;
    size_t blocking_index = x.size();
    for (const size_t i : free_indices) {
      if (target[i] < 0 && x[i] / (x[i] - target[i]) < step_size) {
        step_size = x[i] / (x[i] - target[i]);
        blocking_index = i;
      }
    }
    for (const size_t i : free_indices)
      x[i] = std::max(0.0, x[i] + (step_size * (target[i] - x[i])));
    if (blocking_index == x.size()) return;
    x[blocking_index] = 0;
    std::erase(free_indices, blocking_index);
  }
}

}  // namespace

std::vector<double> MinimizeNonNegative(const Array2D<double>& hessian,
                                        std::span<const double> linear) {
  const size_t n = linear.size();
  std::vector<double> x(n);
  std::vector<size_t> free_indices;
  // The iteration limit only guards against cycling caused by rounding errors.
  for (size_t iteration = 0; iteration < 4 * n; ++iteration) {
    double min_gradient = 0;
    size_t entering_index = n;
    for (size_t i = 0; i < n; ++i) {
      const double gradient = std::inner_product(x.begin(), x.end(), &hessian(i, 0), linear[i]);
      if (gradient < min_gradient && !std::ranges::contains(free_indices, i)) {
        min_gradient = gradient;
        entering_index = i;
      }
    }
    if (entering_index == n) break;
    free_indices.push_back(entering_index);
    MinimizeOverFreeSet(hessian, linear, free_indices, x);
  }
  return x;
}

std::vector<double> MinimizeUnconstrained(const Array2D<double>& hessian,
                                          std::span<const double> linear) {
  std::vector<size_t> indices(linear.size());
  std::ranges::iota(indices, 0);
  return SolveUnconstrained(hessian, linear, indices);
}

}  // namespace adagrow
