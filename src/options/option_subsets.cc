// Extracts from TrainOptions the subsets that the lower layers take.
#include "adagrow/options.h"
#include "options/data_options.h"
#include "options/search_space_options.h"

namespace adagrow {

DataOptions GetDataOptions(const TrainOptions& options) {
  HeadOptions head_defaults{.task = options.task,
                            .quantiles = options.quantiles,
                            .metric = options.metric,
                            .class_weight = options.class_weight,
                            .decision_threshold = options.decision_threshold};
  if (!options.weight.empty()) head_defaults.weight = {options.weight};
  return {.label = options.label,
          .head_defaults = std::move(head_defaults),
          .head = options.head,
          .numeric = options.numeric,
          .categorical = options.categorical,
          .text = options.text,
          .ignore = options.ignore,
          .missing_values = options.missing_values,
          .feature = options.feature,
          .read = options.read,
          .holdout = options.holdout,
          .group = options.group,
          .time = options.time,
          .stream = options.stream,
          .hash_buckets = options.streaming.hash_buckets,
          .seed = options.seed,
          .threads = options.threads};
}

SearchSpaceOptions GetSearchSpaceOptions(const TrainOptions& options) {
  const AdanetOptions& adanet = options.adanet;
  return {.preset = options.preset,
          .learners = options.learners,
          .network = options.network,
          .streaming = options.streaming,
          .patience = options.patience,
          .max_iteration_steps = adanet.max_iteration_steps,
          .has_custom_ensembler =
              adanet.adanet_lambda || adanet.adanet_beta || !options.ensembler.empty()};
}

}  // namespace adagrow
