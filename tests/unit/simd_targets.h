// A fixture for the tests of SIMD kernels.
#pragma once

#include <hwy/targets.h>

#include "tests/unit/helpers.h"

namespace adagrow {

/// Runs a test once for each instruction set that the CPU supports.
class SimdTargetTest : public testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  Matrix SampleMatrix(size_t row_count, size_t column_count, float stddev = 1) {
    return MakeRandomMatrix(row_count, column_count, random_, stddev);
  }
  Random& random() { return random_; }

 private:
  Random random_{1};
};

#define ADAGROW_INSTANTIATE_FOR_SIMD_TARGETS(suite)                                \
  INSTANTIATE_TEST_SUITE_P(EachTarget, suite,                                      \
                           testing::ValuesIn(hwy::SupportedAndGeneratedTargets()), \
                           [](const auto& target) { return hwy::TargetName(target.param); })

}  // namespace adagrow
