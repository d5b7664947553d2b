#include "inference/flattened_ensemble.h"

#include <map>
#include <ranges>

#include "ensemble/frozen_graph.h"
#include "ensemble/member_graph.h"
#include "ensemble/mixture_layers.h"
#include "nn/layer_kinds.h"
#include "trees/tree_layers.h"

namespace adagrow {
namespace {

/// Whether `node` computes a bias plus an elementwise multiple of each input, with the same
/// coefficients in all of `member`'s models.
bool IsLinear(const Member& member, const Network::Node& node) {
  if (node.kind == MakeSumLayerKind().name || node.kind == GetMeanKind().name) return true;
  return node.kind == GetWeightedSumKind().name && member.weights.size() == 1 &&
         TextAt(node.settings, "type") != GetEnumName(MixtureWeightType::kMatrix);
}

/// Runs a linear `node` on unit inputs. Row i of the result holds the coefficients of input i, and
/// the last row holds the bias.
Matrix ExtractLinearCoefficients(const Member& member, const Network::Node& node) {
  const size_t input_count = node.inputs.size();
  std::vector<Matrix> unit_inputs(input_count, Matrix(input_count + 1, node.width));
  for (size_t i = 0; i < input_count; ++i)
    std::ranges::fill(unit_inputs[i].AsView().GetRow(i), 1.F);
  const std::vector<ConstMatrixView> inputs(unit_inputs.begin(), unit_inputs.end());
  AlignedVector<float> weights;
  std::vector<float> bias(node.width);
  if (const Parameter* bias_parameter = member.network->parameters().Find(node.name + "/bias")) {
    weights.assign(member.weights.front().begin(), member.weights.front().end());
    std::ranges::swap_ranges(bias_parameter->slot.In<float>(weights).AsSpan(), bias);
  }
  AlignedVector<float> scratch(node.layer->GetScratchSize(input_count + 1));
  Matrix coefficients(input_count + 1, node.width);
  node.layer->Forward({.inputs = inputs, .weights = weights, .scratch = scratch}, coefficients);
  std::ranges::copy(bias, &coefficients(input_count, 0));
  return coefficients;
}

bool IsPlainTreeLayer(const Network& network, const Network::Node& node) {
  return node.kind == GetTreesLayerKind().name &&
         network.nodes()[node.inputs.front()].kind == GetColumnsLayerKind().name;
}

/// Computes `sums += a ⊙ b`.
void AddProducts(std::span<const float> a, std::span<const float> b, std::vector<float>& sums) {
  sums.resize(a.size());
  for (size_t c = 0; c < a.size(); ++c) sums[c] += a[c] * b[c];
}

}  // namespace

FlattenedEnsemble::FlattenedEnsemble(const std::shared_ptr<const Member>& mixture) {
  const MemberOutput logits(mixture);
  const std::vector<float> ones(logits.width(), 1);
  bias.resize(ones.size());
  std::map<MemberOutput::Key, std::vector<float>> pending_factors = {{logits.key(), ones}};
  const Members members = CollectWithAncestors({mixture});
  for (const auto& member : std::views::reverse(members)) {  // Reverse topological order.
    const std::vector<Network::Node>& nodes = member->network->nodes();
    const std::vector<MemberOutput> links = GetLinkedOutputs(*member);
    for (size_t i = nodes.size(), link_index = links.size(); i-- > 0;) {
      const Network::Node& node = nodes[i];
      link_index -= node.layer ? 0 : 1;
      const std::vector<float>& factors = pending_factors[{member.get(), i}];
      if (std::ranges::count(factors, 0.F) == std::ssize(factors)) continue;
      if (!node.layer) {
        AddProducts(factors, ones, pending_factors[links[link_index].key()]);
      } else if (IsLinear(*member, node)) {
        const Matrix coefficients = ExtractLinearCoefficients(*member, node);
        for (size_t k = 0; k < node.inputs.size(); ++k)
          AddProducts(factors, coefficients.AsView().GetRow(k),
                      pending_factors[{member.get(), node.inputs[k]}]);
        AddProducts(factors, coefficients.AsView().GetRow(node.inputs.size()), bias);
      } else {
        (IsPlainTreeLayer(*member->network, node) ? tree_terms : other_terms)
            .emplace_back(member, i, factors);
      }
    }
  }
}

}  // namespace adagrow
