#include "trees/tree_layers.h"

#include <cmath>

#include "nn/layer_kinds.h"
#include "support/parse_enum.h"

namespace adagrow {
namespace {

constexpr size_t kLinkParameterCount = 2;

class ColumnsLayer final : public Layer {
 public:
  explicit ColumnsLayer(const LayerContext& context)
      : target_encoding_count_(CountAt(context.settings, kTargetEncodingCountSetting)),
        output_width_(context.layout.numeric_feature_count + context.layout.cardinalities.size() +
                      target_encoding_count_) {
    if (target_encoding_count_ > context.layout.target_encoding_count) {
      ThrowInputError(
          "columns layer: setting '{}' is {}; expected at most {}, the number of target encodings",
          kTargetEncodingCountSetting, target_encoding_count_,
          context.layout.target_encoding_count);
    }
  }

  [[nodiscard]] size_t outputs() const override { return output_width_; }

  void Forward(const Pass& pass, MatrixView out) const override {
    const FeatureView& features = pass.features;
    for (size_t r = 0; r < out.rows; ++r) {
      float* next = std::ranges::copy(features.numeric.GetRow(r), &out(r, 0)).out;
      for (const int32_t code : features.categorical.GetRow(r)) *next++ = static_cast<float>(code);
      std::ranges::copy(features.target_encodings.GetRow(r).first(target_encoding_count_), next);
    }
  }
  void Backward(const Pass& /*pass*/, MatrixView /*out_gradient*/,
                std::span<const MatrixView> /*in_gradients*/) const override {}

 private:
  size_t target_encoding_count_;
  size_t output_width_;
};

class TreesLayer final : public Layer {
 public:
  explicit TreesLayer(const LayerContext& context)
      : output_width_(CountAt(context.settings, "outputs")),
        link_(ParseEnum<TreeLink>(TextAt(context.settings, "link"))),
        offset_(context.parameters.AddVariableLengthParameter("forest")) {
    if (context.input_widths.size() != 1)
      ThrowInputError("trees layer: expected 1 input; got {}", context.input_widths.size());
    column_count_ = context.input_widths[0];
  }

  [[nodiscard]] size_t outputs() const override { return output_width_; }
  [[nodiscard]] size_t GetScratchSize(size_t row_count) const override {
    return GetTransposedBufferSize(row_count, column_count_);
  }
  [[nodiscard]] StoredTrees GetView(std::span<const float> weights) const {
    const std::span<const float> layer_weights = weights.subspan(offset_);
    return {{layer_weights.subspan(kLinkParameterCount), output_width_},
            link_,
            {layer_weights[0], layer_weights[1]}};
  }
  void ValidateWeights(std::span<const float> weights) const override {
    ValidateForest(weights.subspan(std::min(weights.size(), offset_ + kLinkParameterCount)),
                   column_count_, output_width_);
  }

  void Forward(const Pass& pass, MatrixView out) const override {
    if (pass.weights.size() == offset_) {
      std::ranges::fill(out.AsSpan(), 0.F);
      return;
    }
    const StoredTrees trees = GetView(pass.weights);
    const MatrixView transposed_input = MakeTransposedView(out.rows, column_count_, pass.scratch);
    Transpose(pass.inputs[0], transposed_input);
    PredictTransposed(trees.forest, transposed_input, out);
    ApplyLink(link_, trees.link_parameters, out.AsSpan());
  }
  void Backward(const Pass& /*pass*/, MatrixView /*out_gradient*/,
                std::span<const MatrixView> /*in_gradients*/) const override {}

 private:
  size_t output_width_;
  TreeLink link_;
  size_t offset_;
  size_t column_count_ = 0;
};

}  // namespace

void ApplyLink(TreeLink link, LinkParameters link_parameters, std::span<float> values) {
  if (link == TreeLink::kIdentity) return;
  const auto logit = [&](float p) {
    float power = std::min(p, 1.F);
    for (int i = 0; i < 4; ++i) power *= power;
    return std::log(std::max(p, 0.F) + link_parameters.smoothing) +
           (link_parameters.sharpness * power);
  };
  for (float& p : values) p = link == TreeLink::kLog ? logit(p) : logit(p) - logit(1 - p);
}

std::vector<float> PackTreeWeights(std::vector<float> flat_forest, LinkParameters link_parameters) {
  flat_forest.insert(flat_forest.begin(), {link_parameters.smoothing, link_parameters.sharpness});
  return flat_forest;
}

StoredTrees GetStoredTrees(const Network::Node& node, std::span<const float> weights) {
  return dynamic_cast<const TreesLayer&>(*node.layer).GetView(weights);
}

LayerKind GetColumnsLayerKind() {
  return {"adagrow.columns",
          [](const LayerContext& context) { return std::make_unique<ColumnsLayer>(context); }};
}

LayerKind GetTreesLayerKind() {
  return {"adagrow.trees",
          [](const LayerContext& context) { return std::make_unique<TreesLayer>(context); }};
}

Value AddColumnsLayer(Network& network, size_t target_encoding_count) {
  return network.Add(kColumnsValueName, GetColumnsLayerKind(), {},
                     {{kTargetEncodingCountSetting, ToIntegerScalar(target_encoding_count)}});
}

Value AddTreesLayer(Network& network, Value columns, size_t output_count, TreeLink link) {
  return network.Add(
      "trees", GetTreesLayerKind(), {columns},
      {{"outputs", ToIntegerScalar(output_count)}, {"link", std::string(GetEnumName(link))}});
}

}  // namespace adagrow
