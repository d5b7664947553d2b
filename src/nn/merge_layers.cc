// Layers that merge several values into one: concatenation and sum.
#include <fmt/ranges.h>

#include <numeric>

#include "kernels/blas1.h"
#include "nn/layer_kinds.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

class ConcatLayer final : public Layer {
 public:
  explicit ConcatLayer(std::span<const size_t> widths)
      : output_width_(std::reduce(widths.begin(), widths.end())) {}

  [[nodiscard]] size_t outputs() const override { return output_width_; }

  void Forward(const Pass& pass, MatrixView out) const override {
    for (size_t offset = 0; const ConstMatrixView input : pass.inputs) {
      CopyRows(input, out.SliceColumns(offset, input.columns));
      offset += input.columns;
    }
  }

  void Backward(const Pass& pass, MatrixView out_gradient,
                std::span<const MatrixView> in_gradients) const override {
    for (size_t i = 0, offset = 0; i < in_gradients.size(); offset += pass.inputs[i++].columns) {
      if (in_gradients[i].empty()) continue;
      CopyRows(out_gradient.SliceColumns(offset, pass.inputs[i].columns), in_gradients[i]);
    }
  }

 private:
  size_t output_width_;
};

class SumLayer final : public Layer {
 public:
  explicit SumLayer(std::span<const size_t> widths)
      : output_width_(widths.empty() ? 0 : widths.front()) {
    if (std::ranges::any_of(widths, [&](size_t width) { return width != output_width_; })) {
      ThrowInputError("sum inputs have widths {}; expected equal widths", fmt::join(widths, ", "));
    }
  }

  [[nodiscard]] size_t outputs() const override { return output_width_; }

  void Forward(const Pass& pass, MatrixView out) const override {
    CopyRows(pass.inputs.front(), out);
    for (const ConstMatrixView input : pass.inputs.subspan(1)) AddScaledMatrix(1, input, out);
  }

  void Backward(const Pass& /*pass*/, MatrixView out_gradient,
                std::span<const MatrixView> in_gradients) const override {
    for (const MatrixView gradient : in_gradients) {
      if (!gradient.empty()) CopyRows(out_gradient, gradient);
    }
  }

 private:
  size_t output_width_;
};

}  // namespace

LayerKind MakeConcatLayerKind() {
  return {"adagrow.concat", [](const LayerContext& context) {
            return std::make_unique<ConcatLayer>(context.input_widths);
          }};
}

LayerKind MakeSumLayerKind() {
  return {"adagrow.sum", [](const LayerContext& context) {
            return std::make_unique<SumLayer>(context.input_widths);
          }};
}

}  // namespace adagrow
