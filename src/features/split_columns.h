// Finds columns along which new rows may differ from the training rows: times and entities.
#pragma once

#include <string>
#include <vector>

#include "adagrow/diagnostics.h"
#include "features/pipeline.h"

namespace adagrow {

struct SplitColumn {
  ValidationScheme scheme = ValidationScheme::kGroup;  ///< kGroup or kTime.
  std::string name;
  std::vector<double> keys;  ///< Each row's group id, or a value that increases with its time.
};

/// Returns the columns of `table` that are named as ids and whose values repeat as an entity's do,
/// whether or not they are features.
[[nodiscard]] std::vector<SplitColumn> ReadEntityIds(const Table& table,
                                                     const std::vector<std::string>& target_names);

/// Returns at most one time column and one entity column, each the one whose values explain most of
/// the variance of `labels`. Times are dates, years and Unix times. Entities are `entity_ids`, and
/// categorical features of many values that are significantly related to the labels.
[[nodiscard]] std::vector<SplitColumn> SelectSplitColumns(std::vector<SplitColumn> entity_ids,
                                                          const FeaturePipeline& pipeline,
                                                          const Features& features,
                                                          std::span<const float> labels);

}  // namespace adagrow
