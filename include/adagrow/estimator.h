// Training, evaluation, prediction and export around one model directory.
//
//   const Estimator estimator("churn-model", {.label = "churn", .max_iterations = 5},
//                             {.search = {.subnetwork_generator = generator}});
//   estimator.Train({"customers.csv"}, {.hooks = {OssStopHook()}});
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "adagrow/exporters.h"
#include "adagrow/run_config.h"
#include "adagrow/search.h"
#include "adagrow/train.h"

namespace adagrow {

/// Estimator configuration that TrainOptions cannot express.
struct EstimatorSetup {
  SearchParts search;  ///< Custom search components. Empty fields are built from the options.
  /// Custom layer kinds, required to load or resume a stored model that uses them.
  std::vector<LayerKind> layers;
  std::optional<RunConfig> config;  ///< Replaces `TrainOptions::run`; setting both is an error.
  const TimeSource* time = &GetSystemTimeSource();
};

struct TrainSpec {
  /// Set at most one of `steps` (additional steps) and `max_steps` (final global step), to 1 or
  /// more. Either overrides both `TrainOptions::steps` and `TrainOptions::max_steps`.
  std::optional<int64_t> steps;
  std::optional<int64_t> max_steps;
  Hooks hooks;
  CheckpointSaverListeners saving_listeners;
  TrainCallbacks callbacks;
};

/// Evaluation settings. Unset or empty fields default to those of `TrainOptions::eval`.
struct EvalSpec {
  Data input;
  std::optional<size_t> steps;  ///< The number of batches to evaluate; by default all.
  std::optional<std::string> name;
  Hooks hooks;  ///< Each evaluation runs as one step of these hooks.
  Exporters exporters;
  /// The minimum interval between evaluations. Defaults to 600, or to 0 in k-fold training or with
  /// an evaluation period.
  std::optional<double> throttle_secs;
  /// The delay before a cluster's evaluator task starts evaluating. Defaults to 120.
  std::optional<double> start_delay_secs;
};

struct TrainResult {
  Model model;  ///< In a cluster, set only on the chief. Other tasks can load it from `model_dir`.
  Metrics metrics;  ///< From the last evaluation; empty if there was none.
  std::map<std::string, std::filesystem::path> exports;  ///< The latest export, by exporter name.
};

/// Options of Estimator::Evaluate and Estimator::Predict.
struct CallOptions {
  std::filesystem::path checkpoint_path;  ///< Defaults to the model in `model_dir`.
  Hooks hooks;                            ///< The call runs as one step of these hooks.
  std::optional<size_t> steps;            ///< The number of batches to evaluate; by default all.
  std::string name;                       ///< Evaluation events are written to `eval_<name>`.
  std::vector<std::string> predict_keys;  ///< The predictions to return; by default all.
};

/// Immutable. Invalid arguments or data cause an InputError.
class Estimator {
 public:
  /// If neither `model_dir` nor the RunConfig names a directory, creates a temporary one, and Train
  /// emits a warning.
  Estimator(std::filesystem::path model_dir, TrainOptions options, EstimatorSetup setup = {});

  [[nodiscard]] const std::filesystem::path& model_dir() const { return model_dir_; }
  [[nodiscard]] const TrainOptions& options() const { return options_; }
  [[nodiscard]] const EstimatorSetup& setup() const { return setup_; }
  [[nodiscard]] const RunConfig& config() const { return config_; }

  // NOLINTBEGIN(modernize-use-nodiscard): these are also called for the files that they write.
  /// Like adagrow::Train. Also evaluates if there are validation or out-of-fold rows.
  TrainResult Train(Data input, const TrainSpec& spec = {}) const;
  TrainResult TrainAndEvaluate(Data input, const TrainSpec& train_spec, EvalSpec eval_spec) const;

  /// Returns the metrics of the head and of `metric_fn`, plus `global_step`, `iteration` and each
  /// `best_ensemble_index_{i}`. Also writes them to an event file.
  Metrics Evaluate(Data input, const CallOptions& call_options = {}) const;
  [[nodiscard]] NamedTensors Predict(Data input, const CallOptions& call_options = {}) const;
  /// Exports to a new directory under `export_dir_base` and returns its path, for Model::Load.
  /// Before any training, exports the warm start's source model.
  std::filesystem::path ExportSavedModel(const std::filesystem::path& export_dir_base,
                                         const std::filesystem::path& checkpoint_path = {}) const;
  // NOLINTEND(modernize-use-nodiscard)

 private:
  [[nodiscard]] TrainResult RunTask(Data input, const TrainSpec& spec,
                                    std::optional<EvalSpec> eval_spec) const;

  std::filesystem::path model_dir_;
  bool is_temporary_ = false;
  TrainOptions options_;
  EstimatorSetup setup_;
  RunConfig config_;
};

}  // namespace adagrow
