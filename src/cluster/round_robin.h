// AdaNet's RoundRobin placement: each worker trains either some subnetworks or the mixtures.
#pragma once

#include <string>
#include <vector>

namespace adagrow {

struct WorkerRole {
  bool builds_ensemble = true;
  std::vector<size_t> subnetwork_indices;  ///< The indices of the subnetworks that the worker runs.
  bool trains_subnetworks = true;
};

/// The chief is worker 0. With `drop_remainder` and `worker_count <= subnetwork_count`, some
/// subnetworks get no worker.
[[nodiscard]] WorkerRole GetRoundRobinRole(size_t worker_index, size_t worker_count,
                                           size_t subnetwork_count, bool drop_remainder);

/// Returns the index of the server for `variable`, among the servers dedicated to its subnetwork.
[[nodiscard]] size_t SelectDedicatedServer(const std::string& variable, size_t subnetwork_index,
                                           size_t subnetwork_count, size_t server_count);

}  // namespace adagrow
