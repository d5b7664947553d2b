// The libFuzzer entry point. The environment variable ADAGROW_FUZZ_TARGET selects the target.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "tests/fuzz/targets.h"

// NOLINTNEXTLINE(misc-use-internal-linkage): libFuzzer links to this symbol.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace adagrow::fuzz;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment.
  const char* const name = std::getenv("ADAGROW_FUZZ_TARGET");
  const auto* target = std::ranges::find(kTargets, name != nullptr ? name : "", &Target::name);
  AssertTrue(target != kTargets.end(), "ADAGROW_FUZZ_TARGET names a target");
  target->run({reinterpret_cast<const char*>(data), size});
  return 0;
}
