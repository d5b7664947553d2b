#include "ensemble/mixture_layers.h"

#include <cmath>
#include <numeric>

#include "ensemble/member_graph.h"
#include "kernels/blas1.h"
#include "kernels/embedding.h"
#include "kernels/matmul.h"
#include "support/parse_enum.h"

namespace adagrow {
namespace {

using enum MixtureWeightType;

/// The inputs are each member's logits or, for matrix weights, its last layer for each head. The
/// members are frozen, so Backward computes no input gradients.
class WeightedSumLayer final : public Layer {
 public:
  explicit WeightedSumLayer(const LayerContext& context)
      : type_(ParseEnum<MixtureWeightType>(TextAt(context.settings, "type"))),
        use_bias_(NumberAt(context.settings, "use_bias") != 0) {
    for (size_t h = 0; h < CountAt(context.settings, "heads"); ++h) {
      head_offsets_.push_back(head_offsets_.back() +
                              CountAt(context.settings, fmt::format("head_{}", h)));
    }
    if (outputs() == 0)
      ThrowInputError("the mixture's {} heads have 0 logits; expected at least 1", head_count());
    const auto initial_weight = static_cast<float>(NumberAt(context.settings, "initial"));
    const size_t inputs_per_member = type_ == kMatrix ? head_count() : 1;
    for (size_t i = 0; i < context.input_widths.size(); ++i) {
      const size_t width = context.input_widths[i];
      if (type_ != kMatrix && width != outputs()) {
        ThrowInputError(
            "mixture input {} has width {}; expected {}, the logits dimension of the head", i,
            width, outputs());
      }
      size_t column_count = type_ == kScalar ? head_count() : outputs();
      if (type_ == kMatrix)
        column_count =
            head_offsets_[(i % inputs_per_member) + 1] - head_offsets_[i % inputs_per_member];
      weights_.push_back(context.parameters.Add(
          type_ == kMatrix ? width : 1, column_count,
          {.name = FormatWeightName(i / inputs_per_member, i % inputs_per_member),
           .initializer = {.constant = initial_weight}}));
    }
    bias_ = context.parameters.Add(1, outputs(), {.name = "bias", .decay_factor = 0});
  }

  [[nodiscard]] size_t outputs() const override { return head_offsets_.back(); }
  [[nodiscard]] size_t GetScratchSize(size_t rows) const override { return (rows + 1) * outputs(); }

  [[nodiscard]] size_t multiply_add_count() const override {
    size_t total = 0;
    for (const Slot& weight : weights_)
      total += type_ == kMatrix ? weight.rows * weight.columns : 0;
    return total;
  }

  void Forward(const Pass& pass, MatrixView out) const override {
    FillRows(bias_.In(pass.weights).AsSpan(), out);
    for (size_t i = 0; i < weights_.size(); ++i) {
      const ConstMatrixView weight = weights_[i].In(pass.weights);
      float* const term = &pass.scratch[outputs()];
      if (type_ == kMatrix) {
        MultiplyMatrices(pass.inputs[i], weight, {term, out.rows, weight.columns});
        AddScaledMatrix(1, {term, out.rows, weight.columns}, GetHeadColumns(out, i % head_count()));
      } else if (weight.columns == 1) {
        AddScaledMatrix(weight(0, 0), pass.inputs[i], out);
      } else {
        ScaleColumns(pass.inputs[i], ExpandFactors(weight, pass.scratch),
                     {term, out.rows, out.columns});
        AddScaledMatrix(1, {term, out.rows, out.columns}, out);
      }
    }
  }

  void Backward(const Pass& pass, MatrixView out_gradient,
                std::span<const MatrixView> /*in_gradients*/) const override {
    for (size_t i = 0; i < weights_.size(); ++i) {
      const MatrixView gradient = weights_[i].In(pass.gradient);
      if (type_ == kMatrix) {
        TransposeAndMultiply(pass.inputs[i], GetHeadColumns(out_gradient, i % head_count()),
                             gradient);
      } else if (gradient.columns == 1) {
        gradient(0, 0) =
            static_cast<float>(ComputeDotProduct(pass.inputs[i].AsSpan(), out_gradient.AsSpan()));
      } else if (type_ == kVector) {
        BackpropagateScales(pass.inputs[i], out_gradient, gradient.AsSpan());
      } else {
        const float* const sums = pass.scratch.data();
        BackpropagateScales(pass.inputs[i], out_gradient, pass.scratch.first(outputs()));
        for (size_t h = 0; h < head_count(); ++h) {
          gradient(0, h) =
              std::accumulate(sums + head_offsets_[h], sums + head_offsets_[h + 1], 0.F);
        }
      }
    }
    const std::span<float> bias = bias_.In(pass.gradient).AsSpan();
    std::ranges::fill(bias, 0.F);
    for (size_t r = 0; use_bias_ && r < out_gradient.rows; ++r) {
      std::ranges::transform(bias, out_gradient.GetRow(r), bias.begin(), std::plus{});
    }
  }

 private:
  [[nodiscard]] size_t head_count() const { return head_offsets_.size() - 1; }
  [[nodiscard]] MatrixView GetHeadColumns(MatrixView logits, size_t h) const {
    return logits.SliceColumns(head_offsets_[h], head_offsets_[h + 1] - head_offsets_[h]);
  }

  /// Expands `weight` to one factor for each logit, using `buffer` if necessary.
  [[nodiscard]] std::span<const float> ExpandFactors(ConstMatrixView weight,
                                                     std::span<float> buffer) const {
    if (type_ == kVector) return weight.AsSpan();
    for (size_t h = 0; h < head_count(); ++h) {
      std::ranges::fill(GetHeadColumns({buffer.data(), 1, outputs()}, h).GetRow(0), weight(0, h));
    }
    return buffer.first(outputs());
  }

  MixtureWeightType type_;
  bool use_bias_;
  std::vector<size_t> head_offsets_ = {0};  ///< Each head's first logit, then the total width.
  std::vector<Slot> weights_;
  Slot bias_;
};

class MeanLayer final : public Layer {
 public:
  explicit MeanLayer(std::span<const size_t> widths)
      : output_width_(widths.empty() ? 0 : widths.front()) {
    for (const size_t width : widths) {
      if (width != output_width_)
        ThrowInputError("the inputs of a mean must have equal widths; got {} and {}", output_width_,
                        width);
    }
  }

  [[nodiscard]] size_t outputs() const override { return output_width_; }

  void Forward(const Pass& pass, MatrixView out) const override {
    std::ranges::fill(out.AsSpan(), 0.F);
    for (const ConstMatrixView input : pass.inputs)
      AddScaledMatrix(1 / static_cast<float>(pass.inputs.size()), input, out);
  }
  void Backward(const Pass& /*pass*/, MatrixView /*out_gradient*/,
                std::span<const MatrixView> /*in_gradients*/) const override {}

 private:
  size_t output_width_;
};

}  // namespace

std::string FormatWeightName(size_t member_index, size_t matrix_index) {
  return fmt::format("weight_{}/{}", member_index, matrix_index);
}

LayerKind GetWeightedSumKind() {
  return {"adagrow.weighted",
          [](const LayerContext& context) { return std::make_unique<WeightedSumLayer>(context); }};
}

LayerKind GetMeanKind() {
  return {"adagrow.mean", [](const LayerContext& context) {
            return std::make_unique<MeanLayer>(context.input_widths);
          }};
}

Value AddWeightedSum(Network& network, const Members& members, const Head& head,
                     MixtureWeightType type, double initial_weight, bool use_bias) {
  const auto values = type == kMatrix ? GetLastLayerNames(head) : std::vector<std::string>{kLogits};
  std::vector<Value> inputs;
  for (const auto& member : members) {
    for (const std::string& value : values) inputs.push_back(member->LinkInto(network, value));
  }
  Scalars settings = {{"type", std::string(GetEnumName(type))},
                      {"initial", initial_weight},
                      {"use_bias", use_bias},
                      {"heads", ToIntegerScalar(head.parts().size())}};
  for (size_t h = 0; const HeadPart& part : head.parts()) {
    settings[fmt::format("head_{}", h++)] = ToIntegerScalar(part.dimension);
  }
  return network.Add("mixture", GetWeightedSumKind(), inputs, std::move(settings));
}

Weights MakeScalarMixtureWeights(const Head& head, std::span<const double> weights,
                                 std::span<const float> bias) {
  Weights parameters = {{kMixtureBias, ToMatrix({bias.data(), 1, bias.size()})}};
  for (size_t j = 0; j < weights.size(); ++j) {
    Matrix& weight = parameters["mixture/" + FormatWeightName(j, 0)] =
        Matrix(1, head.parts().size());
    std::ranges::fill(weight.AsSpan(), static_cast<float>(weights[j]));
  }
  return parameters;
}

std::vector<const Parameter*> GetWeightParameters(const Network& network, size_t member_index) {
  std::vector<const Parameter*> parameters;
  while (const auto* parameter = network.parameters().Find(
             "mixture/" + FormatWeightName(member_index, parameters.size()))) {
    parameters.push_back(parameter);
  }
  return parameters;
}

std::vector<std::vector<double>> ComputeWeightNorms(const Network& network,
                                                    std::span<const float> weights,
                                                    const Head& head) {
  const size_t head_count = head.parts().size();
  std::vector<std::vector<double>> norms;
  for (size_t j = 0;; ++j) {
    const auto parameters = GetWeightParameters(network, j);
    if (parameters.empty()) return norms;
    norms.resize(head_count);
    for (size_t h = 0; h < head_count; ++h) {
      ConstMatrixView weight =
          parameters[parameters.size() == head_count ? h : 0]->slot.In(weights);
      if (parameters.size() < head_count) {
        weight = weight.columns == head_count ? weight.SliceColumns(h, 1)
                                              : head.parts()[h].Slice(weight);
      }
      double& norm = norms[h].emplace_back();
      for (size_t r = 0; r < weight.rows; ++r) {
        for (const float entry : weight.GetRow(r)) norm += std::abs(entry);
      }
    }
  }
}

}  // namespace adagrow
