// Permutation importance: how much worse the score gets when one column is shuffled.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "adagrow/report.h"
#include "explain/feature_groups.h"
#include "inference/predictor.h"

namespace adagrow {

/// Rows in random order, with the predictor and the target encodings to apply to them.
struct ImportanceSample {
  Examples examples;
  std::shared_ptr<const Predictor> predictor;
  std::shared_ptr<const TargetEncodingTables> target_encodings;  ///< Null without target encoding.
};

/// Returns at most `max_rows` of the examples at `row_indices`, sampled and ordered at random.
[[nodiscard]] Examples SampleRows(const Examples& examples, const FeatureLayout& layout,
                                  std::vector<size_t> row_indices, size_t max_rows, uint64_t seed);

/// Returns the estimated cost for one row, in FLOP equivalents.
[[nodiscard]] double EstimateImportanceCostFlops(const Predictor& predictor,
                                                 const FeatureLayout& layout, size_t group_count);

/// Permutes values only within each sample. The result does not depend on `thread_count`. It is
/// empty if `should_continue`, which may be called from any thread, returns false.
[[nodiscard]] Importance ComputePermutationImportance(
    const Head& head, std::span<const FeatureGroup> feature_groups,
    std::span<const ImportanceSample> samples, size_t thread_count,
    const std::function<bool()>& should_continue = {});

}  // namespace adagrow
