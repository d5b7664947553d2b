// Tests checkpoint retention, and the evaluations and exports that follow a checkpoint.
#include "adagrow/runtime_options.h"
#include "events/eval_metrics_reader.h"
#include "runtime/checkpoint_list.h"
#include "runtime/evaluation_listener.h"
#include "runtime/runtime_factories.h"
#include "runtime/standard_hooks.h"
#include "support/files.h"
#include "tests/unit/runtime_helpers.h"

namespace adagrow {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

struct CheckpointTest : RuntimeTest {
  CheckpointList OpenList(const RunConfigFields& fields = {.keep_checkpoint_max = 3},
                          size_t keep_best_count = 0) {
    return {model_dir, RunConfig(fields, {}), keep_best_count, time};
  }

  void SaveCheckpoint(CheckpointList& list, int64_t step) const {
    WriteTextFile(GetCheckpointPath(model_dir, step), "{}");
    list.Add(step);
  }

  /// Resumes from the newest checkpoint and trains to `max_steps`, saving every 3 steps.
  void RunTraining(int64_t max_steps, const CheckpointSaverListeners& listeners = {},
                   Hooks hooks = {}) {
    CheckpointList list = OpenList();
    hooks.insert(hooks.begin(), std::make_shared<CheckpointSaverHook>(
                                    [&](int64_t step) { SaveCheckpoint(list, step); },
                                    Period{.every_steps = 3}, listeners));
    Session session(hooks,
                    MakeSessionOptions(list.GetSteps().empty() ? 0 : list.GetSteps().front()));
    RunSession(session, max_steps);
  }

  /// Returns a listener whose loss is `losses[step]`, or the step if that is absent. Each export is
  /// a file that contains the step.
  std::shared_ptr<EvaluationListener> MakeListener(
      EvaluationSchedule schedule = {.throttle_secs = 0}, Exporters exporters = {}) {
    return std::make_shared<EvaluationListener>(
        [this](int64_t step) {
          evaluated_steps.push_back(step);
          const double loss = losses.contains(step) ? losses[step] : static_cast<double>(step);
          return Metrics{{"loss", loss}, {"auc", loss / 100}};
        },
        [this](const fs::path& directory) {
          EXPECT_TRUE(fs::is_empty(directory));
          WriteTextFile(directory / "model", std::to_string(evaluated_steps.back()));
        },
        std::move(exporters), schedule);
  }

  [[nodiscard]] std::vector<int> ReadExportedSteps(const std::string& name) const {
    std::vector<int> steps;
    for (const fs::path& directory : ListDirectory(model_dir / "export" / name)) {
      steps.push_back(std::stoi(ReadFile(directory / "model")));
    }
    return steps;
  }

  std::map<int64_t, double> losses;
  std::vector<int64_t> evaluated_steps;
};

TEST_F(CheckpointTest, SavesPeriodicallyAndKeepsTheNewest) {
  RunTraining(10);
  EXPECT_THAT(OpenList().GetSteps(), ElementsAre(10, 9, 6));
  EXPECT_EQ(ReadFile(model_dir / "checkpoint"),
            "model_checkpoint_path: \"model.ckpt-10\"\n"
            "all_model_checkpoint_paths: \"model.ckpt-6\"\n"
            "all_model_checkpoint_paths: \"model.ckpt-9\"\n"
            "all_model_checkpoint_paths: \"model.ckpt-10\"\n");
  RunTraining(15);
  EXPECT_THAT(OpenList().GetSteps(), ElementsAre(15, 13, 10));
  EXPECT_EQ(ListDirectory(model_dir).size(), 4);
}

TEST_F(CheckpointTest, UnlimitedRetentionListsEveryCheckpoint) {
  CheckpointList list = OpenList({.keep_checkpoint_max = 0});
  for (int64_t step = 0; step < 8; ++step) SaveCheckpoint(list, step);
  EXPECT_EQ(std::ranges::count(ReadFile(model_dir / "checkpoint"), '\n'), 9);
}

TEST_F(CheckpointTest, HourlyArchivesStayUnlistedAcrossRestarts) {
  const RunConfigFields fields{.keep_checkpoint_max = 1, .keep_checkpoint_every_n_hours = 1};
  CheckpointList list = OpenList(fields);
  for (int64_t minutes = 0; minutes <= 175; minutes += 25) {
    time.seconds = 60.0 * static_cast<double>(minutes);
    SaveCheckpoint(list, minutes);
  }
  list = OpenList(fields);
  SaveCheckpoint(list, 200);
  EXPECT_THAT(OpenList().GetSteps(), ElementsAre(200, 125, 75));
  EXPECT_THAT(ReadFile(model_dir / "checkpoint"), Not(HasSubstr("paths: \"model.ckpt-75")));
}

TEST_F(CheckpointTest, CorruptListFileLosesNoCheckpoint) {
  CheckpointList list = OpenList({.keep_checkpoint_max = 0});
  for (int64_t step = 1; step <= 5; ++step) SaveCheckpoint(list, step);
  WriteTextFile(model_dir / "model.ckpt-007.json", "");
  WriteTextFile(model_dir / "checkpoint",
                "all_model_checkpoint_paths: \"../model.ckpt-9\"\n\xff\"");
  list = OpenList();
  EXPECT_THAT(list.GetSteps(), ElementsAre(5, 4, 3, 2, 1));
  SaveCheckpoint(list, 6);
  EXPECT_THAT(OpenList().GetSteps(), ElementsAre(6, 5, 4, 2, 1));
  list.DeleteAfter(4);
  EXPECT_THAT(OpenList().GetSteps(), ElementsAre(4, 2, 1));
  list.Clear();
  EXPECT_THAT(ListDirectory(model_dir), ElementsAre(model_dir / "model.ckpt-007.json"));
}

TEST_F(CheckpointTest, RecoversUnlistedCheckpointsAfterACrash) {
  RunTraining(10);
  for (const int64_t step : {3, 12}) WriteTextFile(GetCheckpointPath(model_dir, step), "{}");
  RunTraining(12);
  EXPECT_THAT(OpenList().GetSteps(), ElementsAre(12, 10, 9));
}

RC_GTEST_FIXTURE_PROP(CheckpointTest, RetainsNewestAndBestAcrossRestarts,
                      (const std::vector<std::pair<int8_t, bool>>& saves)) {
  const auto keep_newest_count = *rc::gen::inRange<size_t>(1, 4);
  const auto keep_best_count = *rc::gen::inRange<size_t>(0, 3);
  const RunConfigFields fields{.keep_checkpoint_max = keep_newest_count};
  CheckpointList list = OpenList(fields, keep_best_count);
  std::set<std::pair<int, int64_t>> ranked;
  const int64_t save_count = std::min<int64_t>(std::ssize(saves), 8);
  for (int64_t step = 0; step < save_count; ++step) {
    const auto [score, should_restart] = saves[static_cast<size_t>(step)];
    SaveCheckpoint(list, step);
    list.SetScore(step, score / 3.0);
    ranked.emplace(score, step);
    if (should_restart) list = OpenList(fields, keep_best_count);
  }
  std::set<int64_t, std::greater<>> expected;
  for (int64_t step = save_count - 1; step >= 0 && expected.size() < keep_newest_count; --step)
    expected.insert(step);
  for (size_t rank = 0; const auto& [score, step] : ranked) {
    if (rank++ < keep_best_count) expected.insert(step);
  }
  RC_ASSERT(OpenList().GetSteps() == std::vector(expected.begin(), expected.end()));
}

TEST_F(CheckpointTest, ZeroThrottleEvaluatesEveryCheckpointAfterStepZero) {
  const auto listener = MakeListener();
  RunTraining(10, {listener});
  EXPECT_THAT(evaluated_steps, ElementsAre(3, 6, 9, 10));
  EXPECT_EQ(listener->metrics(), (Metrics{{"auc", 0.1}, {"global_step", 10}, {"loss", 10}}));
  EXPECT_THAT(GetMetricNames(ReadEvalMetrics(model_dir / "eval")), ElementsAre("auc", "loss"));
}

TEST_F(CheckpointTest, ThrottleStillEvaluatesFirstLastAndRerun) {
  RunTraining(10, {MakeListener({})});
  EXPECT_THAT(evaluated_steps, ElementsAre(3, 10));
  const auto rerun_listener = MakeListener({});
  RunTraining(10, {rerun_listener});
  EXPECT_EQ(rerun_listener->metrics().at("global_step"), 10);
}

TEST_F(CheckpointTest, StepPeriodSurvivesRestartsAndRunsMissedEvaluations) {
  const EvaluationSchedule schedule{.period = Period{.every_steps = 4}};
  RunTraining(6, {MakeListener(schedule)});
  RunTraining(8);  // Simulates a crash between checkpoint 8 and its evaluation.
  RunTraining(13, {MakeListener(schedule)});
  EXPECT_THAT(evaluated_steps, ElementsAre(4, 6, 8, 12, 13));
  EXPECT_EQ(MakeListener(schedule)->GetEvaluationInfo(Period{.every_steps = 3}).every_steps, 4);
}

TEST_F(CheckpointTest, TimePeriodRequestsACheckpointForEachEvaluation) {
  RunTraining(11, {MakeListener({.period = Period{.every_secs = 5}})});
  EXPECT_THAT(evaluated_steps, ElementsAre(5, 10, 11));
}

TEST_F(CheckpointTest, RollbackDiscardsLaterEvaluations) {
  RunTraining(10, {MakeListener()});
  OpenList().DeleteAfter(6);
  RunTraining(8, {MakeListener()});
  const EvalHistory history = ReadEvalMetrics(model_dir / "eval");
  EXPECT_THAT(history, ElementsAre(testing::Key(3), testing::Key(6), testing::Key(8)));
}

TEST_F(CheckpointTest, ExportersRetainIndependentlyAndFinalExportsOnEarlyStop) {
  losses = {{3, NAN}, {6, 5}, {9, 4}, {12, 4}, {15, 7}};
  using enum ExporterKind;
  const auto listener = MakeListener(
      {.throttle_secs = 0},
      MakeExporters({.exporters = {kLatest, kBest, kFinal}, .exports_to_keep = 3}, {}));
  RunTraining(100, {listener}, {StopIfNoDecreaseHook("loss", 6)});
  EXPECT_THAT(ReadExportedSteps("latest"), ElementsAre(9, 12, 15));
  EXPECT_THAT(ReadExportedSteps("best_exporter"), ElementsAre(6, 9));
  EXPECT_THAT(ReadExportedSteps("final"), ElementsAre(15));
  EXPECT_EQ(listener->exports().at("final"), model_dir / "export/final/1800000015");
}

TEST_F(CheckpointTest, BestExporterRestoresItsBestMetricAfterRestart) {
  const auto train_until = [&](int64_t steps) {
    RunTraining(steps, {MakeListener({.throttle_secs = 0},
                                     MakeExporters({.exporters = {ExporterKind::kBest}},
                                                   {.best_exporter_metric = "auc"}))});
  };
  losses = {{3, 50}, {12, 60}};
  train_until(6);
  train_until(9);
  train_until(12);
  EXPECT_THAT(ReadExportedSteps("best_exporter"), ElementsAre(3, 12));
}

TEST_F(CheckpointTest, ExportTimestampsAreUniqueAndOtherDirectoriesAreKept) {
  const fs::path export_directory = model_dir / "export" / "latest";
  fs::create_directories(export_directory / "123");
  const RunContext run(MakeSessionOptions());
  LatestExporter exporter("latest", 2);
  const auto failing_export = [](const fs::path& directory) {
    WriteTextFile(directory / "half", "");
    throw std::runtime_error("full");
  };
  EXPECT_THROW(exporter.AfterEvaluation(run, {}, failing_export), std::runtime_error);
  for (int i = 0; i < 4; ++i) {
    exporter.AfterEvaluation(run, {}, [](const fs::path& path) { EXPECT_TRUE(is_empty(path)); });
  }
  EXPECT_THAT(ListDirectory(export_directory),
              ElementsAre(export_directory / "123", export_directory / "1800000002",
                          export_directory / "1800000003"));
}

TEST_F(CheckpointTest, RejectsInvalidExporters) {
  const auto exporter = std::make_shared<FinalExporter>();
  EXPECT_THAT([&] { return MakeListener({}, {exporter, exporter}); },
              ThrowsInputError("two exporters"));
  EXPECT_THAT([] { return FinalExporter("../x").name(); },
              ThrowsInputError("exporter name '../x' is invalid"));
  EXPECT_THAT([] { return LatestExporter("a", 0).name(); }, ThrowsInputError("1 or more"));
  RunTraining(
      3, {MakeListener({}, {std::make_shared<BestExporter>(BestExporterOptions{.metric = "f1"})})});
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("no metric 'f1'. Available metrics: 'auc'")));
}

}  // namespace
}  // namespace adagrow
