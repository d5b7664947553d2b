// Device strings such as "/job:ps/task:1/device:CPU:0", and device placement functions.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace adagrow {

/// Maps job name, then task index, to the task's address. A job's indices may have gaps.
using ClusterSpec = std::map<std::string, std::map<int64_t, std::string>>;

struct DeviceSpec {
  std::optional<std::string> job;
  std::optional<int64_t> replica;
  std::optional<int64_t> task;
  std::optional<std::string> device_type;
  std::optional<int64_t> device_index;

  /// Throws a ConfigError of kind "bad_device" if `text` is malformed.
  [[nodiscard]] static DeviceSpec Parse(std::string_view text);
  /// Returns the canonical string, which omits unset fields.
  [[nodiscard]] std::string ToString() const;

  bool operator==(const DeviceSpec&) const = default;
};

/// Takes each field from `inner` if it is set there, otherwise from `outer`.
[[nodiscard]] DeviceSpec Merge(const DeviceSpec& outer, const DeviceSpec& inner);

/// A variable or other part of a model that needs a device.
struct Operation {
  std::string name;
  std::string type;             ///< Such as "VarHandleOp" for a variable.
  std::string device;           ///< The requested device; may be partial or empty.
  std::optional<size_t> bytes;  ///< nullopt if the shape is unknown.
};

/// Returns the device string for `op`. Capture any state by value: each model is placed by a new
/// copy of the function, so that placement depends only on the model.
using DeviceFn = std::function<std::string(const Operation& op)>;

/// Returns the canonical device string of `op`: the result of `device_fn`, or `op.device` if
/// `device_fn` is null. As in TensorFlow, `device_fn` also receives `op.device` in canonical form,
/// so "/gpu:0" becomes "/device:GPU:0". Throws a ConfigError of kind "bad_device".
[[nodiscard]] std::string AssignDevice(const DeviceFn& device_fn, Operation op);

/// Returns the parameter server index for `op`. As with DeviceFn, capture any state by value.
using PsStrategy = std::function<int64_t(const Operation& op)>;

/// Assigns tasks 0, 1, ..., `task_count` - 1, and then repeats.
[[nodiscard]] PsStrategy RoundRobinStrategy(int64_t task_count);

/// Returns `op.bytes`. Throws an InputError if it is unset.
[[nodiscard]] double GetByteSizeLoad(const Operation& op);

/// Assigns the task with the lowest accumulated load. Ties go to the lowest index.
[[nodiscard]] PsStrategy GreedyLoadBalancingStrategy(
    int64_t task_count, std::function<double(const Operation&)> load_fn = GetByteSizeLoad);

/// AdaNet's strategy: the SHA-256 of `op.name`, as a big-endian integer, modulo `task_count`.
[[nodiscard]] PsStrategy HashStrategy(int64_t task_count);

struct ReplicaDeviceOptions {
  int64_t ps_tasks = 0;
  std::string ps_device = "/job:ps";
  std::string worker_device = "/job:worker";
  bool merge_devices = true;           ///< If false, a requested device is kept unchanged.
  std::optional<ClusterSpec> cluster;  ///< Overrides `ps_tasks` with the size of `ps_device`'s job.
  /// Operation types that go to parameter servers. Defaults to variables and mutable tables.
  std::optional<std::vector<std::string>> ps_ops;
  PsStrategy ps_strategy;  ///< Round-robin by default.
};

/// Returns a DeviceFn that assigns `ps_ops` to parameter servers and other operations to
/// `worker_device`. Returns null if there are no parameter servers.
[[nodiscard]] DeviceFn ReplicaDeviceSetter(ReplicaDeviceOptions options);

}  // namespace adagrow
