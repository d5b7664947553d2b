#include "estimator/run_setup.h"

#include <fmt/ranges.h>

#include "ensemble/member_graph.h"
#include "estimator/option_conflicts.h"
#include "estimator/out_of_fold.h"
#include "estimator/resume_partitions.h"
#include "estimator/stream_setup.h"
#include "estimator/warm_start.h"
#include "readers/dataset_reader.h"
#include "storage/load_model.h"
#include "storage/manifest.h"
#include "support/file_system.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

/// Throws an InputError unless the loaded `logits` of the subnetwork `name` have a row for each
/// training row. The mixture solver indexes them unchecked.
void ValidateLogitShape(const std::string& name, const Matrix& logits, const Problem& problem,
                        const std::filesystem::path& directory) {
  const std::pair expected(problem.training->row_count(), problem.head.dimension());
  const std::pair actual(logits.rows(), logits.columns());
  if (actual == expected) return;
  ThrowCorruptModel(
      directory, fmt::format("the out-of-fold logits of {} have shape {}; expected {}", Quote(name),
                             actual, expected));
}

void ValidateOutOfFoldLogits(const Ensemble& ensemble, const Problem& problem,
                             const std::filesystem::path& directory) {
  Members roots = ensemble.members;
  if (ensemble.mixture) roots.push_back(ensemble.mixture);
  for (const auto& network : CollectWithAncestors(roots)) {
    const bool is_mixture =
        network->builder_name.empty() && !std::ranges::contains(ensemble.members, network);
    if (!is_mixture || network->out_of_fold_logits.rows() > 0)
      ValidateLogitShape(network->name, network->out_of_fold_logits, problem, directory);
  }
}

/// Whether a run that resumes from `training` still has networks of the first iteration to start.
bool NeedsWarmStartWeights(const TrainingState& training) {
  return training.global_step == 0 ||
         (training.history.empty() && training.provenance.training_mode == TrainingMode::kKFold);
}

void WarnOfIgnoredReadOptions(const TrainOptions& options, const Data& input,
                              const ModelDirectory::WarningCallback& warn) {
  if (!std::holds_alternative<Table>(input.source) || !options.valid.empty()) return;
  for (const std::string& name :
       FindSetOptions(options, {"read.separator", "read.decimal_mark", "read.header_row"}))
    warn(name + " has no effect on training, since the data is not read from a file");
}

/// Applies only to a new run, so that a stored run with these options can still be finished.
void ValidateWarmStartLearners(const TrainOptions& options) {
  if (!options.warm_start.from || CanTrainNetworks(options)) return;
  ThrowInputError(
      "--warm-start-from initializes only networks, but --learners has none; add networks to it, "
      "or remove --warm-start-from");
}

void SetUpWarmStart(const std::shared_ptr<const InferenceModel>& source,
                    const WarmStartOptions& options, const ModelDirectory::WarningCallback& warn,
                    TrainingInputs& inputs) {
  inputs.search.warm_start = [source, warn, options, pipeline = inputs.checkpoint.model.pipeline](
                                 const Members& subnetworks) {
    return BuildWarmStartWeights(options, *source, pipeline, subnetworks, warn);
  };
  if (!inputs.problem.is_kfold()) return;
  warn(
      "out-of-fold scores are optimistically biased if the --warm-start-from model was trained on "
      "these rows");
}

/// Whether a run on `table` and `validation` has the data and the settings of `stored`.
bool CanResume(const Checkpoint& stored, const Table& table, const std::optional<Data>& validation,
               const Estimator& estimator) try {
  return DescribeSchemaDifference(stored, table, estimator).empty() &&
         BuildTrainingInputs(table, validation, estimator, nullptr, &stored)
             .DescribeDifference(stored)
             .empty();
} catch (const InputError&) {
  return false;
}

/// Only the chief throws an InputError on a difference, since it also reports how other tasks
/// differ.
void DiscardIfSchemaDiffers(std::optional<Checkpoint>& previous, const Table& table,
                            const Estimator& estimator, bool is_chief) {
  if (!previous) return;
  const std::string difference = DescribeSchemaDifference(*previous, table, estimator);
  if (is_chief) ValidateSameRun(difference, estimator.model_dir());
  if (!difference.empty()) previous.reset();
}

}  // namespace

std::unique_ptr<ModelDirectory> LockModelDirectory(const Estimator& estimator,
                                                   const ModelDirectory::WarningCallback& warn) {
  return std::make_unique<ModelDirectory>(estimator.model_dir(), estimator.config(),
                                          estimator.options().run.keep_best_checkpoints.value_or(1),
                                          *estimator.setup().time, warn);
}

std::optional<Checkpoint> LoadCheckpointUnlocked(const std::filesystem::path& directory,
                                                 const LoadOptions& load_options) {
  if (!PathExists(directory / kManifestName)) return {};
  Checkpoint checkpoint = LoadNewestRun(directory, SerializationMode::kPredict, load_options);
  if (checkpoint.IsUntrained()) return {};
  return checkpoint;
}

std::optional<Checkpoint> LoadModelBesidePendingRun(const std::filesystem::path& directory,
                                                    const LoadOptions& load_options) try {
  if (!HasPendingRun(directory)) return {};
  return LoadModel(directory, SerializationMode::kResume, load_options);
} catch (const InputError&) {
  return {};
}

void DiscardPendingRun(ModelDirectory& directory, const ModelDirectory::WarningCallback& warn) {
  warn(
      "discarding the unfinished --overwrite run, since this run continues the model that it was "
      "to replace");
  directory.DiscardPendingRun();
}

void RestoreProgress(Checkpoint previous, const std::filesystem::path& directory,
                     TrainingInputs& inputs) {
  ValidateSameRun(inputs.DescribeDifference(previous), directory);
  if (inputs.problem.is_kfold()) {
    ValidateOutOfFoldLogits(previous.model.ensemble, inputs.problem, directory);
    if (previous.resume) {
      ValidateOutOfFoldLogits(previous.resume->winner, inputs.problem, directory);
      for (const auto& [name, logits] : previous.resume->cross_fitted_logits)
        ValidateLogitShape(name, *logits, inputs.problem, directory);
    }
  }
  auto& [model, training, resume] = inputs.checkpoint;
  model.ensemble = std::move(previous.model.ensemble);
  training.provenance.run_id = std::move(previous.training.provenance.run_id);
  training.history = std::move(previous.training.history);
  training.global_step = previous.training.global_step;
  training.placement = std::move(previous.training.placement);
  resume = std::move(previous.resume);
}

RunSetup InitializeRun(const Estimator& estimator, Data input, std::optional<Data> validation,
                       const ModelDirectory::WarningCallback& warn) {
  const TrainOptions& options = estimator.options();
  if (options.stream) return InitializeStreamRun(estimator, input, std::move(validation), warn);
  std::vector<std::filesystem::path> paths;
  if (const auto* files = std::get_if<1>(&input.source)) ValidateTrainingMemory(paths = *files);
  const LoadOptions load_options{.layers = estimator.setup().layers};
  ValidateOutOfFoldPath(estimator, input, validation ? &*validation : nullptr);
  RunSetup setup;
  std::optional<Checkpoint> previous;
  std::optional<Checkpoint> published;  // The model that `previous` is to replace, if any.
  const auto lock_directory = [&] {
    if (setup.directory || !estimator.config().is_chief()) return;
    setup.directory = LockModelDirectory(estimator, warn);
    if (options.overwrite) return;
    previous = setup.directory->LoadNewest(load_options, warn);
    published = LoadModelBesidePendingRun(estimator.model_dir(), load_options);
  };
  WarnOfIgnoredReadOptions(options, input, warn);
  Table table = ReadInputTable(std::move(input), options.read, options.threads);
  auto out_of_fold_keys = ReadOutOfFoldKeys(table, paths, options);
  // A resumed run uses the checkpoint's transforms, so every task loads the checkpoint first.
  if (!options.overwrite && HasCheckpoint(estimator.model_dir())) {
    lock_directory();
    if (!setup.directory) previous = LoadCheckpointUnlocked(estimator.model_dir(), load_options);
  }
  if (previous && published && !CanResume(*previous, table, validation, estimator) &&
      CanResume(*published, table, validation, estimator)) {
    DiscardPendingRun(*setup.directory, warn);
    previous = std::move(published);
  }
  if (previous) DropUnknownPartitions(previous->model, paths, options, warn, table);
  DiscardIfSchemaDiffers(previous, table, estimator, /*is_chief=*/setup.directory != nullptr);

  if (!previous) ValidateWarmStartLearners(options);
  // A resumed run needs the weights of the warm start's source only for folds that are not trained
  // yet.
  std::shared_ptr<const InferenceModel> source;
  if (options.warm_start.from && (!previous || NeedsWarmStartWeights(previous->training))) {
    lock_directory();
    source = std::make_shared<InferenceModel>(
        LoadModel(*options.warm_start.from, SerializationMode::kPredict, load_options).model);
  }
  TrainingInputs& inputs = setup.inputs =
      BuildTrainingInputs(std::move(table), std::move(validation), estimator,
                          source ? &source->pipeline : nullptr, previous ? &*previous : nullptr);
  AttachOutOfFoldKeys(std::move(out_of_fold_keys), inputs);
  if (source) SetUpWarmStart(source, options.warm_start, warn, inputs);

  lock_directory();  // Deferred, so that invalid data creates no directory.
  if (!setup.directory) return setup;
  if (previous) {
    RestoreProgress(*std::move(previous), estimator.model_dir(), inputs);
  } else {
    setup.directory->BeginNewRun(options.overwrite);
  }
  return setup;
}

}  // namespace adagrow
