#include "nn/network_runner.h"

#include "kernels/blas1.h"
#include "kernels/random.h"
#include "support/alignment.h"

namespace adagrow {

NetworkRunner::NetworkRunner(const Network& network, size_t max_batch_size,
                             std::optional<Value> target)
    : network_(network), target_(target ? target->node : kNone) {
  const std::optional<Value> logits = network.FindValue(kLogits);
  for (const Network::Node& node : network.nodes()) {
    // Input layers have arbitrary widths, and matrix products are faster on aligned rows, so their
    // rows are padded. The logits are not, because heads need no padding.
    const bool padded = node.inputs.empty() && (!logits || logits->node != stages_.size());
    Stage& stage = stages_.emplace_back();
    if (!node.layer) continue;
    stage.storage =
        Matrix(max_batch_size, padded ? RoundUp(node.width, kCacheLineFloats) : node.width);
    stage.scratch.resize(node.layer->GetScratchSize(max_batch_size));
    stage.inputs.resize(node.inputs.size());
  }
  if (target) PlanBackward();
}

void NetworkRunner::PlanBackward() {
  std::vector<size_t> free_buffers;
  const auto acquire_buffer = [&](size_t node) {
    if (free_buffers.empty()) {
      free_buffers.push_back(gradient_buffers_.size());
      gradient_buffers_.emplace_back();
    }
    const size_t buffer = free_buffers.back();
    free_buffers.pop_back();
    gradient_buffers_[buffer].resize(
        std::max(gradient_buffers_[buffer].size(), stages_[node].storage.AsSpan().size()));
    return buffer;
  };
  stages_[target_].gradient_buffer = acquire_buffer(target_);
  for (size_t i = target_ + 1; i-- > 0;) {
    Stage& stage = stages_[i];
    if (stage.gradient_buffer == kNone) continue;
    std::vector<size_t> released_buffers = {stage.gradient_buffer};
    for (const size_t input : network_.nodes()[i].inputs) {
      const size_t buffer =
          network_.nodes()[input].requires_gradient ? acquire_buffer(input) : kNone;
      stage.input_buffers.push_back(buffer);
      if (stages_[input].gradient_buffer == kNone) {
        stages_[input].gradient_buffer = buffer;
      } else {
        released_buffers.push_back(buffer);
      }
    }
    stage.input_gradients.resize(stage.input_buffers.size());
    free_buffers.insert(free_buffers.end(), released_buffers.begin(), released_buffers.end());
  }
}

Pass NetworkRunner::MakePass(size_t node) {
  Pass pass = pass_;
  pass.inputs = stages_[node].inputs;
  pass.scratch = stages_[node].scratch;
  pass.seed = DeriveSeed(pass_.seed, node);
  return pass;
}

MatrixView NetworkRunner::GetGradientView(size_t buffer, size_t node) {
  if (buffer == kNone) return {};
  const ConstMatrixView values = stages_[node].values;
  return {gradient_buffers_[buffer].data(), values.rows, values.columns, values.stride};
}

void NetworkRunner::Forward(std::span<const float> weights, const FeatureView& features,
                            std::span<const ConstMatrixView> links,
                            std::optional<uint64_t> training_seed) {
  pass_ = {.features = features,
           .weights = weights,
           .training = training_seed.has_value(),
           .seed = training_seed.value_or(0)};
  for (size_t i = 0, link = 0; i < stages_.size(); ++i) {
    const Network::Node& node = network_.nodes()[i];
    Stage& stage = stages_[i];
    if (!node.layer) {
      stage.values = links[link++];
      continue;
    }
    for (size_t k = 0; k < node.inputs.size(); ++k)
      stage.inputs[k] = stages_[node.inputs[k]].values;
    const MatrixView out =
        stage.storage.AsView().SliceRows(0, features.row_count()).SliceColumns(0, node.width);
    node.layer->Forward(MakePass(i), out);
    stage.values = out;
  }
}

void NetworkRunner::Backward(std::span<float> gradient, std::span<SparseGradient> table_gradients) {
  pass_.table_gradients = table_gradients;
  pass_.gradient = gradient;
  for (size_t i = target_ + 1; i-- > 0;) {
    const Network::Node& node = network_.nodes()[i];
    Stage& stage = stages_[i];
    if (stage.gradient_buffer == kNone || !node.requires_gradient) continue;
    for (size_t k = 0; k < node.inputs.size(); ++k) {
      stage.input_gradients[k] = GetGradientView(stage.input_buffers[k], node.inputs[k]);
    }
    node.layer->Backward(MakePass(i), GetGradientView(stage.gradient_buffer, i),
                         stage.input_gradients);
    for (size_t k = 0; k < node.inputs.size(); ++k) {
      const size_t accumulator = stages_[node.inputs[k]].gradient_buffer;
      if (stage.input_buffers[k] == accumulator) continue;
      AddScaledMatrix(1, stage.input_gradients[k], GetGradientView(accumulator, node.inputs[k]));
    }
  }
}

}  // namespace adagrow
