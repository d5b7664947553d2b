#include "search_spaces/automatic_search.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "heads/loss_scale.h"
#include "search_spaces/portfolio.h"

namespace adagrow {
namespace {

/// `budget_flops` applies to tables up to this size, and grows as (cell count)^0.85 beyond it.
constexpr double kBudgetRowCount = 50'000;
constexpr double kBudgetColumnCount = 50;

/// Indexed by Preset.
constexpr auto kPresetConfigs = std::to_array<PresetConfig>({
    {4, 0.75, 128, 3, 0.12, 60, 0.003, 6, 1.2e12},
    {6, 1, 256, 4, 0.06, 150, 0.001, 16, 6e12},
    {8, 1.5, 384, 5, 0.035, 250, 0.0004, 30, 14e12},
});

const PresetConfig& GetPresetConfig(Preset preset) {
  return kPresetConfigs.at(static_cast<size_t>(preset));
}

}  // namespace

size_t GetDefaultFoldCount(Preset preset) { return GetPresetConfig(preset).fold_count; }

Search BuildAutomaticSearch(const SearchSpaceOptions& options, const Problem& problem,
                            Builders external_candidates) {
  using enum LearnerKind;
  PresetConfig preset = GetPresetConfig(options.preset);
  const auto row_count = static_cast<double>(problem.training->row_count());
  const auto column_count = static_cast<double>(problem.layout.numeric_feature_count +
                                                problem.layout.cardinalities.size());
  preset.budget_flops *= std::max(
      1.0, std::pow(row_count / kBudgetRowCount * std::max(1.0, column_count / kBudgetColumnCount),
                    0.85));
  std::vector<LearnerKind> learners = options.learners;
  if (learners.empty())
    learners = problem.monotone_constraints.empty() ? std::vector{kNetworks, kBoosting, kForests}
                                                    : std::vector{kBoosting};
  const double min_loss = ComputeMinLoss(problem.head, problem.MakeOutOfFoldLabels().AsView());
  return {
      .parts = {.subnetwork_generator = MakePortfolio({preset, options.network, std::move(learners),
                                                       std::move(external_candidates), min_loss}),
                .ensemble_strategies = {std::make_shared<GrowStrategy>(),
                                        std::make_shared<AllStrategy>()}},
      .max_iterations = preset.max_iterations,
      .pruning_min_gain = preset.min_gain / 3,
      .pruning_min_cost = preset.budget_flops / 16,
      .member_penalty = kMemberPenalty,
      .min_loss = min_loss};
}

}  // namespace adagrow
