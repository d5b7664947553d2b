// Tests that the automatic search works with a ModelFamily that is defined outside the library.
#include "search_spaces/model_family.h"

#include <set>

#include "dataset/folds.h"
#include "search_spaces/portfolio.h"
#include "tests/unit/adanet_helpers.h"

namespace adagrow {
namespace {

/// Proposes one linear model in every iteration.
class LinearTestFamily final : public ModelFamily {
 public:
  LinearTestFamily(FamilyTraits family_traits, std::string builder_name)
      : ModelFamily(std::move(family_traits)), builder_name_(std::move(builder_name)) {}

  [[nodiscard]] Builders ProposeCandidates(const FamilyContext& /*context*/) const override {
    const DnnSpec spec{
        .style = {.train_op = {.optimizer = kTestAdamSpec, .batch_size = 16, .epochs = 20}}};
    return {std::make_shared<DnnBuilder>(builder_name_, spec)};
  }
  [[nodiscard]] double EstimatePriorGain(const FamilyContext& /*context*/) const override {
    return 0.1;
  }
  [[nodiscard]] bool JoinsFirstIteration(
      std::span<const std::string_view> /*joined_families*/) const override {
    return true;
  }

 private:
  std::string builder_name_;
};

struct ModelFamilyTest : testing::Test {
  ModelFamilyTest() {
    problem.training_mode = TrainingMode::kKFold;
    problem.folds = MakeFolds(problem.training->labels.values.AsSpan(), 2, 0);
  }

  void AddFamily(FamilyTraits traits, const std::string& builder_name) {
    families.push_back(std::make_unique<LinearTestFamily>(std::move(traits), builder_name));
  }

  [[nodiscard]] SearchState RunPortfolio(std::vector<LearnerKind> learners,
                                         size_t iteration_count) const {
    const auto portfolio = MakePortfolio({.preset = {.fold_count = 2, .budget_flops = 1e15},
                                          .learners = std::move(learners),
                                          .families = families});
    const Search search{.parts = {.subnetwork_generator = portfolio}};
    return RunIterations(search, problem, iteration_count).Finish();
  }

  Problem problem = MakeSignProblem(Head(HeadSpec{}), 256);
  std::vector<std::unique_ptr<ModelFamily>> families;
};

auto HasNameAndFamily(const std::string& name, const std::string& family) {
  return testing::AllOf(testing::Field("name", &SubnetworkReport::name, name),
                        testing::Field("family", &SubnetworkReport::family, family));
}

TEST_F(ModelFamilyTest, MembersAndReportsHaveTheFamilyNameRegardlessOfTheBuilderName) {
  // The builder has the name of a built-in family's builder.
  AddFamily({.name = "linear"}, "random_forest");
  const SearchState state = RunPortfolio({LearnerKind::kNetworks}, 2);
  ASSERT_EQ(state.history.size(), 2);
  EXPECT_THAT(state.history[0].subnetworks,
              testing::ElementsAre(HasNameAndFamily("t0_random_forest", "linear")));
  EXPECT_THAT(state.history[1].subnetworks,
              testing::ElementsAre(HasNameAndFamily("t1_random_forest", "linear")));
  ASSERT_FALSE(state.ensemble.members.empty());
  for (const auto& member : state.ensemble.members) EXPECT_EQ(member->family, "linear");
}

TEST_F(ModelFamilyTest, FamilyProposesNothingIfARequiredLearnerIsExcluded) {
  AddFamily(
      {.name = "restricted", .required_learners = {LearnerKind::kNetworks, LearnerKind::kBoosting}},
      "a");
  EXPECT_THAT([&] { return RunPortfolio({LearnerKind::kNetworks}, 1); },
              ThrowsInputError("--learners"));

  AddFamily({.name = "linear", .required_learners = {LearnerKind::kNetworks}}, "b");
  const SearchState excluded = RunPortfolio({LearnerKind::kNetworks}, 2);
  EXPECT_THAT(excluded.history.at(0).subnetworks,
              testing::ElementsAre(HasNameAndFamily("t0_b", "linear")));
  EXPECT_THAT(excluded.history.at(1).subnetworks,
              testing::ElementsAre(HasNameAndFamily("t1_b", "linear")));

  const SearchState included = RunPortfolio({LearnerKind::kNetworks, LearnerKind::kBoosting}, 1);
  EXPECT_THAT(included.history.at(0).subnetworks,
              testing::UnorderedElementsAre(HasNameAndFamily("t0_a", "restricted"),
                                            HasNameAndFamily("t0_b", "linear")));
}

TEST(ModelFamilyRegistry, FamilyNamesAreUniqueAndNonEmpty) {
  ASSERT_FALSE(GetModelFamilies().empty());
  // The portfolio assigns "external" to the user's candidates.
  std::set<std::string_view> names = {"", "external"};
  for (const auto& family : GetModelFamilies()) {
    EXPECT_TRUE(names.insert(family->traits().name).second)
        << "the family name '" << family->traits().name << "' is a duplicate or is reserved";
  }
}

}  // namespace
}  // namespace adagrow
