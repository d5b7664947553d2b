// Multiplicative layers: factorization machine, element-wise product and mixture-of-experts gate.
#include <fmt/ranges.h>

#include <cmath>

#include "kernels/blas1.h"
#include "kernels/sparse.h"
#include "nn/layer_kinds.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

class FactorizationMachineLayer final : public Layer {
 public:
  explicit FactorizationMachineLayer(const LayerContext& context)
      : width_(CountAt(context.settings, "width")) {
    if (context.input_widths.size() != 1) {
      ThrowInputError("factorization machine has {} inputs; expected 1",
                      context.input_widths.size());
    }
    if (width_ == 0) ThrowInputError("width must be at least 1, not 0");
    if (context.input_widths[0] % width_ != 0) {
      ThrowInputError("input has width {}; expected a multiple of the embedding width {}",
                      context.input_widths[0], width_);
    }
  }

  [[nodiscard]] size_t outputs() const override { return width_; }

  void Forward(const Pass& pass, MatrixView out) const override {
    SumPairwiseProducts(pass.inputs[0], out);
  }
  void Backward(const Pass& pass, MatrixView out_gradient,
                std::span<const MatrixView> in_gradients) const override {
    BackpropagatePairwiseProducts(pass.inputs[0], out_gradient, in_gradients[0]);
  }

 private:
  size_t width_;
};

class ProductLayer final : public Layer {
 public:
  explicit ProductLayer(std::span<const size_t> widths)
      : output_width_(widths.empty() ? 0 : widths[0]) {
    if (widths.size() != 2)
      ThrowInputError("product layer has {} inputs; expected 2", widths.size());
    if (widths[1] != output_width_) {
      ThrowInputError("product inputs have widths {} and {}; expected equal widths", widths[0],
                      widths[1]);
    }
  }

  [[nodiscard]] size_t outputs() const override { return output_width_; }

  void Forward(const Pass& pass, MatrixView out) const override {
    MultiplyElements(pass.inputs[0], pass.inputs[1], out);
  }
  void Backward(const Pass& pass, MatrixView out_gradient,
                std::span<const MatrixView> in_gradients) const override {
    for (size_t i = 0; i < 2; ++i) {
      if (!in_gradients[i].empty())
        MultiplyElements(out_gradient, pass.inputs[1 - i], in_gradients[i]);
    }
  }

 private:
  size_t output_width_;
};

/// A softmax-weighted sum of experts. Input 0 has one logit for each of the remaining inputs.
class GateLayer final : public Layer {
 public:
  explicit GateLayer(std::span<const size_t> widths)
      : expert_count_(widths.empty() ? 0 : widths[0]),
        output_width_(widths.empty() ? 0 : widths.back()) {
    if (widths.size() != expert_count_ + 1) {
      ThrowInputError(
          "gate layer has {} inputs; expected {}: the logits and one expert for each logit",
          widths.size(), expert_count_ + 1);
    }
    if (std::cmp_not_equal(std::ranges::count(widths.subspan(1), output_width_), expert_count_)) {
      ThrowInputError("expert inputs have widths {}; expected equal widths",
                      fmt::join(widths.subspan(1), ", "));
    }
  }

  [[nodiscard]] size_t outputs() const override { return output_width_; }
  [[nodiscard]] size_t GetScratchSize(size_t row_count) const override {
    return row_count * expert_count_;
  }

  void Forward(const Pass& pass, MatrixView out) const override {
    for (size_t r = 0; r < out.rows; ++r) {
      const std::span<float> probabilities = pass.scratch.subspan(r * expert_count_, expert_count_);
      const std::span<const float> logits = pass.inputs[0].GetRow(r);
      const float max_logit = std::ranges::max(logits);
      float sum = 0;
      for (size_t j = 0; j < expert_count_; ++j)
        sum += probabilities[j] = std::exp(logits[j] - max_logit);
      std::ranges::fill(out.GetRow(r), 0.F);
      for (size_t j = 0; j < expert_count_; ++j)
        Axpby(probabilities[j] /= sum, pass.inputs[j + 1].GetRow(r), 1, out.GetRow(r));
    }
  }

  void Backward(const Pass& pass, MatrixView out_gradient,
                std::span<const MatrixView> in_gradients) const override {
    for (size_t r = 0; r < out_gradient.rows; ++r) {
      const std::span<const float> probabilities =
          pass.scratch.subspan(r * expert_count_, expert_count_);
      const std::span<const float> row_gradient = out_gradient.GetRow(r);
      float mean = 0;
      for (size_t j = 0; j < expert_count_; ++j) {
        if (const MatrixView expert_gradient = in_gradients[j + 1]; !expert_gradient.empty()) {
          std::ranges::fill(expert_gradient.GetRow(r), 0.F);
          Axpby(probabilities[j], row_gradient, 1, expert_gradient.GetRow(r));
        }
        if (in_gradients[0].empty()) continue;
        mean += in_gradients[0](r, j) =
            probabilities[j] *
            static_cast<float>(ComputeDotProduct(row_gradient, pass.inputs[j + 1].GetRow(r)));
      }
      if (!in_gradients[0].empty()) Axpby(-mean, probabilities, 1, in_gradients[0].GetRow(r));
    }
  }

 private:
  size_t expert_count_;
  size_t output_width_;
};

}  // namespace

LayerKind MakeFactorizationMachineLayerKind() {
  return {"adagrow.pairs", [](const LayerContext& context) {
            return std::make_unique<FactorizationMachineLayer>(context);
          }};
}

LayerKind MakeProductLayerKind() {
  return {"adagrow.product", [](const LayerContext& context) {
            return std::make_unique<ProductLayer>(context.input_widths);
          }};
}

LayerKind MakeGateLayerKind() {
  return {"adagrow.gate", [](const LayerContext& context) {
            return std::make_unique<GateLayer>(context.input_widths);
          }};
}

}  // namespace adagrow
