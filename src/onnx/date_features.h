// Date parsing and date feature expansion as ONNX operators.
#pragma once

#include "features/column_spec.h"
#include "onnx/graph.h"

namespace adagrow {

/// Returns the numeric features that `ExpandNumericFeatures` derives from the string `cells` of a
/// date column. Each is a double tensor of shape [rows, 1], NaN where the date is missing.
/// Inference fails on a cell that the graph cannot parse with the same result as `ParseDate`.
[[nodiscard]] std::vector<OnnxValue> AddOnnxDateFeatures(const OnnxValue& cells,
                                                         const ColumnSpec& spec,
                                                         std::optional<DateOrder> order);

}  // namespace adagrow
