#include "search/summaries.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>
#include <ranges>

namespace adagrow {
namespace {

constexpr const char* kIterationStepTag = "iteration_step/adanet/iteration_step";

std::string MakeEnsembleTag(std::string_view name) {
  return fmt::format("{}/adanet/adanet_weighted_ensemble", name);
}

}  // namespace

Summary SummarizeSubnetwork(const std::string& name, double loss, double complexity,
                            size_t step_count) {
  return {.directory = "subnetwork/" + name,
          .scalars = {{"loss", loss},
                      {"complexity", complexity},
                      {kIterationStepTag, static_cast<double>(step_count)}}};
}

Summary SummarizeCandidate(const CandidateReport& candidate, size_t step_count) {
  return {.directory = "ensemble/" + candidate.name,
          .scalars = {{"loss", candidate.loss},
                      {kIterationStepTag, static_cast<double>(step_count)},
                      {MakeEnsembleTag("adanet_loss"), candidate.adanet_loss},
                      {MakeEnsembleTag("complexity_regularization"), candidate.penalty}}};
}

void AddWeightNorms(const std::vector<double>& norms, const std::string& head_suffix,
                    Summary& summary) {
  const double sum = std::reduce(norms.begin(), norms.end());
  for (size_t j = 0; j < norms.size(); ++j) {
    const std::string member_suffix = fmt::format("/subnetwork{}_{}", head_suffix, j);
    summary.scalars[MakeEnsembleTag("mixture_weight_norms") + member_suffix] = norms[j];
    summary.scalars[MakeEnsembleTag("mixture_weight_fractions") + member_suffix] =
        sum > 0 ? norms[j] / sum : 0;
  }
  if (!norms.empty()) summary.histograms[MakeEnsembleTag("mixture_weights") + head_suffix] = norms;
}

std::vector<Summary> SummarizeKFoldIteration(const IterationReport& report) {
  std::vector<Summary> summaries;
  size_t step_count = 0;
  for (const SubnetworkReport& subnetwork : report.subnetworks) {
    step_count += subnetwork.steps;
    if (!subnetwork.loss) continue;
    summaries.push_back(SummarizeSubnetwork(subnetwork.name, *subnetwork.loss,
                                            subnetwork.complexity, subnetwork.steps));
  }
  for (const auto& candidate : report.candidates | std::views::drop(report.has_previous ? 1 : 0)) {
    if (std::isnan(candidate.adanet_loss)) continue;
    std::vector<double> norms;
    for (const MemberReport& member : candidate.members) {
      if (member.weight) norms.push_back(std::abs(*member.weight));
    }
    AddWeightNorms(norms, "", summaries.emplace_back(SummarizeCandidate(candidate, step_count)));
  }
  return summaries;
}

}  // namespace adagrow
