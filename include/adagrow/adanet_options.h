// Options of the AdaNet search. Their help texts and defaults are in the schema: see options.h.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "adagrow/choices.h"

namespace adagrow {

/// Hyperparameter overrides for every candidate network. The search space chooses unset fields.
struct NetworkOptions {
  std::optional<size_t> depth;
  std::optional<size_t> width;
  std::optional<Activation> activation;
  std::optional<double> dropout;
  std::optional<NumericEmbedding> embedding;
  std::optional<OptimizerKind> optimizer;
  std::optional<double> learning_rate;
  std::optional<double> weight_decay;
  std::optional<Schedule> schedule;
  std::optional<double> averaging;
  std::optional<size_t> batch_size;
  std::optional<size_t> epochs;
};

struct AdanetOptions {
  std::optional<SearchSpace> search_space;
  std::optional<size_t> max_iteration_steps;
  std::vector<StrategyKind> ensemble_strategies;
  std::optional<bool> force_grow;
  std::optional<bool> replicate_ensemble_in_training;
  std::optional<double> adanet_loss_decay;
  std::vector<size_t> best_ensemble_indices;
  std::optional<StepCombiner> global_step_combiner;

  // For the simple_dnn and paper search spaces.
  std::optional<size_t> layer_size;
  std::optional<size_t> initial_num_layers;
  std::optional<bool> learn_mixture_weights;
  std::optional<ComplexityMeasure> complexity;

  // For the default ensembler, which is used if there is no `[[ensembler]]` section.
  std::optional<MixtureWeightType> mixture_weight_type;
  std::optional<double> mixture_weight_initializer;
  std::optional<bool> warm_start_mixture_weights;
  std::optional<double> adanet_lambda;
  std::optional<double> adanet_beta;
  std::optional<bool> use_bias;

  std::optional<std::filesystem::path> report_dir;
  std::optional<bool> export_subnetwork_logits;
  std::optional<bool> export_subnetwork_last_layer;
  std::optional<bool> enable_ensemble_summaries;
  std::optional<bool> enable_subnetwork_summaries;
  bool debug = false;
};

/// One `[[ensembler]]` section.
struct EnsemblerOptions {
  std::optional<EnsemblerKind> kind;
  std::optional<std::string> name;
  std::optional<OptimizerKind> optimizer;
  std::optional<double> learning_rate;
  std::optional<MixtureWeightType> mixture_weight_type;
  std::optional<double> mixture_weight_initializer;
  std::optional<bool> warm_start_mixture_weights;
  std::optional<double> adanet_lambda;
  std::optional<double> adanet_beta;
  std::optional<bool> use_bias;
  std::optional<bool> add_mean_last_layer_predictions;
};

/// One `[[candidate]]` section: an entry of AutoEnsemble's pool.
struct CandidateOptions {
  std::optional<std::string> name;
  std::vector<size_t> hidden_units;
  std::optional<Activation> activation;
  std::optional<double> dropout;
  std::optional<NumericEmbedding> embedding;
  std::optional<OptimizerKind> optimizer;
  std::optional<double> learning_rate;
  std::optional<double> weight_decay;
  std::optional<bool> use_last_layer;
  // Training input for this candidate only.
  std::vector<std::filesystem::path> train_input;
  std::optional<double> sample;
  std::optional<size_t> epochs;
  /// A pretrained model that is used frozen. Excludes all other fields except `name`.
  std::optional<std::filesystem::path> model_dir;
};

/// Setting any field enables the report materializer.
struct MaterializerOptions {
  std::optional<InputRows> input;  ///< Defaults to the validation rows, if there are any.
  std::vector<std::filesystem::path> files;
  std::optional<size_t> steps;
};

/// Setting any field enables the evaluator, which selects the best candidate on fixed rows.
struct EvaluatorOptions {
  std::optional<InputRows> input;
  std::vector<std::filesystem::path> files;
  std::optional<size_t> steps;
  std::optional<std::string> metric_name;
  std::optional<Objective> objective;
};

struct WarmStartOptions {
  std::optional<std::filesystem::path> from;  ///< A model directory, a checkpoint or an export.
  std::vector<std::string> vars;              ///< Regular expressions.
  std::vector<std::string> renames;           ///< Each is "new=old".
};

}  // namespace adagrow
