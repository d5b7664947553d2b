#include "inference/execution_plan.h"

#include <ranges>
#include <utility>

#include "ensemble/frozen_graph.h"
#include "ensemble/member_graph.h"
#include "ensemble/mixture_layers.h"
#include "kernels/activation.h"
#include "kernels/blas1.h"
#include "kernels/cost_model.h"
#include "kernels/packed_matmul.h"
#include "nn/layer_kinds.h"
#include "support/alignment.h"
#include "support/parse_enum.h"

namespace adagrow {
namespace {

class PackedDense final : public Layer {
 public:
  PackedDense(const Network& network, const Network::Node& node, std::span<const float> weights)
      : kernel_(network.parameters().Find(node.name + "/kernel")->slot.In(weights)),
        bias_(network.parameters().Find(node.name + "/bias")->slot.In(weights).AsSpan()),
        activation_(ParseEnum<Activation>(TextAt(node.settings, "activation"))) {}

  [[nodiscard]] size_t outputs() const override { return kernel_.column_count; }
  void Forward(const Pass& pass, MatrixView out) const override {
    MultiplyMatrices(pass.inputs[0], kernel_, out);
    ApplyActivation(activation_, bias_, out);
  }
  void Backward(const Pass& /*pass*/, MatrixView /*out_gradient*/,
                std::span<const MatrixView> /*in_gradients*/) const override {}

 private:
  PackedMatrix kernel_;
  std::span<const float> bias_;
  Activation activation_;
};

/// Matrix mixture weights: each member has an input and a matrix for each head.
class PackedMixture final : public Layer {
 public:
  PackedMixture(const Network& network, std::span<const float> weights)
      : bias_(network.parameters().Find(kMixtureBias)->slot.In(weights).AsSpan()) {
    for (size_t member_index = 0; !GetWeightParameters(network, member_index).empty();
         ++member_index) {
      for (const Parameter* weight : GetWeightParameters(network, member_index))
        matrices_.emplace_back(weight->slot.In(weights));
    }
  }

  [[nodiscard]] size_t outputs() const override { return bias_.size(); }
  [[nodiscard]] size_t GetScratchSize(size_t row_count) const override {
    return row_count * outputs();
  }
  void Forward(const Pass& pass, MatrixView out) const override {
    FillRows(bias_, out);
    for (size_t i = 0, first_column = 0; i < matrices_.size(); ++i) {
      const MatrixView term{pass.scratch.data(), out.rows, matrices_[i].column_count};
      MultiplyMatrices(pass.inputs[i], matrices_[i], term);
      AddScaledMatrix(1, term, out.SliceColumns(first_column, term.columns));
      first_column = (first_column + term.columns) % out.columns;
    }
  }
  void Backward(const Pass& /*pass*/, MatrixView /*out_gradient*/,
                std::span<const MatrixView> /*in_gradients*/) const override {}

 private:
  std::span<const float> bias_;
  std::vector<PackedMatrix> matrices_;
};

/// Returns `node.layer`, or an equivalent layer with packed weights if it multiplies matrices.
std::shared_ptr<const Layer> PackLayer(const Network& network, const Network::Node& node,
                                       std::span<const float> weights) {
  if (node.kind == MakeDenseLayerKind().name)
    return std::make_shared<PackedDense>(network, node, weights);
  if (node.kind == GetWeightedSumKind().name && node.layer->multiply_add_count() > 0 &&
      node.name + "/bias" == kMixtureBias)
    return std::make_shared<PackedMixture>(network, weights);
  return node.layer;
}

/// Returns the row stride used in training, because layers may rely on its padding.
size_t GetNodeStride(const Network& network, size_t node_index) {
  const Network::Node& node = network.nodes()[node_index];
  const std::optional<Value> logits = network.FindValue(kLogits);
  const bool is_padded = node.inputs.empty() && (!logits || logits->node != node_index);
  return is_padded ? RoundUp(node.width, kCacheLineFloats) : node.width;
}

/// Returns, for each node of `member`, whether it is in `requested` or such a node depends on it.
template <class Map>
std::vector<bool> FindRequiredNodes(const Member& member, const Map& requested) {
  const std::vector<Network::Node>& nodes = member.network->nodes();
  std::vector<bool> is_required(nodes.size());
  for (size_t i = nodes.size(); i-- > 0;) {
    if (!is_required[i] && !requested.contains({&member, i})) continue;
    is_required[i] = true;
    for (const size_t input : nodes[i].inputs) is_required[input] = true;
  }
  return is_required;
}

}  // namespace

ExecutionPlan::ExecutionPlan(std::vector<EnsembleTerm> terms, std::optional<size_t> fold)
    : terms_(std::move(terms)) {
  MeanSlices mean_slices;
  const auto request_mean = [&](const Member* member, size_t node) {
    const size_t width = member->network->GetWidth({node});
    const auto [entry, is_new] =
        mean_slices.try_emplace({member, node}, mean_floats_per_row_, width, width);
    if (is_new) mean_floats_per_row_ += RoundUp(width, kCacheLineFloats);
    return entry->second;
  };
  Members roots;
  for (const EnsembleTerm& term : terms_) {
    term_slices_.push_back(request_mean(term.member.get(), term.node_index));
    roots.push_back(term.member);
  }
  const Members members = CollectWithAncestors(roots);
  for (const auto& member : std::views::reverse(members)) {
    const std::vector<bool> is_required = FindRequiredNodes(*member, mean_slices);
    const std::vector<MemberOutput> links = GetLinkedOutputs(*member);
    for (size_t i = 0, link_index = 0; i < is_required.size(); ++i) {
      if (member->network->nodes()[i].layer) continue;
      if (is_required[i])
        request_mean(links[link_index].member.get(), links[link_index].value.node);
      ++link_index;
    }
  }
  for (const auto& member : members) AddMember(*member, mean_slices, fold);
}

void ExecutionPlan::AddMember(const Member& member, const MeanSlices& mean_slices,
                              std::optional<size_t> fold) {
  const Network& network = *member.network;
  const std::vector<bool> is_required = FindRequiredNodes(member, mean_slices);
  if (!std::ranges::contains(is_required, true)) return;
  const std::vector<MemberOutput> links = GetLinkedOutputs(member);
  const auto models = GetModelWeights(member, fold);
  for (const auto& weights : models) {
    ModelPlan& run = model_plans_.emplace_back(weights, 1 / static_cast<float>(models.size()));
    std::vector<BufferSlice> slices(is_required.size());
    for (size_t i = 0, link_index = 0, next_offset = mean_floats_per_row_; i < is_required.size();
         ++i) {
      const Network::Node& node = network.nodes()[i];
      link_index += node.layer ? 0 : 1;
      if (!is_required[i]) continue;
      if (node.layer) {
        const size_t padded_width = RoundUp(node.width, kCacheLineFloats);
        slices[i] = {std::exchange(next_offset, next_offset + padded_width), node.width,
                     GetNodeStride(network, i)};
        Step& step = run.steps.emplace_back(
            Step{.layer = PackLayer(network, node, weights), .output = slices[i]});
        for (const size_t input : node.inputs) step.inputs.push_back(slices[input]);
        total_floats_per_row_ = std::max(total_floats_per_row_, next_offset);
        scratch_float_count_ = std::max(scratch_float_count_, step.layer->GetScratchSize(kMaxRows));
        cost_flops_ += (2 * static_cast<double>(node.layer->multiply_add_count())) +
                       (0.3 * kFlopPerNanosecond * static_cast<double>(padded_width));
      } else {
        slices[i] = mean_slices.at(links[link_index - 1].key());
      }
      if (const auto mean = mean_slices.find({&member, i}); mean != mean_slices.end())
        run.results.emplace_back(slices[i], mean->second);
    }
  }
}

void ExecutionPlan::AddLogits(const FeatureView& features, Workspace& workspace,
                              MatrixView logits) const {
  const size_t row_count = logits.rows;
  if (workspace.values.size() < total_floats_per_row_ * row_count)
    workspace.values.resize(total_floats_per_row_ * row_count);
  workspace.scratch.resize(scratch_float_count_);
  const auto get_view = [&](const BufferSlice& slice) {
    return MatrixView{workspace.values.data() + (slice.offset * row_count), row_count, slice.width,
                      slice.stride};
  };
  std::fill_n(workspace.values.begin(), mean_floats_per_row_ * row_count, 0.F);
  Pass pass{.features = features, .scratch = workspace.scratch};
  for (const ModelPlan& run : model_plans_) {
    pass.weights = run.weights;
    for (const Step& step : run.steps) {
      workspace.inputs.clear();
      for (const BufferSlice& input : step.inputs) workspace.inputs.emplace_back(get_view(input));
      pass.inputs = workspace.inputs;
      step.layer->Forward(pass, get_view(step.output));
    }
    for (const auto& [model_output, mean] : run.results)
      AddScaledMatrix(run.model_weight, get_view(model_output), get_view(mean));
  }
  for (size_t i = 0; i < terms_.size(); ++i)
    AddScaledColumns(terms_[i].factors, get_view(term_slices_[i]), logits);
}

void AddScaledColumns(std::span<const float> factors, ConstMatrixView source,
                      MatrixView destination) {
  for (size_t r = 0; r < destination.rows; ++r) {
    for (size_t c = 0; c < destination.columns; ++c) destination(r, c) += factors[c] * source(r, c);
  }
}

}  // namespace adagrow
