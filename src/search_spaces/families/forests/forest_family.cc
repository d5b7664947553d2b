// The model family "forests": extremely randomized trees and random forests.
#include <cmath>

#include "search_spaces/model_family.h"
#include "search_spaces/tree_builder.h"
#include "trees/tree_layers.h"

namespace adagrow {
namespace {

class ForestFamily final : public ModelFamily {
 public:
  ForestFamily()
      : ModelFamily({.name = "forests",
                     .required_learners = {LearnerKind::kForests},
                     .fits_budget = true}) {}

  [[nodiscard]] Builders ProposeCandidates(const FamilyContext& context) const override {
    constexpr double kBudgetFraction = 0.15;
    constexpr size_t kMaxClasses = 100;  // A leaf stores one probability for each class.
    constexpr double kMaxLeaves = 16'000;
    constexpr auto kFeatureFractions = std::to_array({0.5, 0.3, 0.8, 0.35});
    const Problem& problem = context.problem;
    if (!SelectForestLink(problem.head) || problem.head.dimension() > kMaxClasses) return {};
    const size_t variant = context.trials.size() % kFeatureFractions.size();
    // A tree can use a high-cardinality categorical column only through its target encoding.
    const bool has_high_cardinality =
        std::ranges::any_of(problem.layout.cardinalities, [](size_t count) { return count > 30; });
    const size_t encoding_count =
        has_high_cardinality || variant == 2 ? problem.layout.single_target_encoding_count : 0;
    const size_t column_count = CountTreeColumns(problem.layout, encoding_count);
    ForestSpec spec{
        .tree_count = 1,
        .feature_fraction = std::min(kFeatureFractions.at(variant), 3 / std::sqrt(column_count)),
        .min_samples_leaf = static_cast<size_t>(std::ceil(context.fold_row_count() / kMaxLeaves)),
        .random_thresholds = variant != 3};
    const double affordable_trees =
        context.ComputeFoldBudget(kBudgetFraction) /
        MakeForestFitter(spec, problem, column_count)->EstimateCostFlops();
    if (affordable_trees < 8 && !context.is_only_learner) return {};
    spec.tree_count = std::clamp<size_t>(static_cast<size_t>(affordable_trees), 8,
                                         context.preset.forest_tree_count);
    return {MakeTreeBuilder(spec.random_thresholds ? "extra_trees" : "random_forest",
                            {.method = spec, .target_encoding_count = encoding_count})};
  }

  [[nodiscard]] double EstimatePriorGain(const FamilyContext& context) const override {
    return context.problem.head.parts().front().spec.task == Task::kRegression ? 0.002 : 0.03;
  }

  /// The first iteration needs only one kind of trees.
  [[nodiscard]] bool JoinsFirstIteration(
      std::span<const std::string_view> joined_families) const override {
    return !std::ranges::contains(joined_families, "boosting");
  }

  [[nodiscard]] std::vector<LayerKind> GetLayerKinds() const override {
    return {GetColumnsLayerKind(), GetTreesLayerKind()};
  }
};

}  // namespace

// NOLINTNEXTLINE(misc-use-internal-linkage): registry.cc declares it.
std::unique_ptr<ModelFamily> MakeForestFamily() { return std::make_unique<ForestFamily>(); }

}  // namespace adagrow
