#include "search/search_config.h"

#include <cmath>

#include <ranges>
#include "heads/loss_scale.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

void ValidateSearchRanges(const Search& search) {
  const SearchParts& parts = search.parts;
  const Patience& patience = search.patience;
  using NamedCount = std::pair<std::optional<size_t>, const char*>;
  for (const auto& [count, name] :
       {NamedCount(search.max_iteration_steps, "max_iteration_steps"),
        NamedCount(search.max_iterations, "max_iterations"),
        NamedCount(search.batch_size, "batch_size"), NamedCount(search.epochs, "epochs"),
        NamedCount(patience.candidate, "patience.candidate"),
        NamedCount(patience.iteration, "patience.iteration"),
        NamedCount(patience.search, "patience.search"),
        NamedCount(patience.check_every_steps, "patience.check_every_steps"),
        NamedCount(parts.evaluator ? parts.evaluator->steps : 1, "evaluator.steps"),
        NamedCount(parts.report_materializer ? parts.report_materializer->steps : 1,
                   "report_materializer.steps")}) {
    if (count == 0) ThrowInputError("{} must be at least 1; got 0", name);
  }
  if (std::isnan(search.adanet_loss_decay) || search.adanet_loss_decay < 0 ||
      search.adanet_loss_decay >= 1) {
    ThrowInputError("adanet_loss_decay must be at least 0 and below 1; got {}",
                    search.adanet_loss_decay);
  }
}

void ValidateKFoldSettings(const Search& search) {
  for (const auto& [is_set, name] :
       {std::pair(search.max_iteration_steps.has_value(), "max_iteration_steps"),
        std::pair(search.replicate_ensemble_in_training, "replicate_ensemble_in_training"),
        std::pair(search.patience.iteration.has_value(), "patience.iteration"),
        std::pair(search.patience.check_every_steps.has_value(), "patience.check_every_steps"),
        std::pair(search.parts.global_step_combiner_fn != nullptr, "global_step_combiner")}) {
    if (!is_set) continue;
    ThrowInputError(
        "{} requires step-wise training, but this run uses k-fold bagging; set a --search-space "
        "such as simple_dnn, and leave --folds unset",
        name);
  }
}

}  // namespace

Search ResolveSearchConfig(Search search, const Problem& problem) {
  SearchParts& parts = search.parts;
  if (!parts.subnetwork_generator) ThrowInputError("the search has no subnetwork_generator");
  if (std::ranges::contains(parts.ensemblers, nullptr))
    ThrowInputError("an element of ensemblers is null");
  if (std::ranges::contains(parts.ensemble_strategies, nullptr))
    ThrowInputError("an element of ensemble_strategies is null");
  if (problem.head.parts().empty()) ThrowInputError("the problem has no head");
  const size_t row_count = problem.ResolveInput(InputRows::kTraining)->row_count();
  if (problem.is_kfold() == problem.folds.empty()) {
    ThrowInputError("the problem has training_mode {} and {} folds; expected {}",
                    GetEnumName(problem.training_mode), problem.folds.size(),
                    problem.is_kfold() ? "at least 1" : "0");
  }
  ValidateSearchRanges(search);
  if (problem.is_kfold()) ValidateKFoldSettings(search);
  if (parts.ensemble_strategies.empty())
    parts.ensemble_strategies = {std::make_shared<GrowStrategy>()};
  if (parts.ensemblers.empty() && !problem.is_kfold()) {
    parts.ensemblers = {std::make_shared<ComplexityRegularizedEnsembler>()};
  } else if (parts.ensemblers.empty()) {
    parts.ensemblers = {std::make_shared<ExactEnsembler>(GetDefaultLambda(problem), 0)};
  }
  search.batch_size = std::min(search.batch_size, row_count);
  return search;
}

double GetDefaultLambda(const Problem& problem) {
  const Head scaled_head = ScaleToUnitDispersion(problem.head, problem.training->labels.AsView());
  double dispersion = HUGE_VAL;  // The smallest one, so that the penalty suppresses no head.
  for (const auto& [part, scaled] : std::views::zip(problem.head.parts(), scaled_head.parts())) {
    if (part.spec.head_weight > 0)
      dispersion = std::min(dispersion, part.spec.head_weight / scaled.spec.head_weight);
  }
  return 0.1 * dispersion / static_cast<double>(problem.training->row_count());
}

}  // namespace adagrow
