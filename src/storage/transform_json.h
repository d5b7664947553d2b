// The stored keys of the fitted label and feature transforms.
#pragma once

#include "model/inference_model.h"
#include "storage/json_archive.h"

namespace adagrow {

void Serialize(const JsonArchive& archive, RobustScaler& scaler);
void Serialize(const JsonArchive& archive, Vocabulary& vocabulary);
void Serialize(const JsonArchive& archive, HashedVocabulary::Alias& alias);
void Serialize(const JsonArchive& archive, HashedVocabulary& vocabulary);
void Serialize(const JsonArchive& archive, ColumnSpec& column);
void Serialize(const JsonArchive& archive, FeatureColumn& feature);
void Serialize(const JsonArchive& archive, FeaturePipeline& pipeline);

void Serialize(const JsonArchive& archive, HeadSpec& spec);
/// Stores only whether the head has a `loss_fn` or an `inverse_link_fn`. Each is read back as a
/// function that throws an InputError, until `LabelSet::Supply` replaces it.
void Serialize(const JsonArchive& archive, LabelSource& source);
void Serialize(const JsonArchive& archive, LabelSet& labels);

/// Returns a hash of the label and feature transforms of `model`. The hash ignores notes, and the
/// decision rules that training tunes. It depends on the current keys, so it is never stored.
[[nodiscard]] std::string ComputeTransformChecksum(const InferenceModel& model);

}  // namespace adagrow
