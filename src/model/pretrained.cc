#include "model/pretrained.h"

#include "nn/layer_kinds.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

class PretrainedBuilder final : public Builder {
 public:
  explicit PretrainedBuilder(size_t index) : index_(index) {}

  [[nodiscard]] std::string name() const override { return "model"; }

  [[nodiscard]] Subnetwork BuildSubnetwork(const BuildContext& context) const override {
    Network network(context.problem.layout);
    const Value logits =
        network.Add(kLogits, MakePretrainedLayerKind(), {}, {{"index", ToIntegerScalar(index_)}});
    return {
        .network = std::move(network), .logits = logits, .last_layer = logits, .complexity = 0.0};
  }

  [[nodiscard]] TrainOpSpec BuildSubnetworkTrainOp(const BuildContext& /*context*/) const override {
    return {};
  }

 private:
  size_t index_;
};

/// Returns the entry of `values` for index `logit`. `values` is empty, or has one entry per label.
double GetValueForLogit(const std::vector<double>& values, size_t logit, double default_value) {
  return values.empty() ? default_value : values[logit % values.size()];
}

}  // namespace

void ValidatePretrainedModel(const InferenceModel& model, const Head& head,
                             const std::filesystem::path& directory) {
  const auto get_signature = [](const HeadPart& part) {
    return std::tie(part.spec.task, part.dimension, part.spec.label_vocabulary, part.spec.quantiles,
                    part.spec.label_names);
  };
  const auto& actual_parts = model.label.head().parts();
  if (std::ranges::equal(actual_parts, head.parts(), {}, get_signature, get_signature)) return;
  const auto format_heads = [](const auto& parts) {
    std::string text;
    for (const HeadPart& part : parts) {
      text += fmt::format("{}{} with {}", text.empty() ? "" : ", ", GetEnumName(part.spec.task),
                          FormatCount(part.dimension, "logit"));
    }
    return text;
  };
  ThrowInputError(
      "the model in {} ({}) cannot be a candidate of this run ({}); expected the same task, "
      "classes, quantiles and label names",
      MakePrintable(directory.string()), format_heads(actual_parts), format_heads(head.parts()));
}

void RestandardizeLogits(const Head& from, const Head& to, MatrixView logits) {
  for (size_t head_index = 0; head_index < from.parts().size(); ++head_index) {
    const HeadSpec& old_spec = from.parts()[head_index].spec;
    const HeadSpec& new_spec = to.parts()[head_index].spec;
    const MatrixView part = from.parts()[head_index].Slice(logits);
    for (size_t c = 0; c < part.columns; ++c) {
      const double scale = GetValueForLogit(new_spec.label_scale, c, 1);
      const double factor = GetValueForLogit(old_spec.label_scale, c, 1) / scale;
      const double shift = (GetValueForLogit(old_spec.label_mean, c, 0) -
                            GetValueForLogit(new_spec.label_mean, c, 0)) /
                           scale;
      for (size_t r = 0; r < part.rows; ++r)
        part(r, c) = static_cast<float>((factor * part(r, c)) + shift);
    }
  }
}

std::shared_ptr<const Builder> MakePretrainedBuilder(size_t index) {
  return std::make_shared<PretrainedBuilder>(index);
}

}  // namespace adagrow
