#include "adagrow/devices.h"

#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "support/digits.h"
#include "support/text.h"
#include "support/throw_config_error.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

constexpr auto kShorthandDeviceTypes =
    std::to_array<std::string_view>({"CPU", "GPU", "TPU", "CUSTOM", "EPU"});

std::vector<std::string_view> SplitDeviceString(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (const auto part : std::views::split(text, separator)) {
    parts.emplace_back(part.begin(), part.end());
  }
  return parts;
}

bool ParseDeviceIndex(std::optional<int64_t>& field, std::string_view text) {
  field = ParseDigits<int64_t>(text);
  return field.has_value();
}

bool ParseDeviceType(DeviceSpec& device, std::string_view type, std::string_view index) {
  if (device.device_type || type.empty()) return false;
  device.device_type = type;
  return index == "*" || ParseDeviceIndex(device.device_index, index);
}

/// Parses one slash-separated `component` into `device`. Returns false if it is malformed.
bool ParseDeviceComponent(DeviceSpec& device, std::string_view component) {
  const std::vector<std::string_view> tokens = SplitDeviceString(component, ':');
  if (tokens.size() == 3 && tokens[0] == "device") {
    if (tokens[1] == "cpu") return ParseDeviceType(device, "CPU", tokens[2]);
    return ParseDeviceType(device, tokens[1] == "gpu" ? "GPU" : tokens[1], tokens[2]);
  }
  if (tokens.size() == 2) {
    if (tokens[0] == "replica") return ParseDeviceIndex(device.replica, tokens[1]);
    if (tokens[0] == "task") return ParseDeviceIndex(device.task, tokens[1]);
    if (tokens[0] == "job") {
      device.job = tokens[1];
      return !tokens[1].empty();
    }
  }
  const auto* type = std::ranges::find(kShorthandDeviceTypes, FoldCase(tokens[0]), FoldCase);
  return type != kShorthandDeviceTypes.end() && tokens.size() <= 2 &&
         ParseDeviceType(device, *type, tokens.size() == 2 ? tokens[1] : "*");
}

void ValidatePsTaskCount(int64_t task_count) {
  if (task_count < 1)
    ThrowInputError("a placement strategy requires 1 or more parameter servers; got {}",
                    task_count);
}

}  // namespace

DeviceSpec DeviceSpec::Parse(std::string_view text) {
  DeviceSpec device;
  for (const std::string_view component : SplitDeviceString(text, '/')) {
    if (component.empty() || ParseDeviceComponent(device, component)) continue;
    ThrowConfigError("bad_device",
                     "device {} has the invalid component {}; expected "
                     "/job:NAME/replica:N/task:N/device:TYPE:N, where each component is optional",
                     Quote(text), Quote(component));
  }
  return device;
}

std::string DeviceSpec::ToString() const {
  std::string text;
  if (job) text += "/job:" + *job;
  if (replica) text += fmt::format("/replica:{}", *replica);
  if (task) text += fmt::format("/task:{}", *task);
  if (device_type) {
    text += fmt::format("/device:{}:{}", *device_type,
                        device_index ? std::to_string(*device_index) : "*");
  }
  return text;
}

DeviceSpec Merge(const DeviceSpec& outer, const DeviceSpec& inner) {
  const auto select_field = [&](auto field) { return inner.*field ? inner.*field : outer.*field; };
  return {select_field(&DeviceSpec::job), select_field(&DeviceSpec::replica),
          select_field(&DeviceSpec::task), select_field(&DeviceSpec::device_type),
          select_field(&DeviceSpec::device_index)};
}

std::string AssignDevice(const DeviceFn& device_fn, Operation op) {
  op.device = DeviceSpec::Parse(op.device).ToString();
  return device_fn ? DeviceSpec::Parse(device_fn(op)).ToString() : op.device;
}

PsStrategy RoundRobinStrategy(int64_t task_count) {
  ValidatePsTaskCount(task_count);
  return [task_count, next = int64_t{0}](const Operation& /*op*/) mutable {
    return next++ % task_count;
  };
}

double GetByteSizeLoad(const Operation& op) {
  if (!op.bytes)
    ThrowInputError("the byte size of operation {} is unknown; use the round-robin strategy",
                    Quote(op.name));
  return static_cast<double>(*op.bytes);
}

PsStrategy GreedyLoadBalancingStrategy(int64_t task_count,
                                       std::function<double(const Operation&)> load_fn) {
  ValidatePsTaskCount(task_count);
  return
      [load_fn = std::move(load_fn),
       loads = std::vector<double>(static_cast<size_t>(task_count))](const Operation& op) mutable {
        const auto min_load = std::ranges::min_element(loads);
        *min_load += load_fn(op);
        return min_load - loads.begin();
      };
}

PsStrategy HashStrategy(int64_t task_count) {
  ValidatePsTaskCount(task_count);
  return [task_count](const Operation& op) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
    SHA256(reinterpret_cast<const unsigned char*>(op.name.data()), op.name.size(), digest.data());
    int64_t remainder = 0;
    for (const unsigned char byte : digest) remainder = ((remainder * 256) + byte) % task_count;
    return remainder;
  };
}

DeviceFn ReplicaDeviceSetter(ReplicaDeviceOptions options) {
  DeviceSpec ps_device = DeviceSpec::Parse(options.ps_device);
  DeviceSpec worker_device = DeviceSpec::Parse(options.worker_device);
  if (options.cluster) {
    options.ps_tasks = ps_device.job ? std::ssize((*options.cluster)[*ps_device.job]) : 0;
  }
  if (options.ps_tasks == 0) return nullptr;
  if (!options.ps_strategy) options.ps_strategy = RoundRobinStrategy(options.ps_tasks);
  std::vector<std::string> ps_ops = options.ps_ops.value_or(std::vector<std::string>{
      "Variable", "VariableV2", "AutoReloadVariable", "VarHandleOp", "MutableHashTable",
      "MutableHashTableV2", "MutableHashTableOfTensors", "MutableHashTableOfTensorsV2",
      "MutableDenseHashTable", "MutableDenseHashTableV2"});
  return [ps_device = std::move(ps_device), worker_device = std::move(worker_device),
          ps_ops = std::move(ps_ops), merge_devices = options.merge_devices,
          strategy = std::move(options.ps_strategy)](const Operation& op) {
    const DeviceSpec requested = DeviceSpec::Parse(op.device);
    if (!merge_devices && requested != DeviceSpec{}) return requested.ToString();
    if (!std::ranges::contains(ps_ops, op.type)) return Merge(worker_device, requested).ToString();
    DeviceSpec server_device = ps_device;
    if (ps_device.job && (!requested.job || requested.job == ps_device.job))
      server_device.task = strategy(op);
    return Merge(server_device, requested).ToString();
  };
}

}  // namespace adagrow
