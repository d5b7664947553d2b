#include "nn/optimizer.h"

#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "kernels/blas1.h"
#include "kernels/optimizer_update.h"
#include "kernels/sparse.h"
#include "support/memory.h"

namespace adagrow {
namespace {

using enum OptimizerKind;

constexpr size_t kTableBlockRows = 256;

AlignedVector<float> MakeFirstMoment(const OptimizerSpec& spec, std::span<const float> weights) {
  if (spec.kind == kSgd || spec.kind == kAdagrad) return {};
  auto state = MakeHugePageVector<AlignedVector<float>>(weights.size());
  // FTRL derives the weights from this state, so a zero state would erase the initial weights.
  if (spec.kind == kFtrl) Axpby(-std::sqrt(spec.initial_accumulator), weights, 0, state);
  return state;
}

AlignedVector<float> MakeSecondMoment(const OptimizerSpec& spec, size_t size) {
  if (spec.kind == kSgd || spec.kind == kMomentum) return {};
  const bool accumulates = spec.kind == kAdagrad || spec.kind == kFtrl;
  return MakeHugePageVector<AlignedVector<float>>(size, accumulates ? spec.initial_accumulator : 0);
}

AdamStep MakeAdamStep(const OptimizerSpec& spec, uint64_t step) {
  return {.beta1 = spec.beta1,
          .beta2 = spec.beta2,
          .epsilon = spec.epsilon,
          .first_bias_correction = static_cast<float>(1 - std::pow(spec.beta1, step)),
          .second_bias_correction = static_cast<float>(1 - std::pow(spec.beta2, step))};
}

void ApplyOptimizerUpdate(const OptimizerSpec& spec, UpdateArguments update, AdamStep adam) {
  switch (spec.kind) {
    case kSgd:
      UpdateSgd(update);
      break;
    case kMomentum:
      UpdateMomentum(update, spec.beta1);
      break;
    case kAdagrad:
      UpdateAdagrad(update, spec.epsilon);
      break;
    case kAdamW:
      adam.decay_factor = 1 - (update.learning_rate * std::exchange(update.l2, 0));
      [[fallthrough]];
    case kAdam:
      UpdateAdam(update, adam);
      break;
    case kFtrl:
      UpdateFtrl(update, spec.l1);
      break;
  }
}

}  // namespace

float ComputeScheduleFactor(Schedule schedule, double warmup, double progress) {
  if (progress < warmup) return static_cast<float>(progress / warmup);
  const double t = (progress - warmup) / (1 - warmup);
  switch (schedule) {
    case Schedule::kLinear:
      return static_cast<float>(1 - t);
    case Schedule::kCosine:
      return static_cast<float>((1 + std::cos(std::numbers::pi * t)) / 2);
    case Schedule::kExponential:
      return static_cast<float>(std::pow(0.01, t));
    case Schedule::kConstant:
      break;
  }
  return 1;
}

Optimizer::Optimizer(const OptimizerSpec& spec, const Parameters& parameters,
                     std::span<const float> initial_weights)
    : spec_(spec),
      first_moment_(MakeFirstMoment(spec, initial_weights.first(parameters.dense_size()))),
      second_moment_(MakeSecondMoment(spec, parameters.dense_size())) {
  for (const Parameter& parameter : parameters.all()) {
    if (parameter.collect_rows) continue;
    if (ranges_.empty() || ranges_.back().rate_factor != parameter.rate_factor ||
        ranges_.back().decay_factor != parameter.decay_factor ||
        ranges_.back().epsilon != parameter.epsilon) {
      ranges_.push_back({parameter.slot.offset, 0, parameter.rate_factor, parameter.decay_factor,
                         parameter.epsilon});
    }
    const Slot& slot = parameter.slot;
    ranges_.back().size = slot.offset + (slot.rows * slot.columns) - ranges_.back().offset;
  }
}

void Optimizer::Step(std::span<float> weights, std::span<const float> gradient, float rate_factor,
                     uint64_t step) {
  AdamStep adam = MakeAdamStep(spec_, step);
  for (const ParameterRange& range : ranges_) {
    const auto slice = [&](std::span<float> state) {
      return state.empty() ? state : state.subspan(range.offset, range.size);
    };
    adam.epsilon = spec_.epsilon + range.epsilon;
    ApplyOptimizerUpdate(spec_,
                         {.weights = slice(weights),
                          .gradient = gradient.subspan(range.offset, range.size),
                          .first_moment = slice(first_moment_),
                          .second_moment = slice(second_moment_),
                          .learning_rate = spec_.learning_rate * rate_factor * range.rate_factor,
                          .l2 = spec_.weight_decay * range.decay_factor},
                         adam);
  }
}

TableOptimizer::TableOptimizer(const OptimizerSpec& spec, const Parameter& parameter,
                               ConstMatrixView initial_weights)
    : spec_(spec),
      first_moment_(MakeFirstMoment(spec, initial_weights.AsSpan())),
      second_moment_(MakeSecondMoment(spec, initial_weights.AsSpan().size())),
      packed_rows_(3 * kTableBlockRows, initial_weights.columns) {
  spec_.learning_rate *= parameter.rate_factor;
  spec_.weight_decay *= parameter.decay_factor;
  if (spec.kind == kAdam || spec.kind == kAdamW) spec_.epsilon += parameter.epsilon;
}

void TableOptimizer::StepAllRows(MatrixView table, ConstMatrixView gradient, float rate_factor,
                                 uint64_t step) {
  ApplyOptimizerUpdate(spec_,
                       {.weights = table.AsSpan(),
                        .gradient = gradient.AsSpan(),
                        .first_moment = first_moment_,
                        .second_moment = second_moment_,
                        .learning_rate = spec_.learning_rate * rate_factor,
                        .l2 = spec_.weight_decay},
                       MakeAdamStep(spec_, step));
}

void TableOptimizer::Step(MatrixView table, std::span<const uint32_t> rows,
                          ConstMatrixView gradient, float rate_factor, uint64_t step) {
  const auto view_as_table = [&](AlignedVector<float>& state) {
    return MatrixView{state.data(), state.empty() ? 0 : table.rows, table.columns};
  };
  const std::array arrays = {table, view_as_table(first_moment_), view_as_table(second_moment_)};
  const AdamStep adam = MakeAdamStep(spec_, step);
  for (size_t offset = 0; offset < rows.size(); offset += kTableBlockRows) {
    const auto block = rows.subspan(offset, std::min(kTableBlockRows, rows.size() - offset));
    const auto packed = [&](size_t i) {
      return packed_rows_.AsView().SliceRows(i * kTableBlockRows, block.size());
    };
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (!arrays[i].empty()) PackRows(arrays[i], block, packed(i));
    }
    ApplyOptimizerUpdate(spec_,
                         {.weights = packed(0).AsSpan(),
                          .gradient = gradient.SliceRows(offset, block.size()).AsSpan(),
                          .first_moment = packed(1).AsSpan(),
                          .second_moment = packed(2).AsSpan(),
                          .learning_rate = spec_.learning_rate * rate_factor,
                          .l2 = spec_.weight_decay},
                         adam);
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (!arrays[i].empty()) UnpackRows(packed(i), block, arrays[i]);
    }
  }
}

}  // namespace adagrow
