// Exports a model as one ONNX graph, from raw columns to predictions. See docs/reference/onnx.md.
//
//   ExportOnnx(Model::Load("churn-model"), "churn.onnx");
#pragma once

#include <filesystem>
#include <string>

#include "adagrow/model.h"

namespace adagrow {

/// Returns the serialized ONNX model. The date order and the decision threshold of `options` become
/// constants of the graph. Throws an InputError that names any column, layer or head that standard
/// ONNX operators cannot express.
[[nodiscard]] std::string ToOnnx(const Model& model, const PredictOptions& options = {});

/// Writes the result of ToOnnx to `file`. An existing file is replaced only on success.
void ExportOnnx(const Model& model, const std::filesystem::path& file,
                const PredictOptions& options = {});

}  // namespace adagrow
