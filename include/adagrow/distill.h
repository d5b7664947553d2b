// Knowledge distillation: trains one compact student model on the outputs of an ensemble.
// docs/design/inference.md describes the method.
//
//   const Distillation result = Distill(Model::Load("churn-model"), {"customers.csv"}, "small");
#pragma once

#include <filesystem>
#include <string>

#include "adagrow/hooks.h"
#include "adagrow/train.h"

namespace adagrow {

/// The size, latency and metrics of the teacher or the student, measured on the calling machine.
struct ModelProfile {
  size_t model_count = 0;  ///< Networks and tree ensembles; each fold's model counts separately.
  size_t byte_count = 0;   ///< The size of the weights and the target encoding tables.
  double microseconds_for_one_row = 0;
  double microseconds_per_row_in_batch = 0;  ///< On one thread.
  Metrics metrics;                           ///< On the validation rows; empty without any.
};

struct Distillation {
  Model model;
  ModelProfile teacher;
  ModelProfile student;
  size_t synthetic_row_count = 0;
  /// The number of held-out synthetic rows, which neither model was trained on.
  size_t compared_row_count = 0;
  /// The student's score on the held-out rows with the teacher's outputs as labels, minus the
  /// teacher's: the Kullback-Leibler divergence for classification, otherwise the root mean square
  /// of the differences.
  double divergence = 0;
  std::string divergence_name;
};

/// Trains a student on the teacher's outputs for `data`, which needs no labels, and for synthetic
/// rows derived from `data`. `options.valid` names labelled rows that the teacher was not trained
/// on. Writes nothing until training has finished, and replaces a model in `directory` only if
/// `options.overwrite` is set.
Distillation Distill(const Model& teacher, Data data, const std::filesystem::path& directory,
                     const TrainOptions& options = {}, const TrainCallbacks& callbacks = {},
                     const Hooks& hooks = {});

[[nodiscard]] std::string ToJson(const Distillation& distillation);

}  // namespace adagrow
