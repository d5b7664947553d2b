// Replays results recorded from AdaNet and TensorFlow's Estimator.  Usage: conformance DIR
#include <filesystem>

#include "support/files.h"
#include "tests/conformance/case_checker.h"

namespace adagrow::conformance {
namespace {

namespace fs = std::filesystem;

struct CaseCounts {
  size_t passed_count = 0;
  size_t failed_count = 0;
};

void ReplayGroup(const std::string& name, const Json& test_cases, const CaseGroups& groups,
                 double tolerance, CaseCounts& counts) {
  size_t skipped_count = 0;
  for (size_t i = 0; i < test_cases.size(); ++i) {
    CaseChecker checker(tolerance);
    try {
      if (groups.contains(name)) groups.at(name)(test_cases[i], checker);
    } catch (const std::exception& error) {
      checker.AddFailure(error.what());
    }
    for (const auto& failure : checker.failures())
      fmt::println("FAILED {}[{}]: {}", name, i, failure);
    if (checker.check_count() == 0) {
      ++skipped_count;
    } else {
      ++(checker.failures().empty() ? counts.passed_count : counts.failed_count);
    }
  }
  if (skipped_count > 0) {
    fmt::println("{}: skipped {} of {}", name, skipped_count, test_cases.size());
  }
}

void ReplayFile(const fs::path& file, const CaseGroups& groups, double tolerance,
                CaseCounts& counts) {
  if (!fs::exists(file)) return;
  const Json recorded = Json::parse(ReadFile(file));
  for (const auto& [name, test_cases] : recorded.items()) {
    if (name == "about") continue;
    ReplayGroup(name, test_cases.is_array() ? test_cases : Json::array({test_cases}), groups,
                tolerance, counts);
  }
}

int ReplayDirectory(const fs::path& directory) {
  CaseCounts counts;
  ReplayFile(directory / "adanet.json", GetAdanetGroups(), 1e-4, counts);

  CaseGroups runtime = GetRuntimeGroups();
  runtime.merge(GetHeadGroups());
  ReplayFile(directory / "runtime.json", runtime, 1e-5, counts);
  ReplayGroup("events", LoadEventCases(directory / "events"), runtime, 0, counts);
  fmt::println("{} passed, {} failed", counts.passed_count, counts.failed_count);
  return counts.passed_count > 0 && counts.failed_count == 0 ? 0 : 1;
}

}  // namespace
}  // namespace adagrow::conformance

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: conformance DIR");
  return adagrow::conformance::ReplayDirectory(argv[1]);
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
