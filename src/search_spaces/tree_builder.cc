#include "search_spaces/tree_builder.h"

namespace adagrow {
namespace {

Scalars GetTreeHyperparameters(const BoostingSpec& spec) {
  return {{"learning_rate", spec.learning_rate},
          {"leaves", ToIntegerScalar(spec.max_leaves)},
          {"min_samples_leaf", ToIntegerScalar(spec.min_samples_leaf)},
          {"feature_fraction", spec.feature_fraction},
          {"row_fraction", spec.row_fraction},
          {"l2", spec.l2},
          {"random_thresholds", spec.random_thresholds}};
}

Scalars GetTreeHyperparameters(const ForestSpec& spec) {
  return {{"trees", ToIntegerScalar(spec.tree_count)},
          {"min_samples_leaf", ToIntegerScalar(spec.min_samples_leaf)},
          {"feature_fraction", spec.feature_fraction},
          {"random_thresholds", spec.random_thresholds}};
}

class TreeBuilder final : public Builder {
 public:
  TreeBuilder(std::string name, TreeSpec spec) : name_(std::move(name)), spec_(std::move(spec)) {}

  [[nodiscard]] std::string name() const override { return name_; }

  [[nodiscard]] Subnetwork BuildSubnetwork(const BuildContext& context) const override {
    const bool is_forest = std::holds_alternative<ForestSpec>(spec_.method);
    Network network(context.problem.layout);
    Value logits = AddTreesLayer(
        network, AddColumnsLayer(network, spec_.target_encoding_count), context.logits_dimension(),
        is_forest ? SelectForestLink(context.problem.head).value_or(TreeLink{}) : TreeLink{});
    Scalars hparams =
        std::visit([](const auto& method) { return GetTreeHyperparameters(method); }, spec_.method);
    hparams["target_encoding_count"] = ToIntegerScalar(spec_.target_encoding_count);
    if (spec_.offset) {
      logits = network.Sum("with_offset", {logits, spec_.offset->LinkInto(network)});
      hparams["offset"] = spec_.offset->name;
    }
    return {.network = std::move(network),
            .logits = logits,
            .last_layer = logits,
            .complexity = kTreeComplexity,
            .hparams = hparams};
  }

  [[nodiscard]] TrainOpSpec BuildSubnetworkTrainOp(const BuildContext& context) const override {
    const Problem& problem = context.problem;
    const size_t column_count = CountTreeColumns(problem.layout, spec_.target_encoding_count);
    if (const auto* forest = std::get_if<ForestSpec>(&spec_.method))
      return {.fitter = MakeForestFitter(*forest, problem, column_count)};
    return {.fitter = MakeBoostingFitter(std::get<BoostingSpec>(spec_.method), problem,
                                         column_count, spec_.offset != nullptr)};
  }

 private:
  std::string name_;
  TreeSpec spec_;
};

}  // namespace

std::shared_ptr<const Builder> MakeTreeBuilder(std::string name, TreeSpec spec) {
  return std::make_shared<TreeBuilder>(std::move(name), std::move(spec));
}

}  // namespace adagrow
