#include "adagrow/events.h"

#include "events/eval_metrics_reader.h"
#include "events/event_files.h"
#include "support/files.h"
#include "tests/unit/runtime_helpers.h"

namespace adagrow {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

struct EventFileTest : RuntimeTest {
  /// Returns the contents of an event file with steps 1, 2 and 3, where the loss equals the step.
  std::string SerializeThreeLosses() {
    EventWriter writer(root / "source", time);
    for (const int64_t step : {1, 2, 3}) writer.AddScalars(step, {{"loss", step}});
    writer.Flush();
    return ReadFile(ListDirectory(root / "source").at(0));
  }

  fs::path file = model_dir / "events.out.tfevents.1.other";
};

TEST_F(EventFileTest, WriterLazilyCreatesAUniqueFile) {
  EventWriter(root / "unused", time).Flush();
  EXPECT_FALSE(fs::exists(root / "unused"));
  for (int i = 1; i <= 12; ++i) EventWriter(model_dir, time).AddScalars(0, {{"loss", i}});
  EXPECT_EQ(ListDirectory(model_dir).size(), 12);
  EXPECT_EQ(ReadEvalMetrics(model_dir), (EvalHistory{{0, {{"loss", 12}}}}));
}

TEST_F(EventFileTest, ReaderTailsAFileWrittenByteByByte) {
  EventFileReader reader(file);
  std::vector<int64_t> steps;
  for (const char byte : SerializeThreeLosses()) {
    std::ofstream(file, std::ios::app) << byte;
    reader.ReadNewEvents([&](const Event& event) { steps.push_back(event.step); });
    ASSERT_FALSE(reader.is_corrupt());
  }
  EXPECT_THAT(steps, ElementsAre(0, 1, 2, 3));
}

TEST_F(EventFileTest, CorruptByteKeepsEarlierRecordsAndWarnsOnce) {
  const std::string bytes = SerializeThreeLosses();
  size_t record_count = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    std::string corrupt_bytes = bytes;
    corrupt_bytes[i] = static_cast<char>(~corrupt_bytes[i]);
    WriteTextFile(file, corrupt_bytes);
    EvalMetricsReader reader(model_dir);
    warnings.clear();
    reader.Update(MakeSessionOptions().warn);
    const EvalHistory& history = reader.Update(MakeSessionOptions().warn);
    ASSERT_THAT(warnings, ElementsAre(HasSubstr("is corrupt at byte")));
    ASSERT_GE(history.size(), std::exchange(record_count, history.size()));
    for (const auto& [step, metrics] : history) ASSERT_EQ(metrics.at("loss"), step);
  }
  EXPECT_EQ(record_count, 2);
}

TEST_F(EventFileTest, ReaderResumesAtItsLastOffset) {
  const std::string bytes = SerializeThreeLosses();
  WriteTextFile(file, bytes);
  EvalMetricsReader reader(model_dir);
  reader.Update();
  WriteTextFile(file, std::string(bytes.size(), 'x') + bytes);
  EXPECT_EQ(reader.Update(MakeSessionOptions().warn).size(), 3);
  EXPECT_TRUE(warnings.empty());
}

TEST_F(EventFileTest, RestartDiscardsLaterStepsOfAllFiles) {
  WriteTextFile(file, SerializeThreeLosses());
  EventWriter writer(model_dir, time);
  writer.DiscardAfter(1);
  writer.AddScalars(3, {{"auc", 0.5}});
  writer.Flush();
  EXPECT_EQ(ReadEvalMetrics(model_dir), (EvalHistory{{1, {{"loss", 1}}}, {3, {{"auc", 0.5}}}}));
}

TEST_F(EventFileTest, RemovesOnlyEventFilesWrittenByAdagrow) {
  WriteTextFile(file, SerializeThreeLosses());
  WriteTextFile(model_dir / "notes.adagrow", "");
  fs::create_directory_symlink(root / "source", model_dir / "link");
  EventWriter(model_dir / "subnetwork" / "a", time).AddText(1, "note", "x");
  RemoveEventFiles(model_dir);
  EXPECT_TRUE(fs::is_empty(model_dir / "subnetwork" / "a"));
  EXPECT_EQ(ListDirectory(model_dir).size(), 4);
  EXPECT_FALSE(fs::is_empty(root / "source"));
}

TEST_F(EventFileTest, WriteFailureThrows) {
  WriteTextFile(root / "file", "");
  EventWriter writer(root / "file", time);
  EXPECT_THROW(writer.AddText(0, "note", "x"), std::system_error);
}

RC_GTEST_PROP(Histogram, CountsEachFiniteValueInItsBucket, (std::vector<double> values)) {
  const TemporaryDirectory root;
  const size_t finite_count =
      std::ranges::count_if(values, [](double x) { return std::isfinite(x); });
  values.insert(values.end(), {NAN, INFINITY});
  EventWriter(root / "events").AddHistogram(1, "h", values);
  Histogram histogram;
  EventFileReader(ListDirectory(root / "events").at(0)).ReadNewEvents([&](const Event& event) {
    if (event.step == 1) histogram = event.histograms.at("h");
  });
  RC_ASSERT(histogram.bucket.size() <= 30U);
  double cumulative_count = 0;
  for (size_t i = 0; i < histogram.bucket.size(); ++i) {
    cumulative_count += histogram.bucket[i];
    const auto is_within_limit = [&](double x) { return x <= histogram.bucket_limit[i]; };
    RC_ASSERT(cumulative_count ==
              static_cast<double>(std::ranges::count_if(values, is_within_limit)));
  }
  RC_ASSERT(cumulative_count == static_cast<double>(finite_count));
}

}  // namespace
}  // namespace adagrow
