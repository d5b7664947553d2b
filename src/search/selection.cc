#include "search/selection.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "support/throw_input_error.h"

namespace adagrow {
namespace {

std::vector<double> ComputeSelectionCosts(const Search& search, const IterationReport& report) {
  std::vector<double> costs;
  for (const CandidateReport& candidate : report.candidates) {
    const double cost = std::isnan(candidate.adanet_loss) ? NAN : report.GetCost(candidate);
    const double penalty = search.member_penalty * static_cast<double>(candidate.members.size());
    costs.push_back(candidate.score || penalty == 0
                        ? cost
                        : cost + (penalty * std::abs(cost - search.min_loss)));
  }
  // K-fold mixture weights are solved exactly, so a candidate with the previous ensemble's members
  // differs from that ensemble only by rounding error.
  for (size_t i = 1; report.has_previous && i < costs.size(); ++i) {
    if (std::ranges::equal(report.candidates[i].members, report.candidates[0].members, {},
                           &MemberReport::name, &MemberReport::name)) {
      costs[i] = costs[0];
    }
  }
  return costs;
}

std::string FormatScoreComparison(const IterationReport& report, const CandidateReport& candidate) {
  const CandidateReport& previous = report.candidates.front();
  return fmt::format("{} {:.6g} versus {:.6g}", report.score_name,
                     candidate.score.value_or(candidate.adanet_loss),
                     previous.score.value_or(previous.adanet_loss));
}

/// Returns a new subnetwork whose loss alone is below the previous ensemble's, but whose weight is
/// near 0 under a penalty. Returns null if there is none.
const MemberReport* FindSuppressedMember(const IterationReport& report) {
  constexpr double kNegligibleWeight = 0.01;
  for (const CandidateReport& candidate : std::span(report.candidates).subspan(1)) {
    if (candidate.penalty == 0 || candidate.members.empty()) continue;
    const MemberReport& newest = candidate.members.back();
    if (std::abs(newest.weight.value_or(1)) < kNegligibleWeight &&
        newest.loss < report.candidates.front().loss) {
      return &newest;
    }
  }
  return nullptr;
}

std::string ExplainUnchangedEnsemble(const IterationReport& report, std::span<const double> costs) {
  const std::optional<size_t> index = FindBestIndex(costs, Objective::kMinimize, false);
  if (!index || std::isnan(costs[*index]))
    return "the previous ensemble was kept: every new candidate diverged or is untrained";
  const CandidateReport& previous = report.candidates.front();
  const CandidateReport& best = report.candidates[*index];
  const bool has_uniform_weights =
      best.members.size() > 1 && best.members.front().weight == best.members.back().weight;
  std::string cause = fmt::format("no improvement; {} or force_grow may help",
                                  has_uniform_weights ? "learned weights" : "longer training");
  if (costs[*index] == costs.front()) {
    cause = "the scores are equal";
  } else if (report.GetCost(best) < report.GetCost(previous)) {
    cause = "the improvement is below the penalty for an additional member";
  } else if (report.score_name == "adanet_loss" && best.loss < previous.loss &&
             best.penalty > previous.penalty) {
    cause = fmt::format(
        "its loss is lower, but its penalty of {:.3g} versus {:.3g} outweighs the improvement; "
        "lower adanet_lambda or adanet_beta to select it",
        best.penalty, previous.penalty);
  } else if (const MemberReport* member = FindSuppressedMember(report)) {
    cause = fmt::format(
        "{} has a lower loss, but the penalty shrinks its weight to near 0; lower adanet_lambda or "
        "adanet_beta to select it",
        member->name);
  }
  return fmt::format("the previous ensemble was kept: the best new candidate, {}, has {}: {}",
                     best.name, FormatScoreComparison(report, best), cause);
}

std::string ExplainSelection(const IterationReport& report, std::span<const double> costs) {
  const CandidateReport& winner = report.winner();
  if (!report.has_previous) {
    return report.candidates.size() == 1
               ? "selected as the only candidate"
               : fmt::format("selected for the best {}", report.score_name);
  }
  if (report.best_candidate_index == 0) return ExplainUnchangedEnsemble(report, costs);
  const size_t previous_member_count = report.candidates.front().members.size();
  const bool is_forced = costs[report.best_candidate_index] >= costs.front();
  return fmt::format("the ensemble {}{}: {}",
                     winner.members.size() > previous_member_count ? "grew" : "changed",
                     is_forced ? ", because force_grow excludes the previous ensemble" : "",
                     FormatScoreComparison(report, winner));
}

}  // namespace

std::optional<size_t> FindBestIndex(std::span<const double> scores, Objective objective,
                                    bool is_first_eligible) {
  const size_t first = is_first_eligible ? 0 : 1;
  if (scores.size() == first + 1) return first;
  std::optional<size_t> best;
  for (size_t i = first; i < scores.size(); ++i) {
    if (std::isnan(scores[i])) continue;
    if (!best || (objective == Objective::kMinimize ? scores[i] < scores[*best]
                                                    : scores[i] > scores[*best])) {
      best = i;
    }
  }
  return best;
}

void ValidateReplayIndex(std::span<const size_t> indices, size_t iteration_number,
                         size_t candidate_count) {
  if (iteration_number >= indices.size() || indices[iteration_number] < candidate_count) return;
  ThrowInputError(
      "best_ensemble_indices has {} for iteration {}; expected a candidate index from 0 to {}",
      indices[iteration_number], iteration_number, candidate_count - 1);
}

bool SelectBestCandidate(const Search& search, size_t iteration_number, IterationReport& report) {
  const std::vector<double> costs = ComputeSelectionCosts(search, report);
  const bool is_replayed = iteration_number < search.best_ensemble_indices.size();
  const std::optional<size_t> best =
      is_replayed
          ? search.best_ensemble_indices[iteration_number]
          : FindBestIndex(costs, Objective::kMinimize, !(search.force_grow && report.has_previous));
  if (!best || *best >= costs.size() || std::isnan(report.candidates[*best].adanet_loss))
    return false;
  report.best_candidate_index = *best;
  report.explanation =
      is_replayed ? "selected by best_ensemble_indices" : ExplainSelection(report, costs);
  return true;
}

}  // namespace adagrow
