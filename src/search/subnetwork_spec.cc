#include "search/subnetwork_spec.h"

#include <cmath>

#include "ensemble/member_graph.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

using ValuesByHead = std::map<std::string, Value>;

Value GetValueForHead(const ValuesByHead& values, const Head& head, const HeadPart& part,
                      std::string_view field) {
  if (values.size() != head.parts().size()) {
    ThrowInputError("`{}` has {}; expected {}, one for each head", field,
                    FormatCount(values.size(), "value"), head.parts().size());
  }
  if (!values.contains(part.name))
    ThrowInputError("`{}` has no value for head {}", field, Quote(part.name));
  return values.at(part.name);
}

void ValidateLogitsWidth(const Network& network, Value logits, size_t dimension) {
  if (network.GetWidth(logits) != dimension) {
    ThrowInputError("`logits` has width {}; expected {}, the logits dimension of the head",
                    network.GetWidth(logits), dimension);
  }
}

/// Exposes the logits and the last layers under their standard names.
void ExposeOutputs(Subnetwork& subnetwork, const Head& head) {
  if (subnetwork.logits.index() == 0) ThrowInputError("`logits` is missing");
  if (subnetwork.last_layer.index() == 0) ThrowInputError("`last_layer` is missing");
  if (subnetwork.logits.index() != subnetwork.last_layer.index()) {
    const bool is_logits_map = std::holds_alternative<ValuesByHead>(subnetwork.logits);
    ThrowInputError(
        "`{}` is a map by head, but `{}` is a single value; expected both or neither to be maps",
        is_logits_map ? "logits" : "last_layer", is_logits_map ? "last_layer" : "logits");
  }
  Network& network = subnetwork.network;
  const std::vector<std::string> last_layer_names = GetLastLayerNames(head);
  if (const auto* logits = std::get_if<Value>(&subnetwork.logits)) {
    ValidateLogitsWidth(network, *logits, head.dimension());
    network.ExposeValue(kLogits, *logits);
    network.ExposeValue(GetLastLayerName(), std::get<Value>(subnetwork.last_layer));
    for (const auto& name : last_layer_names)
      network.ExposeValue(name, std::get<Value>(subnetwork.last_layer));
    return;
  }
  std::vector<Value> logits;
  for (const HeadPart& part : head.parts()) {
    network.ExposeValue(
        last_layer_names[logits.size()],
        GetValueForHead(std::get<ValuesByHead>(subnetwork.last_layer), head, part, "last_layer"));
    logits.push_back(
        GetValueForHead(std::get<ValuesByHead>(subnetwork.logits), head, part, "logits"));
    ValidateLogitsWidth(network, logits.back(), part.dimension);
  }
  network.ExposeValue(kLogits, network.Concat("logits_of_all_heads", logits));
}

double GetConstantComplexity(const Subnetwork& subnetwork) {
  if (subnetwork.complexity.index() == 0) ThrowInputError("`complexity` is missing");
  const auto* constant = std::get_if<double>(&subnetwork.complexity);
  if (constant == nullptr) return 0;
  if (!std::isfinite(*constant) || *constant < 0) {
    ThrowInputError("`complexity` must be finite and at least 0; got {}", *constant);
  }
  return *constant;
}

}  // namespace

void ValidateComponentName(const std::string& name, std::string_view description) {
  constexpr size_t kMaxNameBytes = 80;  // Three names fit in a 255-byte file name.
  if (name.empty() || name.size() > kMaxNameBytes ||
      name.find_first_of("/\\:") != std::string::npos || MakePrintable(name) != name) {
    ThrowInputError(
        "invalid {} name {}; expected 1 to {} printable characters, without slashes or colons",
        description, Quote(name), kMaxNameBytes);
  }
}

NetworkTrainerOptions SubnetworkSpec::MakeTrainerOptions(size_t batch_size, uint64_t seed) const {
  return {.optimizer = train_op.optimizer,
          .batch_size = batch_size,
          .seed = seed,
          .initial_weights = initial_weights,
          .against_ensemble = train_op.against_ensemble,
          .loss = train_op.loss,
          .table_optimizer = train_op.table_optimizer,
          .starting_weights = starting_weights};
}

SubnetworkReport SubnetworkSpec::MakeReport() const {
  return {.name = untrained->name,
          .family = untrained->family,
          .hparams = hparams,
          .complexity = untrained->complexity};
}

SubnetworkSpec MakeSubnetworkSpec(std::shared_ptr<const Builder> builder,
                                  const BuildContext& context, const Members& linkable_members) {
  const std::string name = builder->name();
  ValidateComponentName(name, "builder");
  try {
    const Head& head = context.problem.head;
    Subnetwork subnetwork = builder->BuildSubnetwork(context);
    ExposeOutputs(subnetwork, head);
    subnetwork.network.parameters().ValidateWeights(subnetwork.initial_weights);
    Member member{.name = fmt::format("t{}_{}", context.iteration_number, name),
                  .builder_name = name,
                  .family = std::move(subnetwork.family),
                  .iteration = context.iteration_number,
                  .complexity = GetConstantComplexity(subnetwork),
                  .shared = std::move(subnetwork.shared),
                  .network = std::make_shared<Network>(std::move(subnetwork.network))};
    member.parents = FindParents(*member.network, linkable_members);
    SubnetworkSpec spec{.train_op = builder->BuildSubnetworkTrainOp(context),
                        .hparams = std::move(subnetwork.hparams),
                        .initial_weights = std::move(subnetwork.initial_weights),
                        .starting_weights = std::move(subnetwork.starting_weights),
                        .summaries = std::move(subnetwork.summaries),
                        .last_layer = member.RequireValue(GetLastLayerNames(head).front())};
    if (spec.train_op.fitter && !context.problem.is_kfold())
      ThrowInputError("`fitter` requires k-fold training; set --folds to 2 or more");
    if (auto* function = std::get_if<2>(&subnetwork.complexity)) spec.complexity = *function;
    spec.untrained = std::make_shared<Member>(std::move(member));
    spec.builder = std::move(builder);
    return spec;
  } catch (const InputError& error) {
    ThrowInputError("the subnetwork of builder {}: {}", Quote(name), error.what());
  }
}

}  // namespace adagrow
