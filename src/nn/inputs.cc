// Layers that read the input features.

#include "nn/embeddings.h"
#include "nn/layer_kinds.h"
#include "support/parse_enum.h"

namespace adagrow {
namespace {

class InputsLayer final : public Layer {
 public:
  explicit InputsLayer(const LayerContext& context) {
    const Scalars& settings = context.settings;
    FeatureLayout layout = context.layout;
    if (NumberAt(settings, "words") == 0)
      layout.numeric_feature_count -= layout.token_feature_count;
    numeric_feature_count_ = layout.numeric_feature_count;
    Parameters& parameters = context.parameters;
    const auto get_float = [&](const char* name) {
      return static_cast<float>(NumberAt(settings, name));
    };
    const auto embedding = ParseEnum<NumericEmbedding>(TextAt(settings, "embedding"));
    const size_t width = CountAt(settings, "embedding_width");
    const size_t category_width = CountAt(settings, "category_width");
    if (width == 0) ThrowInputError("embedding_width must be at least 1, not 0");
    if (category_width == 0) ThrowInputError("category_width must be at least 1, not 0");
    if (!layout.bin_counts.empty() && embedding == NumericEmbedding::kPeriodic) {
      embeddings_.push_back(
          MakePeriodicEmbedding(parameters, layout, width, get_float("frequency")));
    }
    if (!layout.bin_counts.empty() && embedding == NumericEmbedding::kPiecewiseLinear) {
      embeddings_.push_back(MakePiecewiseLinearEmbedding(parameters, layout, width));
    }
    if (!layout.cardinalities.empty() && !layout.has_sparse_embeddings) {
      embeddings_.push_back(MakeCategoricalEmbedding(parameters, layout, category_width,
                                                     get_float("category_dropout")));
    }
    if (layout.numeric_feature_count > 0) {
      embeddings_.push_back(get_float("scale_numbers") != 0
                                ? MakeScaledEmbedding(parameters, layout)
                                : MakeIdentityEmbedding(layout));
    }
    if (embeddings_.empty()) ThrowInputError("there are 0 input features; expected at least 1");
    for (const auto& part : embeddings_) output_width_ += part->output_width();
  }

  [[nodiscard]] size_t outputs() const override { return output_width_; }

  [[nodiscard]] size_t GetScratchSize(size_t /*row_count*/) const override {
    size_t max_size = 0;
    for (const auto& part : embeddings_) max_size = std::max(max_size, part->GetScratchSize());
    return max_size;
  }

  void Forward(const Pass& pass, MatrixView out) const override {
    for (size_t offset = 0; const auto& part : embeddings_) {
      part->Forward(pass, SelectFeatures(pass), out.SliceColumns(offset, part->output_width()));
      offset += part->output_width();
    }
  }

  void Backward(const Pass& pass, MatrixView out_gradient,
                std::span<const MatrixView> /*in_gradients*/) const override {
    for (size_t offset = 0; const auto& part : embeddings_) {
      part->Backward(pass, SelectFeatures(pass),
                     out_gradient.SliceColumns(offset, part->output_width()));
      offset += part->output_width();
    }
  }

 private:
  [[nodiscard]] FeatureView SelectFeatures(const Pass& pass) const {
    FeatureView features = pass.features;
    features.numeric = features.numeric.SliceColumns(0, numeric_feature_count_);
    return features;
  }

  std::vector<std::unique_ptr<Embedding>> embeddings_;
  size_t numeric_feature_count_ = 0;
  size_t output_width_ = 0;
};

class PretrainedLayer final : public Layer {
 public:
  explicit PretrainedLayer(const LayerContext& context) {
    const std::span widths = context.layout.pretrained_widths;
    const size_t index = CountAt(context.settings, "index");
    if (index >= widths.size()) {
      ThrowInputError("pretrained model index is {}; expected an index below {}", index,
                      widths.size());
    }
    for (const size_t width : widths.first(index)) column_offset_ += width;
    output_width_ = widths[index];
  }

  [[nodiscard]] size_t outputs() const override { return output_width_; }

  void Forward(const Pass& pass, MatrixView out) const override {
    CopyRows(pass.features.pretrained_logits.SliceColumns(column_offset_, output_width_), out);
  }
  void Backward(const Pass& /*pass*/, MatrixView /*out_gradient*/,
                std::span<const MatrixView> /*in_gradients*/) const override {}

 private:
  size_t column_offset_ = 0;
  size_t output_width_ = 0;
};

}  // namespace

LayerKind MakeInputsLayerKind() {
  return {"adagrow.inputs",
          [](const LayerContext& context) { return std::make_unique<InputsLayer>(context); }};
}

LayerKind MakePretrainedLayerKind() {
  return {"adagrow.pretrained",
          [](const LayerContext& context) { return std::make_unique<PretrainedLayer>(context); }};
}

}  // namespace adagrow
