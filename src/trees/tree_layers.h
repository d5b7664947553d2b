// The network layers of a tree-based subnetwork.
#pragma once

#include "adagrow/network.h"
#include "trees/flat_forest.h"

namespace adagrow {

/// Name of the network value that holds the columns that trees split on.
inline constexpr const char* kColumnsValueName = "columns";

/// Converts the sum of the leaf values to logits. A forest's leaves hold probabilities.
enum class TreeLink : uint8_t { kIdentity, kLog, kLogit };
constexpr auto GetEnumNames(TreeLink /*any*/) {
  return std::to_array<std::string_view>({"identity", "log", "logit"});
}

[[nodiscard]] LayerKind GetColumnsLayerKind();
[[nodiscard]] LayerKind GetTreesLayerKind();

/// Adds a layer that concatenates the numeric features, the category codes and the first
/// `target_encoding_count` target encodings.
Value AddColumnsLayer(Network& network, size_t target_encoding_count);

/// Adds a trees layer. Its weights, from PackTreeWeights, are the variable-length parameter.
Value AddTreesLayer(Network& network, Value columns, size_t output_count,
                    TreeLink link = TreeLink::kIdentity);

struct LinkParameters {
  float smoothing = 0;  ///< Added to a probability before taking its logarithm.
  /// The logit increases by sharpness * p^16. Unanimous trees often indicate a duplicate of a
  /// training row.
  float sharpness = 0;
};

void ApplyLink(TreeLink link, LinkParameters link_parameters, std::span<float> values);

[[nodiscard]] std::vector<float> PackTreeWeights(std::vector<float> flat_forest,
                                                 LinkParameters link_parameters = {});

struct StoredTrees {
  ForestView forest;
  TreeLink link;
  LinkParameters link_parameters;
};

/// Returns a view of the trees of `node`, which must be a trees layer, within a model's `weights`.
[[nodiscard]] StoredTrees GetStoredTrees(const Network::Node& node, std::span<const float> weights);

}  // namespace adagrow
