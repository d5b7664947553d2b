#include "estimator/stream_inputs.h"

#include <numeric>

#include "heads/metrics.h"
#include "heads/running_metrics.h"
#include "readers/decimal_mark.h"
#include "stream/file_stream.h"
#include "support/parallel.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

/// Encodes all chunks of a stream consistently. The weight normalization that in-memory training
/// computes on the whole table is computed on `sample`.
class ChunkEncoder {
 public:
  ChunkEncoder(const InferenceModel& model, const TrainOptions& options, Table sample)
      : model_(model), predict_options_{.date_order = options.read.date_order, .threads = 1} {
    const Labels labels = model.label.EncodeChunk(sample);
    for (size_t i = 0; const HeadPart& part : model.label.head().parts()) {
      const Targets targets = part.Slice(labels.AsView());
      const double total_weight = SumRowWeights(targets.weights);
      const bool should_normalize = model.label.sources()[i++].standardize && total_weight > 0;
      weight_factors_.push_back(
          should_normalize ? static_cast<double>(targets.row_count()) / total_weight : 1);
      std::vector<double>& class_factors = class_factors_.emplace_back(part.spec.class_weights);
      if (class_factors.empty() || total_weight == 0) continue;
      const double mean_factor = ComputeWeightedMean(targets, [&](size_t row, size_t column) {
        return class_factors[static_cast<size_t>(targets.labels(row, column))];
      });
      for (double& factor : class_factors) factor /= mean_factor;
    }
  }

  /// Applies class weights only if `row_role` is InputRows::kTraining.
  [[nodiscard]] Examples Encode(Table& table, InputRows row_role,
                                std::vector<size_t>* kept_rows = nullptr) const {
    Labels labels = model_.label.EncodeChunk(table, kept_rows);
    for (size_t i = 0; const HeadPart& part : model_.label.head().parts()) {
      const std::vector<double>& class_factors = class_factors_[i];
      const bool applies_class_weights = row_role == InputRows::kTraining && !class_factors.empty();
      for (size_t row = 0; row < table.row_count(); ++row) {
        const double factor =
            weight_factors_[i] *
            (applies_class_weights
                 ? class_factors[static_cast<size_t>(labels.values(row, part.label_offset))]
                 : 1);
        for (float& weight :
             labels.weights.AsView().GetRow(row).subspan(part.label_offset, part.label_width))
          weight *= static_cast<float>(factor);
      }
      ++i;
    }
    return {model_.Transform(table, predict_options_), std::move(labels)};
  }

 private:
  InferenceModel model_;
  PredictOptions predict_options_;
  std::vector<double> weight_factors_;  ///< The normalization factor of row weights, per head.
  std::vector<std::vector<double>> class_factors_;
};

/// Returns whether row position explains more than 10% of the label's variance.
bool IsSortedByLabel(const LabelSet& label, const Labels& labels) {
  constexpr size_t kSegmentCount = 64;
  constexpr double kMaxExplainedVariance = 0.1;
  const std::vector<float> values = label.ComputeStrata(labels);
  const auto compute_mean = [&](size_t begin, size_t end) {
    return std::reduce(values.data() + begin, values.data() + end, 0.0) /
           static_cast<double>(end - begin);
  };
  if (values.size() < 100 * kSegmentCount) return false;
  const double mean = compute_mean(0, values.size());
  double between_sum_squares = 0;
  double total_sum_squares = 0;
  for (size_t i = 0; i < kSegmentCount; ++i)
    between_sum_squares += std::pow(
        compute_mean(i * values.size() / kSegmentCount, (i + 1) * values.size() / kSegmentCount) -
            mean,
        2);
  for (const float value : values) total_sum_squares += std::pow(value - mean, 2);
  return between_sum_squares / kSegmentCount >
         kMaxExplainedVariance * total_sum_squares / static_cast<double>(values.size());
}

/// Returns the validation table, or a sample of the validation files. Adds the full row count to
/// `provenance`.
Table ReadValidationSample(Data data, DataOptions options, Provenance& provenance) {
  if (auto* table = std::get_if<Table>(&data.source)) {
    provenance.row_count += table->row_count();
    return std::move(*table);
  }
  options.read = provenance.WithDialectHint(options.read);
  DatasetScan scan =
      ScanFiles(ListDatasetFiles(std::get<1>(data.source)), options, {.needs_holdout = false});
  provenance.row_count += scan.row_count;
  return std::move(scan.sample);
}

void AddPerUserMetrics(const Table& validation, const std::string& user_column,
                       const Problem& problem, MetricFn& metric_fn) {
  metric_fn = [base_metric_fn = metric_fn, head = problem.head,
               validation_examples = problem.validation,
               user_hashes = HashCells(validation.RequireColumn(user_column, "named in --user"))](
                  const FeatureView& features, Targets labels, const NamedTensors& predictions) {
    Metrics metrics = base_metric_fn ? base_metric_fn(features, labels, predictions) : Metrics{};
    if (labels.labels.data != validation_examples->labels.AsView().labels.data) return metrics;
    Matrix logits(labels.row_count(), head.dimension());
    for (const HeadPart& part : head.parts()) {
      if (part.spec.task != Task::kBinary) continue;
      const Tensor& head_logits =
          predictions.at(head.is_multi() ? part.name + "/logits" : "logits");
      for (size_t row = 0; row < logits.rows(); ++row)
        logits(row, part.logit_offset) =
            static_cast<float>(std::get<Array2D<double>>(head_logits)(row, 0));
    }
    metrics.merge(
        ComputeGroupAuc(head, logits, labels, std::span(user_hashes).first(labels.row_count())));
    return metrics;
  };
}

}  // namespace

void FitStreamTransforms(const DatasetScan& scan, const Estimator& estimator,
                         InferenceModel& model) {
  const DataOptions options = GetDataOptions(estimator.options());
  Table label_sample = scan.label_sample;
  std::vector<LabelSource> sources = LabelSet::Fit(label_sample, options).sources();
  for (LabelSource& source : sources) {
    if (!scan.is_sample_complete()) source.note.clear();  // Its cell counts cover only the sample.
  }
  model.label = LabelSet(std::move(sources));
  Table labelled_sample = scan.sample;
  std::ignore = model.label.EncodeChunk(labelled_sample);
  model.pipeline = FeaturePipeline::Fit(labelled_sample, options, scan.is_sample_complete());
  model.pipeline.FitHashedVocabularies(labelled_sample, options, scan.row_count);
  AddPretrainedModels(estimator, model);
}

void BuildStreamInputs(const DatasetScan& scan, const StreamRecord& record,
                       std::optional<Data> validation, const Estimator& estimator,
                       TrainingInputs& inputs) {
  const TrainOptions& options = estimator.options();
  InferenceModel& model = inputs.checkpoint.model;
  Problem& problem = inputs.problem;
  Provenance& provenance = inputs.checkpoint.training.provenance;
  inputs.checkpoint.training.stream = record;
  inputs.fingerprint.SetFileDigest(scan.fingerprint);
  provenance.row_count = scan.row_count + record.earlier_row_count;
  provenance.unlabelled_row_count = scan.CountUnlabelledRows(model.label);
  provenance.csv_dialect = InferCsvDialect(scan.sample, options.read);
  if (options.network.embedding == NumericEmbedding::kNone) model.pipeline.DropBins();
  problem.layout = model.pipeline.layout();
  problem.head = model.label.head();

  Table sample = scan.sample.SelectRows(scan.sample_training_rows);
  const auto encoder = std::make_shared<const ChunkEncoder>(model, options, sample);
  problem.training = std::make_shared<Examples>(encoder->Encode(sample, InputRows::kTraining));
  if (!validation && !options.valid.empty()) validation.emplace(options.valid);
  if (options.holdout && validation)
    ThrowInputError("--holdout conflicts with the input of an EvalSpec");
  Table validation_table =
      validation ? ReadValidationSample(*std::move(validation), GetDataOptions(options), provenance)
                 : scan.validation;
  const size_t loaded_row_count = validation_table.row_count();
  problem.validation =
      std::make_shared<Examples>(encoder->Encode(validation_table, InputRows::kValidation));
  provenance.validation_row_count = validation_table.row_count();
  if (validation_table.row_count() == 0 || sample.row_count() == 0)
    ThrowInputError("no {} row has a label; add rows",
                    validation_table.row_count() == 0 ? "validation" : "training");

  // A row may be both held out and unlabelled. The overlap is known only for rows in memory.
  const uint64_t labelled_count = scan.row_count - provenance.unlabelled_row_count;
  const uint64_t unloaded_held_out_count =
      scan.held_out_row_count > 0 ? scan.held_out_row_count - loaded_row_count : 0;
  const uint64_t labelled_held_out_count =
      (scan.held_out_row_count > 0 ? validation_table.row_count() : 0) +
      (unloaded_held_out_count -
       std::min(unloaded_held_out_count, provenance.unlabelled_row_count));
  const bool is_sorted = IsSortedByLabel(model.label, problem.training->labels);
  problem.stream =
      MakeFileStream(scan, {.read = options.read,
                            .layout = problem.layout,
                            .label_width = problem.head.label_width(),
                            .encode =
                                [encoder](Table& chunk, std::vector<size_t>& kept_rows) {
                                  return encoder->Encode(chunk, InputRows::kTraining, &kept_rows);
                                },
                            .training_row_count = labelled_count - labelled_held_out_count,
                            .buffer_row_count = options.streaming.shuffle_buffer,
                            .is_sorted = is_sorted,
                            .prefetch = ResolveThreadCount(options.threads) > 1,
                            .seed = options.seed});
  FinalizeTrainingInputs(estimator, inputs);
  if (!record.user.empty())
    AddPerUserMetrics(validation_table, record.user, problem, inputs.search.parts.metric_fn);
}

}  // namespace adagrow
