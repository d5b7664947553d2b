// A trained, immutable network that is part of an ensemble.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "adagrow/network.h"

namespace adagrow {

struct Member;
using Members = std::vector<std::shared_ptr<const Member>>;

/// A frozen network: either a subnetwork, shared by all ensembles that contain it, or a mixture.
struct Member {
  std::string name;  ///< `t{iteration}_{builder_name}`
  std::string builder_name;
  /// The model family that proposed it, such as "boosting". Empty outside the automatic search.
  std::string family;
  size_t iteration = 0;
  double complexity = 0;
  double loss = 0;  ///< The loss of this member alone.
  Scalars shared;   ///< Values that the builder passes to later iterations.

  std::shared_ptr<const Network> network;
  /// One array, or one per fold, in which case the outputs are averaged. Empty before training.
  /// Until the iteration ends, sparse tables are shared with the network's trainer, so the next
  /// step modifies them.
  std::vector<WeightArray> weights;
  Members parents;  ///< The source member of each link of `network`.
  /// In k-fold training, each row's logits from the fold that held the row out. Cached so that the
  /// cost of an iteration does not grow with the ensemble. Empty in a model loaded for prediction.
  Matrix out_of_fold_logits;

  /// Returns the network value whose name is `value`: "logits", "last_layer", or a layer's name.
  /// Throws an InputError if there is no such value.
  [[nodiscard]] Value RequireValue(const std::string& value) const;
  /// Adds that network value to `reader` as a frozen input.
  Value LinkInto(Network& reader, const std::string& value = kLogits) const;
};

/// Returns the name under which a subnetwork exposes its last layer. `head_name` selects one head
/// of a multi-head.
[[nodiscard]] inline std::string GetLastLayerName(const std::string& head_name = "") {
  return head_name.empty() ? "last_layer" : "last_layer_" + head_name;
}

}  // namespace adagrow
