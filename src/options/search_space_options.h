// The options that the built-in search spaces read.
#pragma once

#include <optional>
#include <vector>

#include "adagrow/adanet_options.h"
#include "adagrow/patience.h"
#include "adagrow/stream_options.h"

namespace adagrow {

struct TrainOptions;

/// A field without a comment has the meaning of the TrainOptions field of the same name.
struct SearchSpaceOptions {
  Preset preset = Preset::kDefault;
  std::vector<LearnerKind> learners;
  NetworkOptions network;
  StreamOptions streaming;
  Patience patience;
  std::optional<size_t> max_iteration_steps;  ///< TrainOptions::adanet.max_iteration_steps.
  bool has_custom_ensembler = false;  ///< Whether a penalty or an `[[ensembler]]` section is set.
};

[[nodiscard]] SearchSpaceOptions GetSearchSpaceOptions(const TrainOptions& options);

}  // namespace adagrow
