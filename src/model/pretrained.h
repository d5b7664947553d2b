// Trained models as candidates of a pool. Each transforms the table with its own feature pipeline,
// and its logits become features of the new model.
#pragma once

#include "adagrow/subnetwork.h"
#include "model/inference_model.h"

namespace adagrow {

/// Throws an InputError that names `directory` unless `model` has the same outputs as `head`.
void ValidatePretrainedModel(const InferenceModel& model, const Head& head,
                             const std::filesystem::path& directory);

/// Converts `logits` in place from the standardized label units of `from` to those of `to`.
void RestandardizeLogits(const Head& from, const Head& to, MatrixView logits);

/// Returns a builder whose subnetwork outputs the logits of pretrained model number `index`.
[[nodiscard]] std::shared_ptr<const Builder> MakePretrainedBuilder(size_t index);

}  // namespace adagrow
