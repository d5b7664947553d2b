#include "adagrow/devices.h"
#include "adagrow/runtime_options.h"
#include "runtime/runtime_factories.h"
#include "runtime/standard_hooks.h"
#include "support/json.h"
#include "support/uri.h"
#include "tests/unit/runtime_helpers.h"

namespace adagrow {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using SessionTest = RuntimeTest;

/// Records each call with `name` and the global step. Requests a stop after the first step.
struct RecordingHook final : Hook {
  RecordingHook(std::string hook_name, std::string& call_log)
      : name(std::move(hook_name)), calls(&call_log) {}

  void RecordCall(std::string_view phase, const RunContext& run) const {
    *calls += fmt::format("{}.{}{} ", name, phase, run.global_step());
  }
  void Begin(RunContext& run) override { RecordCall("begin", run); }
  void AfterCreateSession(RunContext& run) override { RecordCall("create", run); }
  void BeforeRun(RunContext& run) override { RecordCall("before", run); }
  void AfterRun(RunContext& run) override {
    RecordCall("after", run);
    run.RequestStop(name);
  }
  void End(RunContext& run) override { RecordCall("end", run); }

  std::string name;
  std::string* calls;
};

StepCallback MakeStepRecorder(std::vector<int64_t>& steps) {
  return [&](int64_t step) { steps.push_back(step); };
}

TEST_F(SessionTest, CallsHooksInOrderAndKeepsTheFirstStopReason) {
  std::string calls;
  Session session(
      {std::make_shared<RecordingHook>("a", calls), std::make_shared<RecordingHook>("b", calls)},
      MakeSessionOptions());
  RunSession(session);
  EXPECT_EQ(calls,
            "a.begin0 b.begin0 a.create0 b.create0 a.before0 b.before0 a.after1 b.after1 "
            "a.end1 b.end1 ");
  EXPECT_EQ(session.stop_reason(), "a");
}

TEST_F(SessionTest, WritesSummariesRatesAndLossesAtTheSameStepsAsTensorFlow) {
  std::vector<int64_t> summaries;
  std::map<int64_t, double> rates;
  Session session(
      {std::make_shared<StepCounterHook>([&](int64_t step, double rate) { rates[step] = rate; }, 4),
       std::make_shared<SummarySaverHook>(MakeStepRecorder(summaries), 4),
       std::make_shared<StopAtStepHook>(10), std::make_shared<LoggingTensorHook>(8)},
      MakeSessionOptions());
  EXPECT_EQ(RunSession(session), 10);
  EXPECT_THAT(summaries, ElementsAre(1, 5, 9));
  EXPECT_EQ(rates, (std::map<int64_t, double>{{5, 1}, {9, 1}}));
  EXPECT_THAT(logs, ElementsAre("Step 1: loss 1", "Step 9: loss 1"));
  EXPECT_TRUE(
      Session({std::make_shared<StopAtStepHook>(10)}, MakeSessionOptions(10)).should_stop());
}

TEST_F(SessionTest, NanLossThrowsWithoutSaving) {
  std::vector<int64_t> saved_steps;
  Session session({std::make_shared<CheckpointSaverHook>(MakeStepRecorder(saved_steps),
                                                         Period{.every_steps = 1}),
                   std::make_shared<NanTensorHook>()},
                  MakeSessionOptions());
  RunStep(session, INFINITY);
  EXPECT_THROW(RunStep(session, NAN), NanLossDuringTrainingError);
  EXPECT_THAT(saved_steps, ElementsAre(0, 1));
}

TEST_F(SessionTest, SaverHandlesRequestsAndRunsOnlyOnTheChief) {
  std::vector<int64_t> saved_steps;
  const auto saver =
      std::make_shared<CheckpointSaverHook>(MakeStepRecorder(saved_steps), Period{.every_secs = 3});
  Session session({saver}, MakeSessionOptions(7));
  saver->RequestSave();
  RunStep(session);
  saver->RequestSaveAtEnd();
  RunSession(session, 11);
  EXPECT_THAT(saved_steps, ElementsAre(7, 8, 11, 11));

  SessionOptions worker_options = MakeSessionOptions();
  worker_options.is_chief = false;
  Session worker_session({saver}, worker_options);
  RunSession(worker_session, 5);
  EXPECT_EQ(saved_steps.size(), 4);
}

TEST_F(SessionTest, SaverListenerCanStopTheRun) {
  struct StopAtSix final : CheckpointSaverListener {
    bool AfterSave(RunContext& run) override { return run.global_step() == 6; }
  };
  std::vector<int64_t> saved_steps;
  Session session({std::make_shared<CheckpointSaverHook>(
                      MakeStepRecorder(saved_steps), Period{.every_steps = 3},
                      CheckpointSaverListeners{std::make_shared<StopAtSix>()})},
                  MakeSessionOptions());
  EXPECT_EQ(RunSession(session), 6);
  EXPECT_THAT(saved_steps, ElementsAre(0, 3, 6));
}

TEST_F(SessionTest, DefaultHooksReadTheClockOncePerStep) {
  const std::atomic<int> signal = 0;
  Hooks hooks = MakeStopHooks({.stop_if_no_decrease = "loss"}, false);
  hooks.push_back(SignalStopHook(signal));
  hooks.push_back(std::make_shared<CheckpointSaverHook>([](int64_t) {}, Period{.every_secs = 600}));
  hooks.push_back(std::make_shared<StepCounterHook>([](int64_t, double) {}, 100));
  hooks.push_back(std::make_shared<SummarySaverHook>([](int64_t) {}, 100));
  Session session(hooks, MakeSessionOptions());
  time.read_count = 0;
  for (int i = 0; i < 500; ++i) RunStep(session);
  EXPECT_EQ(time.read_count, 500);
}

TEST(SecondOrStepTimer, RequiresExactlyOneUnit) {
  EXPECT_THAT([] { SecondOrStepTimer(Period{}).Reset(); }, ThrowsInputError("neither"));
  EXPECT_THAT([] { SecondOrStepTimer(Period{1, 1}).Reset(); }, ThrowsInputError("both"));
  EXPECT_THAT([] { SecondOrStepTimer(Period{-1}).Reset(); }, ThrowsInputError("0 or more"));
}

TEST(RunConfig, ReturnsANewCopyOfTheDeviceFn) {
  const TfConfig tf_config = TfConfig::Parse(
      R"({"cluster": {"chief": ["c"], "ps": ["p", "q"]}, "task": {"type": "chief", "index": 0}})");
  const Operation variable{.type = "VarHandleOp"};
  const RunConfig config({}, tf_config);
  const RunConfig custom_config =
      config.Replace({.device_fn = ReplicaDeviceSetter({.ps_tasks = 3})});
  for (int run = 0; run < 2; ++run) {
    const DeviceFn device_fn = custom_config.device_fn();
    EXPECT_EQ(device_fn(variable), "/job:ps/task:0");
    EXPECT_EQ(device_fn(variable), "/job:ps/task:1");
  }
  EXPECT_EQ(custom_config.device_fn()({.type = "MatMul"}), "/job:worker");
  EXPECT_FALSE(config.device_fn());
  EXPECT_THAT([&] { GreedyLoadBalancingStrategy(2)(variable); }, ThrowsInputError("is unknown"));
}

TEST(AssignDevice, CanonicalizesTheRequestedDeviceAndTheDeviceFnResult) {
  EXPECT_EQ(AssignDevice(nullptr, {.device = "/gpu:0"}), "/device:GPU:0");
  EXPECT_EQ(AssignDevice(nullptr, {.device = "/cpu:0"}), "/device:CPU:0");
  std::string requested_device;
  const DeviceFn device_fn = [&](const Operation& op) {
    requested_device = op.device;
    return "/cpu:0";
  };
  EXPECT_EQ(AssignDevice(device_fn, {.device = "/gpu:0"}), "/device:CPU:0");
  EXPECT_EQ(requested_device, "/device:GPU:0");
}

TEST(RunConfig, RejectsUnsupportedUrisButAcceptsPathsWithColons) {
  EXPECT_THAT([&] { return RunConfig({.model_dir = "hdfs://host:9000/m"}, {}); },
              ThrowsInputError("the scheme 'hdfs'"));
  EXPECT_THAT([] { return GetEvalDirectory({.eval_dir = "oss://"}, "m"); },
              ThrowsInputError("--eval-dir has no valid bucket name"));
  EXPECT_FALSE(IsUri("runs/12://b"));
  EXPECT_FALSE(IsUri("a:b/c"));
  EXPECT_FALSE(IsUri("c:/b"));
}

TEST(Uri, IsNormalized) {
  for (const char* uri : {"s3://b/x/y", "S3://b//x/./z/../y/", "s3:/b/x/y"}) {
    const auto [scheme, bucket, key] = ParseUri(uri);
    EXPECT_THAT((std::array{scheme, bucket, key}), ElementsAre("s3", "b", "x/y")) << uri;
  }
  EXPECT_EQ(ParseUri("gs://b").key, "");
  EXPECT_EQ(ParseUri("gs://b/../other").bucket, "b");
}

TEST(RunConfig, IsBuiltFromOptions) {
  EXPECT_EQ(MakeRunConfig({}, "m").save_checkpoints_secs(), 600);
  const RunConfig config =
      MakeRunConfig({.save_checkpoints_steps = 7, .log_step_count_steps = 0}, "m");
  EXPECT_EQ(config.checkpoint_period().value_or(Period{}).every_steps, 7);
  EXPECT_FALSE(config.log_step_count_steps());
  EXPECT_FALSE(config.Replace({.save_checkpoints_secs = 0}).checkpoint_period());
  EXPECT_THAT([] { return MakeRunConfig({1, 1}, "m"); },
              ThrowsInputError("--save-checkpoints-secs"));
  EXPECT_EQ(GetEvalDirectory({.eval_name = "val"}, "m"), "m/eval_val");
  EXPECT_THAT([] { return GetEvalDirectory({.eval_name = "/../x"}, "m"); },
              ThrowsInputError("slash"));
}

RC_GTEST_PROP(TfConfig, TheExampleInAnErrorIsValid, ()) {
  const auto name = rc::gen::element<std::string>("chief", "master", "worker", "ps", "evaluator",
                                                  "Chief", "workers", "aux", "");
  const Json values = Json::parse(R"([[], ["a"], ["a", "b"], [7], {"3": "c"}, {"x": "d"}, "e", null,
                                      0, 1, -1, 2.5, "1", 99999999999, {"2147483647": "f"}])");
  const auto sample_value = [&] { return values[*rc::gen::inRange<size_t>(0, values.size())]; };
  Json config = {{"task", {{"type", *name}, {"index", sample_value()}}}};
  for (int job_count = *rc::gen::inRange(0, 5); job_count > 0; --job_count)
    config["cluster"][*name] = sample_value();
  try {
    std::ignore = TfConfig::Parse(config.dump());
  } catch (const ConfigError& error) {
    const std::string message = error.what();
    RC_ASSERT(TfConfig::Parse(message.substr(message.rfind("value: ") + 7)).task_id >= 0);
  }
}

TEST(TfConfig, ErrorListsTheKeysOfAMisspelledValue) {
  EXPECT_THAT(
      [] { return TfConfig::Parse(R"({"Cluster": {"chief": ["a"]}, "task": {"type": "chief"}})"); },
      testing::ThrowsMessage<ConfigError>(AllOf(HasSubstr("the keys found are 'Cluster', 'task'"),
                                                HasSubstr("Example of a valid value: "))));
}

}  // namespace
}  // namespace adagrow
