// The options of a training run. docs/reference/options.md describes each.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "adagrow/adanet_options.h"
#include "adagrow/choices.h"
#include "adagrow/head.h"
#include "adagrow/patience.h"
#include "adagrow/runtime_options.h"
#include "adagrow/stream_options.h"
#include "adagrow/table.h"

namespace adagrow {

struct TrainOptions {
  std::string label;  ///< One column name, or several separated by commas.
  std::optional<Task> task;
  std::vector<std::string> numeric;
  std::vector<std::string> categorical;
  std::vector<std::string> text;
  std::vector<std::string> ignore;
  std::vector<double> missing_values;  ///< Sentinel values that mean missing, such as -999.
  std::string weight;
  std::vector<double> quantiles;
  std::optional<Metric> metric;
  std::vector<std::string> class_weight;  ///< "balanced", or entries such as "yes=5".
  std::optional<double> decision_threshold;
  std::vector<HeadOptions> head;  ///< Replaces `label` and the options that describe the label.
  ReadOptions read;
  std::vector<std::filesystem::path> valid;
  std::optional<double> holdout;
  std::string group;  ///< Column for grouped cross-validation.
  std::string time;   ///< Column for time series (forward-chaining) cross-validation.
  std::filesystem::path out_of_fold;          ///< Output file of the out-of-fold predictions.
  std::vector<std::string> out_of_fold_keys;  ///< Input columns to copy to `out_of_fold`.

  std::vector<std::string> monotone;  ///< Each is "column=+" or "column=-".
  std::vector<LearnerKind> learners;  ///< Model families of the automatic search; empty means all.
  Preset preset = Preset::kDefault;
  std::optional<size_t> folds;
  uint64_t seed = 0;
  NetworkOptions network;
  AdanetOptions adanet;
  std::vector<EnsemblerOptions> ensembler;
  std::vector<CandidateOptions> candidate;
  Patience patience;
  EvaluatorOptions evaluator;
  MaterializerOptions report_materializer;
  WarmStartOptions warm_start;
  std::vector<FeatureOptions> feature;
  bool stream = false;     ///< Train out of core, without loading the data into memory.
  bool continues = false;  ///< Key `continue`: train a streamed model incrementally on new files.
  StreamOptions streaming;

  std::optional<double> time_limit;  ///< In seconds.
  std::optional<size_t> max_iterations;
  std::optional<int64_t> max_steps;  ///< The global step at which to stop.
  std::optional<int64_t> steps;      ///< The number of additional steps. Excludes `max_steps`.
  size_t threads = 0;                ///< 0 means one thread per core.
  bool overwrite = false;
  RunOptions run;
  EvalOptions eval;
  StopOptions stop;
  ClusterOptions cluster;
};

/// Sets the options that the TOML file at `path` contains, and leaves the others unchanged.
void ReadConfig(const std::filesystem::path& path, TrainOptions& options);

}  // namespace adagrow
