#include "heads/link.h"

#include <algorithm>
#include <cmath>

#include "heads/single_head.h"
#include "kernels/loss.h"

namespace adagrow {

Matrix ApplyInverseLink(const HeadSpec& spec, ConstMatrixView logits) {
  Matrix values = spec.task == Task::kQuantile ? SortQuantiles(logits) : ToMatrix(logits);
  if (HasLogLink(spec)) {
    for (float& value : values.AsSpan()) value = std::exp(std::min(value, 80.F));
  } else if (spec.task == Task::kMulticlass) {
    ComputeSoftmax(logits, values);
  } else if (!IsStandardized(spec.task)) {
    ComputeSigmoid(values.AsSpan(), values.AsSpan());
  }
  for (size_t c = 0; c < values.columns(); ++c) {
    if (!IsNonNegative(spec, c)) continue;
    const float zero = GetLabelScaler(spec, c).Standardize(0);
    for (size_t r = 0; r < values.rows(); ++r) values(r, c) = std::max(values(r, c), zero);
  }
  return values;
}

float ApplyLink(const HeadSpec& spec, double value) {
  if (IsStandardized(spec.task) && !spec.has_log_link) return static_cast<float>(value);
  const double log_value = std::log(std::max(value, 1e-30));
  if (HasLogLink(spec) || spec.task == Task::kMulticlass) return static_cast<float>(log_value);
  return static_cast<float>(log_value - std::log(std::max(1 - value, 1e-16)));
}

}  // namespace adagrow
