// Resolves TF_CONFIG as TensorFlow's Estimator does, with its checks in the same order.
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <ranges>

#include "adagrow/run_config.h"
#include "runtime/launchers.h"
#include "support/digits.h"
#include "support/json.h"
#include "support/text.h"
#include "support/throw_config_error.h"

namespace adagrow {
namespace {

constexpr int kMaxTfConfigDepth = 64;
constexpr std::string_view kExampleTfConfig =
    R"({"cluster": {"chief": ["host1:2222"], "worker": ["host2:2222"]}, )"
    R"("task": {"type": "worker", "index": 0}})";

Json GetMemberOrNull(const Json& object, const std::string& key) {
  return object.is_object() ? object.value(key, Json()) : Json();
}

std::string FormatJsonValue(const Json& value) { return MakePrintable(FormatCompactJson(value)); }

/// Lists the keys of `object` for an error message, such as "the keys found are 'a', 'b'".
std::string DescribeKeys(std::string_view noun, const Json& object) {
  if (!object.is_object() || object.empty()) return fmt::format("no {} were found", noun);
  std::vector<std::string> keys;
  for (const auto& item : object.items()) keys.push_back(item.key());
  return fmt::format("the {} found are {}", noun, QuoteList(keys));
}

Json ParseTfConfigObject(std::string_view text) try {
  Json config = Json::parse(text, [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (depth > kMaxTfConfigDepth)
      ThrowConfigError("bad_json", "the JSON is nested more than {} levels deep",
                       kMaxTfConfigDepth);
    return true;
  });
  if (!config.is_object())
    ThrowConfigError("bad_json", "the value is a JSON {}; expected an object", config.type_name());
  return config;
} catch (const Json::parse_error& error) {
  ThrowConfigError("bad_json", "JSON syntax error at byte {}{}", error.byte,
                   text.contains('\'') ? "; JSON requires double quotes" : "");
} catch (const Json::out_of_range&) {
  ThrowConfigError("bad_json", "the JSON contains a number outside the range of a double");
}

std::optional<std::string> GetStringMember(const Json& config, const std::string& key) {
  const Json value = GetMemberOrNull(config, key);
  if (value.is_null()) return std::nullopt;
  if (!value.is_string())
    ThrowConfigError("invalid:" + key, "{} is {}; expected a string", key, FormatJsonValue(value));
  return value.get<std::string>();
}

ClusterSpec ParseClusterSpec(const Json& jobs) {
  if (!jobs.is_object() && !jobs.empty()) {
    ThrowConfigError("bad_cluster", "cluster is {}; expected an object of jobs",
                     FormatJsonValue(jobs));
  }
  ClusterSpec cluster;
  for (const auto& [name, tasks] : jobs.items()) {
    if (!tasks.is_structured()) {
      ThrowConfigError("bad_cluster", "job {} is {}; expected a list of addresses", Quote(name),
                       FormatJsonValue(tasks));
    }
    auto& job = cluster[name];
    for (const auto& [key, address] : tasks.items()) {
      const auto index = ParseDigits<int32_t>(key);
      if (!index) {
        ThrowConfigError("bad_cluster",
                         "job {} has the task index {}; expected a non-negative 32-bit integer",
                         Quote(name), Quote(key));
      }
      if (!address.is_string()) {
        ThrowConfigError("bad_cluster", "the address of task {} in job {} is {}; expected a string",
                         *index, Quote(name), FormatJsonValue(address));
      }
      job[*index] = address;
    }
  }
  return cluster;
}

/// Accepts an integer that fits in 32 bits, or its digits as a string.
std::optional<int64_t> ParseTaskIndex(const Json& index) {
  if (index.is_string()) return ParseDigits<int32_t>(index.get<std::string>());
  if (!index.is_number_integer()) return std::nullopt;
  if (std::abs(index.get<double>()) > std::numeric_limits<int32_t>::max()) return std::nullopt;
  return index.get<int64_t>();
}

std::optional<int64_t> GetTaskIndex(const Json& task) {
  const Json index = GetMemberOrNull(task, "index");
  const std::optional<int64_t> number = ParseTaskIndex(index);
  if (!number && !index.is_null()) {
    ThrowConfigError("index_not_integer", "task.index is {}; expected an integer below 2^31",
                     FormatJsonValue(index));
  }
  return number;
}

void ValidateLocalTask(const Json& config) {
  const Json task = GetMemberOrNull(config, "task");
  if (const Json type = GetMemberOrNull(task, "type"); !type.is_null() && type != "worker") {
    ThrowConfigError("local_type_not_worker",
                     "task.type must be 'worker' when there is no cluster; got {}; {}",
                     FormatJsonValue(type), DescribeKeys("keys", config));
  }
  if (const int64_t index = GetTaskIndex(task).value_or(0); index != 0) {
    ThrowConfigError("local_index_not_zero",
                     "task.index must be 0 when there is no cluster; got {}; {}", index,
                     DescribeKeys("keys", config));
  }
}

std::string GetChiefJobName(const ClusterSpec& cluster, const std::string& jobs_found) {
  if (cluster.contains("master") && cluster.contains("chief")) {
    ThrowConfigError("master_with_chief",
                     "the cluster has both a 'master' and a 'chief' job, but may have only one; {}",
                     jobs_found);
  }
  std::string chief_job = cluster.contains("master") ? "master" : "chief";
  const size_t task_count = cluster.contains(chief_job) ? cluster.at(chief_job).size() : 0;
  if (task_count == 0)
    ThrowConfigError("no_chief", "the cluster requires a 'chief' job with 1 task; {}", jobs_found);
  if (task_count > 1) {
    ThrowConfigError("several_chiefs", "job '{}' has {} tasks; expected 1; {}", chief_job,
                     task_count, jobs_found);
  }
  return chief_job;
}

void ParseTaskTypeAndIndex(const Json& config, TfConfig& resolved) {
  const Json task = GetMemberOrNull(config, "task");
  const std::string keys_found =
      task.is_object() ? DescribeKeys("keys", task) : DescribeKeys("keys", config);
  const Json type = GetMemberOrNull(task, "type");
  if (!type.is_string() || type.get<std::string>().empty()) {
    ThrowConfigError("no_task_type", "task.type is missing; expected a non-empty string; {}",
                     keys_found);
  }
  const std::optional<int64_t> index = GetTaskIndex(task);
  if (!index) ThrowConfigError("no_task_index", "task.index is missing; {}", keys_found);
  if (*index < 0)
    ThrowConfigError("negative_index", "task.index must be 0 or more; got {}", *index);
  resolved.task_type = type;
  resolved.task_id = *index;
}

/// Numbers the tasks by job: `chief_job` first, then the other jobs by name, and `ps` last.
int64_t ComputeGlobalTaskId(const TfConfig& resolved, const std::string& chief_job) {
  const auto sort_key = [&](const std::string& job) {
    return std::tuple(job != chief_job, job == "ps", job);
  };
  int64_t global_id = resolved.task_id;
  for (const auto& [name, job] : resolved.cluster_spec) {
    if (sort_key(name) < sort_key(resolved.task_type) && !job.empty())
      global_id += job.rbegin()->first + 1;
  }
  return global_id;
}

std::vector<std::string> GetDeviceFilters(const TfConfig& resolved) {
  if (resolved.is_chief) return {"/job:ps", "/job:" + resolved.task_type};
  if (resolved.task_type == "worker")
    return {"/job:ps", fmt::format("/job:worker/task:{}", resolved.task_id)};
  if (resolved.task_type == "ps") return {"/job:ps", "/job:worker", "/job:chief", "/job:master"};
  return {};
}

void ResolveClusterTask(const ClusterSpec& cluster, const std::string& chief_job,
                        const std::string& jobs_found, TfConfig& resolved) {
  if (!cluster.contains(resolved.task_type)) {
    ThrowConfigError("task_type_not_in_cluster", "task.type {} is not a job of the cluster; {}",
                     Quote(resolved.task_type), jobs_found);
  }
  const auto& job = cluster.at(resolved.task_type);
  if (!job.contains(resolved.task_id)) {
    ThrowConfigError("index_out_of_range", "job {} has no task with index {}; expected one of [{}]",
                     Quote(resolved.task_type), resolved.task_id,
                     fmt::join(std::views::keys(job), ", "));
  }
  const auto count_tasks = [&](const std::string& name) {
    return cluster.contains(name) ? std::ssize(cluster.at(name)) : 0;
  };
  resolved.is_chief = resolved.task_type == chief_job;
  resolved.cluster_spec = cluster;
  if (resolved.master.empty() && cluster.size() > 1)
    resolved.master = "grpc://" + job.at(resolved.task_id);
  resolved.evaluation_master.clear();
  resolved.num_ps_replicas = count_tasks("ps");
  resolved.num_worker_replicas = count_tasks("worker") + 1;
  resolved.global_id_in_cluster = ComputeGlobalTaskId(resolved, chief_job);
  resolved.device_filters = GetDeviceFilters(resolved);
}

TfConfig ResolveTfConfig(const Json& config) {
  TfConfig resolved{
      .master = GetStringMember(config, "session_master").value_or(""),
      .evaluation_master = GetStringMember(config, "eval_session_master").value_or(""),
      .model_dir = GetStringMember(config, "model_dir")};
  if (resolved.model_dir && resolved.model_dir->empty())
    ThrowConfigError("empty_model_dir", "model_dir is empty");
  if (const Json service = GetMemberOrNull(config, "service"); !service.is_null()) {
    if (!service.is_object()) {
      ThrowConfigError("service_not_object", "service is {}; expected an object",
                       FormatJsonValue(service));
    }
    resolved.service = FormatCompactJson(service);
  }
  const Json jobs = GetMemberOrNull(config, "cluster");
  const ClusterSpec cluster = ParseClusterSpec(jobs);
  if (cluster.empty()) {
    ValidateLocalTask(config);
    return resolved;
  }
  const std::string jobs_found = DescribeKeys("jobs", jobs);
  const std::string chief_job = GetChiefJobName(cluster, jobs_found);
  ParseTaskTypeAndIndex(config, resolved);
  if (resolved.task_type != "evaluator") {
    ResolveClusterTask(cluster, chief_job, jobs_found, resolved);
    return resolved;
  }
  if (chief_job == "master") {
    ThrowConfigError(
        "master_with_evaluator",
        "an 'evaluator' task requires a 'chief' job; got a 'master' job, which runs its own "
        "evaluations");
  }
  resolved.is_chief = false;
  resolved.master.clear();
  resolved.num_worker_replicas = 0;
  resolved.global_id_in_cluster.reset();
  return resolved;
}

/// Uses TF_CONFIG's layout: each job is an array, or an object if its indices have gaps.
Json ClusterToJson(const ClusterSpec& cluster) {
  Json jobs = Json::object();
  for (const auto& [name, job] : cluster) {
    const bool is_dense = job.empty() || job.rbegin()->first + 1 == std::ssize(job);
    Json& tasks = jobs[name] = is_dense ? Json::array() : Json::object();
    for (const auto& [index, address] : job) {
      (is_dense ? tasks.emplace_back() : tasks[std::to_string(index)]) = address;
    }
  }
  return jobs;
}

}  // namespace

TfConfig TfConfig::Parse(std::string_view json) try {
  return Trim(json).empty() ? TfConfig{} : ResolveTfConfig(ParseTfConfigObject(json));
} catch (const ConfigError& error) {
  ThrowConfigError(error.kind(), "invalid TF_CONFIG: {}. Example of a valid value: {}",
                   error.what(), kExampleTfConfig);
}

TfConfig TfConfig::FromEnvironment() { return Parse(ReadTfConfigFromEnvironment()); }

std::string ToJson(const TfConfig& config) {
  return Json{
      {"task_type", config.task_type},
      {"task_id", config.task_id},
      {"is_chief", config.is_chief},
      {"cluster_spec", ClusterToJson(config.cluster_spec)},
      {"master", config.master},
      {"evaluation_master", config.evaluation_master},
      {"num_ps_replicas", config.num_ps_replicas},
      {"num_worker_replicas", config.num_worker_replicas},
      {"global_id_in_cluster", config.global_id_in_cluster},
      {"device_filters", config.device_filters.empty() ? Json() : Json(config.device_filters)},
      {"model_dir", config.model_dir},
      {"service", config.service ? ParseJson(*config.service) : Json()}}
      .dump(2);
}

}  // namespace adagrow
