// The dependencies between members that read other members' outputs.
#pragma once

#include "adagrow/head.h"
#include "adagrow/member.h"

namespace adagrow {

/// Returns `roots` and their ancestors without duplicates, in topological order (parents first).
[[nodiscard]] Members CollectWithAncestors(const Members& roots);

/// Returns the member of `candidates` that each link of `network` reads. Throws an InputError if
/// there is none, or if the width of its value differs from the link's.
[[nodiscard]] Members FindParents(const Network& network, const Members& candidates);

/// Returns the weights of all of `member`'s models, or only of `fold` if `member` is bagged.
[[nodiscard]] inline auto GetModelWeights(const Member& member, std::optional<size_t> fold) {
  const std::span models = member.weights;
  return fold && models.size() > 1 ? models.subspan(*fold, 1) : models;
}

/// Returns the name of a subnetwork's last layer for each head.
[[nodiscard]] std::vector<std::string> GetLastLayerNames(const Head& head);

}  // namespace adagrow
