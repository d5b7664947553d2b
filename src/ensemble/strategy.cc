#include "adagrow/strategy.h"

#include <algorithm>
#include <numeric>

namespace adagrow {
namespace {

using BuilderNames = std::span<const std::string>;

std::vector<size_t> MakeIndexRange(size_t count) {
  std::vector<size_t> indices(count);
  std::ranges::iota(indices, 0);
  return indices;
}

std::vector<Proposal> ProposeForEachBuilder(BuilderNames builder_names, const char* suffix,
                                            const std::vector<size_t>& kept_members) {
  std::vector<Proposal> proposals;
  for (const std::string& name : builder_names)
    proposals.push_back({name + suffix, {proposals.size()}, kept_members});
  return proposals;
}

}  // namespace

std::vector<Proposal> SoloStrategy::Propose(BuilderNames builder_names,
                                            const Ensemble& /*previous*/) const {
  return ProposeForEachBuilder(builder_names, "_solo", {});
}

std::vector<Proposal> GrowStrategy::Propose(BuilderNames builder_names,
                                            const Ensemble& previous) const {
  return ProposeForEachBuilder(builder_names, "_grow", MakeIndexRange(previous.members.size()));
}

std::vector<Proposal> AllStrategy::Propose(BuilderNames builder_names,
                                           const Ensemble& previous) const {
  return {{"all", MakeIndexRange(builder_names.size()), MakeIndexRange(previous.members.size())}};
}

std::vector<Proposal> PruneStrategy::Propose(BuilderNames builder_names,
                                             const Ensemble& previous) const {
  std::vector<size_t> kept_members = MakeIndexRange(previous.members.size());
  if (!kept_members.empty()) {
    kept_members.erase(std::ranges::min_element(
        kept_members, {}, [&](size_t j) { return previous.ComputeWeightNorm(j); }));
  }
  return ProposeForEachBuilder(builder_names, "_prune", kept_members);
}

}  // namespace adagrow
