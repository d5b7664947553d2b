// Limits the duration of every test, so that a deadlock or an infinite loop fails the run.
#include <gtest/gtest.h>
#include <unistd.h>

#include <memory>

namespace adagrow {
namespace {

/// Long enough for the slowest test in a sanitized build on a loaded machine.
constexpr unsigned kTestTimeoutSeconds = 600;

/// SIGALRM terminates the process. The last "[ RUN ]" line names the test that timed out.
class TimeoutListener final : public testing::EmptyTestEventListener {
 public:
  void OnTestStart(const testing::TestInfo& /*test*/) override { alarm(kTestTimeoutSeconds); }
  void OnTestEnd(const testing::TestInfo& /*test*/) override { alarm(0); }
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): GoogleTest registers tests the same way.
[[maybe_unused]] const bool kIsTimeoutListenerRegistered = [] {
  // GoogleTest takes ownership of the listener.
  testing::UnitTest::GetInstance()->listeners().Append(
      std::make_unique<TimeoutListener>().release());
  return true;
}();

}  // namespace
}  // namespace adagrow
