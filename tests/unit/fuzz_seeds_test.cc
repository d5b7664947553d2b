#include <gtest/gtest.h>

#include "support/files.h"
#include "tests/fuzz/targets.h"

namespace adagrow {
namespace {

TEST(FuzzSeeds, EverySeedRunsWithoutError) {
  for (const fuzz::Target& target : fuzz::kTargets) {
    size_t seed_count = 0;
    for (const auto& seed : std::filesystem::directory_iterator(fuzz::GetSeedDirectory(target))) {
      EXPECT_NO_THROW(target.run(ReadFile(seed))) << seed;
      ++seed_count;
    }
    EXPECT_GT(seed_count, 0) << target.name;
  }
}

}  // namespace
}  // namespace adagrow
