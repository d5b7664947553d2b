// Flattens an ensemble's logits into a sum of terms by expanding its linear operations: the
// mixture, the means over bagged models, and the offsets of residual members.
#pragma once

#include <vector>

#include "adagrow/member.h"

namespace adagrow {

/// One layer's output, averaged over its member's models, times a factor for each logit.
struct EnsembleTerm {
  std::shared_ptr<const Member> member;
  size_t node_index = 0;
  std::vector<float> factors;

  [[nodiscard]] const Network::Node& layer() const { return member->network->nodes()[node_index]; }
};

/// The logits are `bias` plus the sum of all terms. Terms whose factors are all 0 are omitted.
struct FlattenedEnsemble {
  explicit FlattenedEnsemble(const std::shared_ptr<const Member>& mixture);

  std::vector<float> bias;
  std::vector<EnsembleTerm> tree_terms;  ///< Tree layers that read the feature columns directly.
  std::vector<EnsembleTerm> other_terms;
};

}  // namespace adagrow
