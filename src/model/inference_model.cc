#include "model/inference_model.h"

#include "features/drift.h"
#include "heads/decision_rule.h"
#include "heads/link.h"
#include "inference/predictor.h"
#include "model/pretrained.h"
#include "support/parallel.h"

namespace adagrow {

void InferenceModel::SetTargetEncodings(TargetEncodingTables tables) {
  pipeline.ReserveTargetEncodings(tables.GetSingleColumnWidth(), tables.GetWidth());
  target_encodings = std::make_shared<TargetEncodingTables>(std::move(tables));
}

Features InferenceModel::Transform(const Table& table, const PredictOptions& options) const {
  constexpr size_t kMinParallelCellCount = 20'000;
  const bool is_small = table.row_count() * pipeline.columns().size() < kMinParallelCellCount;
  const size_t thread_count = is_small ? 1 : ResolveThreadCount(options.threads);
  Features features = pipeline.Transform(table, options.date_order, thread_count);
  if (options.warn)
    std::ranges::for_each(DetectColumnDrift(pipeline, table, features), options.warn);
  if (target_encodings)
    target_encodings->LookUp(features.categorical, thread_count, features.target_encodings);
  for (size_t column_offset = 0; const auto& model : pretrained) {
    Matrix logits =
        model->ComputeLogits(model->Transform(table, options).AsView(), options.threads);
    if (const HeadSpec& spec = model->label.head().parts().front().spec; spec.has_log_link)
      logits = ApplyInverseLink(spec, logits);
    RestandardizeLogits(model->label.head(), label.head(), logits);
    CopyRows(logits,
             features.pretrained_logits.AsView().SliceColumns(column_offset, logits.columns()));
    column_offset += logits.columns();
  }
  return features;
}

Examples InferenceModel::Encode(Table table, const PredictOptions& options) const {
  Labels labels = label.Encode(table);
  return {Transform(table, options), std::move(labels)};
}

Head InferenceModel::GetHead(const PredictOptions& options) const {
  const std::optional<double>& threshold = options.decision_threshold;
  return threshold ? CopyWithDecisionThreshold(label.head(), *threshold) : label.head();
}

std::shared_ptr<const Predictor> InferenceModel::GetPredictor() const {
  return predictor ? predictor : std::make_shared<Predictor>(FlattenedEnsemble(ensemble.mixture));
}

Matrix InferenceModel::ComputeLogits(const FeatureView& features, size_t thread_count) const {
  return GetPredictor()->ComputeLogits(features, thread_count);
}

Predictions InferenceModel::Predict(const Table& table, const PredictOptions& options) const {
  return MakePredictions(GetHead(options),
                         ComputeLogits(Transform(table, options).AsView(), options.threads));
}

}  // namespace adagrow
