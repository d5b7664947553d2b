// Tests the search loop with k-fold bagging, using builders whose results are known.
#include <functional>

#include "adagrow/search_spaces.h"
#include "dataset/folds.h"
#include "ensemble/output_cache.h"
#include "search/kfold/fit_fold.h"
#include "search/search_loop.h"
#include "support/parallel.h"
#include "tests/unit/helpers.h"

namespace adagrow {
namespace {

using testing::HasSubstr;

/// Builds a fixed linear model whose prediction is the numeric feature at `column`.
class SingleFeatureBuilder final : public Builder {
 public:
  explicit SingleFeatureBuilder(size_t column) : column_(column) {}
  [[nodiscard]] std::string name() const override { return "x" + std::to_string(column_); }
  [[nodiscard]] Subnetwork BuildSubnetwork(const BuildContext& context) const override {
    Subnetwork subnetwork = DnnBuilder("", {}).BuildSubnetwork(context);
    (subnetwork.initial_weights["logits/kernel"] = Matrix(3, 1))(column_, 0) = 1;
    return subnetwork;
  }
  [[nodiscard]] TrainOpSpec BuildSubnetworkTrainOp(const BuildContext& /*context*/) const override {
    return {};
  }

 private:
  size_t column_;
};

Builders MakeSingleFeatureBuilders() {
  return {std::make_shared<SingleFeatureBuilder>(2), std::make_shared<SingleFeatureBuilder>(1),
          std::make_shared<SingleFeatureBuilder>(0)};
}

std::shared_ptr<const Builder> MakeTwoLayerBuilder(const std::string& name,
                                                   const OptimizerSpec& optimizer) {
  return std::make_shared<DnnBuilder>(name,
                                      DnnSpec{{64, 64}, {.train_op = {.optimizer = optimizer}}});
}

std::shared_ptr<const Builder> MakeSgdBuilder(const std::string& name, float learning_rate) {
  return MakeTwoLayerBuilder(name, {.kind = OptimizerKind::kSgd, .learning_rate = learning_rate});
}

/// The label is `signal_scale` * (2 * x0 + x1) plus Gaussian noise. Feature x2 is irrelevant.
Problem MakeLinearProblem(size_t row_count, float signal_scale) {
  Random random(1);
  const FeatureLayout layout{.numeric_feature_count = 3};
  const auto examples =
      std::make_shared<Examples>(MakeRandomExamples(layout, row_count, 2, random));
  for (size_t r = 0; r < row_count; ++r) {
    const auto x = examples->features.numeric.AsView().GetRow(r);
    examples->labels.values(r, 0) =
        (signal_scale * ((2 * x[0]) + x[1])) + (0.1F * random.SampleNormal());
  }
  return {.layout = layout,
          .head = Head(HeadSpec{}),
          .training = examples,
          .training_mode = TrainingMode::kKFold,
          .folds = MakeFolds(examples->labels.values.AsSpan(), 4, 0)};
}

class SearchLoopTest : public testing::Test {
 protected:
  SearchState RunSearch(Builders builders, Search search, SearchState state = {}) {
    search.parts.subnetwork_generator = std::make_shared<SimpleGenerator>(std::move(builders));
    search.member_penalty = 0.01;
    SearchLoop loop(search, problem, {.thread_count = 2}, std::move(state), {});
    Session session({}, {});
    stop_reason = loop.Run(session, [&] { ++commit_count; });
    return loop.state();
  }

  Problem problem = MakeLinearProblem(2000, 1);
  size_t commit_count = 0;
  std::string stop_reason;
};

TEST_F(SearchLoopTest, AddsTheBestCandidateWhileTheObjectiveDecreases) {
  const SearchState state =
      RunSearch(MakeSingleFeatureBuilders(), {.patience = {.search = 1, .min_gain = 0.001}});
  ASSERT_EQ(state.history.size(), 3);
  EXPECT_EQ(commit_count, 3);
  EXPECT_EQ(state.history[0].winner().name, "t0_x0_grow_exact");
  EXPECT_EQ(state.history[1].winner().name, "t1_x1_grow_exact");
  EXPECT_EQ(state.history[2].best_candidate_index, 0);
  EXPECT_NEAR(state.ensemble.WeightOf(0).at(0), 2, 0.01);
  EXPECT_NEAR(state.ensemble.WeightOf(1).at(0), 1, 0.01);
  EXPECT_THAT(stop_reason, HasSubstr("patience.search"));
  OutputCache outputs(problem.training->features.AsView(), 2);
  EXPECT_NEAR(
      problem.head.ComputeAverageLoss(outputs.GetOrCompute(MemberOutput(state.ensemble.mixture)),
                                      problem.training->labels.AsView()),
      state.ensemble.loss, 1e-6);
}

TEST_F(SearchLoopTest, StopsAtMaxIterationsAndResumesWithAHigherLimit) {
  const SearchState first = RunSearch(MakeSingleFeatureBuilders(), {.max_iterations = 1});
  EXPECT_THAT(stop_reason, HasSubstr("limit of 1 iteration"));
  EXPECT_EQ(
      RunSearch(MakeSingleFeatureBuilders(), {.max_iterations = 2}, first).ensemble.members.size(),
      2);
}

TEST_F(SearchLoopTest, DropsADivergingCandidateAndContinues) {
  const SearchState state = RunSearch({MakeSgdBuilder("wild", 1e6F), MakeSgdBuilder("calm", 0.02F)},
                                      {.max_iterations = 1, .batch_size = 32, .epochs = 5});
  EXPECT_EQ(state.history[0].subnetworks[0].loss, std::nullopt);
  EXPECT_EQ(state.ensemble.members.at(0)->name, "t0_calm");
  EXPECT_LT(state.ensemble.loss, 0.1);
}

TEST_F(SearchLoopTest, CommitsNothingIfEveryCandidateDiverges) {
  EXPECT_THAT([&] { RunSearch({MakeSgdBuilder("wild", 1e6F)}, {}); },
              ThrowsInputError("every candidate diverged"));
  EXPECT_EQ(commit_count, 0);
}

FoldResult RunFoldTask(const FoldTask& task) {
  std::atomic<double> progress;
  return FitFold(task, {}, progress).value_or(FoldResult(task));
}

TEST(FitFold, StopsEarlyAndRestoresTheBestEpoch) {
  const Problem noise = MakeLinearProblem(128, 0);
  const SubnetworkSpec spec =
      MakeSubnetworkSpec(MakeTwoLayerBuilder("long", {.learning_rate = 0.003F}), {noise}, {});
  const Fold& fold = noise.folds[0];
  const FoldResult result = RunFoldTask({spec, noise, 0, 16, 1000, 7});
  const Network& network = spec.network();
  EXPECT_EQ(result.flop,
            static_cast<double>(result.best_epoch + 7) *
                ((96 * network.CountTrainingFlops()) + (32 * network.CountForwardFlops())));
  Examples held_out(noise.layout, fold.held_out.size());
  held_out.Gather(*noise.training, fold.held_out);
  NetworkRunner runner(network, held_out.row_count());
  runner.Forward(result.weights, held_out.features.AsView(), {});
  ExpectMatrixNear(runner.GetActivations(spec.untrained->RequireValue(kLogits)), 1e-5,
                   result.held_out_logits);
}

TEST(FitFold, ExpiredDeadlineStillProducesAModel) {
  const Problem problem = MakeLinearProblem(2000, 1);
  const SubnetworkSpec spec = MakeSubnetworkSpec(MakeTwoLayerBuilder("long", {}), {problem}, {});
  const FoldResult result = RunFoldTask(
      {spec, problem, 0, 16, 1'000'000, 1'000'000, 0, std::chrono::steady_clock::now()});
  EXPECT_FALSE(result.has_diverged);
  EXPECT_EQ(result.best_epoch, 1);
}

TEST(ParallelFor, RethrowsTheErrorOfTheLowestTaskIndex) {
  const auto task = [](size_t i) {
    if (i >= 5) throw InputError(std::to_string(i) + " failed");
  };
  EXPECT_THAT([&] { ParallelFor(100, 4, task); }, testing::ThrowsMessage<InputError>("5 failed"));
}

}  // namespace
}  // namespace adagrow
