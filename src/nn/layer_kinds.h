// The built-in layer kinds. The methods of Network document their settings.
#pragma once

#include "adagrow/layer.h"

namespace adagrow {

inline constexpr std::string_view kLinkKind = "adagrow.link";
/// The setting in which a layer declares how many target-encoded features it reads.
inline constexpr const char* kTargetEncodingCountSetting = "statistics";

[[nodiscard]] LayerKind MakeInputsLayerKind();
[[nodiscard]] LayerKind MakeDenseLayerKind();
[[nodiscard]] LayerKind MakeConcatLayerKind();
[[nodiscard]] LayerKind MakeSumLayerKind();
[[nodiscard]] LayerKind MakeFieldEmbeddingLayerKind();
[[nodiscard]] LayerKind MakeFactorizationMachineLayerKind();
[[nodiscard]] LayerKind MakeProductLayerKind();
[[nodiscard]] LayerKind MakeGateLayerKind();
/// Outputs the logits of the pretrained model selected by the setting "index".
[[nodiscard]] LayerKind MakePretrainedLayerKind();

}  // namespace adagrow
