#include "estimator/search_factory.h"

#include <numeric>
#include <utility>

#include "adagrow/search_spaces.h"
#include "dataset/row_stream.h"
#include "estimator/option_conflicts.h"
#include "model/pretrained.h"
#include "search/search_config.h"
#include "search_spaces/automatic_search.h"
#include "search_spaces/streamed_search.h"
#include "support/alignment.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

using enum SearchSpace;

constexpr size_t kDefaultIterationSteps = 1000;
constexpr size_t kDefaultIterationCount = 10;

template <class T>
std::optional<T> GetFirstSetValue(const std::optional<T>& value, const std::optional<T>& fallback) {
  return value ? value : fallback;
}

OptimizerSpec ResolveOptimizerSpec(std::optional<OptimizerKind> kind_override,
                                   std::optional<double> learning_rate) {
  const OptimizerKind kind = kind_override.value_or(OptimizerKind::kAdam);
  double default_rate = kind == OptimizerKind::kMomentum ? 0.01 : 0.05;
  if (kind == OptimizerKind::kAdam || kind == OptimizerKind::kAdamW) default_rate = 0.003;
  return {.kind = kind, .learning_rate = static_cast<float>(learning_rate.value_or(default_rate))};
}

/// Fields that `candidate` leaves unset default to those of `options.network`.
DnnStyle ResolveDnnStyle(const TrainOptions& options, const CandidateOptions& candidate = {}) {
  const NetworkOptions& network = options.network;
  OptimizerSpec optimizer =
      ResolveOptimizerSpec(GetFirstSetValue(candidate.optimizer, network.optimizer),
                           GetFirstSetValue(candidate.learning_rate, network.learning_rate));
  optimizer.weight_decay = static_cast<float>(
      GetFirstSetValue(candidate.weight_decay, network.weight_decay).value_or(0));
  optimizer.schedule = network.schedule.value_or(Schedule::kConstant);
  optimizer.averaging = static_cast<float>(network.averaging.value_or(0));
  return {
      .inputs = {.embedding = GetFirstSetValue(candidate.embedding, network.embedding)
                                  .value_or(NumericEmbedding::kNone)},
      .activation =
          GetFirstSetValue(candidate.activation, network.activation).value_or(Activation::kRelu),
      .dropout =
          static_cast<float>(GetFirstSetValue(candidate.dropout, network.dropout).value_or(0)),
      .complexity = options.adanet.complexity.value_or(ComplexityMeasure::kDepth),
      .train_op = {.optimizer = optimizer}};
}

AutoEnsembleGenerator::List MakeCandidatePool(const TrainOptions& options,
                                              const ExampleReader& read_examples) {
  AutoEnsembleGenerator::List pool;
  size_t pretrained_count = 0;
  for (const CandidateOptions& candidate : options.candidate) {
    AutoEnsembleSubestimator entry{.prediction_only = candidate.model_dir.has_value(),
                                   .use_last_layer = candidate.use_last_layer.value_or(false)};
    if (candidate.model_dir) {
      entry.estimator = MakePretrainedBuilder(pretrained_count++);
    } else {
      entry.estimator =
          std::make_shared<DnnBuilder>(candidate.hidden_units.empty() ? "linear" : "dnn",
                                       DnnSpec{.hidden_units = candidate.hidden_units,
                                               .style = ResolveDnnStyle(options, candidate)});
    }
    if (!candidate.train_input.empty() || candidate.sample || candidate.epochs) {
      entry.train_input = {
          .input = candidate.train_input.empty() ? Input() : read_examples(candidate.train_input),
          .sample = candidate.sample,
          .epochs = candidate.epochs};
    }
    entry.name = candidate.name.value_or("");
    pool.push_back(std::move(entry));
  }
  return pool;
}

std::shared_ptr<const Generator> MakeGenerator(const TrainOptions& options, SearchSpace space,
                                               const ExampleReader& read_examples) {
  if (space == kAutoEnsemble)
    return std::make_shared<AutoEnsembleGenerator>(MakeCandidatePool(options, read_examples));
  const AdanetOptions& adanet = options.adanet;
  const SimpleDnnOptions dnn_options{
      .layer_size = adanet.layer_size.value_or(SimpleDnnOptions{}.layer_size),
      .initial_num_layers = adanet.initial_num_layers.value_or(space == kPaper ? 1 : 0),
      .learn_mixture_weights = adanet.learn_mixture_weights.value_or(space == kPaper),
      .style = ResolveDnnStyle(options)};
  if (space == kPaper) return std::make_shared<PaperGenerator>(dnn_options);
  return std::make_shared<SimpleDnnGenerator>(dnn_options);
}

std::shared_ptr<const Ensembler> MakeEnsembler(const EnsemblerOptions& options,
                                               const Problem& problem, bool uses_paper_defaults) {
  const EnsemblerKind kind = options.kind.value_or(EnsemblerKind::kComplexityRegularized);
  const std::string name = options.name.value_or(std::string(GetEnumName(kind)));
  const double beta = options.adanet_beta.value_or(0);
  if (kind == EnsemblerKind::kMean) {
    return std::make_shared<MeanEnsembler>(options.add_mean_last_layer_predictions.value_or(false),
                                           name);
  }
  if (kind == EnsemblerKind::kExact) {
    return std::make_shared<ExactEnsembler>(
        options.adanet_lambda.value_or(GetDefaultLambda(problem)), beta, name);
  }
  ComplexityRegularizedOptions settings{
      .mixture_weight_type = options.mixture_weight_type.value_or(MixtureWeightType::kScalar),
      .mixture_weight_initializer = options.mixture_weight_initializer,
      .warm_start_mixture_weights =
          options.warm_start_mixture_weights.value_or(uses_paper_defaults),
      .adanet_lambda = options.adanet_lambda.value_or(0),
      .adanet_beta = beta,
      .use_bias = options.use_bias.value_or(false),
      .name = name};
  if (options.optimizer || options.learning_rate)
    settings.optimizer = ResolveOptimizerSpec(options.optimizer, options.learning_rate);
  if (uses_paper_defaults && settings.mixture_weight_type != MixtureWeightType::kMatrix) {
    settings.mixture_weight_initializer = options.mixture_weight_initializer.value_or(1);
  }
  return std::make_shared<ComplexityRegularizedEnsembler>(settings);
}

std::vector<EnsemblerOptions> ResolveEnsemblerOptions(const TrainOptions& options,
                                                      const Problem& problem) {
  if (!options.ensembler.empty()) return options.ensembler;
  const AdanetOptions& adanet = options.adanet;
  return {
      {.kind = problem.is_kfold() ? EnsemblerKind::kExact : EnsemblerKind::kComplexityRegularized,
       .mixture_weight_type = adanet.mixture_weight_type,
       .mixture_weight_initializer = adanet.mixture_weight_initializer,
       .warm_start_mixture_weights = adanet.warm_start_mixture_weights,
       .adanet_lambda = adanet.adanet_lambda,
       .adanet_beta = adanet.adanet_beta,
       .use_bias = adanet.use_bias}};
}

std::shared_ptr<const Strategy> MakeStrategy(StrategyKind kind) {
  if (kind == StrategyKind::kSolo) return std::make_shared<SoloStrategy>();
  if (kind == StrategyKind::kAll) return std::make_shared<AllStrategy>();
  if (kind == StrategyKind::kPrune) return std::make_shared<PruneStrategy>();
  return std::make_shared<GrowStrategy>();
}

StepCombinerFn MakeStepCombiner(StepCombiner kind) {
  using Steps = std::span<const size_t>;
  if (kind == StepCombiner::kMin) return [](Steps steps) { return std::ranges::min(steps); };
  if (kind == StepCombiner::kMax) return [](Steps steps) { return std::ranges::max(steps); };
  if (kind == StepCombiner::kSum)
    return [](Steps steps) { return std::reduce(steps.begin(), steps.end()); };
  return nullptr;
}

/// Adds the evaluator and the report materializer to `parts`, if their option sections are set.
void AddEvaluatorAndMaterializer(const TrainOptions& options, const Problem& problem,
                                 const ExampleReader& read_examples, SearchParts& parts) {
  const auto resolve_input = [&](const auto& section) -> Input {
    if (!section.files.empty()) return read_examples(section.files);
    return section.input.value_or(problem.validation ? InputRows::kValidation
                                                     : InputRows::kTraining);
  };
  if (IsSectionSet(options, "evaluator.")) {
    const EvaluatorOptions& section = options.evaluator;
    const std::string metric = section.metric_name.value_or("adanet_loss");
    if (!section.objective && !metric.contains("loss")) {
      ThrowInputError(
          "--evaluator-metric-name {} requires --evaluator-objective minimize or maximize",
          Quote(metric));
    }
    parts.evaluator = std::make_shared<Evaluator>(resolve_input(section), metric,
                                                  section.objective.value_or(Objective::kMinimize),
                                                  section.steps);
  }
  if (IsSectionSet(options, "report_materializer.")) {
    parts.report_materializer = std::make_shared<ReportMaterializer>(
        resolve_input(options.report_materializer), options.report_materializer.steps);
  }
}

/// Returns the default Search of `space`, before the overrides that BuildSearchConfig applies.
Search MakeDefaultSearch(const TrainOptions& options, std::optional<SearchSpace> space,
                         const Problem& problem, const ExampleReader& read_examples,
                         const Builders& external_builders) {
  if (space == kAutomatic && problem.stream)
    return BuildStreamedSearch(GetSearchSpaceOptions(options), problem);
  if (space == kAutomatic)
    return BuildAutomaticSearch(GetSearchSpaceOptions(options), problem, external_builders);
  const bool is_stepwise = !problem.is_kfold();
  Search search{.epochs = options.network.epochs,
                .subnetwork_exports = {.last_layer = is_stepwise}};
  search.batch_size = options.network.batch_size.value_or(search.batch_size);
  if (!space) return search;
  search.parts.subnetwork_generator = MakeGenerator(options, *space, read_examples);
  if (is_stepwise) search.max_iteration_steps = kDefaultIterationSteps;
  if (space == kPaper && !options.adanet.force_grow.value_or(false)) search.patience.search = 1;
  const bool is_bounded = options.max_steps || options.steps || options.time_limit ||
                          options.patience.search || (is_stepwise && search.epochs);
  if (!is_bounded)
    search.max_iterations =
        std::max(kDefaultIterationCount, options.adanet.best_ensemble_indices.size());
  if (problem.stream && !is_bounded) {  // Ensures that every row is read at least once.
    const size_t rows_per_step =
        options.max_iterations.value_or(kDefaultIterationCount) * search.batch_size;
    search.max_iteration_steps = std::max<size_t>(
        kDefaultIterationSteps,
        RoundUp(problem.stream->training_row_count(), rows_per_step) / rows_per_step);
  }
  return search;
}

}  // namespace

TrainingMode ChooseTrainingMode(const TrainOptions& options, const SearchParts& parts) {
  return options.folds || ResolveSearchSpace(options, parts) == kAutomatic
             ? TrainingMode::kKFold
             : TrainingMode::kStepwise;
}

size_t ChooseFoldCount(const TrainOptions& options, size_t row_count) {
  return std::min(row_count, options.folds.value_or(GetDefaultFoldCount(options.preset)));
}

Search BuildSearchConfig(const TrainOptions& options, SearchParts parts, const Problem& problem,
                         const ExampleReader& read_examples) {
  const std::optional<SearchSpace> space = ResolveSearchSpace(options, parts);
  const AdanetOptions& adanet = options.adanet;
  Search search =
      MakeDefaultSearch(options, space, problem, read_examples, parts.external_candidates);
  if (space) parts.subnetwork_generator = search.parts.subnetwork_generator;
  for (const StrategyKind kind : adanet.ensemble_strategies)
    parts.ensemble_strategies.push_back(MakeStrategy(kind));
  if (parts.ensemble_strategies.empty())
    parts.ensemble_strategies = search.parts.ensemble_strategies;
  if (parts.ensemblers.empty()) {
    for (const EnsemblerOptions& section : ResolveEnsemblerOptions(options, problem)) {
      parts.ensemblers.push_back(MakeEnsembler(section, problem, space == kPaper));
    }
  }
  if (adanet.global_step_combiner)
    parts.global_step_combiner_fn = MakeStepCombiner(*adanet.global_step_combiner);
  AddEvaluatorAndMaterializer(options, problem, read_examples, parts);
  if (!parts.evaluator) parts.evaluator = search.parts.evaluator;
  search.parts = std::move(parts);

  search.max_iteration_steps =
      GetFirstSetValue(adanet.max_iteration_steps, search.max_iteration_steps);
  search.max_iterations = GetFirstSetValue(options.max_iterations, search.max_iterations);
  search.force_grow = adanet.force_grow.value_or(false);
  search.replicate_ensemble_in_training = adanet.replicate_ensemble_in_training.value_or(false);
  search.adanet_loss_decay = adanet.adanet_loss_decay.value_or(search.adanet_loss_decay);
  search.best_ensemble_indices = adanet.best_ensemble_indices;
  const Patience default_patience = std::exchange(search.patience, options.patience);
  search.patience.candidate =
      GetFirstSetValue(options.patience.candidate, default_patience.candidate);
  search.patience.check_every_steps =
      GetFirstSetValue(options.patience.check_every_steps, default_patience.check_every_steps);
  search.patience.search = GetFirstSetValue(options.patience.search, default_patience.search);
  search.patience.min_gain = GetFirstSetValue(options.patience.min_gain, default_patience.min_gain);
  SubnetworkExports& exports = search.subnetwork_exports;
  exports.logits = adanet.export_subnetwork_logits.value_or(exports.logits);
  exports.last_layer = adanet.export_subnetwork_last_layer.value_or(exports.last_layer);
  search.seed = options.seed;
  return ResolveSearchConfig(std::move(search), problem);
}

}  // namespace adagrow
