// The learning problem: training data, head and cross-validation folds.
#pragma once

#include <functional>
#include <memory>
#include <variant>
#include <vector>

#include "adagrow/choices.h"
#include "adagrow/examples.h"
#include "adagrow/head.h"

namespace adagrow {

class RowStream;
class Table;

/// Labeled rows: the run's training or validation rows, a table, or encoded examples.
using Input =
    std::variant<InputRows, std::shared_ptr<const Table>, std::shared_ptr<const Examples>>;

/// Constant for a whole run.
struct Problem {
  FeatureLayout layout;
  Head head;
  std::shared_ptr<const Examples> training;
  std::shared_ptr<const Examples> validation;  ///< May be null.
  TrainingMode training_mode = TrainingMode::kStepwise;
  std::vector<Fold> folds;  ///< Required by k-fold training, and empty in step-wise training.
  /// Empty, or each training row's group. No split of the rows may separate a group.
  std::vector<uint32_t> groups;
  /// Set if the labels of `training` are clipped: the values against which scores are reported.
  std::shared_ptr<const Matrix> unclipped_labels;
  /// Applies the run's feature pipeline to an Input that is a table.
  std::function<Examples(const Table&)> encode;
  /// Returns the first `width` target encodings of all training rows, computed only from the labels
  /// of `source_rows`.
  std::function<Matrix(std::span<const size_t> source_rows, size_t width)> compute_target_encodings;
  /// Empty, or one value per numeric feature: 1 for non-decreasing predictions, -1 for
  /// non-increasing predictions, 0 for no constraint.
  std::vector<int> monotone_constraints;
  /// If set, supplies the training batches, and `training` is only a sample of its rows.
  std::shared_ptr<RowStream> stream;

  [[nodiscard]] bool is_kfold() const { return training_mode == TrainingMode::kKFold; }

  /// Whether the scoring folds hold out later rows, so that the model consists of final folds.
  [[nodiscard]] bool has_final_folds() const {
    return !folds.empty() && !folds.back().is_scoring_fold;
  }

  /// Returns the training labels against which out-of-fold logits are scored. If the scoring folds
  /// hold out only some rows, the other rows have weight 0.
  [[nodiscard]] Labels MakeOutOfFoldLabels() const;

  /// Returns the examples of `input`. Throws an InputError if there are none or a shape is wrong.
  [[nodiscard]] std::shared_ptr<const Examples> ResolveInput(const Input& input) const;
};

}  // namespace adagrow
