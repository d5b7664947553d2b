#include "search/candidates.h"

#include <set>

#include "ensemble/member_graph.h"
#include "support/parallel.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

/// A Proposal whose indices are resolved to members.
struct ResolvedProposal {
  std::string name;
  Members members;
  const Builder* first_builder = nullptr;
};

void ValidateProposalIndices(const Proposal& proposal, const std::vector<size_t>& indices,
                             size_t count, std::string_view description) {
  for (const size_t index : indices) {
    if (index < count) continue;
    ThrowInputError("proposal {} has {} index {}; expected {}", Quote(proposal.name), description,
                    index,
                    count == 0 ? fmt::format("none, since there is no {}", description)
                               : fmt::format("an index below {}", count));
  }
}

ResolvedProposal ResolveProposal(Proposal proposal, const Ensemble& previous,
                                 const Members& new_subnetworks, const Builders& builders) {
  ValidateComponentName(proposal.name.substr(0, proposal.name.rfind('_')), "proposal");
  if (proposal.new_builders.empty())
    ThrowInputError("proposal {} has 0 new_builders; expected at least 1", Quote(proposal.name));
  ValidateProposalIndices(proposal, proposal.new_builders, new_subnetworks.size(), "builder");
  ValidateProposalIndices(proposal, proposal.kept_members, previous.members.size(), "member");
  ResolvedProposal resolved{.name = proposal.name,
                            .first_builder = builders[proposal.new_builders.front()].get()};
  if (proposal.new_builders.size() == 1 && !previous.members.empty()) {
    if (const auto allowed = resolved.first_builder->PrunePreviousEnsemble(previous)) {
      ValidateProposalIndices(proposal, *allowed, previous.members.size(), "member");
      std::erase_if(proposal.kept_members,
                    [&](size_t j) { return !std::ranges::contains(*allowed, j); });
    }
  }
  std::ranges::sort(proposal.kept_members);
  for (const size_t j : proposal.kept_members) resolved.members.push_back(previous.members[j]);
  for (const size_t b : proposal.new_builders) resolved.members.push_back(new_subnetworks[b]);
  return resolved;
}

std::vector<ResolvedProposal> CollectProposals(const IterationPlan& plan,
                                               const Members& new_subnetworks) {
  Members usable_subnetworks;
  Builders builders;
  std::vector<std::string> names;
  for (size_t b = 0; b < new_subnetworks.size(); ++b) {
    if (!new_subnetworks[b]) continue;
    usable_subnetworks.push_back(new_subnetworks[b]);
    builders.push_back(plan.subnetwork_specs[b].builder);
    names.push_back(new_subnetworks[b]->builder_name);
  }
  std::vector<ResolvedProposal> proposals;
  if (usable_subnetworks.empty()) return proposals;
  for (const auto& strategy : plan.search.parts.ensemble_strategies) {
    for (Proposal& proposal : strategy->Propose(names, plan.previous)) {
      proposals.push_back(
          ResolveProposal(std::move(proposal), plan.previous, usable_subnetworks, builders));
    }
  }
  if (proposals.empty()) {
    ThrowInputError(
        "ensemble_strategies proposed 0 candidates in iteration {}; expected at least 1",
        plan.iteration_number);
  }
  return proposals;
}

CandidatePlan BuildCandidatePlan(const IterationPlan& plan, const Ensembler& ensembler,
                                 const ResolvedProposal& proposal) {
  ValidateComponentName(ensembler.name(), "ensembler");
  const std::string name =
      fmt::format("t{}_{}_{}", plan.iteration_number, proposal.name, ensembler.name());
  try {
    if (name.contains('/')) ThrowInputError("the name must not contain a slash");
    Mixture mixture =
        ensembler.BuildEnsemble({plan.problem, proposal.members, plan.previous_or_null()});
    if (const auto train_op = proposal.first_builder->BuildMixtureWeightsTrainOp())
      mixture.optimizer = train_op->optimizer;
    if (mixture.needs_training && !mixture.optimizer) {
      ThrowInputError(
          "the matrix mixture weights have no optimizer, so the logits would remain 0; set "
          "learn_mixture_weights, or set the ensembler's optimizer");
    }
    if (mixture.network.GetWidth(mixture.logits) != plan.problem.head.dimension()) {
      ThrowInputError(
          "the mixture's logits have width {}; expected {}, the logits dimension of the head",
          mixture.network.GetWidth(mixture.logits), plan.problem.head.dimension());
    }
    for (const auto& [key, value] : mixture.predictions) mixture.network.ExposeValue(key, value);
    mixture.network.ExposeValue(kLogits, mixture.logits);
    Member member{.name = name,
                  .iteration = plan.iteration_number,
                  .network = std::make_shared<Network>(std::move(mixture.network))};
    member.parents = FindParents(*member.network, proposal.members);
    return {.untrained = {.name = name,
                          .proposal = proposal.name,
                          .ensembler = ensembler.name(),
                          .members = mixture.members.value_or(proposal.members),
                          .mixture = std::make_shared<Member>(std::move(member))},
            .initial_weights = std::move(mixture.initial_weights),
            .optimizer = mixture.optimizer,
            .penalty = std::move(mixture.penalty)};
  } catch (const InputError& error) {
    ThrowInputError("candidate {}: {}", Quote(name), error.what());
  }
}

}  // namespace

Ensemble CandidatePlan::Freeze(std::span<const float> weights, const Members& trained) const {
  const auto substitute_trained = [&](Members& members) {
    for (auto& member : members) {
      const auto found = std::ranges::find(trained, member->name, &Member::name);
      if (found != trained.end()) member = *found;
    }
  };
  Ensemble ensemble = untrained;
  Member mixture = *untrained.mixture;
  mixture.weights.emplace_back(AlignedVector<float>(weights.begin(), weights.end()));
  substitute_trained(mixture.parents);
  substitute_trained(ensemble.members);
  ensemble.mixture = std::make_shared<Member>(std::move(mixture));
  std::vector<double> complexities;
  for (const auto& member : ensemble.members) complexities.push_back(member->complexity);
  if (penalty) ensemble.penalty = penalty(complexities, weights, {});
  return ensemble;
}

std::vector<CandidatePlan> PlanCandidates(const IterationPlan& plan,
                                          const Members& new_subnetworks) {
  const std::vector<ResolvedProposal> proposals = CollectProposals(plan, new_subnetworks);
  const auto& ensemblers = plan.search.parts.ensemblers;
  std::vector<CandidatePlan> candidates(ensemblers.size() * proposals.size());
  // Only solving for the mixture weights, in k-fold training, is slow enough to parallelize.
  const size_t thread_count = plan.problem.is_kfold() ? plan.context.thread_count : 1;
  ParallelFor(candidates.size(), thread_count, [&](size_t i) {
    candidates[i] = BuildCandidatePlan(plan, *ensemblers[i / proposals.size()],
                                       proposals[i % proposals.size()]);
  });
  std::set<std::string> names;
  for (const SubnetworkSpec& spec : plan.subnetwork_specs) names.insert(spec.untrained->name);
  for (const CandidatePlan& candidate : candidates) {
    if (names.insert(candidate.untrained.name).second) continue;
    ThrowInputError(
        "duplicate candidate name {}; each strategy and ensembler must have a unique name",
        Quote(candidate.untrained.name));
  }
  return candidates;
}

}  // namespace adagrow
