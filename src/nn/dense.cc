// The fully connected layer, with a fused activation and dropout.
#include <cmath>

#include "kernels/activation.h"
#include "kernels/matmul.h"
#include "nn/layer_kinds.h"
#include "support/parse_enum.h"

namespace adagrow {
namespace {

Slot AddKernelParameter(const LayerContext& context) {
  const size_t unit_count = CountAt(context.settings, "units");
  if (context.input_widths.size() != 1) {
    ThrowInputError("dense layer has {} inputs; expected 1", context.input_widths.size());
  }
  if (unit_count == 0) ThrowInputError("units must be at least 1, not 0");
  const auto fan_in = static_cast<double>(context.input_widths[0]);
  const double bound = context.settings.contains("gain")
                           ? NumberAt(context.settings, "gain") * std::sqrt(3 / fan_in)
                           : std::sqrt(6 / (fan_in + static_cast<double>(unit_count)));
  return context.parameters.Add(
      context.input_widths[0], unit_count,
      {.name = "kernel", .initializer = {.uniform = static_cast<float>(bound)}});
}

Slot AddBiasParameter(const LayerContext& context, size_t unit_count) {
  const auto range = static_cast<float>(NumberAt(context.settings, "bias_range"));
  return context.parameters.Add(
      1, unit_count, {.name = "bias", .initializer = {.uniform = range}, .decay_factor = 0});
}

class DenseLayer final : public Layer {
 public:
  explicit DenseLayer(const LayerContext& context)
      : kernel_(AddKernelParameter(context)),
        bias_(AddBiasParameter(context, kernel_.columns)),
        activation_(ParseEnum<Activation>(TextAt(context.settings, "activation"))),
        dropout_(static_cast<float>(NumberAt(context.settings, "dropout"))) {
    if (std::isnan(dropout_) || dropout_ < 0 || dropout_ >= 1) {
      ThrowInputError("dropout must be at least 0 and below 1, not {}", dropout_);
    }
  }

  [[nodiscard]] size_t outputs() const override { return kernel_.columns; }
  [[nodiscard]] size_t multiply_add_count() const override {
    return kernel_.rows * kernel_.columns;
  }
  [[nodiscard]] size_t GetScratchSize(size_t row_count) const override {
    return row_count * outputs();
  }

  void Forward(const Pass& pass, MatrixView out) const override {
    MultiplyMatrices(pass.inputs[0], kernel_.In(pass.weights), out);
    const auto bias = bias_.In(pass.weights).AsSpan();
    if (pass.training) {
      const Dropout dropout{.rate = dropout_, .key = static_cast<uint32_t>(pass.seed)};
      ApplyActivationForTraining(activation_, bias, dropout, out,
                                 GetActivationDerivatives(pass, out.rows));
    } else {
      ApplyActivation(activation_, bias, out);
    }
  }

  void Backward(const Pass& pass, MatrixView out_gradient,
                std::span<const MatrixView> in_gradients) const override {
    BackpropagateActivation(GetActivationDerivatives(pass, out_gradient.rows), out_gradient,
                            bias_.In(pass.gradient).AsSpan());
    TransposeAndMultiply(pass.inputs[0], out_gradient, kernel_.In(pass.gradient));
    if (!in_gradients[0].empty()) {
      MultiplyByTransposed(out_gradient, kernel_.In(pass.weights), in_gradients[0]);
    }
  }

 private:
  /// Returns the scratch matrix in which Forward saves the activation's derivatives for Backward.
  [[nodiscard]] MatrixView GetActivationDerivatives(const Pass& pass, size_t row_count) const {
    return {pass.scratch.data(), row_count, outputs()};
  }

  Slot kernel_;
  Slot bias_;
  Activation activation_;
  float dropout_;
};

}  // namespace

LayerKind MakeDenseLayerKind() {
  return {"adagrow.dense",
          [](const LayerContext& context) { return std::make_unique<DenseLayer>(context); }};
}

}  // namespace adagrow
