// Allocation, validation and initialization of a network's parameters.
#include <utility>

#include "adagrow/layer.h"
#include "kernels/random.h"
#include "support/alignment.h"
#include "support/memory.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {

Slot Parameters::Add(size_t row_count, size_t column_count, Parameter parameter) {
  parameter.name = scope_ + parameter.name;
  if (Find(parameter.name) != nullptr)
    ThrowInputError("duplicate parameter name {}", Quote(parameter.name));
  if (!parameters_.empty() && parameters_.back().is_variable_length) {
    ThrowInputError("cannot add parameter {}: the variable-length parameter {} must be the last",
                    Quote(parameter.name), Quote(parameters_.back().name));
  }
  if (parameter.is_variable_length && !table_indices_.empty()) {
    ThrowInputError(
        "cannot add the variable-length parameter {}: a fitter cannot train the sparse table {}",
        Quote(parameter.name), Quote(parameters_[table_indices_.front()].name));
  }
  if (static_cast<double>(row_count) * static_cast<double>(column_count) > 0x1p40) {
    ThrowInputError("parameter {} would have shape [{}, {}]; expected at most 2^40 weights",
                    Quote(parameter.name), row_count, column_count);
  }
  const size_t size = RoundUp(row_count * column_count, kCacheLineFloats);
  if (parameter.collect_rows) {
    table_indices_.push_back(parameters_.size());
    parameter.slot = {table_size_ += size, row_count, column_count, true};
  } else {
    parameter.slot = {std::exchange(dense_size_, dense_size_ + size), row_count, column_count};
  }
  return parameters_.emplace_back(std::move(parameter)).slot;
}

size_t Parameters::AddVariableLengthParameter(const std::string& name) {
  return Add(0, 0, {.name = name, .is_variable_length = true}).offset;
}

const Parameter* Parameters::Find(const std::string& name) const {
  const auto found = std::ranges::find(parameters_, name, &Parameter::name);
  return found == parameters_.end() ? nullptr : &*found;
}

void Parameters::ValidateWeights(const Weights& initial_weights) const {
  for (const auto& [name, values] : initial_weights) {
    const Parameter* parameter = Find(name);
    if (parameter == nullptr)
      ThrowInputError("initial weights name the unknown parameter {}", Quote(name));
    const Slot& slot = parameter->slot;
    if (values.rows() != slot.rows || values.columns() != slot.columns) {
      ThrowInputError("the initial value of parameter {} has shape [{}, {}]; expected [{}, {}]",
                      Quote(name), values.rows(), values.columns(), slot.rows, slot.columns);
    }
  }
}

AlignedVector<float> Parameters::Initialize(uint64_t seed, const Weights& initial_weights) const {
  ValidateWeights(initial_weights);
  auto weights = MakeHugePageVector<AlignedVector<float>>(size());
  Random random(seed);
  for (const Parameter& parameter : parameters_) {
    const auto [constant, uniform, normal, truncated] = parameter.initializer;
    for (float& weight : parameter.slot.In<float>(weights).AsSpan()) {
      weight = constant;
      if (uniform > 0) weight += random.SampleSymmetricUniform(uniform);
      if (normal > 0) weight += normal * random.SampleNormal();
      if (truncated > 0) weight += truncated * random.SampleTruncatedNormal();
    }
  }
  for (const auto& [name, values] : initial_weights)
    CopyRows(values, Find(name)->slot.In<float>(weights));
  return weights;
}

}  // namespace adagrow
