// Random forests and extremely randomized trees as a Fitter.
#pragma once

#include <memory>

#include "adagrow/fitter.h"

namespace adagrow {

struct ForestSpec {
  size_t tree_count = 50;
  double feature_fraction = 0.5;  ///< Fraction of the columns that each split evaluates.
  size_t min_samples_leaf = 1;
  /// True for extra trees (all rows, one random threshold per column). False for a random forest
  /// (a bootstrap sample, the best threshold).
  bool random_thresholds = true;
};

/// Returns a Fitter of deep trees whose leaves hold the mean label or the class frequencies. It
/// does not use LightGBM, whose single-output trees and per-leaf histograms are many times slower
/// here.
[[nodiscard]] std::shared_ptr<const Fitter> MakeForestFitter(const ForestSpec& spec,
                                                             const Problem& problem,
                                                             size_t column_count);

}  // namespace adagrow
