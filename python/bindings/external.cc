#include "python/bindings/external.h"

#include <cmath>

#include "adagrow/fitter.h"
#include "heads/single_head.h"
#include "search_spaces/tree_builder.h"
#include "support/parse_enum.h"
#include "support/text.h"
#include "trees/forest_link.h"

namespace adagrow::python {
namespace {

/// A fold's weights are its token, split into chunks that a float represents exactly, followed by
/// the smoothing of its link function.
constexpr size_t kTokenChunkCount = 4;
constexpr size_t kTokenChunkBits = 16;
constexpr uint64_t kTokenChunkMask = (1U << kTokenChunkBits) - 1;

std::vector<float> EncodeTokenWeights(uint64_t token, float smoothing) {
  std::vector<float> weights(kTokenChunkCount + 1, smoothing);
  for (size_t i = 0; i < kTokenChunkCount; ++i)
    weights[i] = static_cast<float>((token >> (i * kTokenChunkBits)) & kTokenChunkMask);
  return weights;
}

uint64_t DecodeToken(std::span<const float> weights) {
  uint64_t token = 0;
  for (size_t i = 0; i < kTokenChunkCount; ++i)
    token |= (static_cast<uint64_t>(std::llround(weights[i])) & kTokenChunkMask)
             << (i * kTokenChunkBits);
  return token;
}

class ExternalLayer final : public Layer {
 public:
  ExternalLayer(const LayerContext& context, ExternalModelCallbacks models)
      : models_(std::move(models)),
        name_(TextAt(context.settings, "name")),
        output_width_(CountAt(context.settings, "outputs")),
        link_(ParseEnum<TreeLink>(TextAt(context.settings, "link"))),
        offset_(context.parameters.AddVariableLengthParameter("token")) {
    if (context.input_widths.size() != 1) {
      ThrowInputError("external model {} has {}; expected 1", Quote(name_),
                      FormatCount(context.input_widths.size(), "input"));
    }
  }

  [[nodiscard]] size_t outputs() const override { return output_width_; }

  void ValidateWeights(std::span<const float> weights) const override {
    if (weights.size() != offset_ + kTokenChunkCount + 1) {
      ThrowInputError("external model {} has no valid token: got {}; expected {}", Quote(name_),
                      FormatCount(weights.size(), "weight"), offset_ + kTokenChunkCount + 1);
    }
    models_.validate(name_, DecodeToken(weights.subspan(offset_)));
  }

  /// Outputs NaN, which counts as divergence, if there is no token: before the fit, or after a
  /// cancelled fit.
  void Forward(const Pass& pass, MatrixView out) const override {
    const std::span<const float> layer_weights = pass.weights.subspan(offset_);
    if (layer_weights.empty()) {
      FillRows(std::vector<float>(output_width_, NAN), out);
      return;
    }
    Matrix means = models_.predict(name_, DecodeToken(layer_weights), ToMatrix(pass.inputs[0]));
    if (means.rows() != out.rows || means.columns() != output_width_) {
      ThrowInputError("external model {} returned predictions of shape ({}, {}); expected ({}, {})",
                      Quote(name_), means.rows(), means.columns(), out.rows, output_width_);
    }
    ApplyLink(link_, {.smoothing = layer_weights[kTokenChunkCount]}, means.AsSpan());
    CopyRows(means, out);
  }

  void Backward(const Pass& /*pass*/, MatrixView /*out_gradient*/,
                std::span<const MatrixView> /*in_gradients*/) const override {}

 private:
  ExternalModelCallbacks models_;
  std::string name_;
  size_t output_width_;
  TreeLink link_;
  size_t offset_;
};

class ExternalFitter final : public Fitter {
 public:
  ExternalFitter(ExternalFitFn fit, const Problem& problem)
      : fit_(std::move(fit)),
        cell_count_(problem.training->row_count() * CountTreeColumns(problem.layout, 0)) {}

  /// The true cost is unknown, so this approximates the cost of boosting. It does not count against
  /// the search budget.
  [[nodiscard]] double EstimateCostFlops() const override {
    return 1e5 * static_cast<double>(cell_count_);
  }

  [[nodiscard]] FitResult Fit(const FitContext& context) const override {
    constexpr float kSmoothing = 1e-3F;  // Forests and k-NN predict probabilities of exactly 0.
    const Problem& problem = context.problem;
    const HeadSpec& spec = problem.head.parts().front().spec;
    const size_t class_count = HasClasses(spec.task) ? std::max<size_t>(2, spec.dimension) : 0;
    const std::optional<uint64_t> token =
        fit_({.columns = context.compute_value(kColumnsValueName, context.fold.training),
              .numeric_feature_count = problem.layout.numeric_feature_count,
              .cardinalities = problem.layout.cardinalities,
              .labels = GatherLabels(problem.training->labels, context.fold.training),
              .class_count = class_count,
              .seed = context.seed,
              .is_cancelled = context.is_cancelled});
    if (!token) return {};
    return {.weights = EncodeTokenWeights(*token, kSmoothing / static_cast<float>(spec.dimension))};
  }

 private:
  ExternalFitFn fit_;
  size_t cell_count_;
};

class ExternalBuilder final : public Builder {
 public:
  ExternalBuilder(std::string name, LayerKind kind, ExternalFitFn fit)
      : name_(std::move(name)), kind_(std::move(kind)), fit_(std::move(fit)) {}

  [[nodiscard]] std::string name() const override { return name_; }

  [[nodiscard]] Subnetwork BuildSubnetwork(const BuildContext& context) const override {
    const Problem& problem = context.problem;
    const std::optional<TreeLink> link = SelectForestLink(problem.head);
    if (!link) {
      ThrowInputError(
          "an external model supports only one classification or mean regression head, with one "
          "label column and no loss_fn; got {} with {}, the first with task {}{}",
          FormatCount(problem.head.parts().size(), "head"),
          FormatCount(problem.head.label_width(), "label column"),
          GetEnumName(problem.head.parts().front().spec.task),
          problem.head.parts().front().spec.loss_fn ? " and a loss_fn" : "");
    }
    Network network(problem.layout);
    const Value logits = network.Add(
        "external", kind_, {AddColumnsLayer(network, problem.layout.single_target_encoding_count)},
        {{"name", name_},
         {"outputs", ToIntegerScalar(context.logits_dimension())},
         {"link", std::string(GetEnumName(*link))}});
    return {.network = std::move(network),
            .logits = logits,
            .last_layer = logits,
            .complexity = kTreeComplexity};
  }

  [[nodiscard]] TrainOpSpec BuildSubnetworkTrainOp(const BuildContext& context) const override {
    return {.fitter = std::make_shared<ExternalFitter>(fit_, context.problem)};
  }

 private:
  std::string name_;
  LayerKind kind_;
  ExternalFitFn fit_;
};

}  // namespace

LayerKind MakeExternalLayerKind(ExternalModelCallbacks models) {
  return {"python.external_member", [models = std::move(models)](const LayerContext& context) {
            return std::make_unique<ExternalLayer>(context, models);
          }};
}

std::shared_ptr<const Builder> MakeExternalBuilder(std::string name, LayerKind kind,
                                                   ExternalFitFn fit) {
  return std::make_shared<ExternalBuilder>(std::move(name), std::move(kind), std::move(fit));
}

}  // namespace adagrow::python
