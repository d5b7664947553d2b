#include "estimator/run_evaluation.h"

#include "ensemble/ensemble_outputs.h"
#include "estimator/repeated_rows.h"
#include "estimator/validation_results.h"
#include "events/eval_metrics_reader.h"
#include "runtime/runtime_factories.h"
#include "storage/load_model.h"
#include "support/parallel.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {

namespace fs = std::filesystem;

EvaluationPlan::EvaluationPlan(const TrainOptions& train_options,
                               const std::optional<EvalSpec>& spec)
    : options(train_options.eval),
      exporters(MakeExporters(train_options.eval, train_options.stop)),
      has_spec(spec.has_value()) {
  ValidateBestMetricIsUsed(train_options.stop,
                           std::ranges::contains(options.exporters, ExporterKind::kBest) ||
                               train_options.run.keep_best_checkpoints.value_or(0) > 0);
  if (!spec) return;
  if (spec->steps == 0) ThrowInputError("EvalSpec steps must be 1 or more; got 0");
  if (spec->steps) options.eval_steps = static_cast<int64_t>(*spec->steps);
  if (spec->name) options.eval_name = spec->name;
  if (spec->throttle_secs) options.throttle_secs = spec->throttle_secs;
  if (spec->start_delay_secs) options.start_delay_secs = spec->start_delay_secs;
  if (!spec->exporters.empty()) exporters = spec->exporters;
  hooks = spec->hooks;
}

SessionOptions EvaluationPlan::MakeSessionOptions(const Estimator& estimator,
                                                  const TrainCallbacks& callbacks) const {
  return {.model_dir = estimator.model_dir(),
          .eval_dir = GetEvalDirectory(options, estimator.model_dir()),
          .is_chief = estimator.config().is_chief(),
          .time_source = estimator.setup().time,
          .log = callbacks.on_log,
          .warn = callbacks.on_warning};
}

Metrics EvaluationPlan::Evaluate(const Checkpoint& checkpoint, HeldOutScorer& scorer,
                                 SessionOptions session_options) const {
  Metrics metrics;
  session_options.global_step = checkpoint.training.global_step;
  RunAsOneStep(hooks, std::move(session_options), [&] {
    metrics = scorer.ComputeMetrics(checkpoint.model.ensemble);
    return metrics.at("loss");
  });
  metrics.merge(checkpoint.training.GetProgressMetrics());
  return metrics;
}

RunEvaluation::RunEvaluation(const Estimator& estimator, const EvaluationPlan& plan,
                             RunSetup& setup, SearchLoop& growth, RunEventWriter& events,
                             SessionOptions session_options)
    : estimator_(estimator),
      plan_(plan),
      inputs_(setup.inputs),
      checkpoint_(setup.inputs.checkpoint),
      directory_(*setup.directory),
      search_loop_(growth),
      events_(events),
      session_options_(std::move(session_options)),
      schedule_{GetEvalPeriod(plan.options), plan.options.throttle_secs} {
  const Problem& problem = setup.inputs.problem;
  if (!HeldOutScorer::HasHeldOutRows(problem)) {
    if (plan.exporters.empty() && !schedule_.period &&
        estimator.options().run.keep_best_checkpoints.value_or(0) == 0)
      return;
    ThrowInputError(
        "exporters, --keep-best-checkpoints and periodic evaluation require rows to evaluate on; "
        "set --valid or --holdout");
  }
  if (!plan.has_spec || problem.is_kfold())
    schedule_.throttle_secs = schedule_.throttle_secs.value_or(0);
  scorer_.emplace(setup.inputs.search, problem, plan.options.eval_steps,
                  ResolveThreadCount(estimator.options().threads));
  metric_names_ = GetMetricNames({{0, scorer_->ComputeMetrics(BuildConstantEnsemble(problem))}});
  ChooseBestMetric();
  listener_ = std::make_shared<EvaluationListener>(
      [this](int64_t step) { return Evaluate(step); },
      [this](const fs::path& directory) { WriteExport(model_, training_, directory); },
      plan.exporters, schedule_,
      CheckpointCallbacks{
          .get_kind = [this] { return GetCheckpointKind(); },
          .get_text_summaries = [this] { return BuildTextSummaries(model_.ensemble); },
          .try_delegate = [this](int64_t step,
                                 bool is_last) { return delegate_ && delegate_(step, is_last); }});
}

void RunEvaluation::ChooseBestMetric() {
  const TrainOptions& options = estimator_.options();
  const std::optional<BestMetric> best_metric = GetBestMetric(options.stop);
  if (best_metric && std::ranges::contains(metric_names_, best_metric->name)) {
    best_metric_ = best_metric->name;
    best_sign_ = best_metric->is_higher_better ? -1 : 1;
  } else if (best_metric && options.run.keep_best_checkpoints.value_or(0) > 0) {
    ThrowInputError(
        "--keep-best-checkpoints: no evaluation has the metric {}; set --best-exporter-metric to "
        "one of {}",
        Quote(best_metric->name), QuoteList(metric_names_, metric_names_.size()));
  }
  directory_.checkpoints().SetScoreMetric((best_sign_ < 0 ? "-" : "") + best_metric_);
}

EvaluationInfo RunEvaluation::GetEvaluationInfo(std::optional<int64_t> iteration_steps) const {
  if (!listener_) return {};
  const bool is_kfold = training_.provenance.training_mode == TrainingMode::kKFold;
  EvaluationInfo info = listener_->GetEvaluationInfo(
      is_kfold ? std::nullopt : estimator_.config().checkpoint_period());
  if (!schedule_.period && iteration_steps) {  // Each iteration also ends with a checkpoint.
    info.every_steps = std::min(*iteration_steps, info.every_steps.value_or(INT64_MAX));
  }
  info.metric_names = metric_names_;
  info.metric_names.emplace_back("iteration");
  return info;
}

void RunEvaluation::TuneDecisions() {
  if (!scorer_) return;
  if (inputs_.problem.is_kfold())
    scorer_->SetCrossFittedLogits(search_loop_.GetCrossFittedLogits());
  model_.label.SetDecisionRules(scorer_->TuneHead(model_.ensemble));
}

void RunEvaluation::AddRepeatedRows() {
  const Provenance& provenance = training_.provenance;
  if (provenance.scheme != ValidationScheme::kDistinctRows || !provenance.preset || !scorer_)
    return;
  const ScoredRows& rows = scorer_->ScoreOutOfFoldRows(model_.ensemble);
  const bool has_all_rows = std::ranges::all_of(model_.ensemble.members, [&](const auto& member) {
    return member->weights.size() == provenance.fold_count;
  });
  repeated_row_logits_ =
      has_all_rows && !training_.history.empty()
          ? AddRepeatedRowsMember(inputs_.problem, rows.logits,
                                  ResolveThreadCount(estimator_.options().threads), model_)
          : std::nullopt;
}

std::vector<ValidationResult> RunEvaluation::ComputeValidation(
    std::function<bool()> should_continue) {
  if (!scorer_) return {};
  return ComputeValidationResults(
      {inputs_, *scorer_, repeated_row_logits_, std::move(should_continue)});
}

Matrix RunEvaluation::ComputeOutOfFoldLogits() {
  return scorer_.value().ScoreOutOfFoldRows(model_.ensemble).logits;
}

Metrics RunEvaluation::ComputeMetrics() {
  return scorer_ ? scorer_->ComputeMetrics(model_.ensemble) : Metrics{};
}

std::vector<HeadDiagnostics> RunEvaluation::ComputeDiagnostics() {
  if (!scorer_ || training_.metrics.empty()) return {};
  return scorer_->ComputeDiagnostics(model_.ensemble, model_.label.head());
}

std::optional<double> RunEvaluation::GetCheckpointScore(const Metrics& metrics) const {
  const auto found = metrics.find(best_metric_);
  if (found == metrics.end() || GetCheckpointKind() != CheckpointKind::kRegular) return {};
  return best_sign_ * found->second;
}

void RunEvaluation::RecordDelegatedMetrics(const Metrics& metrics) {
  if (const auto score = GetCheckpointScore(metrics))
    directory_.checkpoints().SetScore(static_cast<int64_t>(metrics.at("global_step")), *score);
}

CheckpointKind RunEvaluation::GetCheckpointKind() const {
  if (directory_.has_previous_run()) return CheckpointKind::kUnsaved;
  // A k-fold ensemble improves only at the end of an iteration, so an early stopping rule would
  // mistake the checkpoints within an iteration for a plateau.
  const bool is_mid_iteration = training_.provenance.training_mode == TrainingMode::kKFold &&
                                training_.open_iteration && !schedule_.period;
  return is_mid_iteration || training_.global_step == 0 ? CheckpointKind::kInterim
                                                        : CheckpointKind::kRegular;
}

Metrics RunEvaluation::Evaluate(int64_t step) {
  Metrics metrics = plan_.Evaluate(checkpoint_, scorer_.value(), session_options_);
  if (GetCheckpointKind() != CheckpointKind::kRegular) return metrics;
  if (const auto score = GetCheckpointScore(metrics))
    directory_.checkpoints().SetScore(step, *score);
  if (Iteration* iteration = search_loop_.iteration();
      iteration != nullptr && iteration->has_started()) {
    const Metrics model_metrics = ComputeMetrics();  // Before other calls evict the scorer's cache.
    events_.AddEvaluationSummaries(
        step, GetEvalDirectory({.eval_name = plan_.options.eval_name}, "").string(),
        iteration->results(),
        [&](const auto& subnetwork) {
          return scorer_.value().ComputeMetrics(subnetwork,
                                                iteration->GetOffsetEnsemble(*subnetwork));
        },
        [&](const Ensemble& candidate) {
          return candidate.mixture == model_.ensemble.mixture
                     ? model_metrics
                     : scorer_.value().ComputeMetrics(candidate);
        });
  }
  return metrics;
}

}  // namespace adagrow
