#include "estimator/option_conflicts.h"

#include <algorithm>

#include "options/option_schema.h"
#include "search/selection.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

void ValidateOptionsUnset(const TrainOptions& options, OptionKeys keys, std::string_view reason,
                          std::optional<size_t> entry = {}) {
  if (const auto names = FindSetOptions(options, keys, entry); !names.empty())
    ThrowInputError("{} {}", names.front(), reason);
}

void ValidateSearchSpaceOptions(const TrainOptions& options, std::optional<SearchSpace> space) {
  using enum SearchSpace;
  if (!space) {
    ValidateOptionsUnset(options,
                         {"adanet.search_space", "network.activation", "network.dropout",
                          "network.embedding", "network.optimizer", "network.learning_rate",
                          "network.weight_decay", "network.schedule", "network.averaging"},
                         "conflicts with a custom subnetwork_generator");
  }
  if (space != kAutomatic) {
    ValidateOptionsUnset(
        options, {"network.depth", "network.width"},
        "applies only to the automatic search; for other search spaces, set layer_size, "
        "initial_num_layers or hidden_units");
    ValidateOptionsUnset(options, {"learners", "monotone"},
                         "applies only to the automatic search; no other search space supports it");
    if (options.preset != Preset::kDefault)
      ThrowInputError("--preset {} applies only to the automatic search; leave it unset",
                      GetEnumName(options.preset));
  }
  if (space != kSimpleDnn && space != kPaper) {
    ValidateOptionsUnset(options,
                         {"adanet.layer_size", "adanet.initial_num_layers",
                          "adanet.learn_mixture_weights", "adanet.complexity"},
                         "requires --search-space simple_dnn or paper");
  } else {
    ValidateOptionsUnset(
        options, {"ensembler.optimizer", "ensembler.learning_rate"},
        "would be ignored, since this search space trains mixture weights itself; set "
        "learn_mixture_weights");
  }
  if (space != kAutoEnsemble)
    ValidateOptionsUnset(options, {"candidate."}, "requires --search-space auto_ensemble");
  if (space == kAutoEnsemble && options.candidate.empty()) {
    ThrowInputError(
        "--search-space auto_ensemble requires a candidate pool; add [[candidate]] sections to "
        "--config");
  }
  if ((space == kAutomatic && !options.stream) || options.folds) {
    ValidateOptionsUnset(
        options,
        {"adanet.adanet_loss_decay", "adanet.mixture_weight_type",
         "adanet.mixture_weight_initializer", "adanet.warm_start_mixture_weights",
         "adanet.use_bias", "adanet.learn_mixture_weights"},
        "applies to step-wise training, not to k-fold bagging; choose a --search-space such as "
        "simple_dnn, and leave --folds unset");
  }
}

void ValidateStreamCompatibility(const TrainOptions& options, const SearchParts& parts) {
  const bool is_automatic = ResolveSearchSpace(options, parts) == SearchSpace::kAutomatic;
  if (!options.stream) {
    if (options.continues) ThrowInputError("--continue requires --stream");
    ValidateOptionsUnset(options, {"streaming."}, "requires --stream");
    if (is_automatic || options.folds) {
      ValidateOptionsUnset(
          options, {"feature."},
          "applies only to step-wise training; set --stream, or a --search-space such as "
          "simple_dnn");
    }
    return;
  }
  if (!parts.external_candidates.empty())
    ThrowInputError("external candidates are trained on folds, so they conflict with --stream");
  if (options.continues && options.overwrite)
    ThrowInputError("--continue conflicts with --overwrite");
  if (!options.group.empty() && !options.time.empty())
    ThrowInputError("--group conflicts with --time; set only one of them");
  if (!options.out_of_fold.empty() || !options.out_of_fold_keys.empty())
    ThrowInputError("--out-of-fold conflicts with --stream, which has no folds");
  if (options.adanet.debug)
    ThrowInputError("--debug conflicts with --stream; it validates an in-memory table");
  ValidateOptionsUnset(options, {"folds"},
                       "conflicts with --stream, which uses a holdout set instead");
  ValidateOptionsUnset(options, {"learners", "monotone"},
                       "conflicts with --stream, which trains no trees");
  ValidateOptionsUnset(
      options, {"warm_start."},
      "conflicts with --stream; set --continue to train an existing model further");
  if (!options.valid.empty() && !(options.group + options.time).empty())
    ThrowInputError(
        "--group and --time select the rows to hold out, so they conflict with --valid");
  if (!is_automatic) {
    ValidateOptionsUnset(
        options,
        {"streaming.builders", "streaming.hidden_units", "streaming.embedding_width",
         "streaming.table_optimizer", "streaming.table_learning_rate"},
        "applies only to the automatic search");
  }
}

void ValidateMonotoneCompatibility(const TrainOptions& options, const SearchParts& parts) {
  if (options.monotone.empty()) return;
  for (const LearnerKind kind : options.learners) {
    if (kind != LearnerKind::kBoosting)
      ThrowInputError("--monotone is not supported by the learner {}; set --learners boosting",
                      GetEnumName(kind));
  }
  ValidateOptionsUnset(
      options, {"ensembler."},
      "conflicts with --monotone, which requires the default ensembler's non-negative weights");
  ValidateOptionsUnset(options, {"network.", "warm_start."},
                       "conflicts with --monotone, which networks do not support");
  if (!parts.ensemblers.empty()) ThrowInputError("--monotone conflicts with custom ensemblers");
}

void ValidateOptionSections(const TrainOptions& options) {
  for (size_t i = 0; i < options.ensembler.size(); ++i) {
    const EnsemblerKind kind =
        options.ensembler[i].kind.value_or(EnsemblerKind::kComplexityRegularized);
    const std::string reason = fmt::format("does not apply to the {} ensembler", GetEnumName(kind));
    if (kind != EnsemblerKind::kComplexityRegularized) {
      ValidateOptionsUnset(options,
                           {"ensembler.optimizer", "ensembler.learning_rate",
                            "ensembler.mixture_weight_type", "ensembler.mixture_weight_initializer",
                            "ensembler.warm_start_mixture_weights", "ensembler.use_bias"},
                           reason, i);
    }
    if (kind == EnsemblerKind::kMean) {
      ValidateOptionsUnset(options, {"ensembler.adanet_lambda", "ensembler.adanet_beta"}, reason,
                           i);
    } else {
      ValidateOptionsUnset(options, {"ensembler.add_mean_last_layer_predictions"}, reason, i);
    }
  }
  for (size_t i = 0; i < options.candidate.size(); ++i) {
    if (!options.candidate[i].model_dir) continue;
    ValidateOptionsUnset(
        options,
        {"candidate.hidden_units", "candidate.activation", "candidate.dropout",
         "candidate.embedding", "candidate.optimizer", "candidate.learning_rate",
         "candidate.weight_decay", "candidate.use_last_layer", "candidate.train_input",
         "candidate.sample", "candidate.epochs"},
        "does not apply to a pretrained candidate (model_dir), which only predicts", i);
  }
  if (!options.evaluator.files.empty())
    ValidateOptionsUnset(options, {"evaluator.input"}, "conflicts with --evaluator-files");
  if (!options.report_materializer.files.empty())
    ValidateOptionsUnset(options, {"report_materializer.input"},
                         "conflicts with --report-materializer-files");
  if (!options.valid.empty())
    ValidateOptionsUnset(options, {"holdout"}, "conflicts with --valid; set only one of them");
  if (!options.warm_start.from)
    ValidateOptionsUnset(options, {"warm_start."}, "requires --warm-start-from");
}

bool IsBuiltInAndStepwise(const TrainOptions& options, const SearchParts& parts) {
  const std::optional<SearchSpace> space = ResolveSearchSpace(options, parts);
  return space && space != SearchSpace::kAutomatic && !options.folds;
}

/// Validates `best_ensemble_indices` before training. Built-in search spaces propose a constant
/// number of candidates, so the indices of later iterations can be checked too.
void ValidateBestEnsembleIndices(const TrainOptions& options, const SearchParts& parts) {
  if (!IsBuiltInAndStepwise(options, parts) || !parts.ensemble_strategies.empty()) return;
  const size_t builder_count = options.candidate.empty() ? 2 : options.candidate.size();
  size_t proposal_count = options.adanet.ensemble_strategies.empty() ? builder_count : 0;
  for (const StrategyKind kind : options.adanet.ensemble_strategies)
    proposal_count += kind == StrategyKind::kAll ? 1 : builder_count;
  const size_t new_candidate_count =
      proposal_count * std::max({size_t{1}, options.ensembler.size(), parts.ensemblers.size()});
  for (size_t iteration = 0; iteration < options.adanet.best_ensemble_indices.size(); ++iteration)
    ValidateReplayIndex(options.adanet.best_ensemble_indices, iteration,
                        new_candidate_count + (iteration > 0 ? 1 : 0));
}

}  // namespace

std::vector<std::string> FindSetOptions(const TrainOptions& options, OptionKeys keys,
                                        std::optional<size_t> only_entry) {
  std::vector<std::string> names;
  for (const OptionSpec& spec : GetOptionSchema()) {
    const auto matches = [&](auto key) {
      return key.ends_with('.') ? spec.key.starts_with(key) : spec.key == key;
    };
    if (std::ranges::none_of(keys, matches)) continue;
    for (size_t entry = 0; entry < spec.GetEntryCount(options); ++entry) {
      const std::vector<std::string> values = spec.GetValues(options, entry);
      if (only_entry.value_or(entry) == entry && !values.empty() &&
          values != std::vector<std::string>(1))
        names.push_back(spec.GetDisplayName(entry));
    }
  }
  return names;
}

bool CanTrainNetworks(const TrainOptions& options) {
  return options.monotone.empty() &&
         (options.learners.empty() ||
          std::ranges::contains(options.learners, LearnerKind::kNetworks));
}

std::optional<SearchSpace> ResolveSearchSpace(const TrainOptions& options,
                                              const SearchParts& parts) {
  if (parts.subnetwork_generator) return {};
  return options.adanet.search_space.value_or(
      options.candidate.empty() ? SearchSpace::kAutomatic : SearchSpace::kAutoEnsemble);
}

bool MayUseNumericEmbeddings(const TrainOptions& options, const SearchParts& parts) {
  return !IsBuiltInAndStepwise(options, parts) || !parts.ensemblers.empty() ||
         !FindSetOptions(options, {"network.embedding", "candidate.embedding"}).empty();
}

bool IsSectionSet(const TrainOptions& options, std::string_view section) {
  return !FindSetOptions(options, {section}).empty();
}

void ValidateOptionCompatibility(const TrainOptions& options, const SearchParts& parts) {
  ValidateSearchSpaceOptions(options, ResolveSearchSpace(options, parts));
  ValidateStreamCompatibility(options, parts);
  ValidateOptionSections(options);
  ValidateBestEnsembleIndices(options, parts);
  ValidateMonotoneCompatibility(options, parts);
  if (!parts.external_candidates.empty()) {
    if (ResolveSearchSpace(options, parts) != SearchSpace::kAutomatic)
      ThrowInputError("external candidates require the automatic search");
    if (!options.monotone.empty()) ThrowInputError("external candidates conflict with --monotone");
  }
  if (!options.ensembler.empty() || !parts.ensemblers.empty()) {
    ValidateOptionsUnset(
        options,
        {"adanet.mixture_weight_type", "adanet.mixture_weight_initializer",
         "adanet.warm_start_mixture_weights", "adanet.adanet_lambda", "adanet.adanet_beta",
         "adanet.use_bias"},
        "applies only to the default ensembler; set it on each of your ensemblers instead");
  }
  constexpr std::string_view kReason = "conflicts with the custom component that replaces it";
  if (!parts.ensemblers.empty()) ValidateOptionsUnset(options, {"ensembler."}, kReason);
  if (!parts.ensemble_strategies.empty())
    ValidateOptionsUnset(options, {"adanet.ensemble_strategies"}, kReason);
  if (parts.evaluator) ValidateOptionsUnset(options, {"evaluator."}, kReason);
  if (parts.report_materializer) ValidateOptionsUnset(options, {"report_materializer."}, kReason);
  if (parts.global_step_combiner_fn)
    ValidateOptionsUnset(options, {"adanet.global_step_combiner"}, kReason);
}

}  // namespace adagrow
