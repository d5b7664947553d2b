// Builds and validates a builder's subnetwork before training.
#pragma once

#include "adagrow/subnetwork.h"
#include "nn/network_trainer.h"

namespace adagrow {

/// A validated, untrained subnetwork and its training settings.
struct SubnetworkSpec {
  std::shared_ptr<const Builder> builder;
  std::shared_ptr<const Member> untrained;
  TrainOpSpec train_op;
  Scalars hparams;
  Weights initial_weights;
  std::optional<WeightArray> starting_weights;
  std::function<double(ConstMatrixView)> complexity;  ///< Empty for a constant complexity.
  decltype(Subnetwork::summaries) summaries;
  Value last_layer;  ///< The last layer of the first head.

  [[nodiscard]] const Network& network() const { return *untrained->network; }
  [[nodiscard]] NetworkTrainerOptions MakeTrainerOptions(size_t batch_size, uint64_t seed) const;
  /// Returns a report with the fields that are known before training.
  [[nodiscard]] SubnetworkReport MakeReport() const;
};

/// The subnetwork may link only to `linkable_members`. Throws an InputError that names the builder
/// if the subnetwork is incomplete or does not match the head.
[[nodiscard]] SubnetworkSpec MakeSubnetworkSpec(std::shared_ptr<const Builder> builder,
                                                const BuildContext& context,
                                                const Members& linkable_members);

/// Throws an InputError unless `name` is usable as a directory name. `description` is the subject
/// of the message, such as "builder".
void ValidateComponentName(const std::string& name, std::string_view description);

}  // namespace adagrow
