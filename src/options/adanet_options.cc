// Options for AdaNet, and the keys of `[[ensembler]]` and `[[candidate]]`.
#include "options/option_schema.h"
#include "options/option_sections.h"
#include "options/option_table.h"

namespace adagrow::option_table {
namespace {

constexpr Range kPenaltyRange{0, 1e6};
constexpr Range kLearningRateRange{1e-6, 1e30};
constexpr Range kMixtureWeightRange{-1e6, 1e6};

constexpr auto kAdanetOptions = std::to_array<OptionDefinition>({
    {"adanet.search_space", ADAGROW_FIELD(adanet.search_space), kModel, "NAME",
     "Search space that generates candidate subnetworks; any but automatic selects classic AdaNet "
     "(default: auto_ensemble if there is a [[candidate]] section, otherwise automatic)"},
    {"adanet.max_iteration_steps", ADAGROW_FIELD(adanet.max_iteration_steps), kModel, "N",
     "Maximum number of training steps of each subnetwork per iteration (default: 1000; derived "
     "from the epochs with --stream)",
     Range{1}},
    {"adanet.ensemble_strategies", ADAGROW_FIELD(adanet.ensemble_strategies), kModel, "A,B",
     "Strategies that form candidate ensembles from new subnetworks and previous members (default: "
     "grow)"},
    {"adanet.force_grow", ADAGROW_FIELD(adanet.force_grow), kModel, "",
     "Exclude the previous ensemble from selection, so that a new candidate wins each iteration "
     "(default: false)"},
    {"adanet.replicate_ensemble_in_training", ADAGROW_FIELD(adanet.replicate_ensemble_in_training),
     kModel, "",
     "Run frozen members in training mode, with dropout, while candidates train (default: false)"},
    {"adanet.adanet_loss_decay", ADAGROW_FIELD(adanet.adanet_loss_decay), kModel, "X",
     "Decay of the moving average of the AdaNet loss by which candidates are selected (default: "
     "0.9)",
     Range{0, 0.999999}},
    {"adanet.best_ensemble_indices", ADAGROW_FIELD(adanet.best_ensemble_indices), kModel, "I,J",
     "Index of the winning candidate of each iteration, to replay an earlier search (default: "
     "none)"},
    {"adanet.global_step_combiner", ADAGROW_FIELD(adanet.global_step_combiner), kModel, "NAME",
     "Reduction of the subnetworks' step counts to the global step (default: mean)"},
    {"adanet.layer_size", ADAGROW_FIELD(adanet.layer_size), kModel, "N",
     "Number of units in each hidden layer, in the simple_dnn and paper search spaces (default: "
     "32)",
     Range{1, 4096}},
    {"adanet.initial_num_layers", ADAGROW_FIELD(adanet.initial_num_layers), kModel, "N",
     "Number of hidden layers of the shallower subnetwork in the first iteration (default: 0 for "
     "simple_dnn, 1 for paper)",
     Range{0, 32}},
    {"adanet.learn_mixture_weights", ADAGROW_FIELD(adanet.learn_mixture_weights), kModel, "",
     "Train the mixture weights with the networks' optimizer (default: false for simple_dnn, true "
     "for paper)"},
    {"adanet.complexity", ADAGROW_FIELD(adanet.complexity), kModel, "NAME",
     "Complexity measure in the AdaNet penalty: the square root of the depth, or the standard "
     "deviation of the last layer (default: depth)"},
    {"adanet.mixture_weight_type", ADAGROW_FIELD(adanet.mixture_weight_type), kModel, "NAME",
     "Shape of each member's mixture weight (default: scalar)"},
    {"adanet.mixture_weight_initializer", ADAGROW_FIELD(adanet.mixture_weight_initializer), kModel,
     "X",
     "Initial value of the mixture weights (default: 1 / member count; 0 for matrix weights; 1 for "
     "paper)",
     kMixtureWeightRange},
    {"adanet.warm_start_mixture_weights", ADAGROW_FIELD(adanet.warm_start_mixture_weights), kModel,
     "",
     "Initialize retained members with their mixture weights from the previous iteration (default: "
     "false; true for paper)"},
    {"adanet.adanet_lambda", ADAGROW_FIELD(adanet.adanet_lambda), kModel, "X",
     "L1 penalty on each mixture weight per unit of member complexity (default: 0.1 / row count in "
     "the automatic search, otherwise 0)",
     kPenaltyRange},
    {"adanet.adanet_beta", ADAGROW_FIELD(adanet.adanet_beta), kModel, "X",
     "L1 penalty on each mixture weight, independent of complexity (default: 0)", kPenaltyRange},
    {"adanet.use_bias", ADAGROW_FIELD(adanet.use_bias), kModel, "",
     "Train a bias term for the ensemble along with the mixture weights (default: false)"},
    {"adanet.report_dir", ADAGROW_FIELD(adanet.report_dir), kRun, "DIR",
     "Output directory of the subnetwork reports (default: report in the model directory)"},
    {"adanet.export_subnetwork_logits", ADAGROW_FIELD(adanet.export_subnetwork_logits), kRun, "",
     "Add each member's logits to the exported signatures (default: false)"},
    {"adanet.export_subnetwork_last_layer", ADAGROW_FIELD(adanet.export_subnetwork_last_layer),
     kRun, "",
     "Add each member's last layer to the exported signatures (default: true without folds, "
     "otherwise false)"},
    {"adanet.enable_ensemble_summaries", ADAGROW_FIELD(adanet.enable_ensemble_summaries), kRun, "",
     "Write TensorBoard summaries for each candidate ensemble (default: true)"},
    {"adanet.enable_subnetwork_summaries", ADAGROW_FIELD(adanet.enable_subnetwork_summaries), kRun,
     "", "Write TensorBoard summaries for each subnetwork (default: true)"},
    {"adanet.debug", ADAGROW_FIELD(adanet.debug), kRun, "",
     "Reject training data with a missing or infinite number or a missing label (default: false)"},
});

constexpr auto kPatienceOptions = std::to_array<OptionDefinition>({
    {"patience.candidate", ADAGROW_FIELD(patience.candidate), kModel, "N",
     "Early stopping patience of a subnetwork, in steps, or in epochs per fold in k-fold training "
     "(default: set by the search; none in classic AdaNet)",
     Range{1}},
    {"patience.iteration", ADAGROW_FIELD(patience.iteration), kModel, "N",
     "Number of steps without improvement of any new candidate after which an iteration ends "
     "(default: no limit)",
     Range{1}},
    {"patience.search", ADAGROW_FIELD(patience.search), kRun, "N",
     "Number of iterations without improvement after which the search ends (default: no limit; 1 "
     "for the paper search space)",
     Range{1}},
    {"patience.min_gain", ADAGROW_FIELD(patience.min_gain), kModel, "X",
     "Relative loss reduction that must be exceeded to count as an improvement (default: 0)",
     Range{0, 1}},
    {"patience.check_every_steps", ADAGROW_FIELD(patience.check_every_steps), kModel, "N",
     "Interval in steps between checks of the candidate and iteration patience (default: a quarter "
     "of the smaller patience)",
     Range{1}},
});

constexpr auto kEvaluatorOptions = std::to_array<OptionDefinition>({
    {"evaluator.input", ADAGROW_FIELD(evaluator.input), kModel, "ROWS",
     "Rows on which the evaluator selects the best candidate. Any evaluator option replaces "
     "selection by the moving average of the training loss (default: validation if available, "
     "otherwise training)"},
    {"evaluator.files", ADAGROW_FIELD(evaluator.files), kRun, "A,B",
     "Files on which the evaluator selects the best candidate, instead of --evaluator-input "
     "(default: none)"},
    {"evaluator.steps", ADAGROW_FIELD(evaluator.steps), kModel, "N",
     "Maximum number of batches per run of the evaluator (default: all)", Range{1}},
    {"evaluator.metric_name", ADAGROW_FIELD(evaluator.metric_name), kModel, "METRIC",
     "Metric by which the evaluator selects the best candidate (default: adanet_loss)"},
    {"evaluator.objective", ADAGROW_FIELD(evaluator.objective), kModel, "GOAL",
     "Direction in which the evaluator optimizes its metric; required unless the metric is a loss "
     "(default: minimize)"},
    {"report_materializer.input", ADAGROW_FIELD(report_materializer.input), kModel, "ROWS",
     "Rows on which subnetwork reports are computed. Any report materializer option enables "
     "reports (default: validation if available, otherwise training)"},
    {"report_materializer.files", ADAGROW_FIELD(report_materializer.files), kRun, "A,B",
     "Files on which subnetwork reports are computed, instead of --report-materializer-input "
     "(default: none)"},
    {"report_materializer.steps", ADAGROW_FIELD(report_materializer.steps), kModel, "N",
     "Maximum number of batches on which each subnetwork report is computed (default: all)",
     Range{1}},
});

constexpr auto kWarmStartOptions = std::to_array<OptionDefinition>({
    {"warm_start.from", ADAGROW_FIELD(warm_start.from), kRun, "PATH",
     "Model directory, checkpoint or export whose weights initialize the subnetworks of the first "
     "iteration (default: none)"},
    {"warm_start.vars", ADAGROW_FIELD(warm_start.vars), kModel, "REGEX",
     "Regular expressions for the variables to warm-start, matched from the start of the name "
     "(default: the variables of every builder in the source model)"},
    {"warm_start.renames", ADAGROW_FIELD(warm_start.renames), kModel, "NEW=OLD",
     "Mappings from a variable or builder name in the new model to its name in the source model "
     "(default: none)"},
});

constexpr auto kEnsemblerSectionOptions = std::to_array<OptionDefinition>({
    {"ensembler.kind", ADAGROW_FIELD(ensembler[entry].kind), kModel, "",
     "Method that combines the members' logits; exact requires folds (default: "
     "complexity_regularized)"},
    {"ensembler.name", ADAGROW_FIELD(ensembler[entry].name), kModel, "",
     "Name of the ensembler, used as the suffix of its candidates' names (default: its kind)"},
    {"ensembler.optimizer", ADAGROW_FIELD(ensembler[entry].optimizer), kModel, "",
     "Optimizer of the mixture weights. If neither optimizer nor learning_rate is set, the weights "
     "keep their initial values (default: adam if learning_rate is set)"},
    {"ensembler.learning_rate", ADAGROW_FIELD(ensembler[entry].learning_rate), kModel, "",
     "Learning rate of the mixture weights (default: depends on the optimizer)",
     kLearningRateRange},
    {"ensembler.mixture_weight_type", ADAGROW_FIELD(ensembler[entry].mixture_weight_type), kModel,
     "", "Shape of each member's mixture weight (default: scalar)"},
    {"ensembler.mixture_weight_initializer",
     ADAGROW_FIELD(ensembler[entry].mixture_weight_initializer), kModel, "",
     "Initial value of the mixture weights (default: 1 / member count; 0 for matrix weights)",
     kMixtureWeightRange},
    {"ensembler.warm_start_mixture_weights",
     ADAGROW_FIELD(ensembler[entry].warm_start_mixture_weights), kModel, "",
     "Initialize retained members with their mixture weights from the previous iteration (default: "
     "false)"},
    {"ensembler.adanet_lambda", ADAGROW_FIELD(ensembler[entry].adanet_lambda), kModel, "",
     "L1 penalty on each mixture weight per unit of member complexity (default: 0; 0.1 / row count "
     "for the exact ensembler)",
     kPenaltyRange},
    {"ensembler.adanet_beta", ADAGROW_FIELD(ensembler[entry].adanet_beta), kModel, "",
     "L1 penalty on each mixture weight, independent of complexity (default: 0)", kPenaltyRange},
    {"ensembler.use_bias", ADAGROW_FIELD(ensembler[entry].use_bias), kModel, "",
     "Train a bias term for the ensemble along with the mixture weights (default: false)"},
    {"ensembler.add_mean_last_layer_predictions",
     ADAGROW_FIELD(ensembler[entry].add_mean_last_layer_predictions), kModel, "",
     "For the mean ensembler, also output mean_last_layer, the mean of the members' last layers "
     "(default: false)"},
});

constexpr auto kCandidateSectionOptions = std::to_array<OptionDefinition>({
    {"candidate.name", ADAGROW_FIELD(candidate[entry].name), kModel, "",
     "Name of the candidate's builder (default: linear, dnn or model, followed by its index)"},
    {"candidate.hidden_units", ADAGROW_FIELD(candidate[entry].hidden_units), kModel, "",
     "Widths of the candidate's hidden layers (default: none, a linear model)", Range{1, 4096}},
    {"candidate.activation", ADAGROW_FIELD(candidate[entry].activation), kModel, "",
     "Activation function of the candidate's hidden layers (default: as in [network])"},
    {"candidate.dropout", ADAGROW_FIELD(candidate[entry].dropout), kModel, "",
     "Dropout rate of the candidate's hidden units (default: as in [network])", Range{0, 0.95}},
    {"candidate.embedding", ADAGROW_FIELD(candidate[entry].embedding), kModel, "",
     "Embedding of the candidate's numeric features (default: as in [network])"},
    {"candidate.optimizer", ADAGROW_FIELD(candidate[entry].optimizer), kModel, "",
     "Optimizer of the candidate (default: as in [network])"},
    {"candidate.learning_rate", ADAGROW_FIELD(candidate[entry].learning_rate), kModel, "",
     "Peak learning rate of the candidate (default: as in [network])", kLearningRateRange},
    {"candidate.weight_decay", ADAGROW_FIELD(candidate[entry].weight_decay), kModel, "",
     "Weight decay of the candidate (default: as in [network])", kPenaltyRange},
    {"candidate.use_last_layer", ADAGROW_FIELD(candidate[entry].use_last_layer), kModel, "",
     "Apply matrix mixture weights to the candidate's last hidden layer instead of its logits "
     "(default: false)"},
    {"candidate.train_input", ADAGROW_FIELD(candidate[entry].train_input), kRun, "",
     "Training files for this candidate only (default: the shared training rows)"},
    {"candidate.sample", ADAGROW_FIELD(candidate[entry].sample), kModel, "",
     "Size of the candidate's bootstrap sample, as a multiple of the row count (default: no "
     "resampling)",
     Range{1e-6, 100}},
    {"candidate.epochs", ADAGROW_FIELD(candidate[entry].epochs), kModel, "",
     "Number of passes over its training input after which the candidate stops (default: no limit)",
     Range{1}},
    {"candidate.model_dir", ADAGROW_FIELD(candidate[entry].model_dir), kRun, "",
     "Directory of a pretrained model to use as a frozen candidate; excludes all other keys except "
     "name"},
});

}  // namespace

void AddAdanetOptions(std::vector<OptionSpec>& schema) {
  AddOptions(schema, "AdaNet", kAdanetOptions);
  AddOptions(schema, "Patience", kPatienceOptions);
  AddOptions(schema, "Evaluator and reports", kEvaluatorOptions);
  AddOptions(schema, "Warm start", kWarmStartOptions);
  AddOptions(schema, "Ensemblers", kEnsemblerSectionOptions,
             &kRepeatedSection<&TrainOptions::ensembler>);
  AddOptions(schema, "Candidate pool", kCandidateSectionOptions,
             &kRepeatedSection<&TrainOptions::candidate>);
}

}  // namespace adagrow::option_table
