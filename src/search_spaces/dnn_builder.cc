// DnnBuilder, which builds a multilayer perceptron from a DnnSpec.
#include <fmt/ranges.h>

#include <cmath>

#include "adagrow/search_spaces.h"
#include "kernels/blas1.h"

namespace adagrow {
namespace {

std::string GetHiddenLayerName(size_t layer_index) { return fmt::format("hidden_{}", layer_index); }

double ComputeStandardDeviation(ConstMatrixView values) {
  double sum = 0;
  double sum_of_squares = 0;
  for (size_t r = 0; r < values.rows; ++r) {
    for (const float value : values.GetRow(r)) sum += value;
    sum_of_squares += ComputeDotProduct(values.GetRow(r), values.GetRow(r));
  }
  const auto count = static_cast<double>(values.rows * values.columns);
  return std::sqrt(std::max(0.0, (sum_of_squares - (sum * sum / count)) / count));
}

/// Concatenates `hidden` with hidden layer `layer_index` of each member of `previous` that has one.
Value ConcatEarlierLayers(Network& network, Value hidden, size_t layer_index,
                          const Ensemble& previous) {
  std::vector<Value> values = {hidden};
  for (const auto& member : previous.members) {
    if (member->network->FindValue(GetHiddenLayerName(layer_index)))
      values.push_back(member->LinkInto(network, GetHiddenLayerName(layer_index)));
  }
  return network.Concat(fmt::format("joined_{}", layer_index), values);
}

Scalars GetDnnHyperparameters(const DnnSpec& spec) {
  const auto get_name = [](auto choice) { return std::string(GetEnumName(choice)); };
  const auto round_value = [](double value) { return std::round(value * 1e6) / 1e6; };
  const DnnStyle& style = spec.style;
  Scalars hparams = {
      {"depth", ToIntegerScalar(spec.hidden_units.size())},
      {"width", ToIntegerScalar(spec.hidden_units.empty() ? 0 : spec.hidden_units.front())},
      {"activation", get_name(style.activation)},
      {"dropout", round_value(style.dropout)},
      {"embedding", get_name(style.inputs.embedding)}};
  if (const auto& optimizer = style.train_op.optimizer) {
    hparams.insert({{"optimizer", get_name(optimizer->kind)},
                    {"learning_rate", round_value(optimizer->learning_rate)},
                    {"weight_decay", round_value(optimizer->weight_decay)},
                    {"schedule", get_name(optimizer->schedule)},
                    {"averaging", round_value(optimizer->averaging)}});
  }
  if (style.train_op.batch_size)
    hparams["batch_size"] = ToIntegerScalar(*style.train_op.batch_size);
  if (style.train_op.epochs) hparams["epochs"] = ToIntegerScalar(*style.train_op.epochs);
  if (!style.inputs.words) hparams["use_text_features"] = false;
  if (!style.name.empty()) hparams["style"] = style.name;
  if (spec.offset) hparams["offset"] = spec.offset->name;
  return hparams;
}

}  // namespace

Subnetwork DnnBuilder::BuildSubnetwork(const BuildContext& context) const {
  const Problem& problem = context.problem;
  const DnnStyle& style = spec_.style;
  const size_t depth = spec_.hidden_units.size();
  Subnetwork subnetwork{.network = Network(problem.layout),
                        .complexity = std::sqrt(depth),
                        .shared = {{"num_layers", ToIntegerScalar(depth)}},
                        .hparams = GetDnnHyperparameters(spec_)};
  Network& network = subnetwork.network;
  Value activations = network.Inputs(style.inputs);
  for (size_t i = 0; i < depth; ++i) {
    if (i > 0 && spec_.reads_earlier_layers && context.previous_ensemble != nullptr) {
      activations = ConcatEarlierLayers(network, activations, i - 1, *context.previous_ensemble);
    }
    DenseOptions hidden_options{.activation = style.activation, .dropout = style.dropout};
    if (style.quick_start) {  // Embeddings start small, hence the first layer's larger gain.
      hidden_options.gain = i == 0 ? 1.5F : 1;
      hidden_options.bias_range = 1;
    }
    activations =
        network.Dense(GetHiddenLayerName(i), activations, spec_.hidden_units[i], hidden_options);
  }
  DenseOptions logits_options;
  if (spec_.offset || (style.train_op.against_ensemble && context.previous_ensemble != nullptr)) {
    logits_options.gain = 0.05F;  // A residual network starts with logits near 0.
  } else if (style.quick_start) {
    logits_options.gain = 0.5F;
    const std::vector<float> prior = problem.head.ComputePrior(problem.training->labels.AsView());
    subnetwork.initial_weights["logits/bias"] = ToMatrix({prior.data(), 1, prior.size()});
  }
  subnetwork.last_layer = activations;
  const Value logits =
      network.Dense(kLogits, activations, context.logits_dimension(), logits_options);
  subnetwork.logits =
      spec_.offset ? network.Sum("with_offset", {logits, spec_.offset->LinkInto(network)}) : logits;
  if (style.complexity == ComplexityMeasure::kDeviation)
    subnetwork.complexity = ComputeStandardDeviation;
  subnetwork.summaries = [depth](ConstMatrixView /*logits*/, ConstMatrixView /*last_layer*/) {
    return Metrics{{"num_layers", static_cast<double>(depth)}};
  };
  return subnetwork;
}

}  // namespace adagrow
