// `FeaturePipeline::Transform` and target encoding as ONNX operators.
#pragma once

#include "model/inference_model.h"
#include "onnx/graph.h"

namespace adagrow {

/// The ONNX counterpart of `FeatureView`. Feature groups that are empty in `layout` stay unset.
struct OnnxFeatures {
  FeatureLayout layout;
  OnnxValue reference_input;   ///< An arbitrary graph input, from which the row count is taken.
  OnnxValue numeric_features;  ///< Scaled numeric features: float, [rows, numeric features].
  /// Each binned feature's index into the concatenated bins of all features: int64,
  /// [rows, binned features].
  OnnxValue bin_indices;
  OnnxValue bin_fractions;  ///< The position within that bin, in [0, 1]: float, [rows, binned
                            ///< features, 1].
  std::vector<OnnxValue> category_codes;    ///< Category codes: each int64, [rows, 1].
  std::vector<OnnxValue> target_encodings;  ///< One tensor per target encoding table.
  std::vector<OnnxValue>
      pretrained_logits;  ///< The logits of pretrained models. Set by the caller.
};

/// Adds a graph input for each column that `model` reads, and the operators that preprocess it.
/// Throws an InputError for a column that standard operators cannot preprocess.
[[nodiscard]] OnnxFeatures AddOnnxFeatures(OnnxGraph& graph, const InferenceModel& model,
                                           std::optional<DateOrder> date_order);

}  // namespace adagrow
