// Computes an ensemble's predictions and export outputs, under their public names.
#pragma once

#include "adagrow/ensemble.h"
#include "adagrow/estimator_spec.h"
#include "adagrow/problem.h"
#include "ensemble/output_cache.h"

namespace adagrow {

/// Returns the head's predictions and the mixture's additional ones, restricted to `keys` unless
/// `keys` is empty. Throws an InputError if no key names a prediction.
[[nodiscard]] NamedTensors ComputePredictions(const Ensemble& ensemble, const Head& head,
                                              OutputCache& outputs,
                                              std::span<const std::string> keys = {});

[[nodiscard]] ExportOutputs ComputeExportOutputs(const Ensemble& ensemble, const Head& head,
                                                 SubnetworkExports subnetworks,
                                                 OutputCache& outputs);

/// Applies the mixture to the members' out-of-fold logits. `features` holds the training rows.
[[nodiscard]] Matrix ComputeOutOfFoldLogits(const Ensemble& ensemble, const FeatureView& features);

/// Returns the ensemble without members that predicts the prior, with its training loss.
[[nodiscard]] Ensemble BuildConstantEnsemble(const Problem& problem);

}  // namespace adagrow
