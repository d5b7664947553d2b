// Tests step-wise AdaNet through Iteration, with custom builders, ensemblers and layers.
#include <thread>

#include "adagrow/estimator.h"
#include "nn/network_trainer.h"
#include "search/stepwise/batch_loader.h"
#include "support/static_thread_pool.h"
#include "tests/unit/adanet_helpers.h"

namespace adagrow {
namespace {

using enum Task;
using testing::Each;
using testing::ElementsAre;
using testing::Key;

std::vector<Head> MakeIterationHeads() {
  return {Head(HeadSpec{.dimension = 2}),
          Head(HeadSpec{.task = kBinary}),
          Head(HeadSpec{.task = kMulticlass, .dimension = 3, .label_vocabulary = {"a", "b", "c"}}),
          Head(HeadSpec{.task = kMultilabel, .dimension = 2}),
          Head(HeadSpec{.task = kPoisson}),
          Head(HeadSpec{.task = kLogistic}),
          Head(HeadSpec{.task = kQuantile, .quantiles = {0.1, 0.9}}),
          Head(std::vector<HeadSpec>{{.task = kMulticlass, .name = "kind", .dimension = 3},
                                     {.name = "size", .dimension = 2, .head_weight = 2}})};
}

Matrix ComputeMemberOutput(const std::shared_ptr<const Member>& member, const Problem& problem,
                           const std::string& value = kLogits) {
  return ToMatrix(
      OutputCache(problem.training->features.AsView(), 1).GetOrCompute({member, value}));
}

auto MakeRegularizedEnsembler(ComplexityRegularizedOptions options) {
  return std::make_shared<ComplexityRegularizedEnsembler>(std::move(options));
}

TEST(Iteration, EstimatorSpecMatchesTheHeadInEachMode) {
  for (const Head& head : MakeIterationHeads()) {
    const Problem problem = MakeSignProblem(head);
    const Examples& examples = *problem.training;
    Search search = MakeTestSearch({MakeBuilder("a"), MakeBuilder("b")});
    search.parts.ensemblers = {MakeRegularizedEnsembler({.adanet_beta = 0.5})};
    Iteration iteration = RunIterations(search, problem, 2);
    ASSERT_TRUE(iteration.is_over());
    const Ensemble& best = iteration.candidates().at(iteration.best_candidate_index());
    const Matrix logits = ComputeMemberOutput(best.mixture, problem);
    const Matrix first = ComputeMemberOutput(best.members.at(0), problem);
    const Matrix second = ComputeMemberOutput(best.members.at(1), problem);
    ExpectMatrixNear(logits, 1e-6,
                     [&](size_t r, size_t c) { return (first(r, c) + second(r, c)) / 2; });
    const double loss = head.ComputeLoss(logits, examples.labels.AsView());

    const EstimatorSpec training = iteration.Ask(Mode::kTrain, examples);
    EXPECT_EQ(training.loss, loss);
    EXPECT_TRUE(training.metrics.empty() && training.export_outputs.empty());

    const EstimatorSpec evaluation = iteration.Ask(Mode::kEvaluate, examples);
    Metrics expected = head.ComputeMetricsWithLoss(logits, examples.labels.AsView());
    expected["adanet_loss"] = loss + (0.5 * static_cast<double>(head.parts().size()));
    EXPECT_EQ(evaluation.loss, loss);
    EXPECT_EQ(evaluation.metrics, expected);
    EXPECT_TRUE(evaluation.export_outputs.empty());

    const EstimatorSpec prediction = iteration.Ask(Mode::kPredict, {examples.features, Labels{}});
    EXPECT_FALSE(prediction.loss);
    EXPECT_TRUE(prediction.predictions == head.Predict(logits)) << head.name();
    EXPECT_TRUE(prediction.export_outputs == head.Export(logits)) << head.name();
  }
}

TEST(Iteration, StepReturnsTheBestCandidateLossBeforeTheUpdate) {
  const Problem problem = MakeSignProblem();
  Search search = MakeTestSearch({MakeBuilder()});
  search.parts.ensemblers = {
      MakeRegularizedEnsembler({.optimizer = kTestAdamSpec, .adanet_beta = 1})};
  Iteration iteration(search, problem);
  for (int64_t step = 0; step < 5; ++step) {
    EXPECT_FALSE(iteration.is_over());
    EXPECT_EQ(iteration.global_step(), step);
    const double loss_before = iteration.Ask(Mode::kTrain, *problem.training).loss.value_or(NAN);
    EXPECT_NEAR(iteration.Step().value_or(NAN), loss_before, 1e-5);
  }
  EXPECT_TRUE(iteration.is_over());
  EXPECT_FALSE(iteration.Step());

  // An untrained candidate is never served, not even under force_grow.
  Iteration next = iteration.CreateNext(iteration.Finish());
  EXPECT_EQ(next.best_ensemble().name, "t0_net_grow_complexity_regularized");
  next.Step();
  EXPECT_EQ(next.best_candidate_index(), 1);
}

TEST(Iteration, ExportsBestEnsembleMembersAndMeanLastLayer) {
  const Problem problem = MakeSignProblem(MakeIterationHeads().back());
  Search search = MakeTestSearch({MakeBuilder()});
  search.parts.ensemblers = {std::make_shared<MeanEnsembler>(true)};
  search.subnetwork_exports = {.logits = true, .last_layer = true};
  Iteration iteration = RunIterations(search, problem, 2);
  const EstimatorSpec spec = iteration.Ask(Mode::kPredict, *problem.training);
  const NamedTensors& layers = spec.export_outputs.at("subnetwork_last_layer_size").outputs;
  ASSERT_THAT(layers, ElementsAre(Key("t0_net"), Key("t1_net")));
  const Matrix old_layer = ToFloatMatrix(layers.at("t0_net"));
  const Matrix new_layer = ToFloatMatrix(layers.at("t1_net"));
  ExpectMatrixNear(ToFloatMatrix(spec.predictions.at("mean_last_layer_size")), 1e-6,
                   [&](size_t r, size_t c) { return (old_layer(r, c) + new_layer(r, c)) / 2; });
  EXPECT_TRUE(spec.export_outputs.contains("mean_last_layer_kind"));
  const Matrix logits = ComputeMemberOutput(iteration.best_ensemble().members[0], problem);
  EXPECT_TRUE(
      ToFloatMatrix(spec.export_outputs.at("subnetwork_logits_size").outputs.at("t0_net")) ==
      ToMatrix(logits.AsView().SliceColumns(3, 2)));
}

/// Compares the gradient of the head's loss plus the penalty with central differences, for each
/// mixture weight and the bias.
void ExpectMixtureGradient(const Problem& problem, MixtureWeightType type) {
  const Members members =
      RunIterations(MakeTestSearch({MakeBuilder()}), problem, 2).Finish().ensemble.members;
  Mixture mixture = MakeRegularizedEnsembler({.mixture_weight_type = type,
                                              .adanet_lambda = 0.02,
                                              .adanet_beta = 0.01,
                                              .use_bias = true})
                        ->BuildEnsemble({problem, members});
  mixture.network.ExposeValue(kLogits, mixture.logits);
  std::vector<Matrix> outputs;
  for (const Link& link : mixture.network.links())
    outputs.push_back(
        ComputeMemberOutput(members[link.member == "t0_net" ? 0 : 1], problem, link.value));
  const std::vector<ConstMatrixView> links(outputs.begin(), outputs.end());
  const Batch batch{problem.training->features.AsView(), problem.training->labels.AsView(), links};
  Weights weights;
  Random random(2);
  for (const Parameter& parameter : mixture.network.parameters().all()) {
    weights[parameter.name] = MakeRandomMatrix(parameter.slot.rows, parameter.slot.columns, random);
    for (float& w : weights[parameter.name].AsSpan()) w = (w / 3) + std::copysign(0.1F, w);
  }
  const auto compute_objective = [&] {
    NetworkTrainer trainer(mixture.network, problem.head,
                           {.optimizer = kTestAdamSpec, .initial_weights = weights});
    double value = trainer.ComputeGradients(batch);
    value += mixture.penalty(std::vector{1.0, 3.0}, trainer.weights(), trainer.gradient());
    return std::pair(value, std::vector(trainer.gradient().begin(), trainer.gradient().end()));
  };
  const std::vector<float> gradient = compute_objective().second;
  for (const Parameter& parameter : mixture.network.parameters().all()) {
    ExpectMatrixNear(parameter.slot.In<const float>(gradient), 2e-3, [&](size_t r, size_t c) {
      float& weight = weights[parameter.name](r, c);
      const float original = std::exchange(weight, weight + 0.01F);
      const double objective_plus = compute_objective().first;
      weight = original - 0.01F;
      const double objective_minus = compute_objective().first;
      weight = original;
      return (objective_plus - objective_minus) / 0.02;
    });
  }
}

TEST(Mixture, GradientMatchesFiniteDifferencesForEachWeightType) {
  using enum MixtureWeightType;
  for (const size_t head : {1, 2, 7}) {
    for (const MixtureWeightType type : {kScalar, kVector, kMatrix}) {
      SCOPED_TRACE(std::string(GetEnumName(type)) + " under head " + std::to_string(head));
      ExpectMixtureGradient(MakeSignProblem(MakeIterationHeads()[head]), type);
    }
  }
}

TEST(Mixture, WarmStartsWeightsAndResetsBiasAfterPruning) {
  const Problem problem = MakeSignProblem();
  const auto pruner = MakeBuilder("pruner");
  pruner->kept_member_indices = {1};
  Search search = MakeTestSearch({MakeBuilder(), pruner});
  search.parts.ensemblers = {MakeRegularizedEnsembler(
      {.optimizer = kTestAdamSpec, .warm_start_mixture_weights = true, .use_bias = true})};
  search.parts.ensemble_strategies = {std::make_shared<AllStrategy>(),
                                      std::make_shared<GrowStrategy>()};
  search.best_ensemble_indices = {0};
  Iteration first = RunIterations(search, problem);
  Iteration second = first.CreateNext(first.Finish());
  const Ensemble& previous = second.candidates().at(0);
  const Ensemble& unpruned = second.candidates().at(2);
  const Ensemble& pruned = second.candidates().at(3);
  ASSERT_NE(previous.bias()[0], 0);
  EXPECT_EQ(unpruned.bias(), previous.bias());
  EXPECT_EQ(unpruned.WeightOf(0), previous.WeightOf(0));
  EXPECT_THAT(unpruned.WeightOf(2), ElementsAre(1.F / 3));
  EXPECT_THAT(GetMemberNames(pruned.members), ElementsAre("t0_pruner", "t1_pruner"));
  EXPECT_EQ(pruned.WeightOf(0), previous.WeightOf(1));
  EXPECT_THAT(pruned.bias(), ElementsAre(0));
}

/// Applies a dense layer to the members' logits.
class StackingEnsembler final : public Ensembler {
 public:
  [[nodiscard]] std::string name() const override { return "stack"; }
  [[nodiscard]] Mixture BuildEnsemble(const MixtureContext& context) const override {
    Mixture mixture{.network = Network(context.problem.layout), .optimizer = kTestAdamSpec};
    std::vector<Value> logits;
    for (const auto& member : context.members) logits.push_back(member->LinkInto(mixture.network));
    mixture.logits = mixture.network.Dense("stack", mixture.network.Concat("all", logits), 1);
    return mixture;
  }
};

TEST(Builder, MinimizesCustomLossWithoutEnsemblerGradients) {
  const Problem problem = MakeSignProblem();
  const auto builder = MakeBuilder();
  builder->train_op.loss = [](ConstMatrixView logits, const Batch& batch, MatrixView gradient) {
    return SumTerms(logits.rows, [&](size_t r) {
      gradient(r, 0) = logits(r, 0) + batch.targets.labels(r, 0);
      return gradient(r, 0) * gradient(r, 0) / 2;
    });
  };
  Search search = MakeTestSearch({builder}, 400);
  const Ensemble plain = RunIterations(search, problem).Finish().ensemble;
  search.parts.ensemblers = {std::make_shared<StackingEnsembler>()};
  const Ensemble stacked = RunIterations(search, problem).Finish().ensemble;
  EXPECT_NEAR(plain.loss, 2, 0.5);  // The error is 2 in half of the rows.
  EXPECT_LT(stacked.loss, 0.05);
  EXPECT_EQ(stacked.members[0]->weights, plain.members[0]->weights);
}

struct StopAtThree final : Hook {
  void Begin(RunContext& /*run*/) override { calls += '('; }
  void AfterRun(RunContext& run) override {
    calls += std::to_string(run.global_step());
    if (run.global_step() == 3) run.RequestStop("three are enough");
  }
  void End(RunContext& /*run*/) override { calls += ')'; }
  std::string calls;
};

TEST(Builder, HooksCountAndStopOnlyTheirSubnetwork) {
  const Problem problem = MakeSignProblem();
  const auto hook = std::make_shared<StopAtThree>();
  const auto hooked = MakeBuilder("hooked");
  hooked->train_op.hooks = {hook};
  Search search = MakeTestSearch({hooked, MakeBuilder()}, 8);
  search.parts.ensemblers = {MakeRegularizedEnsembler({.optimizer = kTestAdamSpec})};
  Iteration iteration = RunIterations(search, problem, 2);
  EXPECT_EQ(hook->calls, "(123)(123)");
  EXPECT_EQ(iteration.report().subnetworks[0].end_reason, "three are enough");
  EXPECT_EQ(iteration.report().subnetworks[1].steps, 8);
  EXPECT_EQ(iteration.global_step(), 10);
  EXPECT_EQ(iteration.GetSummaries().at(1).directory,
            "ensemble/t1_hooked_grow_complexity_regularized");
  EXPECT_EQ(iteration.GetSummaries().at(1).scalars.at("iteration_step/adanet/iteration_step"), 8);
}

struct RecordingGenerator final : Generator {
  [[nodiscard]] Builders GenerateCandidates(const GeneratorContext& context) const override {
    all_reports = context.all_reports;
    member_reports = context.previous_ensemble_reports;
    return builders;
  }
  Builders builders;
  mutable std::vector<MaterializedReport> all_reports;
  mutable std::vector<MaterializedReport> member_reports;
};

TEST(Reports, GeneratorReceivesAllReportsAndMemberReports) {
  const Problem problem = MakeSignProblem();
  const auto builder = MakeBuilder();
  builder->report = [](const ReportContext& context) {
    return Report{.hparams = {{"style", std::string("plain")}},
                  .attributes = {{"rows", ToIntegerScalar(context.output("last_layer").rows)}},
                  .metrics = {{"loss", -1}, {"own", 7}}};
  };
  const auto recorder = std::make_shared<RecordingGenerator>();
  recorder->builders = {builder};
  Search search = MakeTestSearch({});
  search.batch_size = 10;
  search.parts = {
      .subnetwork_generator = recorder,
      .ensemble_strategies = {std::make_shared<SoloStrategy>()},
      .report_materializer = std::make_shared<ReportMaterializer>(InputRows::kTraining, 2),
      .metric_fn = [](const FeatureView& features, Targets /*labels*/, const NamedTensors&) {
        return Metrics{{"mae", static_cast<double>(features.row_count())}};
      }};
  RunIterations(search, problem, 3);
  std::vector<std::string> names;
  for (const MaterializedReport& report : recorder->all_reports) names.push_back(report.name);
  EXPECT_THAT(names, ElementsAre("net", "previous_ensemble", "net"));
  ASSERT_EQ(recorder->member_reports.size(), 1);
  const MaterializedReport& report = recorder->member_reports[0];
  EXPECT_EQ(report.iteration_number, 1);
  EXPECT_EQ(TextAt(report.hparams, "style"), "plain");
  EXPECT_EQ(CountAt(report.attributes, "rows"), 20);
  EXPECT_EQ(report.metrics.at("own"), 7);
  EXPECT_EQ(report.metrics.at("mae"), 20);
  EXPECT_NEAR(report.metrics.at("loss"), report.metrics.at("adanet_loss"), 1e-6);
}

TEST(AutoEnsemble, AcceptsAMapAListOrAFunctionAsCandidatePool) {
  using Pool = AutoEnsembleGenerator::Pool;
  const Problem problem = MakeSignProblem();
  const AutoEnsembleSubestimator z{MakeBuilder("z")};
  const AutoEnsembleSubestimator a{MakeBuilder("a")};
  const auto get_second_iteration_names = [&](const auto& pool) {
    Search search = MakeTestSearch({});
    search.parts.subnetwork_generator = std::make_shared<AutoEnsembleGenerator>(pool);
    const Members subnetworks = RunIterations(search, problem, 2).results().subnetworks;
    EXPECT_EQ(subnetworks[0]->complexity, 0);
    EXPECT_EQ(subnetworks[0]->RequireValue("last_layer").node,
              subnetworks[0]->RequireValue(kLogits).node);
    return GetMemberNames(subnetworks);
  };
  EXPECT_THAT(get_second_iteration_names(Pool{{"y", a}, {"x", z}}), ElementsAre("t1_x", "t1_y"));
  EXPECT_THAT(get_second_iteration_names(std::vector{z, a}), ElementsAre("t1_z0", "t1_a1"));
  EXPECT_THAT(get_second_iteration_names([&](size_t t) { return Pool{{std::to_string(t), a}}; }),
              ElementsAre("t1_1"));
}

TEST(AutoEnsemble, PredictionOnlyMemberIsFrozenAndHasNoDropout) {
  const Problem problem = MakeSignProblem();
  const auto builder = MakeBuilder();
  builder->dropout = 0.5F;
  Search search = MakeTestSearch({});
  search.replicate_ensemble_in_training = true;
  search.parts.subnetwork_generator = std::make_shared<AutoEnsembleGenerator>(
      AutoEnsembleGenerator::List{{.estimator = builder, .prediction_only = true}});
  Iteration iteration = RunIterations(search, problem, 2);
  EXPECT_NEAR(iteration.best_ensemble().loss,
              iteration.Ask(Mode::kTrain, *problem.training).loss.value_or(NAN), 1e-5);
}

class SquareLayer final : public Layer {
 public:
  explicit SquareLayer(const LayerContext& context) : width_(context.input_widths[0]) {}
  [[nodiscard]] size_t outputs() const override { return width_; }
  void Forward(const Pass& pass, MatrixView out) const override {
    for (size_t r = 0; r < out.rows; ++r)
      std::ranges::transform(pass.inputs[0].GetRow(r), out.GetRow(r).begin(),
                             [](float x) { return x * x; });
  }
  void Backward(const Pass& /*pass*/, MatrixView /*out_gradient*/,
                std::span<const MatrixView> /*in_gradients*/) const override {}

 private:
  size_t width_;
};

TEST(Estimator, SavesCustomLayerAndRequiresItsKindToLoad) {
  const LayerKind kind{"test.square", [](auto& c) { return std::make_unique<SquareLayer>(c); }};
  const auto builder = MakeBuilder("parabola", [&](Subnetwork& subnetwork) {
    Network& network = subnetwork.network;
    const Value squares = network.Add("squares", kind, {Value{0}});
    subnetwork.logits = network.Dense("fit", network.Concat("both", {Value{0}, squares}), 1);
  });
  std::vector<double> x;
  std::vector<double> y;
  for (int i = -50; i < 50; ++i) y.push_back(std::pow(x.emplace_back(i / 10.0), 2));
  const Table table({{"x", x}, {"y", y}});
  const TemporaryDirectory directory;
  EstimatorSetup setup{.search = MakeTestSearch({builder}).parts, .layers = {kind}};
  const auto train = [&](int64_t steps) {
    return Estimator(directory / "m", {.label = "y"}, setup).Train(table, {.steps = steps}).model;
  };
  train(10);
  const Model trained = train(600);
  EXPECT_EQ(trained.Report().global_step, 610);
  const Model loaded = Model::Load(directory / "m", {.layers = {kind}});
  EXPECT_TRUE(loaded.PredictTensors(table) == trained.PredictTensors(table));
  EXPECT_GT(loaded.Evaluate(table).metrics.at("r2"), 0.99);

  EXPECT_THAT([&] { std::ignore = Model::Load(directory / "m"); },
              ThrowsInputError("kind 'test.square'"));
  EXPECT_EQ(InspectModel(directory / "m").members.at(0).name, "t0_parabola");
  setup.layers.clear();
  EXPECT_THAT([&] { train(1); }, ThrowsInputError("kind 'test.square'"));
}

RC_GTEST_PROP(BatchLoader, YieldsEachRowOncePerEpochWithMatchingOutputs, (uint64_t seed)) {
  Random random(seed);
  const size_t row_count = 1 + random.SampleIndex(40);
  const Problem problem =
      MakeSignProblem(Head(HeadSpec{.dimension = 1 + random.SampleIndex(20)}), row_count);
  const SearchState state =
      RunIterations(MakeTestSearch({MakeBuilder()}, 1), problem, 1 + random.SampleIndex(12))
          .Finish();
  std::vector<MemberOutput> outputs = {state.ensemble.mixture};
  for (const auto& member : state.ensemble.members) {
    outputs.emplace_back(member);
    if (random.SampleIndex(3) == 0) outputs.emplace_back(member, "last_layer");
  }
  OutputCache cache(problem.training->features.AsView(), 1);
  BatchLoader loader(*problem.training, problem.layout, cache, outputs,
                     {.batch_size = 1 + random.SampleIndex(50), .epochs = 3, .seed = seed});
  std::map<float, size_t> counts;
  while (loader.LoadNextBatch()) {
    OutputCache recomputed(loader.features(), 1);
    for (size_t i = 0; i < outputs.size(); ++i)
      ExpectMatrixNear(loader.output(i), 1e-5, recomputed.GetOrCompute(outputs[i]));
    for (size_t r = 0; r < loader.features().row_count(); ++r)
      ++counts[loader.features().numeric(r, 0)];
  }
  RC_ASSERT(counts.size() == row_count);
  EXPECT_THAT(counts, Each(testing::Pair(testing::_, 3)));
}

TEST(StaticThreadPool, RunsEachTaskOnceOnAFixedThreadAndRethrowsTheFirstError) {
  for (const size_t thread_count : {1, 2, 9}) {
    std::vector<int> run_counts(5);
    std::vector<std::thread::id> thread_ids(5);
    StaticThreadPool pool(5, thread_count, [&](size_t i) {
      if (++run_counts[i] == 1) thread_ids[i] = std::this_thread::get_id();
      EXPECT_EQ(thread_ids[i], std::this_thread::get_id());
      if (run_counts[i] == 2 && i >= 3) throw InputError("task " + std::to_string(i));
    });
    pool.Run();
    EXPECT_THAT([&] { pool.Run(); }, ThrowsInputError("task 3"));
    pool.Run();
    EXPECT_THAT(run_counts, Each(3));
    EXPECT_EQ(thread_ids[0] == thread_ids[1], thread_count == 1);
  }
}

}  // namespace
}  // namespace adagrow
