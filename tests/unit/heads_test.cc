#include <numbers>

#include "adagrow/head.h"
#include "adagrow/predictions.h"
#include "model/inference_model.h"
#include "tests/unit/simd_targets.h"

namespace adagrow {
namespace {

using testing::ElementsAre;
using testing::Key;
using FloatSpan = std::span<const float>;

/// Larger than one kernel tile, and not a multiple of any vector length.
constexpr size_t kHeadRowCount = 139;

template <class T>
Array2D<T> MakeArray2D(std::initializer_list<std::initializer_list<T>> rows) {
  Array2D<T> grid(rows.size(), rows.begin()->size());
  for (size_t r = 0; const auto& row : rows)
    std::ranges::copy(row, grid.AsView().GetRow(r++).begin());
  return grid;
}

/// Gamma deviance under a log link, up to a constant.
double ComputeGammaLoss(FloatSpan label, FloatSpan logit, std::span<float> gradient) {
  const double ratio = label[0] * std::exp(-double{logit[0]});
  if (!gradient.empty()) gradient[0] = static_cast<float>(1 - ratio);
  return ratio + logit[0];
}

/// Returns the squared distance between `logits` and the one-hot encoding of `label`.
double ComputeOneHotLoss(FloatSpan label, FloatSpan logits, std::span<float> gradient) {
  return SumTerms(logits.size(), [&](size_t c) {
    const float error = logits[c] - (static_cast<float>(c) == label[0] ? 1.F : 0.F);
    if (!gradient.empty()) gradient[c] = 2 * error;
    return error * error;
  });
}

std::vector<HeadSpec> MakeAllHeadSpecs() {
  return {{},
          {.dimension = 3},
          {.task = Task::kPoisson, .dimension = 2},
          {.task = Task::kLogistic},
          {.task = Task::kBinary},
          {.task = Task::kMulticlass, .dimension = 5},
          {.task = Task::kMultilabel, .dimension = 4},
          {.task = Task::kQuantile, .quantiles = {0.1, 0.5, 0.8}},
          {.dimension = 2, .loss_fn = ComputeGammaLoss},
          {.task = Task::kMulticlass, .dimension = 3, .loss_fn = ComputeOneHotLoss}};
}

/// Returns a head for each spec, followed by a multi-head of all specs.
std::vector<Head> MakeAllHeads(LossReduction reduction = LossReduction::kSumOverBatchSize) {
  std::vector<HeadSpec> specs = MakeAllHeadSpecs();
  std::vector<Head> heads;
  for (HeadSpec& spec : specs) {
    spec.loss_reduction = reduction;
    heads.emplace_back(spec);
    spec.name = std::to_string(heads.size());
    spec.head_weight = 0.25 * static_cast<double>(heads.size());
  }
  heads.emplace_back(specs);
  return heads;
}

float SampleLabel(const HeadSpec& spec, Random& random) {
  if (spec.task == Task::kMulticlass) return static_cast<float>(random.SampleIndex(spec.dimension));
  if (spec.task == Task::kPoisson) return static_cast<float>(random.SampleIndex(6));
  if (spec.task == Task::kBinary || spec.task == Task::kMultilabel) {
    return random.SampleUniform() < 0.3F ? 1 : 0;
  }
  return 0.1F + (0.9F * random.SampleUniform());
}

struct HeadBatch {
  explicit HeadBatch(const Head& head)
      : logits(MakeRandomMatrix(kHeadRowCount, head.dimension(), random, 0.7F)),
        labels{Matrix(kHeadRowCount, head.label_width()),
               Matrix(kHeadRowCount, head.label_width())} {
    for (size_t r = 0; r < kHeadRowCount; ++r) {
      std::ranges::fill(labels.weights.AsView().GetRow(r), 0.5F + random.SampleUniform());
      for (const HeadPart& part : head.parts()) {
        for (size_t c = 0; c < part.label_width; ++c) {
          labels.values(r, part.label_offset + c) = SampleLabel(part.spec, random);
        }
      }
    }
  }

  Random random{1};
  Matrix logits;
  Labels labels;
};

/// Returns the loss of one row from its definition, averaged over the dimensions.
double ComputeReferenceLoss(const HeadSpec& spec, FloatSpan z, FloatSpan y) {
  if (spec.task == Task::kMulticlass) {
    if (spec.loss_fn) return spec.loss_fn(y, z, {});
    return std::log(SumTerms(z.size(), [&](size_t c) { return std::exp(z[c]); })) -
           z[static_cast<size_t>(y[0])];
  }
  const auto compute_term = [&](size_t c) -> double {
    const double logit = z[c];
    const double label = y[spec.task == Task::kQuantile ? 0 : c];
    if (spec.loss_fn) return spec.loss_fn(y.subspan(c, 1), z.subspan(c, 1), {});
    if (spec.task == Task::kRegression) return std::pow(logit - label, 2);
    if (spec.task == Task::kQuantile) {
      return (spec.quantiles[c] - (label < logit ? 1 : 0)) * (label - logit);
    }
    if (spec.task != Task::kPoisson) return std::log1p(std::exp(logit)) - (logit * label);
    const double stirling =
        (label * std::log(label)) - label + (std::log(2 * std::numbers::pi * label) / 2);
    return std::exp(logit) - (logit * label) + (label > 1 ? stirling : 0);
  };
  return SumTerms(z.size(), compute_term) / static_cast<double>(z.size());
}

using HeadLossTest = SimdTargetTest;
ADAGROW_INSTANTIATE_FOR_SIMD_TARGETS(HeadLossTest);

TEST_P(HeadLossTest, MatchesReferenceAndIsAdditiveOverBlocks) {
  for (const Head& head : MakeAllHeads()) {
    const HeadBatch batch(head);
    const Targets targets = batch.labels.AsView();
    const ConstMatrixView logits = batch.logits;
    double sum = 0;
    for (const HeadPart& part : head.parts()) {
      sum += part.spec.head_weight * SumTerms(kHeadRowCount, [&](size_t r) {
               return targets.weights(r, 0) *
                      ComputeReferenceLoss(part.spec, part.Slice(logits).GetRow(r),
                                           part.Slice(targets).labels.GetRow(r));
             });
    }
    const double weight = SumTerms(kHeadRowCount, [&](size_t r) { return targets.weights(r, 0); });
    EXPECT_NEAR(head.ComputeLoss(logits, targets) * kHeadRowCount, sum, 1e-5 * sum);
    EXPECT_NEAR(head.ComputeAverageLoss(logits, targets) * weight, sum, 1e-5 * sum);
    EXPECT_NEAR(head.ComputeTotalWeight(targets), weight, 1e-6);
    EXPECT_NEAR(head.ComputeLossSum(logits.SliceRows(0, 9), targets.SliceRows(0, 9)) +
                    head.ComputeLossSum(logits.SliceRows(9, kHeadRowCount - 9),
                                        targets.SliceRows(9, kHeadRowCount - 9)),
                sum, 1e-5 * sum);
  }
}

/// Compares the gradient of `loss(logits, targets, gradient)`, divided by `gradient_scale`, with
/// central differences. These use one row at a time to limit rounding error.
template <class Loss>
void ExpectLossGradient(const Head& head, double gradient_scale, Loss loss) {
  constexpr float kStep = 2e-3F;
  HeadBatch batch(head);
  // Move the logits away from the non-differentiable point of the pinball loss.
  for (const HeadPart& part : head.parts()) {
    for (size_t r = 0; part.spec.task == Task::kQuantile && r < kHeadRowCount; ++r) {
      for (float& z : part.Slice(batch.logits.AsView()).GetRow(r)) {
        if (std::abs(z - batch.labels.values(r, part.label_offset)) < 2 * kStep) z += 0.1F;
      }
    }
  }
  // The initial values are random, to check that `loss` overwrites them.
  Matrix gradient = MakeRandomMatrix(kHeadRowCount, head.dimension(), batch.random);
  loss(batch.logits, batch.labels.AsView(), gradient);
  for (float& derivative : gradient.AsSpan()) derivative /= static_cast<float>(gradient_scale);
  ExpectMatrixNear(gradient, 5e-3, [&](size_t r, size_t c) {
    const auto compute_shifted_loss = [&](float shift) {
      Matrix row(1, head.dimension());
      FillRows(batch.logits.AsView().GetRow(r), row);
      row(0, c) += shift;
      return loss(row, batch.labels.AsView().SliceRows(r, 1), MatrixView());
    };
    return (compute_shifted_loss(kStep) - compute_shifted_loss(-kStep)) / (2 * kStep);
  });
}

TEST_P(HeadLossTest, GradientsMatchFiniteDifferences) {
  for (const auto reduction : {LossReduction::kSumOverBatchSize, LossReduction::kSum}) {
    for (const Head& head : MakeAllHeads(reduction)) {
      ExpectLossGradient(head, reduction == LossReduction::kSum ? 1 : 1.0 / kHeadRowCount,
                         [&](auto&&... arguments) { return head.ComputeLoss(arguments...); });
      ExpectLossGradient(head, 1,
                         [&](auto&&... arguments) { return head.ComputeLossSum(arguments...); });
    }
  }
}

TEST_P(HeadLossTest, PoissonLossIsAccurateAtLargeCounts) {
  const Head head({.task = Task::kPoisson});
  const Matrix logits = MakeArray2D({{std::log(1e7F) + 1e-3F}});
  const double expected =
      ComputeReferenceLoss(head.parts()[0].spec, logits.AsSpan(), std::array{1e7F});
  EXPECT_NEAR(head.ComputeLoss(logits, head.EncodeLabels(MakeArray2D({{1e7}})).AsView()), expected,
              0.05);
}

TEST(Head, HessianVectorProductMatchesFiniteDifferencesForAllTasks) {
  for (const Head& head : MakeAllHeads()) {
    HeadBatch batch(head);
    const Matrix direction = MakeRandomMatrix(kHeadRowCount, head.dimension(), batch.random);
    Matrix product = direction;
    head.ComputeHessianVectorProducts(batch.logits, batch.labels.AsView(),
                                      std::array{direction.AsView()}, std::array{product.AsView()});
    const auto compute_gradient = [&](float step_size) {
      Matrix shifted_logits = batch.logits;
      for (size_t i = 0; float& z : shifted_logits.AsSpan())
        z += step_size * direction.AsSpan()[i++];
      Matrix gradient = shifted_logits;
      head.ComputeLossSum(shifted_logits, batch.labels.AsView(), gradient);
      return gradient;
    };
    const Matrix gradient_plus = compute_gradient(0.01F);
    const Matrix gradient_minus = compute_gradient(-0.01F);
    for (const HeadPart& part : head.parts()) {
      if (part.spec.task == Task::kQuantile) continue;
      ExpectMatrixNear(part.Slice(product.AsView()), 5e-3, [&](size_t r, size_t c) {
        return (gradient_plus(r, part.logit_offset + c) -
                gradient_minus(r, part.logit_offset + c)) /
               0.02;
      });
    }
  }
}

TEST(Head, SoftLabelsEqualProbabilityWeightedHardLabels) {
  const Head hard({.task = Task::kMulticlass, .dimension = 3});
  const Head soft({.task = Task::kMulticlass, .dimension = 3, .soft_labels = true});
  const Labels classes{MakeArray2D<float>({{0}, {1}, {2}}),
                       MakeArray2D<float>({{1}, {0.4F}, {0.6F}})};
  const Labels probabilities{MakeArray2D<float>({{0.5F, 0.2F, 0.3F}}),
                             MakeArray2D<float>({{2, 2, 2}})};
  const Matrix logits = MakeArray2D<float>({{1, -2, 0.5F}, {1, -2, 0.5F}, {1, -2, 0.5F}});
  Matrix hard_gradient(3, 3);
  Matrix soft_gradient(1, 3);
  EXPECT_NEAR(
      soft.ComputeLossSum(logits.AsView().SliceRows(0, 1), probabilities.AsView(), soft_gradient),
      hard.ComputeLossSum(logits, classes.AsView(), hard_gradient), 1e-4);
  ExpectMatrixNear(soft_gradient, 1e-4, [&](size_t, size_t c) {
    return SumTerms(3, [&](size_t r) { return hard_gradient(r, c); });
  });
  EXPECT_THAT(soft.ComputePrior(probabilities.AsView()),
              testing::Pointwise(testing::FloatNear(1e-6F), hard.ComputePrior(classes.AsView())));
}

TEST(Head, QuantileHessianIsTheLabelDensity) {
  constexpr size_t kLabelCount = 4000;
  const Head head({.task = Task::kQuantile, .quantiles = {0.5}});
  Array2D<double> labels(kLabelCount, 1);
  for (size_t r = 0; r < kLabelCount; ++r) labels(r, 0) = 20 * static_cast<double>(r) / kLabelCount;
  Matrix logits(kLabelCount, 1);
  std::ranges::fill(logits.AsSpan(), 10);
  Matrix product = logits;
  head.ComputeHessianVectorProducts(logits, head.EncodeLabels(labels).AsView(),
                                    std::array<ConstMatrixView, 1>{logits},
                                    std::array{product.AsView()});
  EXPECT_NEAR(SumTerms(kLabelCount, [&](size_t r) { return product(r, 0); }) / kLabelCount,
              10.0 / 20, 0.01);
}

TEST(Head, PriorIsTheOptimalConstant) {
  for (const Head& head : MakeAllHeads()) {
    HeadBatch batch(head);
    const std::vector<float> prior = head.ComputePrior(batch.labels.AsView());
    const auto loss = [&](size_t c, float shift) {
      std::vector<float> row = prior;
      row[c] += shift;
      FillRows(row, batch.logits);
      return head.ComputeAverageLoss(batch.logits, batch.labels.AsView());
    };
    for (size_t c = 0; c < head.dimension(); ++c) {
      EXPECT_LT(loss(c, 0), std::min(loss(c, 0.06F), loss(c, -0.06F))) << "logit " << c;
    }
  }
}

TEST(Head, QuantileOffsetsGiveNominalCoverage) {
  const Head head = MakeAllHeads().back();
  HeadBatch batch(head);
  const Targets targets = batch.labels.AsView();
  const std::vector<float> offsets = head.ComputeCalibrationOffsets(batch.logits, targets);
  for (const HeadPart& part : head.parts()) {
    for (size_t c = 0; c < part.dimension; ++c) {
      const size_t logit = part.logit_offset + c;
      if (part.spec.task != Task::kQuantile) continue;
      const double covered_weight = SumTerms(kHeadRowCount, [&](size_t r) {
        const float bound = batch.logits(r, logit) + offsets[logit];
        return part.Slice(targets).labels(r, 0) <= bound ? targets.weights(r, 0) : 0;
      });
      EXPECT_NEAR(covered_weight / head.ComputeTotalWeight(targets), part.spec.quantiles[c],
                  1.5 / kHeadRowCount);
    }
  }
}

TEST(Head, PriorOfRareEventsIsTheirWeightedRate) {
  Labels labels{Matrix(2, 1), Matrix(2, 1)};
  labels.values(0, 0) = 1;
  labels.weights(0, 0) = 2e-6F;
  labels.weights(1, 0) = 2;
  for (const Task task : {Task::kBinary, Task::kLogistic, Task::kPoisson})
    EXPECT_NEAR(Head({.task = task}).ComputePrior(labels.AsView())[0], std::log(1e-6), 1e-4);
}

TEST_P(HeadLossTest, LogLinkHasTheTweedieDevianceAndItsDerivatives) {
  const Head head({.has_log_link = true});
  const auto compute_deviance = [](double label, double logit) {  // The definition, for power 1.5.
    const double mean = std::exp(logit);
    return 2 * ((-4 * std::sqrt(label)) + (2 * label / std::sqrt(mean)) + (2 * std::sqrt(mean)));
  };
  constexpr double kStep = 1e-3;
  for (const auto& [label, logit] : {std::pair(0.F, 1.F), {3.F, -2.F}, {500.F, 4.F}}) {
    const float one = 1;
    float gradient = 0;
    float hessian = 0;
    const Targets targets{{&label, 1, 1}, {&one, 1, 1}};
    const double expected = compute_deviance(label, logit);
    const double above = compute_deviance(label, logit + kStep);
    const double below = compute_deviance(label, logit - kStep);
    EXPECT_NEAR(head.ComputeLossSum({&logit, 1, 1}, targets, {&gradient, 1, 1}) / expected, 1,
                1e-4);
    EXPECT_NEAR(gradient * 2 * kStep / (above - below), 1, 1e-4);
    head.ComputeHessianVectorProducts({&logit, 1, 1}, targets, std::array{targets.weights},
                                      std::array{MatrixView{&hessian, 1, 1}});
    EXPECT_NEAR(hessian * kStep * kStep / (above + below - (2 * expected)), 1, 1e-4);
  }
}

RC_GTEST_PROP(Quantiles, SortingPreventsCrossingWithoutRaisingTheLoss, (uint64_t seed)) {
  const Head head({.task = Task::kQuantile, .quantiles = {0.05, 0.4, 0.5, 0.9}});
  HeadBatch batch(head);
  Random random(seed);
  batch.logits = MakeRandomMatrix(kHeadRowCount, 4, random);
  const auto predicted = std::get<Array2D<double>>(head.Predict(batch.logits).at("predictions"));
  for (size_t r = 0; r < kHeadRowCount; ++r)
    RC_ASSERT(std::ranges::is_sorted(predicted.AsView().GetRow(r)));
  RC_ASSERT(head.ComputeMetrics(batch.logits, batch.labels.AsView()).at("average_loss") <=
            head.ComputeAverageLoss(batch.logits, batch.labels.AsView()));
}

TEST(Head, TrainsOnStandardizedLabelsAndReportsOriginalUnits) {
  const Head head({.name = "y", .label_mean = {100}, .label_scale = {10}});
  const Labels labels = head.EncodeLabels(MakeArray2D({{130.0}, {90.0}}));
  EXPECT_THAT(labels.values.AsSpan(), ElementsAre(3, -1));
  const Matrix logits = MakeArray2D({{1.F}, {1.F}});
  EXPECT_EQ(head.ComputeAverageLoss(logits, labels.AsView()), 4);
  EXPECT_EQ(head.ConvertLossToScore(4), 20);
  EXPECT_EQ(head.GetScoreName(), "RMSE");
  EXPECT_FALSE(head.ComputeMetrics(logits, labels.AsView()).contains("average_loss"));
  EXPECT_EQ(head.ComputeMetricsWithLoss(logits, labels.AsView()).at("average_loss"), 400);
  EXPECT_EQ(ToCsv(MakePredictions(head, logits)), "prediction\n110\n110\n");
}

TEST(Head, InverseLinkAffectsPredictionsButNotLoss) {
  const Head head({.inverse_link_fn = [](double z) { return z * z; }});
  const Matrix logits = MakeArray2D({{3.F}});
  EXPECT_EQ(head.Predict(logits), (NamedTensors{{"logits", MakeArray2D({{3.0}})},
                                                {"predictions", MakeArray2D({{9.0}})}}));
  const Metrics metrics =
      head.ComputeMetrics(logits, head.EncodeLabels(MakeArray2D({{1.0}})).AsView());
  EXPECT_EQ(metrics.at("average_loss"), 4);
  EXPECT_EQ(metrics.at("prediction/mean"), 9);
}

TEST(Head, PredictsOnlyRequestedKeys) {
  const Head head(std::vector<HeadSpec>{{.task = Task::kBinary, .name = "b"}, {.name = "r"}});
  const Matrix logits = MakeArray2D({{0.F, 2.F}});
  const std::vector<std::string> keys = {"b/classes", "r/predictions"};
  EXPECT_THAT(head.Predict(logits, keys), ElementsAre(Key(keys[0]), Key(keys[1])));
  EXPECT_THAT([&] { std::ignore = head.Predict(logits, {{"classes"}}); },
              ThrowsInputError("unknown prediction key 'classes'"));
}

TEST(Head, RejectsInvalidSpecs) {
  const auto make_head = [](const HeadSpec& spec) { return [=] { std::ignore = Head(spec); }; };
  EXPECT_THAT(make_head({.task = Task::kBinary, .label_vocabulary = {"a", "b", "c"}}),
              ThrowsInputError("3 names"));
  EXPECT_THAT(make_head({.task = Task::kBinary, .label_vocabulary = {"a", "a"}}),
              ThrowsInputError("label_vocabulary has the duplicate 'a'"));
  EXPECT_THAT(make_head({.task = Task::kMultilabel}),
              ThrowsInputError("requires at least 2 classes, not 1"));
  EXPECT_THAT(make_head({.task = Task::kQuantile}),
              ThrowsInputError("requires at least 1 value in quantiles"));
  EXPECT_THAT(make_head({.name = "y", .dimension = 0}), ThrowsInputError("head 'y': "));
  EXPECT_THAT(make_head({.dimension = 2, .label_scale = {1}}),
              ThrowsInputError("label_scale has 1 value; expected 2"));
  EXPECT_THAT(make_head({.label_scale = {0}}),
              ThrowsInputError("label_scale[0] must be finite and above 0"));
}

TEST(Head, RejectsInvalidLabelsWeightsAndShapes) {
  const Head tags({.task = Task::kMultilabel, .dimension = 2});
  const auto encode = [&](const Tensor& labels, const std::optional<Tensor>& weights = {}) {
    return [=] { std::ignore = tags.EncodeLabels(labels, weights); };
  };
  const Tensor valid_labels = MakeArray2D<int64_t>({{0, 1}});
  EXPECT_THAT(encode(MakeArray2D({{0.5, 1.0}})), ThrowsInputError("neither 0 nor 1"));
  EXPECT_THAT(encode(MakeArray2D<std::string>({{"2"}})),
              ThrowsInputError("'2' of row 1 is not one of the classes"));
  EXPECT_THAT(encode(valid_labels, MakeArray2D({{1.0, 2.0}})),
              ThrowsInputError("weights have shape [1, 2]"));
  EXPECT_THAT(encode(valid_labels, MakeArray2D({{-1.0}})), ThrowsInputError("the weight -1"));
  const Labels labels = tags.EncodeLabels(valid_labels);
  EXPECT_THAT([&] { tags.ComputeLoss(Matrix(1, 3), labels.AsView()); },
              ThrowsInputError("logits have 3 columns; expected 2"));
  EXPECT_THAT([&] { tags.ComputeLoss(Matrix(2, 2), labels.AsView()); },
              ThrowsInputError("labels have shape [1, 2]; expected [2, 2]"));
  Matrix narrow_gradient(1, 1);
  EXPECT_THAT([&] { tags.ComputeLoss(Matrix(1, 2), labels.AsView(), narrow_gradient); },
              ThrowsInputError("gradient"));
  EXPECT_THAT([&] { std::ignore = tags.ComputeMetrics(Matrix(1, 2), labels.AsView(), {{2}}); },
              ThrowsInputError("batch_sizes sum to 2; expected 1"));
}

}  // namespace
}  // namespace adagrow
