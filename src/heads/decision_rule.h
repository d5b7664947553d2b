// Decision rules that convert probabilities to classes, their tuning, and class weights.
#pragma once

#include <cstdint>
#include <vector>

#include "adagrow/head.h"

namespace adagrow {

/// Returns a [rows, classes] indicator matrix of the classes that the rule of `spec` predicts.
[[nodiscard]] Array2D<uint8_t> ApplyDecisionRule(const HeadSpec& spec, ConstMatrixView logits);

/// Returns the accuracy or F1 of the rule of `spec`. F1 is that of the positive class for a binary
/// head, the macro average over the classes that occur or are predicted for a multi-class head, and
/// the micro average for a multi-label head.
[[nodiscard]] double ComputeDecisionMetric(const HeadSpec& spec, Metric metric,
                                           ConstMatrixView logits, Targets targets);

/// Returns whether any part of `head` optimizes accuracy or F1 and has no explicit decision rule.
[[nodiscard]] bool HasTunableDecisionRule(const Head& head);

/// Returns a copy of `head` in which each such part has the rule that scores best on the held-out
/// `targets`, if that rule is significantly better than predicting the most probable class.
[[nodiscard]] Head TuneDecisionRules(const Head& head, ConstMatrixView logits, Targets targets);

/// Returns a copy of `head` with `threshold` as the decision threshold of every binary and
/// multi-label part. Throws an InputError if `head` has no such part.
[[nodiscard]] Head CopyWithDecisionThreshold(const Head& head, double threshold);

/// Multiplies each row's weight by its class weight raised to `power`, preserving the total weight.
void ApplyClassWeights(const Head& head, double power, Labels& labels);

}  // namespace adagrow
