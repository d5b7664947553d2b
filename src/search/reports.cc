#include "search/reports.h"

#include <cmath>
#include <set>

namespace adagrow {
namespace {

/// Returns the candidate whose only new member is `subnetwork`, or null. Requires one proposal per
/// builder, and returns null otherwise. With several ensemblers, returns the last one's candidate.
const Ensemble* FindCandidateForSubnetwork(const IterationPlan& plan,
                                           const IterationResults& results,
                                           const std::shared_ptr<const Member>& subnetwork) {
  std::set<std::string> proposals;
  const Ensemble* match = nullptr;
  for (const Ensemble& candidate : results.candidates) {
    if (candidate.mixture == plan.previous.mixture) continue;
    proposals.insert(candidate.proposal);
    if (std::ranges::count(candidate.members, plan.iteration_number, &Member::iteration) == 1 &&
        candidate.members.back() == subnetwork && !std::isnan(candidate.adanet_loss)) {
      match = &candidate;
    }
  }
  return proposals.size() == plan.subnetwork_specs.size() ? match : nullptr;
}

}  // namespace

std::vector<MaterializedReport> MaterializeReports(const IterationPlan& plan,
                                                   const IterationResults& results,
                                                   const Ensemble& winner, Scorer& scorer) {
  std::vector<MaterializedReport> reports;
  if (plan.iteration_number > 0) {
    reports.push_back({.iteration_number = plan.iteration_number,
                       .name = "previous_ensemble",
                       .metrics = scorer.ComputeMetrics(plan.previous)});
  }
  for (size_t b = 0; b < plan.subnetwork_specs.size(); ++b) {
    const SubnetworkSpec& spec = plan.subnetwork_specs[b];
    const auto& subnetwork = results.subnetworks[b];
    if (!subnetwork) continue;
    Metrics metrics = scorer.ComputeMetrics(subnetwork, plan.GetOffsetEnsemble(spec));
    if (const Ensemble* candidate = FindCandidateForSubnetwork(plan, results, subnetwork)) {
      metrics["adanet_loss"] = scorer.ComputeMetrics(*candidate).at("adanet_loss");
    }
    // One cache per subnetwork, because hidden layer outputs are large.
    OutputCache outputs(scorer.features(), plan.context.thread_count);
    const auto output = [&](const std::string& value_name) {
      return outputs.GetOrCompute(MemberOutput(subnetwork, value_name));
    };
    Report report = plan.search.parts.report_materializer->Materialize(
        *spec.builder, {*subnetwork, scorer.features(), scorer.targets(), output}, metrics);
    report.hparams.insert(spec.hparams.begin(), spec.hparams.end());
    reports.push_back(
        {.iteration_number = plan.iteration_number,
         .name = subnetwork->builder_name,
         .hparams = std::move(report.hparams),
         .attributes = std::move(report.attributes),
         .metrics = std::move(report.metrics),
         .included_in_final_ensemble = std::ranges::contains(winner.members, subnetwork)});
  }
  return reports;
}

GeneratorContext MakeGeneratorContext(const SearchState& state, const Problem& problem) {
  GeneratorContext context{
      {problem, state.history.size(), state.history.empty() ? nullptr : &state.ensemble},
      {},
      {},
      state.history};
  for (const IterationReport& iteration : state.history) {
    for (const MaterializedReport& report : iteration.reports) {
      context.all_reports.push_back(report);
      const bool is_in_ensemble =
          std::ranges::any_of(state.ensemble.members, [&](const auto& member) {
            return member->iteration == report.iteration_number &&
                   member->builder_name == report.name;
          });
      if (is_in_ensemble) context.previous_ensemble_reports.push_back(report);
    }
  }
  return context;
}

}  // namespace adagrow
