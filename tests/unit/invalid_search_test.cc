// Tests invalid searches defined in C++. tests/cli covers invalid TOML configurations.
#include "adagrow/estimator.h"
#include "dataset/folds.h"
#include "tests/unit/adanet_helpers.h"

namespace adagrow {
namespace {

using SearchModifier = std::function<void(Search&)>;

/// Runs 2 iterations of a search modified by `modify`. Returns the InputError's message, or "".
std::string GetSearchError(const SearchModifier& modify,
                           const Problem& problem = MakeSignProblem()) try {
  Search search = MakeTestSearch({MakeBuilder()});
  modify(search);
  RunIterations(search, problem, 2);
  return "";
} catch (const InputError& error) {
  return error.what();
}

SearchModifier UseBuilders(Builders builders) {
  return [builders = std::move(builders)](Search& search) { search = MakeTestSearch(builders); };
}

SearchModifier ModifySubnetwork(std::function<void(Subnetwork&)> modify) {
  return UseBuilders({MakeBuilder("net", std::move(modify))});
}

class FixedStrategy final : public Strategy {
 public:
  explicit FixedStrategy(std::vector<Proposal> proposals) : proposals_(std::move(proposals)) {}
  [[nodiscard]] std::vector<Proposal> Propose(std::span<const std::string> /*builder_names*/,
                                              const Ensemble& /*previous*/) const override {
    return proposals_;
  }

 private:
  std::vector<Proposal> proposals_;
};

SearchModifier UseProposals(const std::vector<Proposal>& proposals) {
  return [strategy = std::make_shared<FixedStrategy>(proposals)](Search& search) {
    search.parts.ensemble_strategies = {strategy};
  };
}

void ExpectSearchErrors(const std::vector<std::pair<SearchModifier, std::string>>& cases) {
  for (const auto& [modify, expected_message] : cases)
    EXPECT_THAT(GetSearchError(modify), testing::HasSubstr(expected_message));
}

TEST(InvalidSearch, RejectsInvalidSettings) {
  EXPECT_EQ(GetSearchError([](Search& /*unchanged*/) {}), "");
  ExpectSearchErrors({
      {[](Search& s) { s.parts.subnetwork_generator = nullptr; }, "no subnetwork_generator"},
      {[](Search& s) { s.max_iteration_steps = 0; }, "max_iteration_steps must be at least 1"},
      {[](Search& s) { s.max_iterations = 0; }, "max_iterations must be at least 1"},
      {[](Search& s) { s.adanet_loss_decay = 1; }, "adanet_loss_decay must be"},
      {[](Search& s) { s.parts.ensemblers = {nullptr}; }, "is null"},
      {[](Search& s) { s.best_ensemble_indices = {0, 2}; }, "has 2 for iteration 1"},
      {[](Search& s) { s.parts.evaluator = std::make_shared<Evaluator>(Input(), "auc"); },
       "evaluator metric 'auc' is not available"},
      {[](Search& s) {
         s.parts.evaluator =
             std::make_shared<Evaluator>(std::make_shared<const Examples>(FeatureLayout{2}, 5));
       },
       "numeric features have shape (5, 2); expected (5, 3)"},
  });
  EXPECT_THAT([] { ComplexityRegularizedEnsembler({.adanet_beta = -1}); },
              ThrowsInputError("adanet_beta must be finite and non-negative"));
  EXPECT_THAT([] { SimpleDnnGenerator({.layer_size = 0}); }, ThrowsInputError("layer_size"));
}

TEST(InvalidSearch, RejectsInvalidBuildersAndProposals) {
  ExpectSearchErrors({
      {UseBuilders({}), "the generator returned 0 builders"},
      {UseBuilders({MakeBuilder(), MakeBuilder()}), "duplicate builder name 'net'"},
      {UseBuilders({MakeBuilder("")}), "invalid builder name ''"},
      {[](Search& s) {
         s = MakeTestSearch({MakeBuilder(), MakeBuilder("t0_net_grow_complexity_regularized")});
         s.best_ensemble_indices = {0};
       },
       "is reserved for the previous ensemble"},
      {[](Search& s) {
         s.parts.subnetwork_generator =
             std::make_shared<AutoEnsembleGenerator>(AutoEnsembleGenerator::List(1));
       },
       "has no estimator"},
      {UseProposals({}), "proposed 0 candidates"},
      {UseProposals({{"p", {0}, {}}, {"p", {0}, {}}}),
       "duplicate candidate name 't0_p_complexity_regularized'"},
      {UseProposals({{"p", {}, {}}}), "proposal 'p' has 0 new_builders"},
      {UseProposals({{"p", {1}, {}}}), "proposal 'p' has builder index 1"},
      {UseProposals({{"p", {0}, {0}}}), "proposal 'p' has member index 0"},
  });
}

TEST(InvalidSearch, RejectsInvalidSubnetworks) {
  using ByHead = std::map<std::string, Value>;
  ExpectSearchErrors({
      {ModifySubnetwork([](Subnetwork& s) { s.logits = {}; }), "'net': `logits` is missing"},
      {ModifySubnetwork([](Subnetwork& s) { s.last_layer = {}; }), "`last_layer` is missing"},
      {ModifySubnetwork([](Subnetwork& s) { s.complexity = {}; }), "`complexity` is missing"},
      {ModifySubnetwork([](Subnetwork& s) { s.complexity = -1.0; }),
       "`complexity` must be finite and at least 0; got -1"},
      {ModifySubnetwork([](Subnetwork& s) { s.complexity = [](ConstMatrixView) { return -1.0; }; }),
       "the complexity of 't0_net' must be at least 0; got -1"},
      {ModifySubnetwork([](Subnetwork& s) { s.logits = ByHead{}; }),
       "expected both or neither to be maps"},
      {ModifySubnetwork([](Subnetwork& s) { s.logits = s.last_layer = ByHead{}; }),
       "for each head"},
      {ModifySubnetwork([](Subnetwork& s) { s.logits = s.last_layer; }),
       "`logits` has width 4; expected 1, the logits dimension of the head"},
      {ModifySubnetwork([](Subnetwork& s) { s.initial_weights["typo"] = {}; }),
       "unknown parameter 'typo'"},
      {ModifySubnetwork([](Subnetwork& s) { s.network.AddLink({"t9_net", kLogits}, 1); }),
       "'t9_net' is not a member of the ensemble"},
  });
}

TEST(InvalidSearch, RejectsTrainingModeThatDisagreesWithFolds) {
  const Search search = MakeTestSearch({MakeBuilder()});
  Problem problem = MakeSignProblem();
  const auto make_iteration = [&] { const Iteration iteration(search, problem); };
  problem.training_mode = TrainingMode::kKFold;
  EXPECT_THAT(make_iteration, ThrowsInputError("training_mode"));
  problem.folds = MakeFolds(problem.training->labels.values.AsSpan(), 2, 0);
  problem.training_mode = TrainingMode::kStepwise;
  EXPECT_THAT(make_iteration, ThrowsInputError("training_mode"));
}

TEST(InvalidSearch, RejectsSnapshotOfOtherBuildersOrProposals) {
  const Problem problem = MakeSignProblem();
  Search search = MakeTestSearch({MakeBuilder()});
  const Snapshot snapshot = RunIterations(search, problem).Save();
  EXPECT_THAT([&] { Iteration(MakeTestSearch({MakeBuilder("other")}), problem).Restore(snapshot); },
              ThrowsInputError("had the builders t0_net, but the search now produces t0_other"));
  UseProposals({{"p", {0}, {}}})(search);
  EXPECT_THAT([&] { Iteration(search, problem).Restore(snapshot); },
              ThrowsInputError("had the candidates"));
}

TEST(InvalidSearch, RejectsInvalidEstimatorArguments) {
  const TemporaryDirectory directory;
  EstimatorSetup setup{.search = MakeTestSearch({MakeBuilder()}).parts};
  const Table table({{"x", {1.0, 2.0}}, {"y", {1.0, 3.0}}});
  const Estimator estimator(directory / "m", {.label = "y"}, setup);
  EXPECT_THAT(([&] { estimator.Train(table, {.steps = 1, .max_steps = 1}); }),
              ThrowsInputError("conflicts with max_steps"));
  EXPECT_THAT([&] { estimator.Train(table, {.steps = 0}); }, ThrowsInputError("1 or more"));
  setup.search.ensemblers = {std::make_shared<MeanEnsembler>()};
  EXPECT_THAT(
      ([&] { Estimator(directory / "m", {.label = "y", .adanet = {.use_bias = true}}, setup); }),
      ThrowsInputError("--use-bias applies only to the default ensembler"));
  setup.config = RunConfig({}, {.num_worker_replicas = 2});
  EXPECT_THAT([&] { Estimator("", {.label = "y"}, setup); },
              ThrowsInputError("require a shared model_dir"));
}

}  // namespace
}  // namespace adagrow
