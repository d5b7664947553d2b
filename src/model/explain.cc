#include "model/explain.h"

#include <cmath>
#include <numeric>

#include "explain/importance.h"
#include "heads/single_head.h"
#include "support/parallel.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

std::vector<Explanation::Output> DescribeExplainedOutputs(const Head& head) {
  const Predictions empty_predictions = MakePredictions(head, {nullptr, 0, head.dimension()});
  std::vector<Explanation::Output> outputs;
  for (size_t head_index = 0; const HeadPart& part : head.parts()) {
    const HeadPredictions& head_predictions = empty_predictions.heads[head_index++];
    for (size_t c = 0; c < part.dimension; ++c) {
      std::string name = head_predictions.name;
      if (part.dimension > 1) name += (name.empty() ? "" : "/") + head_predictions.columns[c];
      outputs.emplace_back(name, !IsStandardized(part.spec.task) || part.spec.inverse_link_fn);
    }
  }
  return outputs;
}

/// Distributes the predictor's single-precision rounding error over `contributions` in proportion
/// to their magnitudes, so that `baseline` plus their sum equals `value` in any units. A residual
/// above kMaxRelativeError is not rounding error, and is left visible.
void DistributeRoundingError(double value, double& baseline, std::span<double> contributions) {
  constexpr double kMaxRelativeError = 1e-4;
  double residual = value - baseline;
  double total_magnitude = 0;
  for (const double contribution : contributions) {
    residual -= contribution;
    total_magnitude += std::abs(contribution);
  }
  if (!(std::abs(residual) <=
        kMaxRelativeError * std::max(1.0, total_magnitude + std::abs(baseline))))
    return;
  if (total_magnitude <= std::abs(residual)) {
    baseline += residual;
    return;
  }
  for (double& contribution : contributions)
    contribution += residual * std::abs(contribution) / total_magnitude;
}

/// Returns the change of prediction `index` per unit of logit between `baseline` and `logit`.
/// Scaled by it, contributions add up to the prediction under a log link or clamping too.
double ComputeSecantSlope(const HeadSpec& spec, size_t index, double baseline, double logit) {
  const double start = ConvertToLabelUnits(spec, index, baseline);
  const double end = ConvertToLabelUnits(spec, index, logit);
  const bool is_clamped = IsNonNegative(spec, index) && std::min(start, end) == 0;
  if (!spec.has_log_link && !is_clamped) return GetLabelScaler(spec, index).scale;
  return logit == baseline ? start : (end - start) / (logit - baseline);
}

/// Converts the explanation of `logits` to the label's units, and writes it to row `row` of `out`.
/// Quantiles are sorted, as they are in predictions.
void WriteExplanationRow(const Head& head, std::span<const float> logits,
                         std::span<const double> baseline, Array2DView<const double> contributions,
                         size_t row, Explanation& out) {
  for (const HeadPart& part : head.parts()) {
    std::vector<size_t> logit_indices(part.dimension);
    std::ranges::iota(logit_indices, part.logit_offset);
    if (part.spec.task == Task::kQuantile) {
      std::ranges::sort(logit_indices, [&](size_t a, size_t b) {
        return std::is_lt(std::strong_order(logits[a], logits[b]));
      });
    }
    for (size_t c = 0; c < part.dimension; ++c) {
      const size_t output = part.logit_offset + c;
      const std::span output_contributions = out.contributions.AsView().GetRow(row).subspan(
          output * contributions.columns, contributions.columns);
      std::ranges::copy(contributions.GetRow(logit_indices[c]), output_contributions.begin());
      double output_baseline = baseline[logit_indices[c]];
      DistributeRoundingError(logits[logit_indices[c]], output_baseline, output_contributions);
      const double slope =
          ComputeSecantSlope(part.spec, c, output_baseline, logits[logit_indices[c]]);
      for (double& contribution : output_contributions) contribution *= slope;
      out.baselines(row, output) = ConvertToLabelUnits(part.spec, c, output_baseline);
      out.values(row, output) = ConvertToLabelUnits(part.spec, c, logits[logit_indices[c]]);
    }
  }
}

}  // namespace

ModelExplainer::ModelExplainer(const InferenceModel& model)
    : model_(model),
      explainer_(FlattenedEnsemble(model.ensemble.mixture), model.pipeline,
                 model.target_encodings.get(),
                 ReadReferenceRows(model.reference_rows.get(), model.pipeline.layout())) {}

Explanation ModelExplainer::Explain(const Table& table, const PredictOptions& options) const {
  const Head& head = model_.label.head();
  const Features features = model_.Transform(table, options);
  const Matrix logits = model_.ComputeLogits(features.AsView(), options.threads);
  Explanation explanation{.outputs = DescribeExplainedOutputs(head),
                          .values = Array2D<double>(table.row_count(), head.dimension()),
                          .baselines = Array2D<double>(table.row_count(), head.dimension()),
                          .contributions = Array2D<double>(table.row_count(), contribution_count()),
                          .exact = is_exact()};
  for (const FeatureGroup& player : explainer_.feature_groups())
    explanation.columns.push_back(player.name);
  ParallelFor(table.row_count(), ResolveThreadCount(options.threads), [&](size_t row) {
    Array2D<double> contributions(head.dimension(), explanation.columns.size());
    explainer_.Explain(features, row, contributions);
    WriteExplanationRow(head, logits.AsView().GetRow(row), explainer_.baseline(), contributions,
                        row, explanation);
  });
  return explanation;
}

Explanation Model::Explain(const Table& table, const PredictOptions& options) const {
  return ModelExplainer(inference_model()).Explain(table, options);
}

Importance Model::MeasureImportance(Table table, const PredictOptions& options,
                                    size_t max_rows) const {
  const std::string source = table.DescribeSources();
  const Examples examples = inference_model().Encode(std::move(table), options);
  std::vector<size_t> rows(examples.row_count());
  std::ranges::iota(rows, 0);
  const ImportanceSample sample{
      SampleRows(examples, inference_model().pipeline.layout(), std::move(rows), max_rows, 0),
      inference_model().GetPredictor(), inference_model().target_encodings};
  const Importance importance = adagrow::ComputePermutationImportance(
      inference_model().label.head(), BuildFeatureGroups(inference_model().pipeline), {&sample, 1},
      ResolveThreadCount(options.threads));
  if (importance.rows == 0) {
    ThrowInputError(
        "importance requires at least 2 labelled rows with a positive weight; {} has too few",
        source);
  }
  return importance;
}

}  // namespace adagrow
