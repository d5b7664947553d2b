// The outputs of an ensemble in training, evaluation and prediction.
#pragma once

#include <cstdint>
#include <optional>

#include "adagrow/head.h"

namespace adagrow {

enum class Mode : uint8_t { kTrain, kEvaluate, kPredict };

/// An ensemble's predictions, loss and metrics on a set of rows.
struct EstimatorSpec {
  NamedTensors predictions;      ///< From the head and from the ensembler.
  std::optional<double> loss;    ///< Excludes the penalty. Unset in Mode::kPredict.
  Metrics metrics;               ///< Only in Mode::kEvaluate.
  ExportOutputs export_outputs;  ///< Only in Mode::kPredict.
};

/// Enables the additional export outputs `subnetwork_logits` and `subnetwork_last_layer`, suffixed
/// with `_{head}` for a multi-head. Each has one tensor for each member, keyed by the member's
/// name.
struct SubnetworkExports {
  bool logits = false;
  bool last_layer = false;
};

}  // namespace adagrow
