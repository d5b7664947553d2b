// Evaluates a model on files of any size.
#pragma once

#include "adagrow/model.h"

namespace adagrow {

struct EvaluateOptions {
  ReadOptions read;
  PredictOptions predict;
  /// The column by which `gauc` groups rows. Defaults to the model's, if the files contain it.
  std::string user;
};

/// Like Model::Evaluate, in bounded memory. A binary head also gets the metrics `calibration` and
/// `calibration_error`. docs/reference/streaming.md gives the precision of each metric.
[[nodiscard]] Evaluation EvaluateFiles(const Model& model,
                                       const std::vector<std::filesystem::path>& paths,
                                       const EvaluateOptions& options = {});

}  // namespace adagrow
