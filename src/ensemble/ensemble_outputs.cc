#include "ensemble/ensemble_outputs.h"

#include "ensemble/member_graph.h"
#include "ensemble/mixture_layers.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

Tensor ConvertToDoubleTensor(ConstMatrixView values) {
  Array2D<double> converted(values.rows, values.columns);
  for (size_t r = 0; r < values.rows; ++r)
    std::ranges::copy(values.GetRow(r), converted.AsView().GetRow(r).begin());
  return converted;
}

NamedTensors ComputeMixturePredictions(const Ensemble& ensemble, OutputCache& outputs) {
  NamedTensors predictions;
  for (const auto& [name, node] : ensemble.mixture->network->exposed_values()) {
    if (name != kLogits)
      predictions[name] =
          ConvertToDoubleTensor(outputs.GetOrCompute(MemberOutput(ensemble.mixture, name)));
  }
  return predictions;
}

}  // namespace

NamedTensors ComputePredictions(const Ensemble& ensemble, const Head& head, OutputCache& outputs,
                                std::span<const std::string> keys) {
  const auto is_excluded = [&](const std::string& key) {
    return !keys.empty() && !std::ranges::contains(keys, key);
  };
  NamedTensors predictions = ComputeMixturePredictions(ensemble, outputs);
  std::erase_if(predictions, [&](const auto& entry) { return is_excluded(entry.first); });
  std::vector<std::string> head_keys = head.GetPredictionKeys();
  std::erase_if(head_keys, is_excluded);
  if (!head_keys.empty())
    predictions.merge(
        head.Predict(outputs.GetOrCompute(MemberOutput(ensemble.mixture)), head_keys));
  if (predictions.empty())
    ThrowInputError("unknown prediction keys {}; expected any of {}", QuoteList(keys),
                    QuoteList(head.GetPredictionKeys()));
  return predictions;
}

ExportOutputs ComputeExportOutputs(const Ensemble& ensemble, const Head& head,
                                   SubnetworkExports subnetworks, OutputCache& outputs) {
  ExportOutputs exports;
  const auto add_export = [&](const std::string& key, const std::string& name, Tensor tensor) {
    exports[key].kind = ExportKind::kPredict;
    exports[key].outputs[name] = std::move(tensor);
  };
  const std::vector<std::string> last_layers = GetLastLayerNames(head);
  for (const auto& member : ensemble.members) {
    for (size_t h = 0; const HeadPart& part : head.parts()) {
      const std::string& last_layer = last_layers[h++];
      if (subnetworks.last_layer) {
        add_export("subnetwork_" + last_layer, member->name,
                   ConvertToDoubleTensor(outputs.GetOrCompute(MemberOutput(member, last_layer))));
      }
      if (subnetworks.logits) {
        add_export(head.is_multi() ? "subnetwork_logits_" + part.name : "subnetwork_logits",
                   member->name,
                   ConvertToDoubleTensor(outputs.GetOrCompute(MemberOutput(member))
                                             .SliceColumns(part.logit_offset, part.dimension)));
      }
    }
  }
  for (auto& [name, tensor] : ComputeMixturePredictions(ensemble, outputs))
    add_export(name, name, std::move(tensor));
  exports.merge(head.Export(outputs.GetOrCompute(MemberOutput(ensemble.mixture))));
  return exports;
}

Matrix ComputeOutOfFoldLogits(const Ensemble& ensemble, const FeatureView& features) {
  const MemberOutput logits(ensemble.mixture);
  FrozenGraph graph({&logits, 1}, features.row_count(), [](const MemberOutput& output) {
    return output.member->out_of_fold_logits.AsView();
  });
  graph.Run(features);
  return ToMatrix(graph.GetResult(0));
}

Ensemble BuildConstantEnsemble(const Problem& problem) {
  const Head& head = problem.head;
  const Examples& examples = *problem.training;
  const std::vector<float> logits = head.ComputePrior(examples.labels.AsView());
  Network network;
  network.ExposeValue(kLogits,
                      AddWeightedSum(network, {}, head, MixtureWeightType::kScalar, 0, false));
  Member mixture{.name = "constant", .network = std::make_shared<Network>(network)};
  mixture.weights.emplace_back(network.parameters().Initialize(
      0, {{kMixtureBias, ToMatrix({logits.data(), 1, logits.size()})}}));
  Ensemble constant{.name = "constant", .mixture = std::make_shared<Member>(std::move(mixture))};
  constant.adanet_loss = constant.loss =
      head.ComputeAverageLoss(ComputeOutOfFoldLogits(constant, examples.features.AsView()),
                              problem.MakeOutOfFoldLabels().AsView());
  return constant;
}

}  // namespace adagrow
