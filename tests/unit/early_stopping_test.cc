#include <csignal>

#include "adagrow/options.h"
#include "events/event_files.h"
#include "runtime/runtime_factories.h"
#include "tests/unit/runtime_helpers.h"

namespace adagrow {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

struct EarlyStoppingTest : RuntimeTest {
  /// Trains with an evaluation every 10 steps. Returns the last step and the stop reason.
  std::string RunWithEvaluations(const Hooks& hooks, const std::vector<Metrics>& evaluations,
                                 int64_t start_step = 0) {
    Session session(hooks, MakeSessionOptions(start_step));
    EventWriter writer(model_dir / "eval", time);
    for (int64_t step = start_step; const Metrics& metrics : evaluations) {
      if (session.should_stop()) break;
      writer.AddScalars(step += 10, metrics);
      writer.Flush();
      session.context().NotifyEvaluation();
      session.AfterRun(step, 1);
    }
    return std::to_string(session.context().global_step()) + " " + session.stop_reason();
  }

  std::string RunWithEmptyHistory(const StopOptions& options,
                                  const std::vector<Metrics>& evaluations,
                                  bool has_few_steps = false) {
    RemoveEventFiles(model_dir);
    return RunWithEvaluations(MakeStopHooks(options, has_few_steps), evaluations);
  }

  static std::vector<Metrics> MakeLossHistory(std::initializer_list<double> losses) {
    std::vector<Metrics> evaluations;
    for (const double loss : losses) evaluations.push_back({{"loss", loss}, {"auc", 1 - loss}});
    return evaluations;
  }
};

TEST_F(EarlyStoppingTest, CallsPredicateAfterFirstStepAndThenPeriodically) {
  std::vector<double> call_times;
  const auto predicate = [&] {
    call_times.push_back(time.seconds);
    return call_times.size() == 3;
  };
  Session session({MakeEarlyStoppingHook(predicate, {.run_every_steps = 4})}, MakeSessionOptions());
  EXPECT_EQ(RunSession(session), 9);
  EXPECT_THAT(call_times, ElementsAre(1, 5, 9));
  EXPECT_THAT(session.stop_reason(), StartsWith("make_early_stopping_hook: "));
  EXPECT_THAT([&] { return MakeEarlyStoppingHook(predicate, {1, 1}); },
              ThrowsInputError("run_every_secs=1 and run_every_steps=1 are mutually exclusive"));
  EXPECT_THAT([] { return MakeEarlyStoppingHook(nullptr); }, ThrowsInputError("null"));
}

TEST_F(EarlyStoppingTest, WorkersPollTheStopFlagThatTheChiefResets) {
  StopFlag flag;
  flag.Set(true);
  SessionOptions options = MakeSessionOptions();
  options.stop_flag = &flag;
  Session chief({MakeEarlyStoppingHook([] { return true; })}, options);
  options.is_chief = false;
  Session worker({MakeEarlyStoppingHook([] { return true; })}, options);
  RunStep(worker);
  EXPECT_FALSE(worker.should_stop());
  RunStep(chief);
  RunStep(worker);
  EXPECT_THAT(worker.stop_reason(), HasSubstr("the chief"));
  const std::vector<std::string> names = {"STOP", "signal_early_stopping/STOP:0"};
  EXPECT_EQ(FindEarlyStopVar(names), 1);
  EXPECT_FALSE(FindEarlyStopVar(std::span(names).first(1)));
}

TEST_F(EarlyStoppingTest, StopFileDeadlineAndSignalInterruptAStep) {
  std::atomic<int> signal = 0;
  Session file_session(MakeStopHooks({}, true), MakeSessionOptions());
  Session step_period_session({OssStopHook({.run_every_steps = 100})}, MakeSessionOptions());
  Session deadline_session({DeadlineStopHook(1'800'000'000)}, MakeSessionOptions());
  Session signal_session({SignalStopHook(signal)}, MakeSessionOptions());
  const auto poll = [&](double seconds) {
    time.seconds = seconds;
    int stopped_count = 0;
    for (Session* session :
         {&file_session, &step_period_session, &deadline_session, &signal_session}) {
      session->Poll();
      stopped_count += session->should_stop() ? 1 : 0;
    }
    return stopped_count;
  };
  EXPECT_EQ(poll(0), 0);
  WriteTextFile(model_dir / kOssStopSignal, "");
  EXPECT_EQ(poll(0.9), 0);
  signal = SIGTERM;
  EXPECT_EQ(poll(1), 4);
  EXPECT_THAT(file_session.stop_reason(), HasSubstr((model_dir / "OSS_STOP_SIGNAL").string()));
  EXPECT_THAT(deadline_session.stop_reason(), HasSubstr("2027-01-15 08:00:00 UTC"));
  EXPECT_THAT(signal_session.stop_reason(), HasSubstr("SIGTERM"));
}

TEST_F(EarlyStoppingTest, ExpiredDeadlineStopsAfterOneStep) {
  Session session({DeadlineStopHook(5)}, MakeSessionOptions());
  EXPECT_EQ(RunSession(session), 1);
  EXPECT_THAT([] { return ParseTime("20230229 00:00:00"); },
              ThrowsInputError("'20230229 00:00:00' is not a valid time"));
  EXPECT_THAT([] { return ParseTime(NAN); }, ThrowsInputError("nan is not a valid Unix time"));
}

TEST_F(EarlyStoppingTest, EachRuleTriggersAtTheEvaluationStep) {
  const auto losses = MakeLossHistory({0.5, 0.25, 0.24, 0.23, 0.3, 0.3, 0.3});
  const auto expect_stop = [&](const StopOptions& options, const std::string& expected_prefix,
                               bool has_few_steps = false) {
    EXPECT_THAT(RunWithEmptyHistory(options, losses, has_few_steps), StartsWith(expected_prefix));
  };
  expect_stop({.stop_if_higher = "auc", .higher_threshold = 0.7}, "20 stop_if_higher_hook");
  expect_stop({.stop_if_lower = "loss", .lower_threshold = 0.3, .min_steps = 30},
              "30 stop_if_lower_hook");
  expect_stop({.stop_if_no_increase = "auc", .max_steps_without_increase = 10},
              "50 stop_if_no_increase");
  expect_stop({.stop_if_no_decrease = "loss"}, "60 stop_if_no_decrease_hook", true);
  expect_stop({.stop_if_no_decrease = "loss", .min_delta = 0.05}, "40 stop_if_no_decrease_hook",
              true);
  expect_stop({.stop_if_no_decrease = "loss", .min_delta = 0.015}, "60 stop_if_no_decrease_hook",
              true);
  expect_stop({.enable_early_stop = true, .max_check_steps = 10},
              "50 stop_if_no_increase_hook: 'auc'");
  expect_stop({.enable_early_stop = true, .best_exporter_metric = "loss"}, "60 stop_if_no_decrease",
              true);
  expect_stop({.enable_early_stop = true,
               .early_stop_func = "targets_met",
               .early_stop_params = R"({"higher": {"auc": 0.6}, "lower": {"loss": 0.245}})"},
              "30 custom_early_stop_hook: 'targets_met'");
  EXPECT_EQ(RunWithEmptyHistory({.stop_if_no_decrease = "loss"}, losses), "70 ");
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(EarlyStoppingTest, CustomFunctionReceivesParametersAndEmptyHistory) {
  const StopFunctions registry = {
      {"empty", [](const EvalHistory& history, const std::string& parameters) {
         return history.empty() && parameters == "{not json";
       }}};
  Session session({CustomEarlyStopHook(registry, "empty", "{not json")}, MakeSessionOptions());
  EXPECT_EQ(RunSession(session), 1);
  EXPECT_THAT([&] { return CustomEarlyStopHook(registry, "full"); }, ThrowsInputError("['empty']"));
}

TEST_F(EarlyStoppingTest, UsesAndReportsOldHistoryUpToTheRestoredStep) {
  const Hooks hooks = {StopIfLowerHook("loss", 0.2)};
  EXPECT_THAT(RunWithEvaluations(hooks, MakeLossHistory({0.5, 0.4, 0.1})),
              AllOf(StartsWith("30 stop_if_lower"), Not(HasSubstr("old history"))));
  EXPECT_THAT(RunWithEvaluations(hooks, MakeLossHistory({0.5}), 30),
              AllOf(StartsWith("30 "), HasSubstr("old history")));
  EXPECT_EQ(RunWithEvaluations(hooks, MakeLossHistory({0.5, 0.5}), 15), "35 ");
}

TEST_F(EarlyStoppingTest, RuleThatCannotTriggerWarnsOnceWithAvailableMetrics) {
  const auto collect_warnings = [&](EvaluationInfo evaluation_info, const std::string& metric) {
    SessionOptions options = MakeSessionOptions();
    options.evaluation = std::move(evaluation_info);
    const Session session({StopIfNoDecreaseHook(metric, 50)}, options);
    return std::exchange(warnings, {});
  };
  const std::vector<std::string> names = {"auc", "loss"};
  const auto is_one_warning_with = [](const char* text) {
    return ElementsAre(AllOf(HasSubstr(text), HasSubstr("Available metrics: 'auc', 'loss'")));
  };
  EXPECT_THAT(collect_warnings({.metric_names = names}, "loss"),
              is_one_warning_with("this run has no evaluations"));
  EXPECT_THAT(collect_warnings({.is_enabled = true, .metric_names = names}, "los"),
              is_one_warning_with("'los'"));
  EXPECT_THAT(
      collect_warnings({.is_enabled = true, .every_steps = 51, .metric_names = names}, "loss"),
      is_one_warning_with("51 steps apart"));
  EXPECT_THAT(collect_warnings({.is_enabled = true, .every_steps = 50}, "loss"), IsEmpty());
  EXPECT_EQ(RunWithEvaluations({StopIfHigherHook("acc", 0)}, MakeLossHistory({0.5, 0.4})), "20 ");
  EXPECT_THAT(std::exchange(warnings, {}), is_one_warning_with("'acc'"));
  RunWithEmptyHistory({.enable_early_stop = true,
                       .early_stop_func = "targets_met",
                       .early_stop_params = R"({"higher": {"auc": 0, "f1": 0}})"},
                      MakeLossHistory({0.5}));
  EXPECT_THAT(warnings, is_one_warning_with("'f1'"));
}

TEST(StopOptions, ErrorsNameTheConflictingOptions) {
  const auto expect_rejected = [](const StopOptions& options, const std::string& text) {
    EXPECT_THAT([&] { return MakeStopHooks(options, false); }, ThrowsInputError(text));
  };
  expect_rejected({.lower_threshold = 1}, "--lower-threshold requires --stop-if-lower");
  expect_rejected({.max_steps_without_increase = 1},
                  "--max-steps-without-increase requires --stop-if-no-increase");
  expect_rejected({.stop_if_higher = "auc", .higher_threshold = 1, .min_delta = 1},
                  "--min-delta requires --stop-if-no-increase or --stop-if-no-decrease");
  expect_rejected({.stop_if_no_decrease = "loss", .run_every_secs = 1, .run_every_steps = 1},
                  "--run-every-secs and --run-every-steps are mutually exclusive");
  expect_rejected({.stop_if_no_decrease = ""}, "name of a metric");
  expect_rejected({.early_stop_func = "targets_met"},
                  "--early-stop-func requires --enable-early-stop");
  expect_rejected({.enable_early_stop = true, .early_stop_func = "targets_met"},
                  "invalid parameters '' for targets_met; expected JSON such as");
  expect_rejected({.enable_oss_stop_signal = false}, "OSS_STOP_SIGNAL is always checked");
  EXPECT_THAT([] { return MakeExporters({.exports_to_keep = 2}, {}); },
              ThrowsInputError("--exporters"));
  EXPECT_THAT([] { return GetEvalPeriod({.eval_every_steps = 1, .eval_every_secs = 1}); },
              ThrowsInputError("--eval-every-steps and --eval-every-secs are mutually exclusive"));
}

TEST_F(EarlyStoppingTest, ReadsOptionsFromToml) {
  WriteTextFile(root / "run.toml", R"(
    run.keep_best_checkpoints = 2
    eval.exporters = ["best", "final"]
    [stop]
    lower_threshold = -1.5
    metric_bigger = false
    dead_line = 1652054399)");
  TrainOptions options;
  ReadConfig(root / "run.toml", options);
  EXPECT_EQ(options.run.keep_best_checkpoints, 2);
  EXPECT_THAT(options.eval.exporters, ElementsAre(ExporterKind::kBest, ExporterKind::kFinal));
  EXPECT_EQ(options.stop.lower_threshold, -1.5);
  EXPECT_EQ(options.stop.metric_bigger, false);
  EXPECT_EQ(options.stop.dead_line, "1652054399");
}

}  // namespace
}  // namespace adagrow
