// Replays complete searches through the search loop.
#include "adagrow/search_spaces.h"
#include "search/search_loop.h"
#include "tests/conformance/adanet_cases.h"

namespace adagrow::conformance {
namespace {

/// Wraps a builder, and sets the recorded initial weights and the recorded complexity, if any.
class InitializedBuilder final : public Builder {
 public:
  InitializedBuilder(std::shared_ptr<const Builder> inner, const Json& layers,
                     std::optional<double> complexity)
      : inner_(std::move(inner)), layers_(layers), complexity_(complexity) {}

  [[nodiscard]] std::string name() const override { return inner_->name(); }

  [[nodiscard]] Subnetwork BuildSubnetwork(const BuildContext& context) const override {
    Subnetwork subnetwork = inner_->BuildSubnetwork(context);
    if (complexity_) subnetwork.complexity = *complexity_;
    for (size_t i = 0; i < layers_.size(); ++i) {
      const std::string layer = i + 1 == layers_.size() ? kLogits : fmt::format("hidden_{}", i);
      subnetwork.initial_weights[layer + "/kernel"] = ParseMatrix(layers_[i].at("kernel"));
      subnetwork.initial_weights[layer + "/bias"] =
          ParseMatrix(Json::array({layers_[i].at("bias")}));
    }
    return subnetwork;
  }

  [[nodiscard]] TrainOpSpec BuildSubnetworkTrainOp(const BuildContext& context) const override {
    return inner_->BuildSubnetworkTrainOp(context);
  }
  [[nodiscard]] std::optional<TrainOpSpec> BuildMixtureWeightsTrainOp() const override {
    return inner_->BuildMixtureWeightsTrainOp();
  }

 private:
  std::shared_ptr<const Builder> inner_;
  const Json& layers_;
  std::optional<double> complexity_;
};

class RecordedGenerator final : public Generator {
 public:
  explicit RecordedGenerator(const Json& test_case) : test_case_(test_case) {}

  [[nodiscard]] Builders GenerateCandidates(const GeneratorContext& context) const override {
    const Json& space = test_case_.at("search_space");
    const Json& initial_weights =
        test_case_.at("iterations").at(context.iteration_number).at("initial_subnetwork_weights");
    const DnnStyle style{.train_op = {.optimizer = MakeSgdOptimizer(test_case_)}};
    Builders builders;
    const auto add_builder = [&](const std::shared_ptr<const Builder>& builder,
                                 std::optional<double> complexity) {
      builders.push_back(std::make_shared<InitializedBuilder>(
          builder, initial_weights.at(builder->name()), complexity));
    };
    if (space.at("kind") == "simple_dnn") {
      const SimpleDnnGenerator generator(
          {.layer_size = space.at("layer_size"),
           .initial_num_layers = space.at("initial_num_layers"),
           .learn_mixture_weights = test_case_.at("mixture_training") != "none",
           .style = style});
      for (const auto& builder : generator.GenerateCandidates(context)) add_builder(builder, {});
      return builders;
    }
    for (const Json& builder_json : space.at("builders")) {
      add_builder(std::make_shared<DnnBuilder>(
                      builder_json.at("name"),
                      DnnSpec{.hidden_units = builder_json.at("hidden"), .style = style}),
                  builder_json.at("complexity").get<double>());
    }
    return builders;
  }

 private:
  const Json& test_case_;
};

/// Doubles the gradient of the penalty, to reproduce a bug in TensorFlow AdaNet.
class DoublePenaltyEnsembler final : public Ensembler {
 public:
  explicit DoublePenaltyEnsembler(const Json& test_case)
      : inner_(ParseMixtureOptions(test_case, 1)) {}

  [[nodiscard]] std::string name() const override { return inner_.name(); }

  [[nodiscard]] Mixture BuildEnsemble(const MixtureContext& context) const override {
    Mixture mixture = inner_.BuildEnsemble(context);
    mixture.penalty = [penalty = mixture.penalty](auto complexities, auto weights, auto gradient) {
      penalty(complexities, weights, gradient);
      return penalty(complexities, weights, gradient);
    };
    return mixture;
  }

 private:
  ComplexityRegularizedEnsembler inner_;
};

Search ParseSearch(const Json& test_case) {
  Search search{.parts = {.subnetwork_generator = std::make_shared<RecordedGenerator>(test_case),
                          .ensemble_strategies = ParseStrategies(test_case.at("strategies"))},
                .max_iteration_steps = test_case.at("max_iteration_steps").get<size_t>(),
                .max_iterations = test_case.at("iterations").size(),
                .force_grow = test_case.at("force_grow"),
                .adanet_loss_decay = test_case.at("adanet_loss_decay")};
  if (test_case.at("mixture_training") == "penalty_twice") {
    search.parts.ensemblers = {std::make_shared<DoublePenaltyEnsembler>(test_case)};
  } else {
    search.parts.ensemblers = {
        std::make_shared<ComplexityRegularizedEnsembler>(ParseMixtureOptions(test_case, 1))};
  }
  if (!test_case.at("replay").is_null())
    test_case.at("replay").get_to(search.best_ensemble_indices);
  if (const Json& evaluator = test_case.at("evaluator"); !evaluator.is_null()) {
    search.parts.evaluator = std::make_shared<Evaluator>(
        MakeExamples(ParseMatrix(test_case.at("evaluator_x")), test_case.at("evaluator_y")),
        evaluator.at("metric"), ParseRecordedEnum<Objective>(evaluator.at("objective")));
  }
  return search;
}

void CheckIteration(Iteration& iteration, const SearchState& state, const Json& expected,
                    CaseChecker& checker) {
  const IterationReport& report = state.history.back();
  checker.ExpectEqual("the number of candidates", report.candidates.size(),
                      expected.at("candidates").size());
  for (size_t i = 0; const Json& expected_candidate : expected.at("candidates")) {
    const CandidateReport& candidate = report.candidates.at(i);
    checker.ExpectEqual("the candidate name", candidate.name, expected_candidate.at("name"));
    checker.ExpectNear(candidate.name + " ema", candidate.adanet_loss,
                       expected_candidate.at("ema"));
    checker.ExpectNear(candidate.name + " score", candidate.score,
                       expected_candidate.value("evaluator_score", Json()));
    CheckWeights(iteration.candidates().at(i++), expected_candidate, checker);
  }
  Json members = Json::array();
  for (const auto& member : state.ensemble.members)
    members.push_back({member->iteration, member->builder_name});
  checker.ExpectEqual("members", members, expected.at("members"));
  checker.ExpectEqual("selected", report.best_candidate_index, expected.at("selected"));
  checker.ExpectEqual("global_step", report.global_step, expected.at("global_step"));
}

}  // namespace

void ReplaySearch(const Json& test_case, CaseChecker& checker) {
  struct LossRecorder : Hook {
    void AfterRun(RunContext& run) override { losses.push_back(run.loss()); }
    Json losses = Json::array();
  };
  const auto examples = MakeExamples(ParseMatrix(test_case.at("x")), test_case.at("y"));
  const Problem problem{.layout = {.numeric_feature_count = examples->features.numeric.columns()},
                        .head = ParseAdanetHead(test_case.at("head")),
                        .training = examples};
  const auto recorder = std::make_shared<LossRecorder>();
  Session session({recorder}, {});
  SearchLoop search_loop(ParseSearch(test_case), problem, {}, {}, {});
  Json losses = Json::array();
  search_loop.Run(session, [&] {
    const Json& expected =
        test_case.at("iterations").at(search_loop.state().history.size() - 1).at("expected");
    CheckIteration(*search_loop.iteration(), search_loop.state(), expected, checker);
    losses.insert(losses.end(), expected.at("reported_loss").begin(),
                  expected.at("reported_loss").end());
  });
  checker.ExpectEqual("iterations", search_loop.state().history.size(),
                      test_case.at("iterations").size());
  checker.ExpectNear("reported_loss", recorder->losses, losses);
  CheckLossAndLogits(search_loop.state().ensemble, problem, test_case.at("final"), "loss", checker);
}

}  // namespace adagrow::conformance
