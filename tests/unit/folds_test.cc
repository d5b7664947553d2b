#include "dataset/folds.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <set>

#include "kernels/random.h"

namespace adagrow {
namespace {

RC_GTEST_PROP(Folds, GroupFoldsAreNonEmptyAndNeverSplitAGroup, (uint64_t seed)) {
  Random random(seed);
  const size_t fold_count = 2 + random.SampleIndex(5);
  std::vector<uint32_t> groups;
  std::vector<float> labels;
  for (uint32_t group = 0, group_count = fold_count + random.SampleIndex(6); group < group_count;
       ++group) {
    groups.resize(groups.size() + 1 + random.SampleIndex(random.SampleIndex(4) == 0 ? 200 : 5),
                  group);
  }
  while (labels.size() < groups.size()) labels.push_back(static_cast<float>(random.SampleIndex(3)));
  std::vector<Fold> folds = MakeGroupFolds(labels, groups, fold_count, seed);
  size_t held_out_count = 0;
  for (const Fold& fold : folds) held_out_count += fold.held_out.size();
  RC_ASSERT(held_out_count == groups.size());
  folds.push_back(
      MakeGroupHoldoutFold(labels, groups, 0.001 + (0.899 * random.SampleUniform()), seed));
  for (const Fold& fold : folds) {
    RC_ASSERT(!fold.training.empty() && !fold.held_out.empty());
    RC_ASSERT(fold.training.size() + fold.held_out.size() == groups.size());
    std::set<uint32_t> training_groups;
    for (const size_t row : fold.training) training_groups.insert(groups[row]);
    for (const size_t row : fold.held_out) RC_ASSERT(!training_groups.contains(groups[row]));
  }
}

RC_GTEST_PROP(Folds, ForwardFoldsTrainOnExactlyTheEarlierRows, (uint64_t seed)) {
  Random random(seed);
  std::vector<double> times = {1, 0};
  for (size_t remaining_count = random.SampleIndex(60), time_range = 1 + random.SampleIndex(20);
       remaining_count > 0; --remaining_count) {
    times.push_back(static_cast<double>(random.SampleIndex(time_range)));
  }
  std::vector<Fold> folds = MakeTimeSeriesFolds(times, 2 + random.SampleIndex(8));
  size_t row_count = folds.front().training.size();
  for (const Fold& fold : folds) row_count += fold.held_out.size();
  RC_ASSERT(row_count == times.size());
  folds.push_back(MakeTemporalHoldoutFold(times, 0.001 + (0.899 * random.SampleUniform())));
  const auto get_time = [&](size_t row) { return times[row]; };
  for (const Fold& fold : folds) {
    RC_ASSERT(!fold.training.empty() && !fold.held_out.empty());
    const double held_out_start = times[std::ranges::min(fold.held_out, {}, get_time)];
    RC_ASSERT(times[std::ranges::max(fold.training, {}, get_time)] < held_out_start);
    RC_ASSERT(std::ranges::count_if(times, [&](double time) { return time < held_out_start; }) ==
              std::ssize(fold.training));
  }
}

}  // namespace
}  // namespace adagrow
