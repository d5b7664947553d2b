// The loss of a weighted sum of logits, and its derivatives with respect to the weights.
#pragma once

#include <span>
#include <vector>

#include "adagrow/head.h"

namespace adagrow {

struct TaylorExpansion {
  double loss = 0;
  std::vector<double> gradient;
  Array2D<double> hessian;
};

/// The mean loss of `base + Σ weight_j (member_j - center)`. Processes rows in cache-sized blocks.
class MixtureLoss {
 public:
  /// `base` may have a stride of 0. The viewed arrays must outlive this object.
  MixtureLoss(Head head, Targets targets, ConstMatrixView base,
              std::vector<ConstMatrixView> member_logits, std::span<const float> center);

  [[nodiscard]] TaylorExpansion ComputeExpansion(std::span<const double> weights);

 private:
  void AccumulateBlock(std::span<const double> weights, size_t first_row, size_t row_count,
                       TaylorExpansion& sums);

  Head head_;
  Targets targets_;
  ConstMatrixView base_;
  std::vector<ConstMatrixView> member_logits_;
  double total_weight_;
  Matrix center_;
  Matrix logits_;
  Matrix logit_gradients_;
  std::vector<Matrix> directions_;
  std::vector<Matrix> hessian_products_;
};

}  // namespace adagrow
