// The two ensemblers of classic AdaNet.
#include "adagrow/ensembler.h"
#include "ensemble/member_graph.h"
#include "ensemble/mixture_layers.h"
#include "ensemble/penalty.h"

namespace adagrow {
namespace {

/// Returns the previous weights of the kept members, and the previous bias if no member was pruned.
/// Returns no weights if the previous mixture is of another kind or weight type, such as a mean.
Weights GetWarmStartWeights(const Network& network, Value sum, const Members& members,
                            const Ensemble& previous) {
  const Member& previous_mixture = *previous.mixture;
  const Network::Node& previous_sum =
      previous_mixture.network->nodes()[previous_mixture.RequireValue(kLogits).node];
  const Network::Node& new_sum = network.nodes()[sum.node];
  if (previous_sum.kind != new_sum.kind ||
      previous_sum.settings.at("type") != new_sum.settings.at("type")) {
    return {};
  }
  const auto get_previous_value = [&](const Parameter* parameter) {
    return ToMatrix(parameter->slot.In<const float>(previous_mixture.weights.front()));
  };
  Weights weights;
  size_t kept_count = 0;
  for (size_t i = 0; i < previous.members.size(); ++i) {
    if (kept_count == members.size() || members[kept_count] != previous.members[i]) continue;
    const auto source = GetWeightParameters(*previous_mixture.network, i);
    const auto destination = GetWeightParameters(network, kept_count++);
    for (size_t h = 0; h < destination.size(); ++h)
      weights[destination[h]->name] = get_previous_value(source[h]);
  }
  if (kept_count == previous.members.size()) {
    weights[kMixtureBias] =
        get_previous_value(previous_mixture.network->parameters().Find(kMixtureBias));
  }
  return weights;
}

}  // namespace

ComplexityRegularizedEnsembler::ComplexityRegularizedEnsembler(ComplexityRegularizedOptions options)
    : options_(std::move(options)) {
  ValidatePenalties(options_.adanet_lambda, options_.adanet_beta);
}

Mixture ComplexityRegularizedEnsembler::BuildEnsemble(const MixtureContext& context) const {
  const Members& members = context.members;
  const bool is_matrix = options_.mixture_weight_type == MixtureWeightType::kMatrix;
  const double default_initial_weight = is_matrix ? 0 : 1 / static_cast<double>(members.size());
  Mixture mixture{.network = Network(context.problem.layout),
                  .optimizer = options_.optimizer,
                  .needs_training = is_matrix};
  mixture.logits = AddWeightedSum(
      mixture.network, members, context.problem.head, options_.mixture_weight_type,
      options_.mixture_weight_initializer.value_or(default_initial_weight), options_.use_bias);
  mixture.penalty = MakeComplexityPenalty(mixture.network, members.size(), options_.adanet_lambda,
                                          options_.adanet_beta);
  if (options_.warm_start_mixture_weights && context.previous_ensemble != nullptr) {
    mixture.initial_weights =
        GetWarmStartWeights(mixture.network, mixture.logits, members, *context.previous_ensemble);
  }
  return mixture;
}

Mixture MeanEnsembler::BuildEnsemble(const MixtureContext& context) const {
  Mixture mixture{.network = Network(context.problem.layout)};
  const auto add_mean = [&](const std::string& value) {
    std::vector<Value> inputs;
    for (const auto& member : context.members)
      inputs.push_back(member->LinkInto(mixture.network, value));
    return mixture.network.Add("mean_" + value, GetMeanKind(), inputs);
  };
  mixture.logits = add_mean(kLogits);
  if (!add_mean_last_layer_predictions_) return mixture;
  for (const std::string& name : GetLastLayerNames(context.problem.head)) {
    mixture.predictions["mean_" + name] = add_mean(name);
  }
  return mixture;
}

}  // namespace adagrow
