// Loss and link functions. Each loss returns Σ weight * loss over the labels. Unless `gradient` is
// empty, it receives `scale` times the derivative of that sum with respect to the logits.
// Any matrix may be a column slice of a wider one.
#pragma once

#include <span>

#include "adagrow/labels.h"
#include "adagrow/matrix.h"

namespace adagrow {

/// (logit - label)²
double ComputeSquaredLoss(ConstMatrixView logits, Targets targets, float scale,
                          MatrixView gradient);

/// Cross-entropy between sigmoid(logit) and a label in [0, 1].
double ComputeLogisticLoss(ConstMatrixView logits, Targets targets, float scale,
                           MatrixView gradient);

/// e^logit - logit * label
double ComputePoissonLoss(ConstMatrixView logits, Targets targets, float scale,
                          MatrixView gradient);

/// The Poisson loss plus Stirling's approximation of ln(label!) for labels greater than 1.
double ComputeFullPoissonLoss(ConstMatrixView logits, Targets targets, float scale,
                              MatrixView gradient);

/// The Tweedie deviance of power 1.5: 4 (√label - √mean)² / √mean, where mean = e^logit.
double ComputeTweedieLoss(ConstMatrixView logits, Targets targets, float scale,
                          MatrixView gradient);

/// With e = label - logit: max(quantile * e, (quantile - 1) * e).
double ComputePinballLoss(ConstMatrixView logits, Targets targets, float quantile, float scale,
                          MatrixView gradient);

/// Cross-entropy between softmax(row of logits) and the class whose index is the label.
double ComputeSoftmaxLoss(ConstMatrixView logits, Targets targets, float scale,
                          MatrixView gradient);

void ComputeSigmoid(std::span<const float> logits, std::span<float> probabilities);

/// Applies softmax to each row of `logits`.
void ComputeSoftmax(ConstMatrixView logits, MatrixView probabilities);

/// Sets each row of `product` to the Hessian of the softmax loss times that row of `direction`:
/// weight * p ⊙ (d - p·d).
void MultiplySoftmaxHessian(ConstMatrixView probabilities, std::span<const float> weights,
                            ConstMatrixView direction, MatrixView product);

}  // namespace adagrow
