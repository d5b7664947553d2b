#include "onnx/layers.h"

#include <numbers>

#include "ensemble/mixture_layers.h"
#include "kernels/embedding.h"
#include "nn/layer_kinds.h"
#include "onnx/trees.h"
#include "support/parse_enum.h"
#include "support/text.h"

namespace adagrow {
namespace {

/// A layer of `member`, with the weights of one of its fold models.
struct BoundLayer {
  const Member& member;
  size_t model_index;
  const Network::Node& node;

  [[nodiscard]] std::span<const float> weights() const { return member.weights[model_index]; }
  /// Returns the layer's parameter `name`, or an empty view if it has none.
  [[nodiscard]] ConstMatrixView operator[](const std::string& name) const {
    const Parameter* parameter = member.network->parameters().Find(node.name + "/" + name);
    return parameter != nullptr ? parameter->slot.In(weights()) : ConstMatrixView{};
  }
};

OnnxValue AverageOnnxValues(const std::vector<OnnxValue>& values) {
  if (values.size() == 1) return values.front();
  return ApplyOp("Sum", values) * (1 / static_cast<float>(values.size()));
}

OnnxValue AddOnnxActivation(Activation activation, const OnnxValue& x) {
  switch (activation) {
    case Activation::kIdentity:
      return x;
    case Activation::kRelu:
      return ApplyOp("Relu", {x});
    case Activation::kSelu:
      return ApplyOp("Selu", {x});
    case Activation::kSilu:
      return x * ApplyOp("Sigmoid", {x});
    case Activation::kMish:
      return ApplyOp("Mish", {x});
    case Activation::kTanh:
      return ApplyOp("Tanh", {x});
  }
  return x;
}

/// Translates layers on demand and memoizes the results, so that shared layers are emitted once.
class LayerTranslator {
 public:
  explicit LayerTranslator(const OnnxFeatures& features)
      : features_(features), graph_(*features.reference_input.graph) {}

  /// Returns the mean of `value` over the fold models of `member`.
  OnnxValue TranslateModelMean(const Member& member, Value value) {
    OnnxValue& mean = model_means_[{&member, value.node}];
    if (mean.graph != nullptr) return mean;
    std::vector<OnnxValue> values(member.weights.size());
    for (size_t model_index = 0; model_index < values.size(); ++model_index)
      values[model_index] = TranslateNode(member, model_index, value.node);
    return mean = AverageOnnxValues(values);
  }

 private:
  OnnxValue TranslateNode(const Member& member, size_t model_index, size_t node_index) {
    OnnxValue& value = node_values_[{&member, model_index, node_index}];
    if (value.graph == nullptr)
      value = TranslateLayer({member, model_index, member.network->nodes()[node_index]});
    return value;
  }

  OnnxValue TranslateInput(const BoundLayer& layer, size_t i) {
    return TranslateNode(layer.member, layer.model_index, layer.node.inputs[i]);
  }

  std::vector<OnnxValue> TranslateInputs(const BoundLayer& layer) {
    std::vector<OnnxValue> inputs(layer.node.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = TranslateInput(layer, i);
    return inputs;
  }

  OnnxValue TranslateLayer(const BoundLayer& layer) {
    const std::string& kind = layer.node.kind;
    const Scalars& settings = layer.node.settings;
    if (kind == kLinkKind) return TranslateLink(layer);
    if (kind == MakeInputsLayerKind().name) return TranslateEmbeddings(layer);
    if (kind == GetColumnsLayerKind().name) return TranslateTreeFeatures(layer.node.width);
    if (kind == MakePretrainedLayerKind().name)
      return features_.pretrained_logits.at(CountAt(settings, "index"));
    if (kind == MakeConcatLayerKind().name) return ConcatColumns(TranslateInputs(layer));
    if (kind == MakeSumLayerKind().name) return ApplyOp("Sum", TranslateInputs(layer));
    if (kind == GetMeanKind().name) return AverageOnnxValues(TranslateInputs(layer));
    if (kind == GetWeightedSumKind().name) return TranslateWeightedSum(layer);
    if (kind == GetTreesLayerKind().name)
      return AddOnnxTrees(TranslateInput(layer, 0), GetStoredTrees(layer.node, layer.weights()));
    if (kind == MakeDenseLayerKind().name) {
      return AddOnnxActivation(
          ParseEnum<Activation>(TextAt(settings, "activation")),
          ApplyOp("Gemm", {TranslateInput(layer, 0), graph_.AddConstant(layer["kernel"]),
                           graph_.AddConstant(layer["bias"])}));
    }
    ThrowInputError(
        "layer {} of member {} has kind {}, which has no ONNX equivalent; use adagrow serve",
        Quote(layer.node.name), Quote(layer.member.name), Quote(kind));
  }

  OnnxValue TranslateLink(const BoundLayer& layer) {
    const Network& network = *layer.member.network;
    const auto link = static_cast<size_t>(
        std::ranges::count(network.nodes().data(), &layer.node, kLinkKind, &Network::Node::kind));
    const Member& parent = *layer.member.parents.at(link);
    return TranslateModelMean(parent, parent.RequireValue(network.links()[link].value));
  }

  /// Returns the first `width` tree features. All forests of that width share the tensor.
  OnnxValue TranslateTreeFeatures(size_t width) {
    OnnxValue& cached = tree_features_[width];
    if (cached.graph != nullptr) return cached;
    std::vector<OnnxValue> parts;
    if (features_.layout.numeric_feature_count > 0) parts.push_back(features_.numeric_features);
    for (const OnnxValue& codes : features_.category_codes)
      parts.push_back(Cast(codes, OnnxType::kFloat));
    parts.insert(parts.end(), features_.target_encodings.begin(), features_.target_encodings.end());
    return cached = SliceColumns(ConcatColumns(parts), 0, width);
  }

  OnnxValue TranslateEmbeddings(const BoundLayer& layer) {
    std::vector<OnnxValue> parts;
    const auto add = [&](const OnnxValue& embedded, size_t width) {
      parts.push_back(Reshape(embedded, {-1, static_cast<int64_t>(width)}));
    };
    const size_t binned_count = features_.layout.bin_counts.size();
    if (const ConstMatrixView phases = layer["periodic/phases"]; !phases.empty()) {
      const OnnxValue x =
          Reshape(SliceColumns(features_.numeric_features, 0, binned_count), {0, 0, 1});
      const OnnxValue turns =
          (x * graph_.AddConstant(layer["periodic/frequencies"])) + graph_.AddConstant(phases);
      const OnnxValue angles =
          (turns - ApplyOp("Round", {turns})) * (2 * std::numbers::pi_v<float>);
      add(ApplyOp("Cos", {angles}) * graph_.AddConstant(layer["periodic/amplitudes"]),
          binned_count * phases.columns);
    }
    if (const ConstMatrixView steps = layer["piecewise_linear/steps"]; !steps.empty()) {
      add(Gather(graph_.AddConstant(ComputeKnots(steps)), features_.bin_indices) +
              (features_.bin_fractions * Gather(graph_.AddConstant(steps), features_.bin_indices)),
          binned_count * steps.columns);
    }
    for (size_t c = 0; c < features_.category_codes.size(); ++c) {
      if (const ConstMatrixView table = layer[fmt::format("categories/{}", c)]; !table.empty())
        add(Gather(graph_.AddConstant(table), features_.category_codes[c]), table.columns);
    }
    if (const ConstMatrixView scales = layer["numbers/scales"]; !scales.empty()) {
      parts.push_back(features_.numeric_features * graph_.AddConstant(scales));
    } else if (features_.layout.numeric_feature_count > 0) {
      parts.push_back(features_.numeric_features);
    }
    return ConcatColumns(parts);
  }

  /// Returns the embedding at each bin's lower edge: the prefix sums of each feature's `steps`.
  [[nodiscard]] Matrix ComputeKnots(ConstMatrixView steps) const {
    Matrix knots(steps.rows + 1, steps.columns);
    for (size_t first_bin = 0; const size_t bin_count : features_.layout.bin_counts) {
      ComputePrefixSums(steps.SliceRows(first_bin, bin_count),
                        knots.AsView().SliceRows(first_bin, bin_count + 1));
      first_bin += bin_count;
    }
    return knots;
  }

  /// Translates the mixture layer. Inputs whose weights are all 0 are left out of the graph.
  OnnxValue TranslateWeightedSum(const BoundLayer& layer) {
    const Scalars& settings = layer.node.settings;
    const auto type = ParseEnum<MixtureWeightType>(TextAt(settings, "type"));
    const bool is_matrix = type == MixtureWeightType::kMatrix;
    const size_t head_count = CountAt(settings, "heads");
    std::vector<size_t> head_offsets = {0};
    for (size_t h = 0; h < head_count; ++h)
      head_offsets.push_back(head_offsets.back() + CountAt(settings, fmt::format("head_{}", h)));
    std::vector<OnnxValue> terms = {
        BroadcastToRows(features_.reference_input, layer["bias"].AsSpan())};
    for (size_t i = 0, inputs_per_member = is_matrix ? head_count : 1; i < layer.node.inputs.size();
         ++i) {
      const ConstMatrixView weight =
          layer[FormatWeightName(i / inputs_per_member, i % inputs_per_member)];
      if (std::ranges::all_of(weight.AsSpan(), [](float w) { return w == 0; })) continue;
      Matrix expanded_weight(weight.rows, head_offsets.back());  // One column per logit.
      if (type == MixtureWeightType::kScalar) {
        for (size_t h = 0; h < head_count; ++h)
          std::ranges::fill(expanded_weight.AsSpan().subspan(head_offsets[h]), weight(0, h));
      } else {
        CopyRows(weight, expanded_weight.AsView().SliceColumns(head_offsets[i % inputs_per_member],
                                                               weight.columns));
      }
      terms.push_back(ApplyOp(is_matrix ? "MatMul" : "Mul",
                              {TranslateInput(layer, i), graph_.AddConstant(expanded_weight)}));
    }
    return ApplyOp("Sum", terms);
  }

  const OnnxFeatures& features_;
  OnnxGraph& graph_;
  std::map<std::tuple<const Member*, size_t, size_t>, OnnxValue> node_values_;
  std::map<std::pair<const Member*, size_t>, OnnxValue> model_means_;
  std::map<size_t, OnnxValue> tree_features_;
};

}  // namespace

OnnxValue AddOnnxLogits(const OnnxFeatures& features, const Member& member) {
  return LayerTranslator(features).TranslateModelMean(member, member.RequireValue(kLogits));
}

}  // namespace adagrow
