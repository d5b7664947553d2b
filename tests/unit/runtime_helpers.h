// A fake clock and a fixture for the tests of sessions, hooks and event files.
#pragma once

#include <fstream>
#include <set>

#include "runtime/session.h"
#include "tests/unit/helpers.h"

namespace adagrow {

/// A clock that advances only when a test changes `seconds`. It counts its reads.
struct FakeTimeSource final : TimeSource {
  [[nodiscard]] double GetMonotonicTime() const override {
    ++read_count;
    return seconds;
  }
  [[nodiscard]] double GetUnixTime() const override {
    ++read_count;
    return 1'800'000'000 + seconds;
  }

  double seconds = 0;
  mutable size_t read_count = 0;
};

/// Provides a model directory and a fake clock, and captures a session's logs and warnings.
struct RuntimeTest : testing::Test {
  RuntimeTest() { std::filesystem::create_directory(model_dir); }

  SessionOptions MakeSessionOptions(int64_t step = 0) {
    return {.model_dir = model_dir,
            .global_step = step,
            .time_source = &time,
            .log = [this](const std::string& line) { logs.push_back(line); },
            .warn = [this](const std::string& line) { warnings.push_back(line); },
            .evaluation = {.is_enabled = true}};
  }

  /// Runs one step, which advances the clock by 1 second.
  void RunStep(Session& session, double loss = 1) {
    session.BeforeRun();
    time.seconds += 1;
    session.AfterRun(session.context().global_step() + 1, loss);
  }

  /// Runs until a hook requests a stop or the step reaches `max_steps`. Returns the last step.
  int64_t RunSession(Session& session, int64_t max_steps = 1000) {
    while (!session.should_stop() && session.context().global_step() < max_steps) RunStep(session);
    session.End();
    return session.context().global_step();
  }

  TemporaryDirectory root;
  std::filesystem::path model_dir = root / "model";
  FakeTimeSource time;
  std::vector<std::string> logs;
  std::vector<std::string> warnings;
};

inline void WriteTextFile(const std::filesystem::path& file, std::string_view text) {
  std::ofstream(file, std::ios::binary) << text;
}

inline std::vector<std::filesystem::path> ListDirectory(const std::filesystem::path& directory) {
  const std::set<std::filesystem::path> sorted(std::filesystem::directory_iterator(directory), {});
  return {sorted.begin(), sorted.end()};
}

}  // namespace adagrow
