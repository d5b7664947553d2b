#include "estimator/held_out_importance.h"

#include <numeric>

#include "ensemble/member_graph.h"
#include "explain/importance.h"
#include "heads/decision_rule.h"
#include "kernels/cost_model.h"

namespace adagrow {
namespace {

/// The cost budget as a fraction of the run's cost. With small batches and cold caches, it takes up
/// to 2% of the run's time.
constexpr double kImportanceCostFraction = 0.012;
constexpr double kFlopsPerMillisecond = 1e6 * kFlopPerNanosecond;
constexpr double kMinImportanceFlops = 5 * kFlopsPerMillisecond;
/// Small, because a stop request cannot interrupt the computation.
constexpr double kMaxImportanceFlops = 1500 * kFlopsPerMillisecond;
constexpr double kMaxImportanceFlopsAfterStop = 100 * kFlopsPerMillisecond;
constexpr double kMinImportanceRows = 30;
constexpr double kMaxImportanceRows = 5000;
/// Each fold's target encodings cost a pass over the table, so larger tables use only one fold.
constexpr size_t kMaxRowsForAllFolds = 100'000;

/// Returns the folds that the members' fold models were trained on, in model order, or only the
/// first for a large table. Empty if any member lacks a model for some fold.
std::span<const Fold> SelectImportanceFolds(const Problem& problem, const Ensemble& ensemble) {
  std::span folds = problem.folds;
  const auto scoring_fold_count =
      static_cast<size_t>(std::ranges::count_if(folds, &Fold::is_scoring_fold));
  if (scoring_fold_count < folds.size()) folds = folds.subspan(scoring_fold_count);
  for (const auto& member : CollectWithAncestors(ensemble.members)) {
    if (!member->builder_name.empty() && member->weights.size() != folds.size()) return {};
  }
  return problem.training->row_count() > kMaxRowsForAllFolds && !folds.empty() ? folds.first(1)
                                                                               : folds;
}

}  // namespace

Importance ComputeHeldOutImportance(const TrainingInputs& inputs, size_t thread_count,
                                    bool was_stopped,
                                    std::optional<std::chrono::steady_clock::time_point> deadline) {
  const InferenceModel& model = inputs.checkpoint.model;
  const Problem& problem = inputs.problem;
  const std::span<const Fold> folds = SelectImportanceFolds(problem, model.ensemble);
  const auto should_continue = [&] {
    return !deadline || std::chrono::steady_clock::now() < *deadline;
  };
  if (model.ensemble.members.empty() || (!problem.validation && folds.empty())) return {};
  const FlattenedEnsemble flattened_ensemble(model.ensemble.mixture);
  const std::vector<FeatureGroup> feature_groups = BuildFeatureGroups(model.pipeline);
  const auto first_predictor = std::make_shared<Predictor>(
      flattened_ensemble, problem.validation ? std::nullopt : std::optional<size_t>(0));
  const double budget_flops = std::clamp(
      kImportanceCostFraction * ComputeRunCostFlops(inputs.checkpoint.training),
      kMinImportanceFlops, was_stopped ? kMaxImportanceFlopsAfterStop : kMaxImportanceFlops);
  const double affordable_row_count =
      budget_flops /
      EstimateImportanceCostFlops(*first_predictor, problem.layout, feature_groups.size());
  if (affordable_row_count < kMinImportanceRows || !should_continue()) return {};
  const auto row_count = static_cast<size_t>(std::min(affordable_row_count, kMaxImportanceRows));

  std::vector<ImportanceSample> samples;
  const uint64_t seed = inputs.search.seed;
  if (problem.validation) {
    std::vector<size_t> all_rows(problem.validation->row_count());
    std::ranges::iota(all_rows, 0);
    samples.emplace_back(
        SampleRows(*problem.validation, problem.layout, std::move(all_rows), row_count, seed),
        first_predictor, model.target_encodings);
  }
  const size_t used_fold_count =
      std::min(folds.size(), row_count / static_cast<size_t>(kMinImportanceRows));
  for (size_t k = 0; !problem.validation && k < used_fold_count; ++k) {
    ImportanceSample& sample = samples.emplace_back(
        SampleRows(*problem.training, problem.layout, folds[k].held_out,
                   row_count / used_fold_count, seed),
        k == 0 ? first_predictor : std::make_shared<Predictor>(flattened_ensemble, k));
    ApplyClassWeights(problem.head, -1, sample.examples.labels);
    if (!inputs.target_encoder) continue;
    sample.target_encodings = std::make_shared<TargetEncodingTables>(
        inputs.target_encoder->BuildTables(folds[k].training));
    RecomputeTargetEncodings(sample.target_encodings.get(), sample.examples.row_count(),
                             sample.examples.features);
  }
  return ComputePermutationImportance(problem.head, feature_groups, samples, thread_count,
                                      should_continue);
}

}  // namespace adagrow
