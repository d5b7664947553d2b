// Tests the Estimator features that only the C++ API exposes, in complete training runs.
#include "adagrow/estimator.h"
#include "tests/unit/runtime_helpers.h"

namespace adagrow {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::Key;
using testing::Pair;
using testing::StartsWith;

Table MakeRentTable() {
  std::vector<double> area;
  std::vector<double> rent;
  Column district("district");
  for (int i = 0; i < 200; ++i) {
    area.push_back(30.1 + (i * 37 % 100));
    district.Append(i % 3 == 0 ? "centre" : "suburb");
    rent.push_back(area.back() * (i % 3 == 0 ? 20 : 12));
  }
  return Table({{"area", area}, district, {"rent", rent}});
}

TrainOptions MakeStepwiseOptions() {
  return {.label = "rent",
          .adanet = {.search_space = SearchSpace::kSimpleDnn, .max_iteration_steps = 20},
          .max_iterations = 2};
}

TrainOptions MakeAutomaticOptions() {
  return {.label = "rent",
          .preset = Preset::kFast,
          .folds = 2,
          .network = {.epochs = 3},
          .patience = {.search = 9},
          .max_iterations = 2};
}

struct ClockAdvancingHook final : Hook {
  explicit ClockAdvancingHook(FakeTimeSource& time_source) : time(time_source) {}
  void BeforeRun(RunContext& /*run*/) override { time.seconds += 100; }
  FakeTimeSource& time;
};

struct SaveRecorder final : CheckpointSaverListener {
  bool AfterSave(RunContext& run) override {
    steps.push_back(run.global_step());
    return false;
  }
  std::vector<int64_t> steps;
};

struct StepRecorder final : Hook {
  void AfterRun(RunContext& run) override { steps.push_back(run.global_step()); }
  std::vector<int64_t> steps;
};

using StepwiseEstimatorTest = RuntimeTest;
struct EstimatorModeTest : RuntimeTest, testing::WithParamInterface<bool> {
  TrainOptions options = GetParam() ? MakeStepwiseOptions() : MakeAutomaticOptions();
};
INSTANTIATE_TEST_SUITE_P(IsStepwise, EstimatorModeTest, testing::Bool());

TEST_P(EstimatorModeTest, PredicateStopsTrainingAndReportNamesTheHook) {
  int call_count = 0;
  const auto hook =
      MakeEarlyStoppingHook([&] { return ++call_count == 3; }, {.run_every_steps = 1});
  Estimator(model_dir, options).Train(MakeRentTable(), {.hooks = {hook}});
  const ModelReport report = InspectModel(model_dir);
  EXPECT_THAT(report.stop_reason, StartsWith("make_early_stopping_hook"));
  EXPECT_EQ(report.global_step, 3);
}

TEST_P(EstimatorModeTest, ReturnedLoadedAndExportedModelsPredictIdentically) {
  const Estimator estimator(model_dir, options);
  for (const std::optional<int64_t> steps : {std::optional<int64_t>(3), std::optional<int64_t>()}) {
    const Model returned = estimator.Train(MakeRentTable(), {.steps = steps}).model;
    for (const fs::path& path : {model_dir, estimator.ExportSavedModel(root / "exports")}) {
      const Model loaded = Model::Load(path);
      EXPECT_EQ(ToCsv(loaded.Predict(MakeRentTable())), ToCsv(returned.Predict(MakeRentTable())));
      EXPECT_EQ(loaded.Evaluate(MakeRentTable()).metrics,
                returned.Evaluate(MakeRentTable()).metrics);
      EXPECT_EQ(ToJson(loaded.Report()), ToJson(returned.Report()));
    }
  }
}

TEST_P(EstimatorModeTest, CallsDeviceFnOncePerVariable) {
  std::vector<std::string> variable_names;
  const DeviceFn device_fn = [&](const Operation& op) {
    variable_names.push_back(op.name);
    return "/job:localhost/cpu:0";
  };
  const Estimator estimator(model_dir, options, {.config = RunConfig({.device_fn = device_fn})});
  const ModelReport report = estimator.Train(MakeRentTable()).model.Report();
  EXPECT_EQ(variable_names.front(), "global_step");
  EXPECT_EQ(std::set(variable_names.begin(), variable_names.end()).size(), variable_names.size());
  EXPECT_THAT(variable_names,
              Contains(AllOf(StartsWith("t1_"), testing::EndsWith("/logits/kernel"))));
  EXPECT_THAT(variable_names,
              Contains(StartsWith(report.iterations[1].candidates[1].name + "/mixture/")));
  variable_names.clear();
  std::ignore = estimator.Evaluate(MakeRentTable());
  std::ignore = estimator.Predict(MakeRentTable());
  EXPECT_TRUE(variable_names.empty());
}

TEST_F(StepwiseEstimatorTest, RejectsUnavailableDevices) {
  const auto train_with = [&](const DeviceFn& device_fn) {
    return [=, this] {
      Estimator(model_dir, MakeStepwiseOptions(), {.config = RunConfig({.device_fn = device_fn})})
          .Train(MakeRentTable());
    };
  };
  EXPECT_THAT(train_with(ReplicaDeviceSetter({.ps_tasks = 2})),
              ThrowsInputError("'global_step' on /job:ps"));
  EXPECT_THAT(
      train_with([](const Operation& op) { return op.name.ends_with("bias") ? "/gpu:0" : ""; }),
      ThrowsInputError("bias' on /device:GPU:0"));
  EXPECT_FALSE(fs::exists(model_dir / "checkpoint"));
}

TEST_F(StepwiseEstimatorTest, InjectedClockControlsCheckpointsEvaluationsAndDeadlines) {
  const auto saves = std::make_shared<SaveRecorder>();
  const auto evaluations = std::make_shared<StepRecorder>();
  const TrainResult result =
      Estimator(model_dir, MakeStepwiseOptions(), {.time = &time})
          .TrainAndEvaluate(MakeRentTable(),
                            {.hooks = {std::make_shared<ClockAdvancingHook>(time),
                                       DeadlineStopHook(1'800'003'450)},
                             .saving_listeners = {saves}},
                            {.input = MakeRentTable(),
                             .name = "val",
                             .hooks = {evaluations},
                             .exporters = {std::make_shared<FinalExporter>()}});
  EXPECT_THAT(saves->steps, ElementsAre(0, 6, 12, 18, 20, 26, 32, 35));
  EXPECT_THAT(evaluations->steps, ElementsAre(6, 12, 18, 26, 32, 35));
  EXPECT_EQ(ReadEvalMetrics(model_dir / "eval_val").size(), 6);
  EXPECT_EQ(result.exports.at("final"), model_dir / "export/final/1800003500");
  EXPECT_THAT(result.metrics, AllOf(Contains(Pair("global_step", 35)), Contains(Key("loss"))));
}

TEST_F(StepwiseEstimatorTest, RerunAtMaxStepsReturnsMetricsAndAnyCheckpointCanBeEvaluated) {
  const Estimator estimator(model_dir, MakeStepwiseOptions(),
                            {.config = RunConfig({.save_checkpoints_steps = 3})});
  EXPECT_THAT([&] { return estimator.Evaluate(MakeRentTable()); },
              ThrowsInputError("holds no model"));
  EXPECT_THAT([&] { return estimator.Predict(MakeRentTable()); },
              ThrowsInputError("holds no model"));
  const auto run = [&] {
    return estimator
        .TrainAndEvaluate(MakeRentTable(), {.max_steps = 10}, {.input = MakeRentTable()})
        .metrics;
  };
  const Metrics metrics = run();
  const EvalHistory history = ReadEvalMetrics(model_dir / "eval");
  EXPECT_THAT(history, ElementsAre(Key(3), Key(10)));
  EXPECT_EQ(run(), metrics);
  EXPECT_EQ(estimator.Evaluate(MakeRentTable()), metrics);

  const Metrics early = estimator.Evaluate(
      MakeRentTable(), {.checkpoint_path = model_dir / "model.ckpt-3", .name = "x"});
  EXPECT_FLOAT_EQ(static_cast<float>(early.at("loss")),
                  static_cast<float>(history.at(3).at("loss")));
  EXPECT_THAT(ReadEvalMetrics(model_dir / "eval_x"), ElementsAre(Key(3)));
  EXPECT_THAT(estimator.Predict(MakeRentTable(), {.predict_keys = {"predictions", "other"}}),
              Each(Key("predictions")));
}

TEST_F(StepwiseEstimatorTest, RejectsConflictsBetweenOptionsAndRunConfig) {
  const auto construct_with = [&](const RunConfigFields& fields, const RunOptions& run,
                                  uint64_t seed = 0) {
    return [=, this] {
      TrainOptions options = MakeStepwiseOptions();
      options.run = run;
      options.seed = seed;
      return Estimator(model_dir, options, {.config = RunConfig(fields)}).config().model_dir();
    };
  };
  EXPECT_THAT(construct_with({}, {.keep_checkpoint_max = 2}),
              ThrowsInputError("run.keep_checkpoint_max conflicts"));
  EXPECT_THAT(construct_with({.tf_random_seed = 1}, {}, 2),
              ThrowsInputError("tf_random_seed is 1"));
  EXPECT_THAT(construct_with({.model_dir = "other"}, {}),
              ThrowsInputError("the RunConfig's model_dir is other; set only one of them"));
  EXPECT_EQ(construct_with({}, {.keep_best_checkpoints = 2})(), model_dir);
}

TEST_F(StepwiseEstimatorTest, RejectsGeneratorThatStopsBeforeTheFirstIteration) {
  struct EmptyGenerator final : Generator {
    [[nodiscard]] Builders GenerateCandidates(const GeneratorContext& /*context*/) const override {
      return {};
    }
    [[nodiscard]] std::string GetStopReason(const GeneratorContext& /*context*/) const override {
      return "nothing suits";
    }
  };
  const Estimator estimator(
      model_dir, {.label = "rent"},
      {.search = {.subnetwork_generator = std::make_shared<EmptyGenerator>()}});
  EXPECT_THAT([&] { estimator.Train(MakeRentTable()); },
              ThrowsInputError("first iteration: nothing suits"));
}

}  // namespace
}  // namespace adagrow
