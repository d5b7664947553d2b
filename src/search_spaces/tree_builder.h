// The builder of tree subnetworks: gradient-boosted trees and forests.
#pragma once

#include <variant>

#include "adagrow/subnetwork.h"
#include "trees/boosting.h"
#include "trees/forest.h"
#include "trees/forest_link.h"

namespace adagrow {

/// Lies between the complexities of a network of two layers (√2) and of three (√3).
inline constexpr double kTreeComplexity = 1.5;

/// Returns the number of input columns of trees that read `target_encoding_count` target encodings.
[[nodiscard]] inline size_t CountTreeColumns(const FeatureLayout& layout,
                                             size_t target_encoding_count) {
  return layout.numeric_feature_count + layout.cardinalities.size() + target_encoding_count;
}

struct TreeSpec {
  std::variant<BoostingSpec, ForestSpec> method;
  size_t target_encoding_count =
      0;  ///< The number of leading target encodings that the trees read.
  /// If set, boosting starts from this member's logits.
  std::shared_ptr<const Member> offset;
};

[[nodiscard]] std::shared_ptr<const Builder> MakeTreeBuilder(std::string name, TreeSpec spec);

}  // namespace adagrow
