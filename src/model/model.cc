#include "adagrow/model.h"

#include "ensemble/ensemble_outputs.h"
#include "model/inference_model.h"
#include "model/training_state.h"
#include "support/parallel.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

/// Returns a cache that holds the ensemble's logits. Members' outputs are computed on demand.
OutputCache MakeOutputCacheWithLogits(const InferenceModel& model, const Features& features,
                                      const PredictOptions& options) {
  OutputCache outputs(features.AsView(), ResolveThreadCount(options.threads));
  outputs.Insert(MemberOutput(model.ensemble.mixture),
                 model.ComputeLogits(features.AsView(), options.threads));
  return outputs;
}

}  // namespace

Model::Model(std::shared_ptr<const InferenceModel> inference_model,
             std::shared_ptr<const TrainingState> training_state)
    : inference_model_(std::move(inference_model)), training_state_(std::move(training_state)) {}

void Model::ValidateNotEmpty() const {
  if (!inference_model_)
    ThrowInputError(
        "the model is empty: in a cluster only the chief returns a model; load it from the model "
        "directory");
}

const InferenceModel& Model::inference_model() const {
  ValidateNotEmpty();
  return *inference_model_;
}

const TrainingState& Model::training_state() const {
  ValidateNotEmpty();
  return *training_state_;
}

Table Model::Read(const std::vector<std::filesystem::path>& paths, const ReadOptions& options,
                  size_t thread_count) const {
  return ReadTable(paths, training_state().provenance.WithDialectHint(options), thread_count);
}

Predictions Model::Predict(const Table& table, const PredictOptions& options) const {
  return inference_model().Predict(table, options);
}

NamedTensors Model::PredictTensors(const Table& table, const std::vector<std::string>& keys,
                                   const PredictOptions& options) const {
  const Features features = inference_model().Transform(table, options);
  OutputCache outputs = MakeOutputCacheWithLogits(inference_model(), features, options);
  return ComputePredictions(inference_model().ensemble, inference_model().GetHead(options), outputs,
                            keys);
}

ExportOutputs Model::PredictSignatures(const Table& table, const PredictOptions& options) const {
  const Features features = inference_model().Transform(table, options);
  OutputCache outputs = MakeOutputCacheWithLogits(inference_model(), features, options);
  return ComputeExportOutputs(inference_model().ensemble, inference_model().GetHead(options),
                              inference_model().subnetwork_exports, outputs);
}

Evaluation Model::Evaluate(Table table, const PredictOptions& options) const {
  const size_t row_count = table.row_count();
  const Examples examples = inference_model().Encode(std::move(table), options);
  const Matrix logits =
      inference_model().ComputeLogits(examples.features.AsView(), options.threads);
  Metrics metrics =
      inference_model().GetHead(options).ComputeMetricsWithLoss(logits, examples.labels.AsView());
  metrics.merge(training_state().GetProgressMetrics());
  return {.metrics = std::move(metrics), .unlabelled_rows = row_count - examples.row_count()};
}

ModelReport Model::Report() const { return BuildModelReport(inference_model(), training_state()); }

}  // namespace adagrow
