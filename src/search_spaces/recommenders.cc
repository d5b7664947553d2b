#include "adagrow/recommenders.h"

#include <fmt/ranges.h>

#include <cmath>

#include "support/throw_input_error.h"

namespace adagrow {
namespace {

/// Adds the layers of `spec` to a subnetwork. Except in MMoE, the logits are a sum of terms, each a
/// linear function of one part of the network.
class CtrNetworkAssembler {
 public:
  CtrNetworkAssembler(const RecommenderSpec& spec, const Problem& problem, Subnetwork& subnetwork)
      : spec_(spec),
        head_(problem.head),
        prior_(head_.ComputePrior(problem.training->labels.AsView())),
        subnetwork_(subnetwork),
        network_(subnetwork.network),
        fields_(network_.AddFieldEmbeddings("fields", spec.fields)),
        numeric_inputs_(network_.AddDenseInputs(spec.numeric_inputs, "numbers")) {
    std::vector<Value> parts = fields_;
    if (numeric_inputs_) parts.push_back(*numeric_inputs_);
    if (parts.empty())
      ThrowInputError(
          "the input has no column to predict from; expected a numeric or categorical feature");
    inputs_ = network_.Concat("inputs", parts);
  }

  void Build() {
    if (spec_.kind == CtrArchitecture::kMmoe) {
      BuildMmoe();
      return;
    }
    const Value last_hidden = AddTower("hidden", inputs_, spec_.hidden_units);
    std::vector<Value> terms = {AddTermWithPriorBias("deep", last_hidden, prior_)};
    if (spec_.kind == CtrArchitecture::kDcn) {
      terms.push_back(AddLinearTerm("crossed", AddCrossNetwork()));
    } else if (!fields_.empty()) {
      terms.push_back(network_.AddWideLinear("wide", head_.dimension(), spec_.fields.dropout));
    }
    if (spec_.kind == CtrArchitecture::kWideDeep && numeric_inputs_)
      terms.push_back(AddLinearTerm("wide_numbers", *numeric_inputs_));
    for (size_t i = 0; spec_.kind == CtrArchitecture::kDeepFm && i < fields_.size(); ++i)
      terms.push_back(AddFactorizationTerm(i));
    subnetwork_.last_layer = last_hidden;
    subnetwork_.logits = network_.Sum(kLogits, terms);
  }

 private:
  Value AddTower(const std::string& name, Value input, std::span<const size_t> widths) {
    for (size_t i = 0; const size_t units : widths) {
      input = network_.Dense(fmt::format("{}_{}", name, i++), input, units,
                             {.activation = spec_.activation, .dropout = spec_.dropout});
    }
    return input;
  }

  /// Adds a linear term of the logits, initialized near 0.
  Value AddLinearTerm(const std::string& name, Value input) {
    return network_.Dense(name, input, head_.dimension(), {.gain = 0.1F});
  }

  Value AddTermWithPriorBias(const std::string& name, Value input, std::span<const float> prior) {
    subnetwork_.initial_weights[name + "/bias"] = ToMatrix({prior.data(), 1, prior.size()});
    return network_.Dense(name, input, prior.size(), {.gain = 0.5F});
  }

  /// Adds a factorization machine term. With one logit, the term starts as the unweighted sum of
  /// the pairwise dot products; with several, each logit gets its own random weights.
  Value AddFactorizationTerm(size_t field_index) {
    const Value interactions = network_.AddFactorizationMachine(
        fmt::format("pairs_{}", field_index), fields_[field_index]);
    const std::string name = fmt::format("factorized_{}", field_index);
    if (head_.dimension() == 1) {
      Matrix& kernel = subnetwork_.initial_weights[name + "/kernel"];
      kernel = Matrix(network_.GetWidth(interactions), 1);
      std::ranges::fill(kernel.AsSpan(), 1.F);
    }
    return network_.Dense(name, interactions, head_.dimension());
  }

  /// Adds DCNv2's low-rank cross layers, each of which computes x ← x₀ ⊙ (V U x + b) + x.
  Value AddCrossNetwork() {
    const size_t width = network_.GetWidth(inputs_);
    Value x = inputs_;
    for (size_t i = 0; i < spec_.cross_layer_count; ++i) {
      const std::string name = fmt::format("cross_{}", i);
      const Value low_rank = network_.Dense(name + "_down", x, std::min(spec_.cross_rank, width));
      const Value full_rank = network_.Dense(name + "_up", low_rank, width);
      x = network_.Sum(name, {network_.AddProduct(name + "_product", inputs_, full_rank), x});
    }
    return x;
  }

  /// The last of `hidden_units` is each head's tower; the other layers belong to the experts.
  void BuildMmoe() {
    const std::span<const size_t> units = spec_.hidden_units;
    std::vector<size_t> widths(units.begin(), units.end() - (units.size() > 1 ? 1 : 0));
    for (size_t& width : widths)
      width = std::max(width / spec_.expert_count, std::min(width, units.back()));
    std::vector<Value> experts(spec_.expert_count);
    for (size_t j = 0; j < experts.size(); ++j)
      experts[j] = AddTower(fmt::format("expert_{}", j), inputs_, widths);
    std::map<std::string, Value> logits;
    std::map<std::string, Value> last_layers;
    for (const HeadPart& part : head_.parts()) {
      const std::string name = fmt::format("head_{}", logits.size());
      const Value gate = network_.Dense(name + "_gate", inputs_, experts.size(), {.gain = 0.1F});
      const Value mixed = network_.AddGate(name + "_mixed", gate, experts);
      const Value last_hidden = last_layers[part.name] =
          AddTower(name + "_tower", mixed, units.last(1));
      logits[part.name] = AddTermWithPriorBias(
          name, last_hidden, std::span(prior_).subspan(part.logit_offset, part.dimension));
    }
    subnetwork_.logits = head_.is_multi() ? PerHead(logits) : logits.begin()->second;
    subnetwork_.last_layer = head_.is_multi() ? PerHead(last_layers) : last_layers.begin()->second;
  }

  const RecommenderSpec& spec_;
  const Head& head_;
  std::vector<float> prior_;
  Subnetwork& subnetwork_;
  Network& network_;
  std::vector<Value> fields_;
  std::optional<Value> numeric_inputs_;
  Value inputs_;
};

}  // namespace

Subnetwork RecommenderBuilder::BuildSubnetwork(const BuildContext& context) const {
  if (spec_.hidden_units.empty())
    ThrowInputError("hidden_units is empty; expected at least 1 layer");
  if (spec_.expert_count == 0) ThrowInputError("expert_count must be 1 or more; got 0");
  Subnetwork subnetwork{
      .network = Network(context.problem.layout),
      .complexity = std::sqrt(spec_.hidden_units.size()),
      .shared = spec_.shared,
      .hparams = {{"kind", std::string(GetEnumName(spec_.kind))},
                  {"hidden_units", fmt::format("{}", fmt::join(spec_.hidden_units, ","))},
                  {"embedding_width", ToIntegerScalar(spec_.fields.width)}}};
  CtrNetworkAssembler(spec_, context.problem, subnetwork).Build();
  const Parameters& parameters = subnetwork.network.parameters();
  if (!parameters.table_indices().empty())
    subnetwork.hparams["embedding_rows"] =
        ToIntegerScalar(parameters.all()[parameters.table_indices()[0]].slot.rows);
  return subnetwork;
}

}  // namespace adagrow
