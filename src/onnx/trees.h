// Translates a forest to ONNX's TreeEnsembleRegressor.
#pragma once

#include "onnx/graph.h"
#include "trees/tree_layers.h"

namespace adagrow {

/// Adds `trees` to the graph and returns their logits. `features` is float, [rows, features].
[[nodiscard]] OnnxValue AddOnnxTrees(const OnnxValue& features, const StoredTrees& trees);

}  // namespace adagrow
