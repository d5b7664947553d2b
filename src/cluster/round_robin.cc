#include "cluster/round_robin.h"

#include <algorithm>

#include "adagrow/devices.h"

namespace adagrow {

WorkerRole GetRoundRobinRole(size_t worker_index, size_t worker_count, size_t subnetwork_count,
                             bool drop_remainder) {
  const bool is_replicated = subnetwork_count == 1 || worker_count == 1;
  const size_t index_in_group = is_replicated ? 0 : worker_index % (subnetwork_count + 1);
  const size_t group_size =
      std::min(subnetwork_count + 1, worker_count - (worker_index - index_in_group));
  WorkerRole result{.builds_ensemble = index_in_group == 0,
                    .trains_subnetworks = is_replicated || index_in_group > 0};
  for (size_t i = 0; i < subnetwork_count; ++i) {
    if (index_in_group == 0 || (drop_remainder ? i : i % (group_size - 1)) == index_in_group - 1)
      result.subnetwork_indices.push_back(i);
  }
  return result;
}

size_t SelectDedicatedServer(const std::string& variable, size_t subnetwork_index,
                             size_t subnetwork_count, size_t server_count) {
  if (subnetwork_count > server_count) return subnetwork_index % server_count;
  const size_t remainder = server_count % subnetwork_count;
  const size_t first_server = (subnetwork_index * (server_count / subnetwork_count)) +
                              std::min(subnetwork_index, remainder);
  const size_t dedicated_count =
      (server_count / subnetwork_count) + (subnetwork_index < remainder ? 1 : 0);
  return first_server + static_cast<size_t>(HashStrategy(static_cast<int64_t>(dedicated_count))(
                            {.name = variable}));
}

}  // namespace adagrow
