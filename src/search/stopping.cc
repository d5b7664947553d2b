#include "search/stopping.h"

#include <fmt/format.h>

#include "search/plateau_tracker.h"
#include "search/reports.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

/// Returns the number of iterations since a winner last improved on all earlier winners.
size_t CountIterationsWithoutImprovement(double min_gain,
                                         std::span<const IterationReport> history) {
  PlateauTracker tracker(min_gain);
  if (!history.empty() && history[0].has_previous)
    tracker.Update(history[0].GetCost(history[0].candidates[0]), 0);
  size_t iteration_count = 0;
  for (size_t t = 0; t < history.size(); ++t)
    iteration_count = tracker.Update(history[t].GetCost(history[t].winner()), t + 1);
  return iteration_count;
}

}  // namespace

std::string GetSearchStopReason(const Search& search, const Problem& problem,
                                const SearchState& state) {
  const std::vector<IterationReport>& history = state.history;
  const std::optional<size_t> patience = search.patience.search;
  const double min_gain = search.patience.min_gain.value_or(0);
  const bool is_replaying = history.size() < search.best_ensemble_indices.size();
  if (patience && !is_replaying && !history.empty() &&
      CountIterationsWithoutImprovement(min_gain, history) >= *patience) {
    return fmt::format("patience.search: {} improved {} in the last {}", history.back().score_name,
                       min_gain > 0 ? fmt::format("by under {:g}%", 100 * min_gain) : "no further",
                       patience == 1 ? "iteration" : FormatCount(*patience, "iteration"));
  }
  if (search.max_iterations && history.size() >= *search.max_iterations) {
    return fmt::format("the limit of {} was reached",
                       FormatCount(*search.max_iterations, "iteration"));
  }
  if (!search.parts.subnetwork_generator) return "";
  std::string reason =
      search.parts.subnetwork_generator->GetStopReason(MakeGeneratorContext(state, problem));
  if (history.empty() && !reason.empty())
    ThrowInputError("the generator stopped the search before the first iteration: {}",
                    MakePrintable(reason));
  return reason;
}

}  // namespace adagrow
