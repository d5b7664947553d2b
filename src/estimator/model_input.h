// Reads the input data of a trained model.
#pragma once

#include "adagrow/train.h"

namespace adagrow {

/// Returns the table in `data`, or reads the files in `data` with the dialect of `model`.
[[nodiscard]] inline Table ReadModelInput(const Model& model, Data data,
                                          const TrainOptions& options) {
  if (auto* table = std::get_if<Table>(&data.source)) return std::move(*table);
  return model.Read(std::get<1>(data.source), options.read, options.threads);
}

}  // namespace adagrow
