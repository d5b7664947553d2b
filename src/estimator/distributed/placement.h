// Assigns variables to devices with `device_fn`. Variables are named `{member}/{parameter}`, and
// the global step is placed first. A device that is not in the job causes an InputError.
#pragma once

#include <set>
#include <string>

#include "adagrow/iteration.h"
#include "adagrow/runtime_options.h"

namespace adagrow {

/// Placement for training in which every variable stays in the process that trains it. Calls
/// `device_fn` once per variable, and throws an InputError for another task's device.
class LocalPlacement {
 public:
  explicit LocalPlacement(const RunConfig& config);

  [[nodiscard]] bool has_device_fn() const { return static_cast<bool>(device_fn_); }
  /// Does nothing if `member` is already placed.
  void PlaceMember(const Member& member);

 private:
  const RunConfig& config_;
  DeviceFn device_fn_;
  std::set<std::string> placed_members_;
};

/// Returns the number of partitions of a sparse table: one per parameter server, and at least 1.
[[nodiscard]] size_t GetTablePartitionCount(const RunConfig& config);

/// Places the variables of the iteration's subnetworks and mixtures. Called on the chief.
[[nodiscard]] std::vector<PlacedVariable> PlaceOnCluster(const RunConfig& config,
                                                         const ClusterOptions& options,
                                                         Iteration& iteration);

/// Returns the name of the task that owns `device`, the device of a PlacedVariable.
[[nodiscard]] std::string GetDeviceTaskName(const std::string& device);

}  // namespace adagrow
