// Assembles the ONNX graph of a model: preprocessing, ensemble logits and each head's outputs.
#include "adagrow/onnx.h"

#include <cmath>

#include "heads/single_head.h"
#include "model/pretrained.h"
#include "onnx/layers.h"
#include "storage/json_archive.h"
#include "support/files.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

/// Adds the preprocessing and the ensemble of `model`, and returns its logits.
OnnxValue AddOnnxModel(OnnxGraph& graph, const InferenceModel& model,
                       const PredictOptions& options) {
  OnnxFeatures features = AddOnnxFeatures(graph, model, options.date_order);
  for (const auto& pretrained : model.pretrained) {
    // Converting logits to this model's label units is affine, so its values at 0 and 1 define it.
    Matrix probe_logits(2, pretrained->label.head().dimension());
    std::ranges::fill(probe_logits.AsView().GetRow(1), 1.F);
    RestandardizeLogits(pretrained->label.head(), model.label.head(), probe_logits);
    const OnnxValue intercept = graph.AddConstant(probe_logits.AsView().SliceRows(0, 1));
    const OnnxValue slope = graph.AddConstant(probe_logits.AsView().SliceRows(1, 1)) - intercept;
    OnnxValue logits = AddOnnxModel(graph, *pretrained, options);
    if (pretrained->label.head().parts().front().spec.has_log_link)
      logits = ApplyOp("Exp", {logits});
    features.pretrained_logits.push_back((logits * slope) + intercept);
  }
  return AddOnnxLogits(features, *model.ensemble.mixture);
}

/// The sigmoid of double `logits`. ONNX's Sigmoid operator may round a small probability to 0.
OnnxValue AddSigmoid(const OnnxValue& logits) {
  return 1.0 / (1.0 + ApplyOp("Exp", {ApplyOp("Neg", {logits})}));
}

/// Adds the outputs of a classification head. Must match `PredictValues` and `ApplyDecisionRule`.
void AddClassificationOutputs(const HeadSpec& spec, const OnnxValue& logits,
                              const std::string& prefix) {
  OnnxGraph& graph = *logits.graph;
  const std::vector<std::string> classes = GetClassNames(spec);
  const OnnxValue double_logits = Cast(logits, OnnxType::kDouble);
  OnnxValue probabilities;
  OnnxValue class_ids;
  if (spec.task == Task::kMulticlass) {
    std::vector<double> offsets(spec.dimension);
    std::ranges::transform(spec.decision_factors, offsets.begin(),
                           [](double factor) { return std::log(factor); });
    probabilities = ApplyOp("Softmax", {double_logits});
    class_ids = ApplyOp("ArgMax", {double_logits + graph.AddConstant(offsets)}, {{"axis", 1}});
  } else {
    const double threshold = spec.decision_threshold.value_or(0.5);
    probabilities = AddSigmoid(spec.task == Task::kBinary
                                   ? ConcatColumns({ApplyOp("Neg", {double_logits}), double_logits})
                                   : double_logits);
    class_ids = Cast(std::log(threshold / (1 - threshold)) < double_logits, OnnxType::kInt64);
  }
  if (spec.task == Task::kMultilabel) {
    graph.AddOutput(prefix + "prediction", class_ids, OnnxType::kInt64, classes.size());
  } else {
    graph.AddOutput(prefix + "prediction",
                    Gather(graph.AddConstant(classes), Reshape(class_ids, {-1})), OnnxType::kString,
                    std::nullopt);
  }
  graph.AddOutput(prefix + "probabilities", Cast(probabilities, OnnxType::kFloat), OnnxType::kFloat,
                  classes.size());
  graph.AddMetadata(prefix + "classes", FormatAsJson(classes, JsonLayout::kCompact));
}

/// Adds the output of a regression head. Must match `PredictValues`.
void AddRegressionOutput(const HeadSpec& spec, OnnxValue logits, const std::string& prefix) {
  if (spec.inverse_link_fn)
    ThrowInputError("a head has a custom inverse_link_fn, which ONNX cannot express");
  OnnxGraph& graph = *logits.graph;
  if (spec.task == Task::kQuantile && !IsMedian(spec)) {
    const OnnxValue quantile_count =
        graph.AddConstant(OnnxInts{static_cast<int64_t>(spec.dimension)});
    logits = ApplyOp("TopK", {logits, quantile_count}, {{"largest", 0}});
    graph.AddMetadata(prefix + "quantiles", FormatAsJson(spec.quantiles, JsonLayout::kCompact));
  }
  std::vector<double> means;
  std::vector<double> scales;
  std::vector<double> lower_bounds;
  for (size_t c = 0; c < spec.dimension; ++c) {
    means.push_back(GetLabelScaler(spec, c).mean);
    scales.push_back(GetLabelScaler(spec, c).scale);
    lower_bounds.push_back(IsNonNegative(spec, c) ? 0 : -HUGE_VAL);
  }
  OnnxValue values = Cast(logits, OnnxType::kDouble);
  if (spec.has_log_link) values = ApplyOp("Exp", {values});
  values = (values * graph.AddConstant(scales)) + graph.AddConstant(means);
  if (!spec.non_negative_columns.empty())
    values = ApplyOp("Max", {values, graph.AddConstant(lower_bounds)});
  if (spec.task == Task::kPoisson) values = ApplyOp("Exp", {values});
  if (spec.task == Task::kLogistic) values = AddSigmoid(values);
  if (spec.dimension == 1) {
    graph.AddOutput(prefix + "prediction", Reshape(values, {-1}), OnnxType::kDouble, std::nullopt);
  } else {
    graph.AddOutput(prefix + "prediction", values, OnnxType::kDouble, spec.dimension);
  }
}

}  // namespace

std::string ToOnnx(const Model& model, const PredictOptions& options) try {
  OnnxGraph graph;
  const Head head = model.inference_model().GetHead(options);
  const OnnxValue logits = AddOnnxModel(graph, model.inference_model(), options);
  for (const HeadPart& part : head.parts()) {
    const OnnxValue head_logits = SliceColumns(logits, part.logit_offset, part.dimension);
    const std::string prefix = head.is_multi() ? part.name + "/" : "";
    if (HasClasses(part.spec.task)) {
      AddClassificationOutputs(part.spec, head_logits, prefix);
    } else {
      AddRegressionOutput(part.spec, head_logits, prefix);
    }
  }
  return graph.Serialize();
} catch (const InputError& error) {
  ThrowInputError("cannot export the model to ONNX: {}", error.what());
}

void ExportOnnx(const Model& model, const std::filesystem::path& file,
                const PredictOptions& options) {
  WriteAtomically(file, ToOnnx(model, options));
}

}  // namespace adagrow
