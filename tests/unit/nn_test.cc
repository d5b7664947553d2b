#include "kernels/blas1.h"
#include "nn/network_trainer.h"
#include "tests/unit/helpers.h"

namespace adagrow {
namespace {

FeatureLayout MakeMixedLayout() {
  return {.numeric_feature_count = 4, .bin_counts = {3, 7, 2}, .cardinalities = {3, 40}};
}

struct MlpSpec {
  size_t depth = 0;
  Activation activation = Activation::kRelu;
  float dropout = 0;
  InputOptions inputs;
};

Network BuildMlp(const MlpSpec& spec, const FeatureLayout& layout, size_t logit_count) {
  Network network(layout);
  Value top = network.Inputs(spec.inputs);
  for (size_t i = 0; i < spec.depth; ++i) {
    top = network.Dense("hidden_" + std::to_string(i), top, 10, {spec.activation, spec.dropout});
  }
  network.ExposeValue(kLogits, network.Dense("last", top, logit_count));
  return network;
}

void RunTrainingStep(NetworkTrainer& trainer, const Examples& examples) {
  trainer.ComputeGradients({examples.features.AsView(), examples.labels.AsView()});
  trainer.ApplyGradients(0);
}

/// Compares each weight's gradient with central differences of the loss, dropout included.
void ExpectNetworkGradient(const Network& network, const Head& head, bool is_piecewise,
                           const FeatureLayout& layout = MakeMixedLayout()) {
  constexpr size_t kRowCount = 9;
  constexpr float kStep = 2e-3F;
  Random random(5);
  const Examples examples =
      MakeRandomExamples(layout, kRowCount, std::max<size_t>(2, head.dimension()), random);
  const FeatureView features = examples.features.AsView();
  const Value logits{network.exposed_values().at(kLogits)};
  NetworkRunner runner(network, kRowCount + 3, logits);
  Matrix weights = MakeRandomMatrix(1, network.parameters().size(), random, 0.3F);
  const auto loss = [&] {
    runner.Forward(weights.AsSpan(), features, {}, 11);
    return head.ComputeLoss(runner.GetActivations(logits), examples.labels.AsView(),
                            runner.GetTargetGradient());
  };
  // The initial values are random, to check that the backward pass overwrites them.
  Matrix gradient = MakeRandomMatrix(1, network.parameters().size(), random);
  const double center_loss = loss();
  std::vector<SparseGradient> sparse;
  for (const size_t table : network.parameters().table_indices())
    sparse.emplace_back(network.parameters().all()[table].slot.columns);
  runner.Backward(gradient.AsSpan().first(network.parameters().dense_size()), sparse);
  for (size_t t = 0; const size_t table : network.parameters().table_indices()) {
    const MatrixView table_gradient = network.parameters().all()[table].slot.In(gradient.AsSpan());
    std::ranges::fill(table_gradient.AsSpan(), 0.F);
    for (size_t i = 0; const size_t row : sparse[t].rows())
      CopyRows(sparse[t].values().SliceRows(i++, 1), table_gradient.SliceRows(row, 1));
    ++t;
  }

  size_t skipped_count = 0;
  for (const Parameter& parameter : network.parameters().all()) {
    const Slot& slot = parameter.slot;
    double max_derivative = 0;
    const auto offset = static_cast<size_t>(slot.In(weights.AsSpan()).data - &weights(0, 0));
    for (size_t i = offset; i < offset + (slot.rows * slot.columns); ++i) {
      const float original = weights(0, i);
      weights(0, i) = original + kStep;
      const double right = (loss() - center_loss) / kStep;
      weights(0, i) = original - kStep;
      const double left = (center_loss - loss()) / kStep;
      weights(0, i) = original;
      const double derivative = (left + right) / 2;
      const double tolerance = 1e-3 + (5e-3 * std::abs(derivative));
      max_derivative = std::max(max_derivative, std::abs(derivative));
      // The one-sided differences disagree across the non-differentiable point of ReLU and SELU.
      if (is_piecewise && std::abs(right - left) > 2 * tolerance) {
        ++skipped_count;
      } else {
        ASSERT_NEAR(gradient(0, i), derivative, tolerance) << parameter.name << " " << i - offset;
      }
    }
    EXPECT_GT(max_derivative, 4e-3)
        << "the gradient of " << parameter.name << " is too small to verify";
  }
  EXPECT_LT(skipped_count, network.parameters().size() / 20);
}

void ExpectNetworkGradient(const MlpSpec& spec, const Head& head) {
  ExpectNetworkGradient(
      BuildMlp(spec, MakeMixedLayout(), head.dimension()), head,
      spec.activation == Activation::kRelu || spec.activation == Activation::kSelu);
}

MlpSpec MakeSmallMlpSpec(Activation activation, NumericEmbedding embedding) {
  return {.depth = 2,
          .activation = activation,
          .dropout = 0.2F,
          .inputs = {.scale_numbers = true,
                     .embedding = embedding,
                     .embedding_width = 4,
                     .category_dropout = 0.3F}};
}

TEST(NetworkGradient, MatchesFiniteDifferencesWithBranches) {
  Network network(MakeMixedLayout());
  const DenseOptions smooth{Activation::kTanh, 0.1F};
  const Value inputs = network.Inputs({.scale_numbers = true});
  const Value trunk = network.Dense("trunk", inputs, 6, smooth);
  const Value skip = network.Sum("skip", {trunk, network.Dense("branch", trunk, 6, smooth), trunk});
  const Value joined =
      network.Concat("joined", {inputs, skip, network.Dense("side", inputs, 3, smooth), trunk});
  network.ExposeValue(kLogits, network.Dense("last", joined, 3));
  ExpectNetworkGradient(network, Head({.task = Task::kMulticlass, .dimension = 3}), false);
}

FeatureLayout MakeSparseLayout() {
  return {
      .numeric_feature_count = 2,
      .cardinalities = {3, 40},
      .id_lists = {{.id_count = 6, .combiner = Combiner::kSum},
                   {.id_count = 5, .combiner = Combiner::kMean},
                   {.id_count = 7, .dimension = 3, .combiner = Combiner::kSqrtN, .max_norm = 0.4F}},
      .has_sparse_embeddings = true};
}

Network BuildInteractionNetwork(float dropout) {
  Network network(MakeSparseLayout());
  const DenseOptions smooth{Activation::kTanh};
  const std::vector<Value> fields =
      network.AddFieldEmbeddings("fields", {.width = 4, .dropout = dropout});
  const Value inputs =
      network.Concat("all", {fields[0], fields[1], network.AddDenseInputs({}).value_or(Value{})});
  const Value cross =
      network.AddProduct("cross", inputs, network.Dense("mix", inputs, network.GetWidth(inputs)));
  const Value gated = network.AddGate(
      "gated", network.Dense("gate", inputs, 2),
      {network.Dense("first", cross, 5, smooth), network.Dense("second", inputs, 5, smooth)});
  const Value joined =
      network.Concat("joined", {gated, network.AddFactorizationMachine("pairs", fields[1])});
  network.ExposeValue(kLogits, network.Sum("sum", {network.Dense("last", joined, 1),
                                                   network.AddWideLinear("wide", 1, dropout)}));
  return network;
}

TEST(NetworkGradient, MatchesFiniteDifferencesForSparseTablesAndInteractions) {
  ExpectNetworkGradient(BuildInteractionNetwork(0.3F), Head(HeadSpec{}), true, MakeSparseLayout());
}

TEST(FieldEmbeddings, CombinersMatchTensorFlow) {
  const FeatureLayout layout{.id_lists = {{.id_count = 3, .combiner = Combiner::kSum},
                                          {.id_count = 3, .combiner = Combiner::kMean},
                                          {.id_count = 3, .combiner = Combiner::kSqrtN}}};
  Network network(layout);
  const Value fields = network.AddFieldEmbeddings("fields", {.width = 1}).front();
  Matrix table(9, 1);
  for (size_t row = 0; row < 9; ++row) table(row, 0) = std::pow(10.F, static_cast<float>(row % 3));
  Features features(layout, 2);
  const std::vector<WeightedId> ids = {{0, 3}, {1, 4}, {2, -1}};
  for (size_t cell = 0; cell < 6; ++cell)
    features.id_lists.SetCell(cell, std::span(ids).first(cell < 3 ? 3 : 0));
  NetworkRunner runner(network, 2);
  runner.Forward(network.parameters().Initialize(0, {{"fields_0/table", table}}), features.AsView(),
                 {});
  const std::array expected = {43.0 - 100, 43.0 / 7, 43.0 / 5};
  ExpectMatrixNear(runner.GetActivations(fields), 1e-6,
                   [&](size_t r, size_t c) { return r == 0 ? expected.at(c) : 0; });
}

TEST(SparseTables, StepUpdatesOnlyRowsThatTheBatchReferences) {
  const Network network = BuildInteractionNetwork(0);
  const Parameters& parameters = network.parameters();
  for (size_t k = 0; k < GetEnumNames(OptimizerKind{}).size(); ++k) {
    const OptimizerSpec spec{
        .kind = static_cast<OptimizerKind>(k), .learning_rate = 0.1F, .weight_decay = 0.01F};
    NetworkTrainer trainer(network, Head(HeadSpec{}), {.optimizer = spec});
    Random random(k);
    // After this step all rows have momentum.
    RunTrainingStep(trainer, MakeRandomExamples(MakeSparseLayout(), 200, 2, random));
    const std::vector<float> before(trainer.weights().begin(), trainer.weights().end());
    const Examples batch = MakeRandomExamples(MakeSparseLayout(), 4, 2, random);
    RunTrainingStep(trainer, batch);
    for (size_t t = 0; const size_t index : parameters.table_indices()) {
      const Parameter& table = parameters.all()[index];
      std::vector<uint32_t> expected_rows;
      table.collect_rows(batch.features.AsView(), expected_rows);
      const std::span<const uint32_t> touched = trainer.table_gradients()[t++].rows();
      EXPECT_THAT(touched, testing::IsSubsetOf(expected_rows));
      for (uint32_t row = 0; row < table.slot.rows; ++row) {
        EXPECT_EQ(std::ranges::equal(table.slot.In<const float>(before).GetRow(row),
                                     table.slot.In(trainer.weights()).GetRow(row)),
                  !std::ranges::contains(touched, row))
            << GetEnumName(spec.kind) << " " << table.name << " " << row;
      }
    }
  }
}

TEST(SparseTables, SparseUpdatesEqualDenseUpdates) {
  constexpr size_t kRowCount = 300;
  for (size_t k = 0; k < GetEnumNames(OptimizerKind{}).size(); ++k) {
    const OptimizerSpec spec{.kind = static_cast<OptimizerKind>(k), .weight_decay = 0.1F};
    Random random(k);
    Parameters parameters;
    parameters.Add(kRowCount, 4, {.rate_factor = 2});
    Matrix dense = MakeRandomMatrix(kRowCount, 4, random);
    Matrix sparse = dense;
    Optimizer dense_optimizer(spec, parameters, dense.AsSpan());
    TableOptimizer table_optimizer(spec, parameters.all().front(), sparse);
    std::vector<uint32_t> rows(kRowCount);
    std::ranges::iota(rows, 0);
    for (uint64_t step = 1; step < 4; ++step) {
      const Matrix gradient = MakeRandomMatrix(kRowCount, 4, random);
      dense_optimizer.Step(dense.AsSpan(), gradient.AsSpan(), 0.5F, step);
      table_optimizer.Step(sparse, rows, gradient, 0.5F, step);
    }
    ExpectMatrixNear(sparse, 1e-6, dense);
  }
}

TEST(Network, RejectsInvalidLayers) {
  Network network({.numeric_feature_count = 3});
  const Value inputs = network.Inputs();
  const Value hidden = network.Dense("hidden", inputs, 4);
  EXPECT_THAT([&] { network.Dense("hidden", inputs, 4); },
              ThrowsInputError("layer 'hidden': duplicate layer name"));
  EXPECT_THAT([&] { network.Sum("sum", {inputs, hidden}); },
              ThrowsInputError("layer 'sum': sum inputs have widths 3, 4; expected equal widths"));
  EXPECT_THAT([&] { network.Dense("far", {9}, 4); }, ThrowsInputError("another network"));
  EXPECT_THAT([&] { network.Dense("none", inputs, 0); },
              ThrowsInputError("layer 'none': units must be at least 1"));
}

TEST(NetworkGradient, MatchesFiniteDifferencesForEachActivation) {
  for (size_t a = 0; a < GetEnumNames(Activation{}).size(); ++a) {
    SCOPED_TRACE(GetEnumName(static_cast<Activation>(a)));
    ExpectNetworkGradient(MakeSmallMlpSpec(static_cast<Activation>(a), NumericEmbedding::kNone),
                          Head(HeadSpec{}));
  }
}

TEST(NetworkGradient, MatchesFiniteDifferencesForEachEmbeddingAndHead) {
  for (const auto embedding : {NumericEmbedding::kPeriodic, NumericEmbedding::kPiecewiseLinear}) {
    const MlpSpec spec = MakeSmallMlpSpec(Activation::kSilu, embedding);
    ExpectNetworkGradient(spec, Head(HeadSpec{}));
    ExpectNetworkGradient(spec, Head({.task = Task::kBinary}));
    ExpectNetworkGradient(spec, Head({.task = Task::kMulticlass, .dimension = 5}));
  }
}

TEST(NetworkGradient, MatchesFiniteDifferencesForALinearModel) {
  ExpectNetworkGradient({.depth = 0}, Head({.task = Task::kBinary}));
}

TEST(Network, CountsMatmulFlops) {
  const Network plain = BuildMlp({.depth = 1}, {.numeric_feature_count = 4}, 3);
  EXPECT_EQ(plain.CountForwardFlops(), 2 * (40 + 30));
  EXPECT_EQ(plain.CountTrainingFlops(), (4 * 40) + (6 * 30));
  const Network scaled =
      BuildMlp({.depth = 1, .inputs = {.scale_numbers = true}}, {.numeric_feature_count = 4}, 3);
  EXPECT_EQ(scaled.CountTrainingFlops(), 6 * (40 + 30));
}

TEST(Network, PredictsWithoutDropoutInBatchesOfAnySize) {
  Random random(4);
  const Examples examples = MakeRandomExamples(MakeMixedLayout(), 23, 2, random);
  MlpSpec spec = MakeSmallMlpSpec(Activation::kMish, NumericEmbedding::kPeriodic);
  const Network with_dropout = BuildMlp(spec, MakeMixedLayout(), 3);
  spec.dropout = spec.inputs.category_dropout = 0;
  const Network without_dropout = BuildMlp(spec, MakeMixedLayout(), 3);
  NetworkTrainer trainer(with_dropout, Head({.dimension = 3}), {.batch_size = 5});
  NetworkRunner full_batch_runner(without_dropout, 23);
  full_batch_runner.Forward(trainer.weights(), examples.features.AsView(), {}, 0);
  Matrix logits(23, 3);
  trainer.Predict({examples.features.AsView()}, logits);
  ExpectMatrixNear(
      logits, 1e-5,
      full_batch_runner.GetActivations({without_dropout.exposed_values().at(kLogits)}));
}

TEST(Optimizer, EachKindFitsALine) {
  const FeatureLayout layout{.numeric_feature_count = 2};
  Random random(6);
  Examples examples = MakeRandomExamples(layout, 64, 2, random);
  for (size_t r = 0; r < 64; ++r)
    examples.labels.values(r, 0) = (2 * examples.features.numeric(r, 0)) - 1;
  const Network network = BuildMlp({.depth = 0}, layout, 1);
  const auto head = Head(HeadSpec{});
  for (size_t k = 0; k < GetEnumNames(OptimizerKind{}).size(); ++k) {
    const auto kind = static_cast<OptimizerKind>(k);
    const bool accumulates = kind == OptimizerKind::kAdagrad || kind == OptimizerKind::kFtrl;
    NetworkTrainer trainer(
        network, head,
        {.optimizer = OptimizerSpec{.kind = kind, .learning_rate = accumulates ? 0.5F : 0.05F},
         .batch_size = 64});
    for (int step = 0; step < 400; ++step) RunTrainingStep(trainer, examples);
    const auto weight = [&](size_t p) {
      return network.parameters().all()[p].slot.In(trainer.weights()).AsSpan();
    };
    EXPECT_NEAR(weight(0)[0], 2, 1e-2) << GetEnumName(kind);
    EXPECT_NEAR(weight(0)[1], 0, 1e-2) << GetEnumName(kind);
    EXPECT_NEAR(weight(1)[0], -1, 1e-2) << GetEnumName(kind);
  }
}

TEST(Optimizer, AdamWDecouplesWeightDecayAndAppliesParameterFactors) {
  Parameters parameters;
  const Slot plain = parameters.Add(1, 1, {.name = "plain", .initializer = {.constant = 2}});
  const Slot special =
      parameters.Add(1, 1, {.initializer = {.constant = 2}, .rate_factor = 3, .decay_factor = 0});
  const AlignedVector<float> gradient(parameters.size(), -0.5F);
  const auto compute_updated_weights = [&](OptimizerKind kind) {
    AlignedVector<float> weights = parameters.Initialize(0);
    Optimizer({.kind = kind, .learning_rate = 0.2F, .weight_decay = 2}, parameters, weights)
        .Step(weights, gradient, 0.5F, 1);
    return std::array{weights[plain.offset], weights[special.offset]};
  };
  // Adam's first step is the rate times the gradient's sign; its L2 term turns -0.5 into 3.5.
  using testing::FloatNear;
  EXPECT_THAT(compute_updated_weights(OptimizerKind::kAdamW),
              testing::ElementsAre(FloatNear(1.7F, 1e-4F), FloatNear(2.3F, 1e-4F)));
  EXPECT_THAT(compute_updated_weights(OptimizerKind::kAdam),
              testing::ElementsAre(FloatNear(1.9F, 1e-4F), FloatNear(2.3F, 1e-4F)));
}

TEST(Schedule, WarmsUpAndThenDecays) {
  EXPECT_FLOAT_EQ(ComputeScheduleFactor(Schedule::kCosine, 0.2, 0.05), 0.25F);
  EXPECT_FLOAT_EQ(ComputeScheduleFactor(Schedule::kConstant, 0.2, 0.9), 1);
  EXPECT_FLOAT_EQ(ComputeScheduleFactor(Schedule::kLinear, 0.2, 0.4), 0.75F);
  EXPECT_FLOAT_EQ(ComputeScheduleFactor(Schedule::kCosine, 0, 1.0 / 3), 0.75F);
  EXPECT_FLOAT_EQ(ComputeScheduleFactor(Schedule::kExponential, 0.2, 0.6), 0.1F);
}

TEST(NetworkTrainer, WeightAverageIsBiasCorrected) {
  Random random(8);
  const Examples examples = MakeRandomExamples(MakeMixedLayout(), 16, 2, random);
  const Network network = BuildMlp(MakeSmallMlpSpec(Activation::kRelu, NumericEmbedding::kPeriodic),
                                   MakeMixedLayout(), 1);
  const auto head = Head({.task = Task::kBinary});
  NetworkTrainerOptions options{.optimizer = OptimizerSpec{.learning_rate = 0.05F},
                                .batch_size = 16};
  NetworkTrainer raw(network, head, options);
  options.optimizer = {.learning_rate = 0.05F, .averaging = 0.5F};
  NetworkTrainer averaged(network, head, options);
  std::vector<float> expected(network.parameters().size());
  for (const float fraction : {1.F / 7, 2.F / 7, 4.F / 7}) {
    RunTrainingStep(raw, examples);
    RunTrainingStep(averaged, examples);
    Axpby(fraction, raw.weights(), 1, expected);
  }
  EXPECT_THAT(averaged.weights(), testing::Pointwise(testing::FloatNear(1e-5F), expected));
}

}  // namespace
}  // namespace adagrow
