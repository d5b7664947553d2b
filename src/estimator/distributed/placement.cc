#include "estimator/distributed/placement.h"

#include <fmt/ranges.h>

#include <ranges>

#include "cluster/job.h"
#include "cluster/round_robin.h"
#include "cluster/variables.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

DeviceSpec MakeCpuDevice(const std::string& job, int64_t task) {
  return {.job = job, .replica = 0, .task = task, .device_type = "CPU", .device_index = 0};
}

/// Calls `device_fn` for a variable and validates the result. Returns a DeviceSpec with only the
/// job and the task set.
DeviceSpec ResolveVariableDevice(const DeviceFn& device_fn, const RunConfig& config,
                                 const std::string& variable_name, size_t byte_count) {
  const std::string device_string =
      AssignDevice(device_fn, {.name = variable_name, .type = "VarHandleOp", .bytes = byte_count});
  DeviceSpec requested = DeviceSpec::Parse(device_string);
  if (requested.job == "localhost") requested.job.reset();
  const DeviceSpec local_device = MakeCpuDevice(config.task_type(), config.task_id());
  const DeviceSpec device = Merge(local_device, requested);
  ClusterSpec cluster = config.cluster_spec();
  cluster.erase("evaluator");
  cluster[config.task_type()].try_emplace(config.task_id());
  std::vector<std::string> devices;
  for (const auto& [job, tasks] : cluster) {
    for (const int64_t task : std::views::keys(tasks)) {
      if (device == MakeCpuDevice(job, task)) return {.job = job, .task = task};
      devices.push_back(MakeCpuDevice(job, task).ToString());
    }
  }
  ThrowInputError(
      "device_fn places {} on {}, but this {} has only {}; return {}, or an empty string",
      Quote(variable_name), MakePrintable(device_string),
      devices.size() == 1 ? "process" : "cluster",
      MakePrintable(fmt::format("{}", fmt::join(devices, ", "))),
      devices.size() == 1 ? "that device" : "one of those devices");
}

/// The strategy reads `subnetwork_index` by reference on each call. For a mixture's variables, it
/// must equal `subnetwork_count`.
PsStrategy MakePsStrategy(const ClusterOptions& options, int64_t server_count,
                          const size_t& subnetwork_index, size_t subnetwork_count) {
  const bool is_round_robin = options.replication == Replication::kRoundRobin;
  const auto kind = options.ps_strategy.value_or(is_round_robin ? PsStrategyKind::kHash
                                                                : PsStrategyKind::kRoundRobin);
  if (kind == PsStrategyKind::kRoundRobin) return RoundRobinStrategy(server_count);
  if (kind == PsStrategyKind::kGreedy) return GreedyLoadBalancingStrategy(server_count);
  if (!is_round_robin || !options.dedicate_parameter_servers.value_or(true))
    return HashStrategy(server_count);
  return [&subnetwork_index, subnetwork_count, server_count](const Operation& operation) {
    if (subnetwork_index == subnetwork_count) return HashStrategy(server_count)(operation);
    return static_cast<int64_t>(SelectDedicatedServer(
        operation.name, subnetwork_index, subnetwork_count, static_cast<size_t>(server_count)));
  };
}

/// Maps the result of `strategy` to a task index, since those of the `ps` job may have gaps.
DeviceFn MakeDeviceSetter(const RunConfig& config, PsStrategy strategy) {
  const auto task_indices = std::views::keys(config.cluster_spec().at("ps"));
  return ReplicaDeviceSetter(
      {.ps_tasks = config.num_ps_replicas(),
       .ps_strategy = [task_indices, strategy = std::move(strategy)](const Operation& operation) {
         return *std::ranges::next(task_indices.begin(), strategy(operation));
       }});
}

}  // namespace

LocalPlacement::LocalPlacement(const RunConfig& config)
    : config_(config), device_fn_(config.device_fn()) {
  if (device_fn_) ResolveVariableDevice(device_fn_, config, "global_step", sizeof(int64_t));
}

void LocalPlacement::PlaceMember(const Member& member) {
  if (!device_fn_ || !placed_members_.insert(member.name).second) return;
  for (const Variable& variable :
       PartitionParameters(member.name, member.network->parameters(), 1)) {
    const DeviceSpec device =
        ResolveVariableDevice(device_fn_, config_, variable.name, variable.byte_count());
    if (device.job == config_.task_type() && device.task == config_.task_id()) continue;
    ThrowInputError(
        "device_fn places {} on {}, but with folds or synchronous replication a variable must stay "
        "on the workers that train it; use asynchronous step-wise training, or remove device_fn",
        Quote(variable.name), MakePrintable(device.ToString()));
  }
}

size_t GetTablePartitionCount(const RunConfig& config) {
  return static_cast<size_t>(std::max<int64_t>(1, config.num_ps_replicas()));
}

std::vector<PlacedVariable> PlaceOnCluster(const RunConfig& config, const ClusterOptions& options,
                                           Iteration& iteration) {
  Members members = iteration.new_subnetworks();
  const size_t subnetwork_count = members.size();
  for (const Ensemble& candidate :
       iteration.candidates() | std::views::drop(iteration.report().has_previous ? 1 : 0))
    members.push_back(candidate.mixture);

  size_t subnetwork_index = subnetwork_count;
  DeviceFn device_fn = config.device_fn();
  if (device_fn && options.ps_strategy)
    ThrowInputError("--ps-strategy conflicts with the RunConfig's device_fn; set only one of them");
  if (!device_fn && config.num_ps_replicas() > 0) {
    device_fn = MakeDeviceSetter(config, MakePsStrategy(options, config.num_ps_replicas(),
                                                        subnetwork_index, subnetwork_count));
  }
  ResolveVariableDevice(device_fn, config, "global_step", sizeof(int64_t));
  std::vector<PlacedVariable> placement;
  for (size_t i = 0; const auto& member : members) {
    subnetwork_index = std::min(i++, subnetwork_count);
    for (const Variable& variable : PartitionParameters(member->name, member->network->parameters(),
                                                        GetTablePartitionCount(config))) {
      placement.push_back(
          {variable.name,
           ResolveVariableDevice(device_fn, config, variable.name, variable.byte_count())
               .ToString(),
           variable.byte_count()});
    }
  }
  return placement;
}

std::string GetDeviceTaskName(const std::string& device) {
  const DeviceSpec spec = DeviceSpec::Parse(device);
  return FormatTaskName(spec.job.value_or(""), spec.task.value_or(0));
}

}  // namespace adagrow
