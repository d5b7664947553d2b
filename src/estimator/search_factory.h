// Translates TrainOptions into a Search and a training mode.
#pragma once

#include "adagrow/options.h"
#include "adagrow/search.h"

namespace adagrow {

/// Reads labelled files and encodes them as examples.
using ExampleReader =
    std::function<std::shared_ptr<const Examples>(const std::vector<std::filesystem::path>&)>;

/// For data in memory: k-fold for the automatic search or with `options.folds`, else step-wise.
[[nodiscard]] TrainingMode ChooseTrainingMode(const TrainOptions& options,
                                              const SearchParts& parts);

/// Returns the number of folds of k-fold training on `row_count` rows.
[[nodiscard]] size_t ChooseFoldCount(const TrainOptions& options, size_t row_count);

/// Returns a Search with the caller's `parts` and all other fields built from `options`, which must
/// have passed ValidateOptionCompatibility.
[[nodiscard]] Search BuildSearchConfig(const TrainOptions& options, SearchParts parts,
                                       const Problem& problem, const ExampleReader& read_examples);

}  // namespace adagrow
