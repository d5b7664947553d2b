#include "ensemble/mixture_loss.h"

#include <algorithm>

#include "kernels/blas1.h"

namespace adagrow {
namespace {

constexpr size_t kMixtureBlockValues = 4096;

}  // namespace

MixtureLoss::MixtureLoss(Head head, Targets targets, ConstMatrixView base,
                         std::vector<ConstMatrixView> member_logits, std::span<const float> center)
    : head_(std::move(head)),
      targets_(targets),
      base_(base),
      member_logits_(std::move(member_logits)),
      total_weight_(head_.ComputeTotalWeight(targets)),
      center_(std::max<size_t>(1, kMixtureBlockValues / center.size()), center.size()),
      logits_(center_),
      logit_gradients_(center_),
      directions_(member_logits_.size(), center_),
      hessian_products_(member_logits_.size(), center_) {
  FillRows(center, center_);
}

TaylorExpansion MixtureLoss::ComputeExpansion(std::span<const double> weights) {
  TaylorExpansion sums{.gradient = std::vector<double>(weights.size()),
                       .hessian = Array2D<double>(weights.size(), weights.size())};
  const size_t row_count = targets_.row_count();
  for (size_t first_row = 0; first_row < row_count; first_row += center_.rows())
    AccumulateBlock(weights, first_row, std::min(center_.rows(), row_count - first_row), sums);
  return sums;
}

void MixtureLoss::AccumulateBlock(std::span<const double> weights, size_t first_row,
                                  size_t row_count, TaylorExpansion& sums) {
  const Targets targets = targets_.SliceRows(first_row, row_count);
  const MatrixView logits = logits_.AsView().SliceRows(0, row_count);
  const MatrixView logit_gradients = logit_gradients_.AsView().SliceRows(0, row_count);
  CopyRows(base_.SliceRows(first_row, row_count), logits);
  std::vector<ConstMatrixView> directions;
  std::vector<MatrixView> hessian_products;
  for (size_t j = 0; j < member_logits_.size(); ++j) {
    directions_[j] = center_;
    const MatrixView direction = directions_[j].AsView().SliceRows(0, row_count);
    Axpby(1, member_logits_[j].SliceRows(first_row, row_count).AsSpan(), -1, direction.AsSpan());
    Axpby(static_cast<float>(weights[j]), direction.AsSpan(), 1, logits.AsSpan());
    directions.emplace_back(direction);
    hessian_products.push_back(hessian_products_[j].AsView().SliceRows(0, row_count));
  }
  sums.loss += head_.ComputeLossSum(logits, targets, logit_gradients) / total_weight_;
  head_.ComputeHessianVectorProducts(logits, targets, directions, hessian_products);
  for (size_t i = 0; i < member_logits_.size(); ++i) {
    sums.gradient[i] +=
        ComputeDotProduct(logit_gradients.AsSpan(), directions[i].AsSpan()) / total_weight_;
    for (size_t j = 0; j <= i; ++j) {
      sums.hessian(i, j) +=
          ComputeDotProduct(hessian_products[i].AsSpan(), directions[j].AsSpan()) / total_weight_;
      sums.hessian(j, i) = sums.hessian(i, j);
    }
  }
}

}  // namespace adagrow
