#include "adagrow/estimator.h"

#include <utility>

#include "estimator/distributed/evaluator_task.h"
#include "estimator/distributed/follower.h"
#include "estimator/model_input.h"
#include "estimator/option_conflicts.h"
#include "estimator/run_events.h"
#include "estimator/trainer.h"
#include "estimator/training_inputs.h"
#include "options/option_schema.h"
#include "runtime/evaluation_listener.h"
#include "runtime/export_directory.h"
#include "runtime/runtime_factories.h"
#include "runtime/session.h"
#include "search/scorer.h"
#include "storage/load_model.h"
#include "storage/manifest.h"
#include "support/file_system.h"
#include "support/parallel.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

namespace fs = std::filesystem;

RunConfig ResolveRunConfig(const fs::path& model_dir, const TrainOptions& options,
                           const EstimatorSetup& setup) {
  ValidatePath(model_dir, "--model-dir");
  if (!setup.config) return model_dir.empty() ? RunConfig() : MakeRunConfig(options.run, model_dir);
  for (const OptionSpec& spec : GetOptionSchema()) {
    if (spec.key.starts_with("run.") && spec.key != "run.keep_best_checkpoints" &&
        !spec.GetValues(options, 0).empty())
      ThrowInputError("{} conflicts with the provided RunConfig; set it in the RunConfig instead",
                      spec.key);
  }
  if (const auto seed = setup.config->tf_random_seed();
      seed && options.seed != 0 && std::cmp_not_equal(options.seed, *seed)) {
    ThrowInputError("seed is {}, but the RunConfig's tf_random_seed is {}; set only one of them",
                    options.seed, *seed);
  }
  const auto& config_model_dir = setup.config->model_dir();
  if (config_model_dir && !model_dir.empty() && *config_model_dir != model_dir) {
    ThrowInputError("model_dir is {}, but the RunConfig's model_dir is {}; set only one of them",
                    MakePrintable(model_dir.string()), MakePrintable(config_model_dir->string()));
  }
  return *setup.config;
}

void ValidateTrainSpec(const TrainSpec& spec) {
  if (spec.steps && spec.max_steps) {
    ThrowInputError(
        "steps conflicts with max_steps; set only one of them (got steps={}, max_steps={})",
        *spec.steps, *spec.max_steps);
  }
  if (spec.steps && *spec.steps <= 0)
    ThrowInputError("steps must be 1 or more; got {}", *spec.steps);
  if (spec.max_steps && *spec.max_steps <= 0)
    ThrowInputError("max_steps must be 1 or more; got {}", *spec.max_steps);
}

Model LoadEstimatorModel(const Estimator& estimator, const fs::path& checkpoint) {
  return Model::Load(checkpoint.empty() ? GetDefaultCheckpointPath(estimator) : checkpoint,
                     {estimator.setup().layers, estimator.options().head});
}

SessionOptions MakeInferenceSessionOptions(const Estimator& estimator, const Model& model) {
  return {.model_dir = estimator.model_dir(),
          .global_step = model.training_state().global_step,
          .time_source = estimator.setup().time};
}

}  // namespace

Estimator::Estimator(fs::path model_dir, TrainOptions options, EstimatorSetup setup)
    : model_dir_(std::move(model_dir)),
      options_(std::move(options)),
      setup_(std::move(setup)),
      config_(ResolveRunConfig(model_dir_, options_, setup_)) {
  ValidateTrainOptions(options_);
  ValidateOptionCompatibility(options_, setup_.search);
  if (const auto seed = config_.tf_random_seed()) options_.seed = static_cast<uint64_t>(*seed);
  if (model_dir_.empty()) model_dir_ = config_.model_dir().value_or("");
  is_temporary_ = model_dir_.empty();
  if (is_temporary_ &&
      (!config_.is_chief() || config_.num_worker_replicas() + config_.num_ps_replicas() > 1))
    ThrowInputError("model_dir is unset, but the tasks of a cluster require a shared model_dir");
  if (is_temporary_) model_dir_ = MakeTemporaryDirectory();
  config_ = setup_.config ? config_.Replace({.model_dir = model_dir_})
                          : MakeRunConfig(options_.run, model_dir_);
  ValidatePath(options_.adanet.report_dir.value_or(""), "--report-dir");
  std::ignore = GetEvalDirectory(options_.eval, model_dir_);
  // Rejects conflicting stop options before any data is read.
  std::ignore = MakeStopHooks(options_.stop, false);
}

TrainResult Estimator::Train(Data input, const TrainSpec& spec) const {
  return RunTask(std::move(input), spec, {});
}

TrainResult Estimator::TrainAndEvaluate(Data input, const TrainSpec& train_spec,
                                        EvalSpec eval_spec) const {
  return RunTask(std::move(input), train_spec, std::move(eval_spec));
}

TrainResult Estimator::RunTask(Data input, const TrainSpec& spec,
                               std::optional<EvalSpec> eval_spec) const {
  ValidateTrainSpec(spec);
  if (is_temporary_ && spec.callbacks.on_warning) {
    spec.callbacks.on_warning("model_dir is unset, so the model is saved in " +
                              MakePrintable(model_dir_.string()));
  }
  std::optional<Data> validation;
  if (eval_spec) validation = std::move(eval_spec->input);
  if (config_.is_chief())
    return RunTraining(*this, std::move(input), std::move(validation), spec, eval_spec);
  if (config_.task_type() == "evaluator")
    return RunEvaluatorTask(*this, std::move(input), std::move(validation), spec, eval_spec);
  RunFollowerTask(*this, std::move(input), std::move(validation), spec);
  return {Model()};
}

Metrics Estimator::Evaluate(Data input, const CallOptions& call_options) const {
  if (call_options.steps == 0) ThrowInputError("evaluation steps must be 1 or more; got 0");
  const Model model = LoadEstimatorModel(*this, call_options.checkpoint_path);
  const auto examples = std::make_shared<Examples>(model.inference_model().Encode(
      ReadModelInput(model, std::move(input), options_), GetPredictOptions(options_)));
  Search search{.parts = setup_.search};
  search.batch_size = options_.network.batch_size.value_or(search.batch_size);
  Metrics metrics;
  RunAsOneStep(call_options.hooks, MakeInferenceSessionOptions(*this, model), [&] {
    metrics = Scorer(search, model.inference_model().label.head(), examples, call_options.steps,
                     ResolveThreadCount(options_.threads))
                  .ComputeMetrics(model.inference_model().ensemble);
    return metrics.at("loss");
  });
  metrics.merge(model.training_state().GetProgressMetrics());
  EventWriter writer(
      GetEvalDirectory(
          call_options.name.empty() ? options_.eval : EvalOptions{.eval_name = call_options.name},
          model_dir_),
      *setup_.time);
  RunContext run(MakeInferenceSessionOptions(*this, model));
  WriteEvaluation(writer, run, metrics, BuildTextSummaries(model.inference_model().ensemble));
  return metrics;
}

NamedTensors Estimator::Predict(Data input, const CallOptions& call_options) const {
  const Model model = LoadEstimatorModel(*this, call_options.checkpoint_path);
  const Table table = ReadModelInput(model, std::move(input), options_);
  NamedTensors predictions;
  RunAsOneStep(call_options.hooks, MakeInferenceSessionOptions(*this, model), [&] {
    predictions =
        model.PredictTensors(table, call_options.predict_keys, GetPredictOptions(options_));
    return std::nullopt;
  });
  return predictions;
}

fs::path Estimator::ExportSavedModel(const fs::path& export_dir_base,
                                     const fs::path& checkpoint_path) const {
  ValidatePath(export_dir_base, "export_dir_base");
  const bool is_untrained = checkpoint_path.empty() && !PathExists(model_dir_ / kManifestName);
  const Model model = LoadEstimatorModel(
      *this, is_untrained ? options_.warm_start.from.value_or("") : checkpoint_path);
  return CreateExport(export_dir_base, *setup_.time, [&](const fs::path& directory) {
    WriteExport(model.inference_model(), model.training_state(), directory);
  });
}

Model Train(Data data, const fs::path& directory, const TrainOptions& options,
            const TrainCallbacks& callbacks) {
  return Estimator(directory, options).Train(std::move(data), {.callbacks = callbacks}).model;
}

}  // namespace adagrow
