// Reads event files that TensorFlow wrote.
#include "adagrow/events.h"

#include <set>

#include "support/files.h"
#include "tests/conformance/case_checker.h"

namespace adagrow::conformance {
namespace {

namespace fs = std::filesystem;

void CompareValue(const Event& event, const Json& value, CaseChecker& checker) {
  const std::string tag = value.at("tag");
  const Json stored = value.contains("tensor") ? value.at("tensor").at("value")
                                               : value.value("simple_value", Json());
  if (stored.is_number()) {
    checker.ExpectNear(tag, event.scalars.at(tag), stored);
  } else if (stored.is_string()) {
    checker.ExpectEqual(tag, event.texts.at(tag), stored);
  } else if (const Histogram& histogram = event.histograms.at(tag); stored.is_array()) {
    Json rows;
    for (size_t i = 0; i < histogram.bucket.size(); ++i) {
      rows.push_back({i == 0 ? histogram.min : histogram.bucket_limit[i - 1],
                      histogram.bucket_limit[i], histogram.bucket[i]});
    }
    checker.ExpectNear(tag, rows, stored);
  } else {
    checker.ExpectNear(tag,
                       {{"min", histogram.min},
                        {"max", histogram.max},
                        {"num", histogram.num},
                        {"sum", histogram.sum},
                        {"sum_squares", histogram.sum_squares},
                        {"bucket_limit", histogram.bucket_limit},
                        {"bucket", histogram.bucket}},
                       value.at("histo"));
  }
}

}  // namespace

Json LoadEventCases(const fs::path& events_directory) {
  Json cases = Json::array();
  if (!fs::exists(events_directory)) return cases;
  for (const fs::path& directory :
       std::set<fs::path>(fs::directory_iterator(events_directory), {})) {
    cases.push_back(Json::parse(ReadFile(directory / "expected.json")));
    cases.back()["directory"] = directory.string();
  }
  return cases;
}

void ReplayEvents(const Json& test_case, CaseChecker& checker) {
  const fs::path directory = test_case.at("directory").get<std::string>();
  EventFileReader reader(directory / test_case.at("file").get<std::string>());
  size_t record_count = 0;
  reader.ReadNewEvents([&](const Event& event) {
    const Json& record = test_case.at("records").at(record_count++);
    checker.ExpectEqual("step", event.step, record.at("step"));
    checker.ExpectNear("wall_time", event.wall_time, record.at("wall_time"));
    const Json values = record.value("values", Json::array());
    checker.ExpectEqual("values",
                        event.scalars.size() + event.texts.size() + event.histograms.size(),
                        values.size());
    for (const Json& value : values) CompareValue(event, value, checker);
  });
  checker.ExpectEqual("records", record_count, test_case.at("records").size());
  checker.ExpectEqual("complete_bytes", reader.offset(), test_case.at("complete_bytes"));
  checker.ExpectEqual("is_corrupt", reader.is_corrupt(), false);

  Json scalars;
  for (const auto& [step, metrics] : ReadEvalMetrics(directory)) {
    scalars[std::to_string(step)] = metrics;
  }
  checker.ExpectNear("scalars", scalars, test_case.at("scalars"));
}

}  // namespace adagrow::conformance
