// Per-row feature attributions (Shapley values). docs/design/inference.md describes the
// computation.
//
//   const Explanation explanation = model.Explain(table);
//   const double contribution = explanation.GetRowContributions(row)(/*output=*/0, /*column=*/0);
#pragma once

#include <string>
#include <vector>

#include "adagrow/matrix.h"

namespace adagrow {

/// For each row and output: value = baseline + the contributions of all columns.
struct Explanation {
  struct Output {
    /// The head's name and the class, quantile or label column, joined by `/`. Empty if the model
    /// has one output.
    std::string name;
    /// True if the output is a logit, which the head converts to the prediction. False if it is the
    /// prediction itself, in the label's units.
    bool is_logit = false;
  };

  std::vector<std::string> columns;  ///< The input columns that the model reads.
  std::vector<Output> outputs;
  Array2D<double> values;     ///< [rows, outputs]
  Array2D<double> baselines;  ///< [rows, outputs]; rows differ only where quantiles had crossed.
  Array2D<double> contributions;  ///< [rows, outputs * columns]
  /// True if the contributions are exact Shapley values, as for a model of only boosted trees.
  /// False if they are partly estimated by sampling.
  bool exact = false;

  /// Returns the contributions for `row`, of shape [outputs, columns].
  [[nodiscard]] Array2DView<const double> GetRowContributions(size_t row) const {
    return {contributions.AsView().GetRow(row).data(), outputs.size(), columns.size()};
  }
};

}  // namespace adagrow
