// The options that the feature pipeline, the label encoder and the row splitter read.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "adagrow/head.h"
#include "adagrow/stream_options.h"
#include "adagrow/table.h"

namespace adagrow {

struct TrainOptions;

/// A field without a comment has the meaning of the TrainOptions field of the same name.
struct DataOptions {
  std::string label;
  HeadOptions head_defaults;  ///< The task, weight and metric of each column that `label` names.
  std::vector<HeadOptions> head;
  std::vector<std::string> numeric;
  std::vector<std::string> categorical;
  std::vector<std::string> text;
  std::vector<std::string> ignore;
  std::vector<double> missing_values;
  std::vector<FeatureOptions> feature;
  ReadOptions read;
  std::optional<double> holdout;
  std::string group;
  std::string time;
  bool stream = false;
  std::optional<size_t> hash_buckets;  ///< TrainOptions::streaming.hash_buckets.
  uint64_t seed = 0;
  size_t threads = 0;
};

[[nodiscard]] DataOptions GetDataOptions(const TrainOptions& options);

}  // namespace adagrow
