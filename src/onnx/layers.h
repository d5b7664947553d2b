// Translates the networks of ensemble members to ONNX operators.
#pragma once

#include "adagrow/member.h"
#include "onnx/preprocessing.h"

namespace adagrow {

/// Adds the layers that the logits of `member` depend on, including those of its parents, and
/// returns the logits. Throws an InputError that names a layer whose kind has no ONNX equivalent.
[[nodiscard]] OnnxValue AddOnnxLogits(const OnnxFeatures& features, const Member& member);

}  // namespace adagrow
