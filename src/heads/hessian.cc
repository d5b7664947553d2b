// Hessian-vector products of a head's loss, for the ensembler's Newton steps.
#include <algorithm>
#include <cmath>

#include "heads/metrics.h"
#include "heads/single_head.h"
#include "kernels/loss.h"

namespace adagrow {
namespace {

/// Returns a central-difference step that is large enough to span the kinks of a non-smooth loss.
float ChooseSmoothingStep(const HeadSpec& spec, ConstMatrixView logits, Targets targets) {
  if (spec.task != Task::kQuantile) return 0.1F;
  const double error = ComputeWeightedMean(targets, [&](size_t r, size_t /*column*/) {
    return std::abs(logits(r, logits.columns / 2) - targets.labels(r, 0));
  });
  return std::max(static_cast<float>(error / 4), 1e-4F);
}

/// Estimates the Hessian's diagonal by central differences of the gradient, clamped to at least 0.
Matrix EstimateHessianDiagonal(const HeadSpec& spec, ConstMatrixView logits, Targets targets) {
  const float step = ChooseSmoothingStep(spec, logits, targets);
  // Logits of different loss terms do not interact, so they are shifted in the same evaluation.
  const size_t term_count = GetLossTermsPerRow(spec);
  Matrix diagonal(logits.rows, logits.columns);
  Matrix gradient = diagonal;
  for (size_t offset = 0; offset < logits.columns; offset += term_count) {
    for (const float shift : {step, -step}) {
      Matrix shifted_logits = CopyMatrixAs<float>(logits);
      for (size_t r = 0; r < logits.rows; ++r) {
        for (float& logit : shifted_logits.AsView().GetRow(r).subspan(offset, term_count))
          logit += shift;
      }
      ComputeWeightedLoss(spec, shifted_logits, targets, 0.5 / shift, gradient);
      for (size_t r = 0; r < logits.rows; ++r) {
        for (size_t c = offset; c < offset + term_count; ++c) diagonal(r, c) += gradient(r, c);
      }
    }
  }
  for (float& entry : diagonal.AsSpan()) entry = std::max(entry, 0.F);
  return diagonal;
}

/// Returns the diagonal of the Hessian of ComputeWeightedLoss.
Matrix ComputeHessianDiagonal(const HeadSpec& spec, ConstMatrixView logits, Targets targets) {
  if (spec.loss_fn || spec.task == Task::kQuantile)
    return EstimateHessianDiagonal(spec, logits, targets);
  Matrix diagonal = CopyMatrixAs<float>(logits);
  const std::span<float> entries = diagonal.AsSpan();
  if (spec.has_log_link) {
    for (size_t r = 0; r < logits.rows; ++r) {
      const float root_mean = std::exp(std::clamp(logits(r, 0), -60.F, 60.F) / 2);
      diagonal(r, 0) = root_mean + (std::max(targets.labels(r, 0), 0.F) / root_mean);
    }
  } else if (spec.task == Task::kRegression) {
    std::ranges::fill(entries, 2);
  } else if (spec.task == Task::kPoisson) {
    for (float& entry : entries) entry = std::exp(entry);
  } else {
    ComputeSigmoid(entries, entries);
    for (float& entry : entries) entry *= (1 - entry) / static_cast<float>(spec.dimension);
  }
  for (size_t r = 0; r < logits.rows; ++r) {
    for (size_t c = 0; c < logits.columns; ++c) diagonal(r, c) *= targets.weights(r, c);
  }
  return diagonal;
}

void MultiplyByDiagonal(ConstMatrixView diagonal, float scale, ConstMatrixView direction,
                        MatrixView product) {
  // Contiguous matrices are processed as a single row, which vectorizes.
  const bool is_contiguous =
      direction.stride == direction.columns && product.stride == product.columns;
  const size_t length = is_contiguous ? product.rows * product.columns : product.columns;
  for (size_t r = 0; r < (is_contiguous ? 1 : product.rows); ++r) {
    const float* const entries = diagonal.GetRow(r).data();
    std::transform(entries, entries + length, direction.GetRow(r).data(), product.GetRow(r).data(),
                   [&](float entry, float value) { return scale * entry * value; });
  }
}

}  // namespace

void Head::ComputeHessianVectorProducts(ConstMatrixView logits, Targets targets,
                                        std::span<const ConstMatrixView> directions,
                                        std::span<const MatrixView> products) const {
  ValidateHeadShapes(*this, logits, targets);
  for (const HeadPart& part : parts()) {
    const HeadSpec& spec = part.spec;
    const auto scale =
        static_cast<float>(spec.head_weight / static_cast<double>(GetLossTermsPerRow(spec)));
    if (spec.task == Task::kMulticlass && !spec.loss_fn) {
      Matrix probabilities(logits.rows, part.dimension);
      ComputeSoftmax(part.Slice(logits), probabilities);
      Matrix weights = CopyMatrixAs<float>(part.Slice(targets).weights.SliceColumns(0, 1));
      for (float& weight : weights.AsSpan()) weight *= scale;
      for (size_t j = 0; j < directions.size(); ++j) {
        MultiplySoftmaxHessian(probabilities, weights.AsSpan(), part.Slice(directions[j]),
                               part.Slice(products[j]));
      }
      continue;
    }
    const Matrix diagonal = ComputeHessianDiagonal(spec, part.Slice(logits), part.Slice(targets));
    for (size_t j = 0; j < directions.size(); ++j) {
      MultiplyByDiagonal(diagonal, scale, part.Slice(directions[j]), part.Slice(products[j]));
    }
  }
}

}  // namespace adagrow
