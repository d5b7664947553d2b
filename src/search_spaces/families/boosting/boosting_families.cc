// The model families of gradient-boosted trees: "boosting", "random_boosting" and
// "trees_on_network".
#include <fmt/format.h>

#include <cmath>

#include "search_spaces/model_family.h"
#include "search_spaces/tree_builder.h"
#include "trees/tree_layers.h"

namespace adagrow {
namespace {

struct BoostingStyle {
  size_t leaf_count;
  size_t min_samples_leaf;
  double feature_fraction;
  double row_fraction;
  double l2;
  double learning_rate_factor;
};

/// Larger tables get larger trees, and wider tables a smaller feature fraction.
BoostingSpec ScaleBoostingStyle(const BoostingStyle& style, const FamilyContext& context,
                                size_t column_count) {
  const double row_count = context.fold_row_count();
  const double leaf_factor = std::clamp(std::sqrt(row_count / 50'000), 1.0, 4.0);
  const double feature_fraction =
      column_count < 4 ? 1 : std::min(style.feature_fraction, 5 / std::sqrt(column_count));
  const bool is_wide = column_count > (row_count < 3000 ? 12U : 100U);
  return {.max_leaves = static_cast<size_t>(leaf_factor * static_cast<double>(style.leaf_count)),
          .min_samples_leaf =
              std::clamp<size_t>(static_cast<size_t>(row_count / 50), 1, style.min_samples_leaf),
          .feature_fraction = feature_fraction,
          .row_fraction = style.row_fraction,
          .l2 = style.l2,
          .max_bins = is_wide ? 63U : 255U,
          .monotone_constraints = context.problem.monotone_constraints};
}

/// Returns the expected sum of the learning rates over the rounds until early stopping.
double EstimateLearningRateSum(const FamilyContext& context) {
  constexpr double kDefaultSum = 20;
  if (context.trials.empty() || !context.trials.back()->loss)
    return context.offset ? kDefaultSum / 3 : kDefaultSum;
  const SubnetworkReport& latest = *context.trials.back();
  return 2 + (latest.epochs * NumberAt(latest.hparams, "learning_rate"));
}

/// What the three families have in common.
class BoostedTreesFamily : public ModelFamily {
 public:
  using ModelFamily::ModelFamily;

  [[nodiscard]] std::vector<LayerKind> GetLayerKinds() const final {
    return {GetColumnsLayerKind(), GetTreesLayerKind()};
  }

 protected:
  struct Variant {
    std::span<const BoostingStyle> styles;  ///< Successive candidates cycle through them.
    bool uses_crosses = false;  ///< Whether trees also read the target encodings of column crosses.
    bool random_thresholds = false;
  };

  [[nodiscard]] Builders ProposeVariant(const Variant& variant,
                                        const FamilyContext& context) const {
    constexpr double kBudgetFraction = 0.3;
    const Problem& problem = context.problem;
    const BoostingStyle& style = variant.styles[context.trials.size() % variant.styles.size()];
    const size_t encoding_count = variant.uses_crosses
                                      ? problem.layout.target_encoding_count
                                      : problem.layout.single_target_encoding_count;
    const size_t column_count = CountTreeColumns(problem.layout, encoding_count);

    BoostingSpec spec = ScaleBoostingStyle(style, context, column_count);
    spec.random_thresholds = variant.random_thresholds;
    const double rate_sum = EstimateLearningRateSum(context);
    const double affordable_rounds =
        std::max(15.0, context.ComputeFoldBudget(kBudgetFraction) /
                           EstimateRoundCostFlops(spec, problem, column_count));
    // A round grows one tree for each output, so with many outputs too few rounds fit the budget.
    if (affordable_rounds < 60 && problem.head.dimension() > 2 && !context.is_only_learner)
      return {};
    const double min_rate = context.preset.learning_rate * style.learning_rate_factor *
                            (context.fold_row_count() < 3000 ? 0.5 : 1);
    spec.learning_rate =
        std::round(1000 * std::clamp(1.5 * rate_sum / affordable_rounds, min_rate, 0.3)) / 1000;
    spec.max_rounds = static_cast<size_t>(std::min(affordable_rounds, 10'000.0));
    spec.expected_round_count =
        std::min(spec.max_rounds, static_cast<size_t>((rate_sum + 1.5) / spec.learning_rate));
    return {MakeTreeBuilder(
        fmt::format("{}_{}", traits().name, spec.max_leaves),
        {.method = spec, .target_encoding_count = encoding_count, .offset = context.offset})};
  }
};

class BoostingFamily final : public BoostedTreesFamily {
 public:
  BoostingFamily()
      : BoostedTreesFamily({.name = "boosting",
                            .required_learners = {LearnerKind::kBoosting},
                            .fits_budget = true}) {}

  [[nodiscard]] Builders ProposeCandidates(const FamilyContext& context) const override {
    static constexpr auto kStyles = std::to_array<BoostingStyle>({{31, 20, 0.7, 1, 1, 1},
                                                                  {12, 10, 0.5, 0.8, 3, 1},
                                                                  {96, 10, 0.5, 0.8, 5, 0.6},
                                                                  {6, 5, 0.8, 0.7, 1, 1}});
    return ProposeVariant({.styles = kStyles, .uses_crosses = context.trials.size() % 2 == 1},
                          context);
  }

  [[nodiscard]] double EstimatePriorGain(const FamilyContext& context) const override {
    return 0.002 + (0.008 * context.ComputeWeightFraction(traits().name));
  }

  [[nodiscard]] bool JoinsFirstIteration(
      std::span<const std::string_view> /*joined_families*/) const override {
    return true;
  }
};

/// Boosting with random split thresholds, which always reads the encodings of column crosses.
class RandomBoostingFamily final : public BoostedTreesFamily {
 public:
  RandomBoostingFamily()
      : BoostedTreesFamily({.name = "random_boosting",
                            .required_learners = {LearnerKind::kBoosting},
                            .fits_budget = true}) {}

  [[nodiscard]] Builders ProposeCandidates(const FamilyContext& context) const override {
    static constexpr auto kStyles = std::to_array<BoostingStyle>(
        {{40, 5, 0.5, 1, 1, 1}, {96, 3, 0.3, 0.9, 2, 0.6}, {16, 3, 0.6, 0.9, 1, 0.8}});
    return ProposeVariant({.styles = kStyles, .uses_crosses = true, .random_thresholds = true},
                          context);
  }

  [[nodiscard]] double EstimatePriorGain(const FamilyContext& context) const override {
    const FeatureLayout& layout = context.problem.layout;
    const bool has_crosses = layout.target_encoding_count > layout.single_target_encoding_count;
    return has_crosses ? 0.012 : 0.002;
  }
};

/// Boosting that starts from the logits of the ensemble's best network.
class TreesOnNetworkFamily final : public BoostedTreesFamily {
 public:
  TreesOnNetworkFamily()
      : BoostedTreesFamily({.name = "trees_on_network",
                            .required_learners = {LearnerKind::kBoosting, LearnerKind::kNetworks},
                            .offset_family = "networks",
                            .fits_budget = true}) {}

  [[nodiscard]] Builders ProposeCandidates(const FamilyContext& context) const override {
    static constexpr auto kStyles = std::to_array<BoostingStyle>(
        {{31, 20, 0.5, 1, 1, 1}, {64, 5, 0.4, 0.8, 10, 0.6}, {12, 10, 0.7, 0.8, 3, 1}});
    return ProposeVariant({.styles = kStyles, .uses_crosses = context.trials.size() % 2 == 0},
                          context);
  }

  [[nodiscard]] double EstimatePriorGain(const FamilyContext& context) const override {
    return 0.003 + (0.01 * context.ComputeWeightFraction(traits().offset_family));
  }
};

}  // namespace

// NOLINTBEGIN(misc-use-internal-linkage): registry.cc declares them.
std::unique_ptr<ModelFamily> MakeBoostingFamily() { return std::make_unique<BoostingFamily>(); }

std::unique_ptr<ModelFamily> MakeRandomBoostingFamily() {
  return std::make_unique<RandomBoostingFamily>();
}

std::unique_ptr<ModelFamily> MakeTreesOnNetworkFamily() {
  return std::make_unique<TreesOnNetworkFamily>();
}
// NOLINTEND(misc-use-internal-linkage)

}  // namespace adagrow
