// Chooses between two scalings of a numeric label, by cross-validating a surrogate model on each.
#pragma once

#include "adagrow/examples.h"
#include "adagrow/head.h"

namespace adagrow {

/// Returns whether `alternative_head`, from ProposeLabelScaling, should replace `head`. The log
/// link does unless its squared error is significantly higher. The standard deviation replaces a
/// robust scale only if its pinball loss is significantly lower. `groups` is as in Problem.
[[nodiscard]] bool IsAlternativeScalingBetter(const FeatureLayout& layout, const Examples& examples,
                                              std::span<const uint32_t> groups, const Head& head,
                                              const Head& alternative_head,
                                              const Labels& alternative_labels, uint64_t seed);

}  // namespace adagrow
