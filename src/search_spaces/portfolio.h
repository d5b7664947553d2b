// The generator of the automatic search, which chooses among the proposals of the model families.
#pragma once

#include "search_spaces/model_family.h"

namespace adagrow {

struct PortfolioOptions {
  PresetConfig preset;
  NetworkOptions network_overrides;
  std::vector<LearnerKind> learners;  ///< Only families that require no other learner propose.
  Builders external_candidates;       ///< Trained in the first iteration, as the family "external".
  double min_loss = 0;                ///< As Search::min_loss.
  std::span<const std::unique_ptr<ModelFamily>> families = GetModelFamilies();
};

/// The generator estimates each family's relative loss reduction from its latest candidates, and
/// selects up to 3 candidates by estimated gain per FLOP. It stops the search when no candidate
/// both reaches `preset.min_gain` and fits the remainder of `preset.budget_flops`.
[[nodiscard]] std::shared_ptr<const Generator> MakePortfolio(PortfolioOptions options);

}  // namespace adagrow
