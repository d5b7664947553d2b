// Bindings for RunConfig, devices, hooks, early stopping and exporters.
#include "adagrow/runtime_options.h"
#include "python/bindings/bindings.h"

namespace adagrow::python {
namespace {

/// A copy of the state of a `RunContext`, which Python may keep after the call.
struct RunState {
  explicit RunState(const RunContext& run)
      : global_step(run.global_step()),
        loss(run.loss()),
        is_chief(run.is_chief()),
        stop_requested(run.stop_requested()),
        model_dir(run.model_dir().string()) {}

  int64_t global_step;
  std::optional<double> loss;
  bool is_chief;
  bool stop_requested;
  std::string model_dir;
};

/// Returns a stop reason, or `nullopt` to continue.
using HookCallback = std::function<std::optional<std::string>(RunState)>;

/// Holds callbacks only for the methods that Python overrides, so the others do not take the GIL.
class HookCallbacks {
 public:
  explicit HookCallbacks(std::map<std::string, HookCallback> callbacks)
      : callbacks_(callbacks.begin(), callbacks.end()) {}

  void Call(std::string_view name, RunContext& run) const {
    const auto callback = callbacks_.find(name);
    if (callback == callbacks_.end()) return;
    if (auto reason = callback->second(RunState(run))) run.RequestStop(*std::move(reason));
  }

 private:
  std::map<std::string, HookCallback, std::less<>> callbacks_;
};

class PythonHook final : public Hook {
 public:
  explicit PythonHook(std::map<std::string, HookCallback> callbacks)
      : callbacks_(std::move(callbacks)) {}

  void Begin(RunContext& run) override { callbacks_.Call("begin", run); }
  void AfterCreateSession(RunContext& run) override {
    callbacks_.Call("after_create_session", run);
  }
  void BeforeRun(RunContext& run) override { callbacks_.Call("before_run", run); }
  void WhileRunning(RunContext& run) override { callbacks_.Call("while_running", run); }
  void AfterRun(RunContext& run) override { callbacks_.Call("after_run", run); }
  void End(RunContext& run) override { callbacks_.Call("end", run); }

 private:
  HookCallbacks callbacks_;
};

class PythonListener final : public CheckpointSaverListener {
 public:
  explicit PythonListener(std::map<std::string, HookCallback> callbacks)
      : callbacks_(std::move(callbacks)) {}

  void Begin(RunContext& run) override { callbacks_.Call("begin", run); }
  void BeforeSave(RunContext& run) override { callbacks_.Call("before_save", run); }
  bool AfterSave(RunContext& run) override {
    callbacks_.Call("after_save", run);
    return false;
  }
  void End(RunContext& run) override { callbacks_.Call("end", run); }

 private:
  HookCallbacks callbacks_;
};

/// Runs Python's signal handlers, which are otherwise blocked while the engine has the main thread.
class InterruptHook final : public Hook {
 public:
  explicit InterruptHook(std::function<bool()> is_interrupted)
      : is_interrupted_(std::move(is_interrupted)) {}

  void WhileRunning(RunContext& run) override { AfterRun(run); }
  void AfterRun(RunContext& run) override {
    constexpr double kPollIntervalSeconds = 0.05;  // Acquiring the GIL can take milliseconds.
    if (run.now() < next_poll_time_) return;
    next_poll_time_ = run.now() + kPollIntervalSeconds;
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (is_interrupted_()) run.RequestStop("signal_stop_hook: training was interrupted");
  }

 private:
  std::function<bool()> is_interrupted_;
  double next_poll_time_ = 0;
};

using ExportFn = std::function<std::optional<Path>(RunState, Metrics, bool is_final)>;

class PythonExporter final : public Exporter {
 public:
  PythonExporter(std::string name, ExportFn function)
      : Exporter(std::move(name)), function_(std::move(function)) {}

  Result AfterEvaluation(const RunContext& run, const Metrics& metrics,
                         const ModelWriter& /*write*/) override {
    return function_(RunState(run), metrics, false);
  }
  Result AfterTraining(const RunContext& run, const Metrics& metrics,
                       const ModelWriter& /*write*/) override {
    return function_(RunState(run), metrics, true);
  }

 private:
  ExportFn function_;
};

void BindHooks(nb::module_& core) {
  using CallbackMap = std::map<std::string, HookCallback>;
  nb::class_<RunState>(core, "RunState")
      .def_ro("global_step", &RunState::global_step)
      .def_ro("loss", &RunState::loss)
      .def_ro("is_chief", &RunState::is_chief)
      .def_ro("stop_requested", &RunState::stop_requested)
      .def_ro("model_dir", &RunState::model_dir);
  nb::class_<Hook>(core, "Hook")
      .def_static("from_callbacks", MakeSharedAs<Hook, PythonHook, CallbackMap>, "callbacks"_a)
      .def_static("make_interrupt_hook", MakeSharedAs<Hook, InterruptHook, std::function<bool()>>,
                  "is_interrupted"_a);
  nb::class_<CheckpointSaverListener>(core, "Listener")
      .def_static("from_callbacks",
                  MakeSharedAs<CheckpointSaverListener, PythonListener, CallbackMap>,
                  "callbacks"_a);
  nb::class_<Exporter>(core, "Exporter")
      .def_static("from_callback", MakeSharedAs<Exporter, PythonExporter, std::string, ExportFn>,
                  "name"_a, "function"_a)
      .def_static("make_latest",
                  MakeSharedAs<Exporter, LatestExporter, std::string, std::optional<size_t>>,
                  "name"_a, "exports_to_keep"_a.none())
      .def_static("make_final", MakeSharedAs<Exporter, FinalExporter, std::string>, "name"_a)
      .def_static(
          "make_best",
          [](std::string name, std::string metric, bool is_higher_better,
             decltype(BestExporterOptions::compare_fn) compare_fn,
             std::optional<size_t> exports_to_keep) {
            return MakeSharedAs<Exporter, BestExporter>(
                BestExporterOptions{std::move(name), std::move(metric), is_higher_better,
                                    std::move(compare_fn), exports_to_keep});
          },
          "name"_a, "metric"_a, "is_higher_better"_a, "compare_fn"_a.none(),
          "exports_to_keep"_a.none());
}

void BindEarlyStopping(nb::module_& core) {
  nb::class_<CheckPeriod>(core, "CheckPeriod")
      .def(nb::init<std::optional<double>, std::optional<int64_t>>(), "secs"_a.none(),
           "steps"_a.none());
  nb::class_<MetricRuleOptions>(core, "MetricRuleOptions")
      .def(nb::init<>())
      .def_rw("eval_dir", &MetricRuleOptions::eval_dir)
      .def_rw("min_steps", &MetricRuleOptions::min_steps)
      .def_rw("min_delta", &MetricRuleOptions::min_delta)
      .def_rw("period", &MetricRuleOptions::period);
  core.def("make_early_stopping_hook", MakeEarlyStoppingHook);
  core.def("make_stop_if_higher_hook", StopIfHigherHook);
  core.def("make_stop_if_lower_hook", StopIfLowerHook);
  core.def("make_stop_if_no_increase_hook", StopIfNoIncreaseHook);
  core.def("make_stop_if_no_decrease_hook", StopIfNoDecreaseHook);
  core.def("make_custom_stop_hook", [](StopFunctions registry, const std::string& name,
                                       std::string params, const MetricRuleOptions& options) {
    registry.merge(GetBuiltInStopFunctions());
    return CustomEarlyStopHook(registry, name, std::move(params), options);
  });
  core.def("make_oss_stop_hook", OssStopHook);
  core.def("make_deadline_stop_hook", DeadlineStopHook);
  core.def("parse_time", [](const std::variant<std::string, double>& time) {
    return std::visit([](const auto& value) { return ParseTime(value); }, time);
  });
  core.def("read_eval_metrics", ReadEvalMetrics);
  core.def("find_early_stop_var",
           [](const std::vector<std::string>& names) { return FindEarlyStopVar(names); });
  core.attr("EARLY_STOP_SIG_SCOPE") = std::string(kEarlyStopSigScope);
  core.attr("EARLY_STOP_SIG_NAME") = std::string(kEarlyStopSigName);
  core.attr("OSS_STOP_SIGNAL") = std::string(kOssStopSignal);
}

// These wrappers keep stateful functions in C++, so that each copy has independent state.
struct BoundDeviceSetter {
  DeviceFn device_fn;
};
struct BoundPsStrategy {
  PsStrategy choose_task;
};

std::optional<BoundDeviceSetter> MakeBoundDeviceSetter(
    int64_t ps_tasks, std::string ps_device, std::string worker_device, bool merge_devices,
    std::optional<ClusterSpec> cluster, std::optional<std::vector<std::string>> ps_ops,
    std::optional<BoundPsStrategy> strategy) {
  DeviceFn device_fn = ReplicaDeviceSetter(
      {ps_tasks, std::move(ps_device), std::move(worker_device), merge_devices, std::move(cluster),
       std::move(ps_ops), strategy ? std::move(strategy->choose_task) : nullptr});
  return device_fn ? std::optional(BoundDeviceSetter{std::move(device_fn)}) : std::nullopt;
}

void BindDevices(nb::module_& core) {
  nb::class_<Operation>(core, "Operation",
                        "A model component that `device_fn` assigns to a device.")
      .def(
          "__init__",
          [](Operation* op, std::string name, std::string type, const std::string& device,
             std::optional<size_t> bytes) {
            new (op) Operation{std::move(name), std::move(type),
                               DeviceSpec::Parse(device).ToString(), bytes};
          },
          "name"_a, "type"_a, "device"_a = "", "bytes"_a = nb::none())
      .def_ro("name", &Operation::name)
      .def_ro("type", &Operation::type)
      .def_ro("device", &Operation::device)
      .def_ro("bytes", &Operation::bytes);
  nb::class_<DeviceSpec>(core, "DeviceSpec", "A device such as `/job:ps/task:1/device:CPU:0`.")
      .def_static(
          "from_string", [](const std::string& text) { return DeviceSpec::Parse(text); }, "text"_a)
      .def("to_string", &DeviceSpec::ToString)
      .def("make_merged_spec", Merge, "inner"_a,
           "Returns a copy in which the fields that are set in `inner` take precedence.")
      .def_ro("job", &DeviceSpec::job)
      .def_ro("replica", &DeviceSpec::replica)
      .def_ro("task", &DeviceSpec::task)
      .def_ro("device_type", &DeviceSpec::device_type)
      .def_ro("device_index", &DeviceSpec::device_index);
  nb::class_<BoundPsStrategy>(core, "PsStrategy")
      .def(nb::init<PsStrategy>())
      .def_static("make_hash",
                  [](int64_t task_count) { return BoundPsStrategy{HashStrategy(task_count)}; })
      .def_static(
          "make_greedy",
          [](int64_t task_count, std::function<double(const Operation&)> load_fn) {
            return BoundPsStrategy{GreedyLoadBalancingStrategy(
                task_count, load_fn ? std::move(load_fn) : GetByteSizeLoad)};
          },
          "task_count"_a, "load_fn"_a.none());
  nb::class_<BoundDeviceSetter>(core, "DeviceSetter")
      .def_static("create", MakeBoundDeviceSetter, "ps_tasks"_a, "ps_device"_a, "worker_device"_a,
                  "merge_devices"_a, "cluster"_a.none(), "ps_ops"_a.none(), "strategy"_a.none())
      .def(
          "__call__",
          [](const BoundDeviceSetter& setter, const Operation& op) { return setter.device_fn(op); },
          "op"_a);
}

nb::dict GetRunConfigFields(const RunConfig& config) {
  const nb::dict fields;
  fields["model_dir"] =
      config.model_dir() ? std::optional(config.model_dir()->string()) : std::nullopt;
  fields["tf_random_seed"] = config.tf_random_seed();
  fields["save_summary_steps"] = config.save_summary_steps();
  fields["save_checkpoints_steps"] = config.save_checkpoints_steps();
  fields["save_checkpoints_secs"] = config.save_checkpoints_secs();
  fields["keep_checkpoint_max"] = config.keep_checkpoint_max();
  fields["keep_checkpoint_every_n_hours"] = config.keep_checkpoint_every_n_hours();
  fields["log_step_count_steps"] = config.log_step_count_steps();
  fields["protocol"] = config.protocol();
  fields["experimental_max_worker_delay_secs"] = config.experimental_max_worker_delay_secs();
  fields["session_creation_timeout_secs"] = config.session_creation_timeout_secs();
  fields["checkpoint_save_graph_def"] = config.checkpoint_save_graph_def();
  return fields;
}

void BindRunConfig(nb::module_& core) {
  nb::class_<RunConfigFields>(core, "RunConfigFields")
      .def(nb::init<>())
      .def(
          "set",
          [](RunConfigFields& fields, const std::string& name,
             const RunConfigFields::Value& value) { fields.Set(name, value); },
          "name"_a, "value"_a.none())
      .def("set_device_fn",
           [](RunConfigFields& fields, std::variant<BoundDeviceSetter, DeviceFn> device_fn) {
             fields.device_fn =
                 device_fn.index() == 0 ? std::get<0>(device_fn).device_fn : std::get<1>(device_fn);
           });
  nb::class_<RunConfig>(core, "RunConfig")
      .def(nb::init<const RunConfigFields&>())
      .def_static("make_local", [](const RunConfigFields& fields) { return RunConfig(fields, {}); })
      .def("replace", &RunConfig::Replace)
      .def("get_fields", GetRunConfigFields)
      .def("get_task_json", [](const RunConfig& config) { return ToJson(config.tf_config()); });
}

}  // namespace

void BindRuntime(nb::module_& core) {
  BindHooks(core);
  BindEarlyStopping(core);
  BindDevices(core);
  BindRunConfig(core);
}

}  // namespace adagrow::python
