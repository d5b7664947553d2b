// Tests the exact ensembler, and the derivatives, metrics and solver that it uses.
#include <numbers>
#include <tuple>

#include "adagrow/ensembler.h"
#include "ensemble/ensemble_outputs.h"
#include "ensemble/member_graph.h"
#include "ensemble/quadratic_solver.h"
#include "heads/metrics.h"
#include "tests/unit/adanet_helpers.h"

namespace adagrow {
namespace {

using testing::ElementsAre;

std::vector<Head> MakeMixtureHeads() {
  return {Head(HeadSpec{}), Head({.task = Task::kBinary}),
          Head({.task = Task::kMulticlass, .dimension = 4})};
}

Matrix AddScaledDirection(Matrix matrix, const Matrix& direction, float step_size) {
  for (size_t i = 0; i < matrix.AsSpan().size(); ++i)
    matrix.AsSpan()[i] += step_size * direction.AsSpan()[i];
  return matrix;
}

TEST(Head, HessianVectorProductMatchesFiniteDifferences) {
  Random random(1);
  for (const auto& head : MakeMixtureHeads()) {
    const Labels labels =
        MakeRandomExamples({}, 20, std::max<size_t>(2, head.dimension()), random).labels;
    const Matrix logits = MakeRandomMatrix(20, head.dimension(), random);
    const Matrix direction = MakeRandomMatrix(20, head.dimension(), random);
    Matrix product = logits;
    head.ComputeHessianVectorProducts(logits, labels.AsView(), std::array{direction.AsView()},
                                      std::array{product.AsView()});
    Matrix gradient_plus = logits;
    Matrix gradient_minus = logits;
    head.ComputeLossSum(AddScaledDirection(logits, direction, 0.01F), labels.AsView(),
                        gradient_plus);
    head.ComputeLossSum(AddScaledDirection(logits, direction, -0.01F), labels.AsView(),
                        gradient_minus);
    ExpectMatrixNear(product, 1e-3, [&](size_t r, size_t c) {
      return (gradient_plus(r, c) - gradient_minus(r, c)) / 0.02;
    });
  }
}

RC_GTEST_PROP(RankingMetrics, AucIsTheFractionOfCorrectlyOrderedPairs, (uint64_t seed)) {
  Random random(seed);
  Labels labels = MakeRandomExamples({}, 30, 2, random).labels;
  labels.values(0, 0) = 1 - labels.values(1, 0);
  std::vector<float> scores(30);
  for (float& score : scores) score = static_cast<float>(random.SampleIndex(6));
  double ordered_weight = 0;
  double total_weight = 0;
  for (size_t i = 0; i < 30; ++i) {
    for (size_t j = 0; j < 30; ++j) {
      const double weight = labels.values(i, 0) * labels.weights(i, 0) * (1 - labels.values(j, 0)) *
                            labels.weights(j, 0);
      total_weight += weight;
      ordered_weight += weight * (std::clamp(scores[i] - scores[j], -1.F, 1.F) + 1) / 2;
    }
  }
  RC_ASSERT(std::abs(ComputeRankingMetrics(scores, labels.AsView()).value_or(RankingMetrics{}).auc -
                     (ordered_weight / total_weight)) < 1e-6);
}

RC_GTEST_PROP(Quadratic, MinimumSatisfiesKktConditions, (uint64_t seed)) {
  Random random(seed);
  const size_t n = 1 + random.SampleIndex(12);
  const Matrix factor = MakeRandomMatrix(n + 1, n, random);
  Array2D<double> hessian(n, n);
  std::vector<double> linear(n);
  for (size_t i = 0; i < n; ++i) {
    linear[i] = random.SampleNormal() - 0.5;
    for (size_t j = 0; j < n; ++j) {
      hessian(i, j) =
          SumTerms(n + 1, [&](size_t r) { return (factor(r, i) + 2.0) * (factor(r, j) + 2.0); });
    }
  }
  const std::vector<double> x = MinimizeNonNegative(hessian, linear);
  for (size_t i = 0; i < n; ++i) {
    const double gradient = linear[i] + SumTerms(n, [&](size_t j) { return hessian(i, j) * x[j]; });
    RC_ASSERT(x[i] >= 0);
    RC_ASSERT((x[i] > 0 ? std::abs(gradient) : -gradient) < 1e-8);
  }
}

/// Mixes members whose logits are `signal` times an encoding of the label, plus Gaussian noise.
class SyntheticEnsemble {
 public:
  static constexpr size_t kRowCount = 5000;

  explicit SyntheticEnsemble(const Head& head)
      : problem_{.head = head,
                 .training = std::make_shared<Examples>(MakeRandomExamples(
                     {}, kRowCount, std::max<size_t>(2, head.dimension()), random_)),
                 .training_mode = TrainingMode::kKFold,
                 .folds = {{}}},
        prior_(head.ComputePrior(problem_.training->labels.AsView())) {}

  void Add(const std::string& name, float signal, float noise, double complexity) {
    Matrix logits = MakeRandomMatrix(kRowCount, problem_.head.dimension(), random_, 1e-20F + noise);
    for (size_t r = 0; r < kRowCount; ++r) {
      const float label = problem_.training->labels.values(r, 0);
      const bool is_single_logit = logits.columns() == 1;
      logits(r, is_single_logit ? 0 : static_cast<size_t>(label)) +=
          is_single_logit ? prior_[0] + (signal * (label - 0.5F)) : signal;
    }
    Network network;
    network.ExposeValue(kLogits, network.AddLink({"given", name}, logits.columns()));
    members_.push_back(
        std::make_shared<Member>(Member{.name = name,
                                        .complexity = complexity,
                                        .network = std::make_shared<Network>(network),
                                        .out_of_fold_logits = std::move(logits)}));
  }
  void DuplicateMember(size_t index) { members_.push_back(members_[index]); }

  [[nodiscard]] Ensemble Solve(double lambda, double beta) const {
    Mixture mixture = ExactEnsembler(lambda, beta).BuildEnsemble({problem_, members_});
    mixture.network.ExposeValue(kLogits, mixture.logits);
    Ensemble ensemble{
        .members = mixture.members.value_or(members_),
        .mixture = std::make_shared<Member>(
            Member{.network = std::make_shared<Network>(mixture.network),
                   .weights = {mixture.network.parameters().Initialize(0, mixture.initial_weights)},
                   .parents = FindParents(mixture.network, members_)})};
    ensemble.loss = problem_.head.ComputeAverageLoss(
        ComputeOutOfFoldLogits(ensemble, problem_.training->features.AsView()),
        problem_.training->labels.AsView());
    return ensemble;
  }

  /// Computes the objective from its definition, with `delta` added to the weight at `index`.
  [[nodiscard]] double ComputeObjective(const Ensemble& ensemble, double lambda, double beta,
                                        size_t index, float delta) const {
    Matrix logits(kRowCount, prior_.size());
    FillRows(prior_, logits);
    double penalty = 0;
    for (size_t j = 0; j < ensemble.members.size(); ++j) {
      const Member& member = *ensemble.members[j];
      const float weight = ensemble.WeightOf(j).at(0) + (j == index ? delta : 0);
      penalty += ((lambda * member.complexity) + beta) * weight;
      for (size_t i = 0; i < logits.AsSpan().size(); ++i) {
        logits.AsSpan()[i] +=
            weight * (member.out_of_fold_logits.AsSpan()[i] - prior_[i % prior_.size()]);
      }
    }
    return problem_.head.ComputeAverageLoss(logits, problem_.training->labels.AsView()) + penalty;
  }

 private:
  Random random_{3};
  Problem problem_;
  std::vector<float> prior_;
  Members members_;
};

TEST(ExactEnsembler, PerturbingAnyWeightRaisesTheObjective) {
  for (const auto& head : MakeMixtureHeads()) {
    SyntheticEnsemble mixture(head);
    mixture.Add("good", 1, 1, 1);
    mixture.Add("backwards", -1, 1, 0);
    mixture.Add("overconfident", 10, 20, 2);
    const Ensemble best = mixture.Solve(0.002, 0.001);
    ASSERT_THAT(GetMemberNames(best.members), ElementsAre("good", "overconfident"));
    const double objective = mixture.ComputeObjective(best, 0.002, 0.001, 0, 0);
    // The intercept lowers the loss a little further.
    EXPECT_LE(best.loss, mixture.ComputeObjective(best, 0, 0, 0, 0) + 1e-6);
    EXPECT_NEAR(best.loss, mixture.ComputeObjective(best, 0, 0, 0, 0), 1e-2);
    for (const size_t j : {0, 1}) {
      for (const float delta : {-0.003F, 0.003F})
        EXPECT_GT(mixture.ComputeObjective(best, 0.002, 0.001, j, delta), objective);
    }
  }
}

TEST(ExactEnsembler, PenalizesComplexityAndFallsBackToThePrior) {
  const auto head = Head({.task = Task::kBinary});
  SyntheticEnsemble mixture(head);
  mixture.Add("simple", 1, 1, 0);
  mixture.Add("complex", 1, 1, 3);
  EXPECT_THAT(GetMemberNames(mixture.Solve(0, 0).members), ElementsAre("simple", "complex"));
  EXPECT_THAT(GetMemberNames(mixture.Solve(1, 0).members), ElementsAre("simple"));
  const Ensemble constant = mixture.Solve(0, 5);
  EXPECT_TRUE(constant.members.empty());
  EXPECT_NEAR(constant.loss, std::numbers::ln2, 1e-3);
}

TEST(ExactEnsembler, HandlesDuplicateAndPerfectMembers) {
  for (const auto& head : MakeMixtureHeads()) {
    SyntheticEnsemble mixture(head);
    mixture.Add("noisy", 1, 1, 1);
    const double single_member_loss = mixture.Solve(0, 0).loss;
    mixture.DuplicateMember(0);
    EXPECT_NEAR(mixture.Solve(0, 0).loss, single_member_loss, 1e-6);
    mixture.Add("perfect", 1, 0, 1);
    EXPECT_LT(mixture.Solve(1e-5, 0).loss, 1e-3);
  }
}

}  // namespace
}  // namespace adagrow
