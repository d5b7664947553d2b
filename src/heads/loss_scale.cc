#include "heads/loss_scale.h"

#include <cmath>

#include "heads/link.h"
#include "heads/metrics.h"
#include "heads/single_head.h"

namespace adagrow {
namespace {

/// Returns Σ gradient² / Σ Hessian of the loss of the best constant prediction.
double ComputeDispersion(const HeadSpec& spec, Targets targets) {
  double squared_gradients = 0;
  double hessians = 0;
  for (size_t c = 0; c < spec.dimension; ++c) {
    double total_weight = 0;
    double total = 0;
    for (size_t r = 0; r < targets.row_count(); ++r) {
      const double weight = GetTargetWeight(targets, r, c);
      total_weight += weight;
      total += weight * GetTargetValue(spec, targets, r, c);
    }
    const double mean = DivideOrZero(total, total_weight);
    hessians += spec.task == Task::kPoisson ? total : total * (1 - mean);
    for (size_t r = 0; r < targets.row_count(); ++r) {
      const double gradient =
          GetTargetWeight(targets, r, c) * (mean - GetTargetValue(spec, targets, r, c));
      squared_gradients += gradient * gradient;
    }
  }
  return DivideOrZero(squared_gradients, hessians);
}

}  // namespace

Head ScaleToUnitDispersion(const Head& head, Targets targets) {
  constexpr double kTolerance = 4;
  std::vector<HeadSpec> specs;
  for (const HeadPart& part : head.parts()) {
    HeadSpec& spec = specs.emplace_back(part.spec);
    spec.name = std::to_string(specs.size());  // Only a multi-head may have head weights.
    if (IsStandardized(spec.task) || !HasBuiltInLink(spec) || spec.soft_labels) continue;
    const double dispersion = ComputeDispersion(spec, part.Slice(targets));
    if (dispersion > kTolerance || (dispersion > 0 && dispersion < 1 / kTolerance))
      spec.head_weight /= std::max(dispersion, 1e-30);
  }
  return Head(std::move(specs));
}

double ComputeMinLoss(const Head& head, Targets targets) {
  double total = 0;
  for (const HeadPart& part : head.parts()) {
    HeadSpec spec = part.spec;
    if ((spec.task != Task::kPoisson && spec.task != Task::kLogistic) || spec.loss_fn) continue;
    const Targets part_targets = part.Slice(targets);
    Matrix logits = ToMatrix(part_targets.labels);
    for (float& value : logits.AsSpan()) value = ApplyLink(spec, value);
    spec.head_weight = 1;
    total += part.spec.head_weight * Head(spec).ComputeAverageLoss(logits, part_targets);
  }
  return total;
}

}  // namespace adagrow
