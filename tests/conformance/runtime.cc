// Replays recorded results of Estimator's RunConfig, devices and hooks, and EasyRec's parse_time.
// NOLINTBEGIN(concurrency-mt-unsafe): the replay has one thread.
#include <cstdlib>
#include <ctime>
#include <ranges>

#include "adagrow/early_stopping.h"
#include "adagrow/run_config.h"
#include "runtime/session.h"
#include "tests/conformance/case_checker.h"

namespace adagrow::conformance {
namespace {

namespace fs = std::filesystem;

/// Compares the result of `compute`, or the kind of its ConfigError, with `test_case`.
template <class Compute>
void ExpectResultOrError(const Json& test_case, CaseChecker& checker, Compute compute) try {
  checker.ExpectEqual("the result", compute(), test_case.value("expect", test_case));
} catch (const ConfigError& error) {
  checker.ExpectEqual("the error", error.kind(), test_case.value("error", Json()));
}

void SetEnvironmentVariable(const char* name, const Json& value) {
  if (value.is_null()) {
    unsetenv(name);
  } else {
    setenv(name, value.get<std::string>().c_str(), 1);
  }
}

RunConfigFields ParseRunConfigFields(const Json& fields_json) {
  RunConfigFields fields;
  for (const auto& [name, json] : fields_json.items()) {
    RunConfigFields::Value value;
    if (json.is_boolean()) value = json.get<bool>();
    if (json.is_number_integer()) value = json.get<int64_t>();
    if (json.is_number_float()) value = json.get<double>();
    if (json.is_string()) value = json.get<std::string>();
    fields.Set(name, value);
  }
  return fields;
}

void ReplayTfConfig(const Json& test_case, CaseChecker& checker) {
  SetEnvironmentVariable("TF_CONFIG", test_case.at("env"));
  ExpectResultOrError(test_case, checker, [&] {
    const RunConfig config(
        ParseRunConfigFields({{"model_dir", test_case.value("model_dir_arg", Json())}}));
    Json resolved = Json::parse(ToJson(config.tf_config()));
    const auto jobs = std::views::keys(config.cluster_spec());
    resolved["cluster_jobs"] = std::vector(jobs.begin(), jobs.end());
    resolved.erase("cluster_spec");
    resolved["model_dir"] = config.model_dir();
    return resolved;
  });
  unsetenv("TF_CONFIG");
}

Json RunConfigToJson(const RunConfig& config) {
  return {{"model_dir", config.model_dir()},
          {"tf_random_seed", config.tf_random_seed()},
          {"save_summary_steps", config.save_summary_steps()},
          {"save_checkpoints_steps", config.save_checkpoints_steps()},
          {"save_checkpoints_secs", config.save_checkpoints_secs()},
          {"keep_checkpoint_max", config.keep_checkpoint_max()},
          {"keep_checkpoint_every_n_hours", config.keep_checkpoint_every_n_hours()},
          {"log_step_count_steps", config.log_step_count_steps()},
          {"protocol", config.protocol()},
          {"experimental_max_worker_delay_secs", config.experimental_max_worker_delay_secs()},
          {"session_creation_timeout_secs", config.session_creation_timeout_secs()},
          {"checkpoint_save_graph_def", config.checkpoint_save_graph_def()}};
}

void ReplayRunConfig(Json test_case, CaseChecker& checker) {
  if (test_case.contains("expect")) {
    // Fields that a case omits keep their defaults. The first case checks all defaults.
    Json expected = RunConfigToJson(RunConfig({}, TfConfig{}));
    expected.update(test_case.at("expect"));
    test_case["expect"] = expected;
  }
  ExpectResultOrError(test_case, checker, [&] {
    const RunConfig config(ParseRunConfigFields(test_case.at("init")), TfConfig{});
    return RunConfigToJson(
        config.Replace(ParseRunConfigFields(test_case.value("replace", Json::object()))));
  });
}

DeviceSpec ParseDeviceJson(const Json& text) { return DeviceSpec::Parse(text.get<std::string>()); }

void ReplayDeviceParse(const Json& test_case, CaseChecker& checker) {
  ExpectResultOrError(test_case, checker, [&] {
    const DeviceSpec device = ParseDeviceJson(test_case.at("in"));
    return Json{{"canonical", device.ToString()},    {"job", device.job},
                {"replica", device.replica},         {"task", device.task},
                {"device_type", device.device_type}, {"device_index", device.device_index}};
  });
  if (!test_case.contains("expect")) return;
  // Placement reports the recorded canonical form, whichever side spelled the device.
  const std::string spelling = test_case.at("in");
  const Json& canonical = test_case.at("expect").at("canonical");
  checker.ExpectEqual("the device without a device_fn", AssignDevice(nullptr, {.device = spelling}),
                      canonical);
  const DeviceFn device_fn = [&](const Operation& op) {
    checker.ExpectEqual("the device that device_fn receives", op.device, canonical);
    return std::string(spelling);
  };
  checker.ExpectEqual("the device that device_fn assigns",
                      AssignDevice(device_fn, {.device = spelling}), canonical);
}

void ReplayDeviceMerge(const Json& test_case, CaseChecker& checker) {
  ExpectResultOrError(test_case, checker, [&] {
    return Merge(ParseDeviceJson(test_case.at("outer")), ParseDeviceJson(test_case.at("inner")))
        .ToString();
  });
}

void ReplayPlacement(const Json& test_case, CaseChecker& checker) {
  const Json& arguments = test_case.at("args");
  ReplicaDeviceOptions options{.ps_tasks = arguments.at("ps_tasks")};
  options.ps_device = arguments.value("ps_device", options.ps_device);
  options.worker_device = arguments.value("worker_device", options.worker_device);
  options.merge_devices = arguments.value("merge_devices", options.merge_devices);
  ReadOptionalField(arguments, "ps_ops", options.ps_ops);
  if (arguments.contains("cluster")) {
    ClusterSpec& cluster = options.cluster.emplace();
    for (const auto& [job, addresses] : arguments.at("cluster").items()) {
      for (int64_t i = 0; const Json& address : addresses) cluster[job][i++] = address;
    }
  }
  if (arguments.value("strategy", "") == "greedy") {
    options.ps_strategy = GreedyLoadBalancingStrategy(options.ps_tasks);
  }
  const DeviceFn setter = ReplicaDeviceSetter(options);
  Json devices;
  for (const Json& op_json : test_case.at("ops")) {
    Operation op{.type = op_json.at("type"), .device = op_json.at("device")};
    ReadOptionalField(op_json, "bytes", op.bytes);
    devices.push_back(AssignDevice(setter, op));
  }
  checker.ExpectEqual("devices", devices, test_case.at("expect"));
}

void ReplayTimer(const Json& test_case, CaseChecker& checker) {
  Period period;
  ReadOptionalField(test_case.at("args"), "every_secs", period.every_secs);
  ReadOptionalField(test_case.at("args"), "every_steps", period.every_steps);
  SecondOrStepTimer timer(period);
  Json due;
  for (const Json& call : test_case.at("calls")) {
    due.push_back(timer.IsDue(call.at(0), call.at(1)));
    if (due.back()) timer.Mark(call.at(0), call.at(1));
  }
  checker.ExpectEqual("due", due, test_case.at("expect"));
}

std::shared_ptr<Hook> MakeEarlyStoppingCaseHook(const Json& test_case) {
  const Json& arguments = test_case.at("args");
  const std::string name = test_case.at("hook");
  const std::string metric = arguments.at("metric_name");
  const MetricRuleOptions options{.min_steps = arguments.value("min_steps", 0)};
  if (name == "stop_if_higher") return StopIfHigherHook(metric, arguments.at("threshold"), options);
  if (name == "stop_if_lower") return StopIfLowerHook(metric, arguments.at("threshold"), options);
  if (name == "stop_if_no_increase") {
    return StopIfNoIncreaseHook(metric, arguments.at("max_steps_without_increase"), options);
  }
  return StopIfNoDecreaseHook(metric, arguments.at("max_steps_without_decrease"), options);
}

/// Returns whether a run stops after the first `event_count` events are written.
bool StopsAfterEvents(const Json& test_case, size_t event_count) {
  std::string directory = fs::temp_directory_path() / "adagrow-XXXXXX";
  if (mkdtemp(directory.data()) == nullptr) throw std::runtime_error("cannot create " + directory);
  Session session({MakeEarlyStoppingCaseHook(test_case)}, {.model_dir = directory});
  EventWriter writer(session.context().eval_dir());
  for (const Json& event : test_case.at("events") | std::views::take(event_count)) {
    for (const auto& [tag, value] : event.at(1).items()) {
      writer.AddScalars(event.at(0), {{tag, ParseRecordedNumber(value)}});
    }
  }
  writer.Flush();
  session.AfterRun(1, 0);
  fs::remove_all(directory);
  return session.should_stop();
}

void ReplayEarlyStopping(const Json& test_case, CaseChecker& checker) {
  const Json& expected = test_case.at("expect");
  checker.ExpectEqual("stop", StopsAfterEvents(test_case, test_case.at("events").size()),
                      expected.at("stop"));
  for (size_t i = 1; const Json& stop : expected.value("stop_after_each_event", Json::array())) {
    checker.ExpectEqual(fmt::format("stop after event {}", i), StopsAfterEvents(test_case, i),
                        stop);
    ++i;
  }
}

void ReplayParseTime(const Json& test_case, CaseChecker& checker) {
  SetEnvironmentVariable("TZ", test_case.at("tz"));
  tzset();
  const Json& input = test_case.at("in");
  ExpectResultOrError(test_case, checker, [&] {
    return input.is_string() ? ParseTime(input.get<std::string>()) : ParseTime(input.get<double>());
  });
}

}  // namespace

CaseGroups GetRuntimeGroups() {
  return {{"tf_config", ReplayTfConfig},
          {"run_config", ReplayRunConfig},
          {"device_parse", ReplayDeviceParse},
          {"device_merge", ReplayDeviceMerge},
          {"placement", ReplayPlacement},
          {"timer", ReplayTimer},
          {"early_stopping", ReplayEarlyStopping},
          {"parse_time", ReplayParseTime},
          {"hashing", ReplayHashing},
          {"events", ReplayEvents}};
}

}  // namespace adagrow::conformance
// NOLINTEND(concurrency-mt-unsafe)
