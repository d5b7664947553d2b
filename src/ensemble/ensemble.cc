#include "adagrow/ensemble.h"

#include <cmath>

#include "ensemble/mixture_layers.h"

namespace adagrow {

std::vector<float> Ensemble::WeightOf(size_t member_index) const {
  const Network& network = *mixture->network;
  if (network.nodes()[mixture->RequireValue(kLogits).node].kind == GetMeanKind().name) {
    return {1 / static_cast<float>(members.size())};
  }
  std::vector<float> entries;
  for (const Parameter* parameter : GetWeightParameters(network, member_index)) {
    const auto values = parameter->slot.In<const float>(mixture->weights.front()).AsSpan();
    entries.insert(entries.end(), values.begin(), values.end());
  }
  return entries;
}

double Ensemble::ComputeWeightNorm(size_t member_index) const {
  double norm = 0;
  for (const float entry : WeightOf(member_index)) norm += std::abs(entry);
  return norm;
}

std::vector<float> Ensemble::bias() const {
  const Parameter* parameter = mixture->network->parameters().Find(kMixtureBias);
  if (parameter == nullptr) return {};
  const auto values = parameter->slot.In<const float>(mixture->weights.front()).AsSpan();
  return {values.begin(), values.end()};
}

CandidateReport Ensemble::Report() const {
  CandidateReport report{
      .name = name, .loss = loss, .penalty = penalty, .adanet_loss = adanet_loss};
  for (size_t j = 0; j < members.size(); ++j) {
    const Member& member = *members[j];
    MemberReport& entry = report.members.emplace_back(
        MemberReport{.name = member.name, .iteration = member.iteration, .loss = member.loss});
    const std::vector<float> weight = WeightOf(j);
    if (!weight.empty()) entry.weight = weight.size() == 1 ? weight.front() : ComputeWeightNorm(j);
    if (weight.size() > 1 && weight.size() <= MemberReport::kMaxEntries) entry.entries = weight;
  }
  return report;
}

}  // namespace adagrow
