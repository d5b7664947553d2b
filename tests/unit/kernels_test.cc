// Compares each kernel with a scalar double-precision reference, on every instruction set that the
// CPU supports, with widths below and above each vector length.
#include <array>
#include <numbers>

#include "kernels/activation.h"
#include "kernels/blas1.h"
#include "kernels/embedding.h"
#include "kernels/gather.h"
#include "kernels/loss.h"
#include "kernels/matmul.h"
#include "kernels/optimizer_update.h"
#include "kernels/packed_matmul.h"
#include "kernels/processor.h"
#include "kernels/sparse.h"
#include "tests/unit/simd_targets.h"

namespace adagrow {
namespace {

constexpr auto kWidths = std::to_array<size_t>({1, 3, 4, 8, 15, 16, 17, 50});
constexpr size_t kKernelRowCount = 7;
constexpr double kTwoPi = 2 * std::numbers::pi;

using KernelTest = SimdTargetTest;
ADAGROW_INSTANTIATE_FOR_SIMD_TARGETS(KernelTest);

TEST_P(KernelTest, DispatchSelectsTheTarget) {
  EXPECT_EQ(GetInstructionSet(), hwy::TargetName(GetParam()));
}

TEST_P(KernelTest, ScatterAddPackAndUnpackMatchReference) {
  for (const size_t width : kWidths) {
    const Matrix table = SampleMatrix(50, width);
    std::vector<uint32_t> rows;
    std::vector<RowTransfer> moves;
    for (uint32_t i = 0; i < 40; ++i) {
      rows.push_back(i * 7 % 50);
      moves.push_back({rows.back() * width, i % 2 * width, static_cast<float>(i) / 40});
    }
    Matrix sums(3, width);
    ScatterAddRows(moves, width, table.AsSpan().data(), sums.AsSpan().data());
    ExpectMatrixNear(sums, 1e-5, [&](size_t r, size_t c) {
      return SumTerms(
          40, [&](size_t i) { return i % 2 == r ? moves[i].factor * table(rows[i], c) : 0; });
    });
    Matrix packed(40, width);
    PackRows(table, rows, packed);
    ExpectMatrixNear(packed, 0, [&](size_t r, size_t c) { return table(rows[r], c); });
    Matrix unpacked(50, width);
    UnpackRows(packed, rows, unpacked);
    ExpectMatrixNear(unpacked, 0, [&](size_t r, size_t c) {
      return std::ranges::contains(rows, r) ? table(r, c) : 0;
    });
  }
}

TEST_P(KernelTest, PairwiseAndElementwiseProductsMatchReference) {
  for (const size_t width : kWidths) {
    const Matrix fields = SampleMatrix(kKernelRowCount, 3 * width);
    const auto field = [&](size_t r, size_t f, size_t c) { return fields(r, (f % 3 * width) + c); };
    Matrix out(kKernelRowCount, width);
    SumPairwiseProducts(fields, out);
    ExpectMatrixNear(out, 1e-5, [&](size_t r, size_t c) {
      return SumTerms(3, [&](size_t f) { return field(r, f, c) * field(r, f + 1, c); });
    });
    const Matrix upstream = SampleMatrix(kKernelRowCount, width);
    Matrix gradient(kKernelRowCount, 3 * width);
    BackpropagatePairwiseProducts(fields, upstream, gradient);
    ExpectMatrixNear(gradient, 1e-5, [&](size_t r, size_t i) {
      const size_t c = i % width;
      return upstream(r, c) * (field(r, (i / width) + 1, c) + field(r, (i / width) + 2, c));
    });
    MultiplyElements(fields.AsView().SliceColumns(0, width), upstream, out);
    ExpectMatrixNear(out, 1e-6, [&](size_t r, size_t c) { return fields(r, c) * upstream(r, c); });
  }
}

TEST_P(KernelTest, PackedMatmulIsIndependentOfBatchSize) {
  for (const size_t width : {1, 3, 16, 17, 40, 50, 64, 65, 150}) {
    const Matrix a = SampleMatrix(15, 23);
    const Matrix b = SampleMatrix(23, width);
    Matrix c(15, width + 1);
    MultiplyMatrices(a, PackedMatrix(b), c.AsView().SliceColumns(0, width));
    ExpectMatrixNear(c, 1e-5, [&](size_t r, size_t j) {
      return j == width ? 0 : SumTerms(23, [&](size_t k) { return double{a(r, k)} * b(k, j); });
    });
    Matrix single_row(1, width);
    MultiplyMatrices(a.AsView().SliceRows(4, 1), PackedMatrix(b), single_row);
    ExpectMatrixNear(single_row, 0, c.AsView().SliceRows(4, 1));
  }
}

TEST(GatherFloatRows, CopiesOnlyTheSelectedRows) {
  Random random(1);
  std::vector<size_t> row_indices(30);
  for (size_t& row : row_indices) row = random.SampleIndex(kKernelRowCount);
  for (size_t width = 0; width < 40; ++width) {
    const Matrix source = MakeRandomMatrix(kKernelRowCount, width + 2, random);
    Matrix destination(row_indices.size() + 1, width + 1);
    GatherFloatRows(source.AsView().SliceColumns(1, width), row_indices,
                    destination.AsView().SliceColumns(0, width));
    ExpectMatrixNear(destination, 0, [&](size_t r, size_t c) {
      return r < row_indices.size() && c < width ? source(row_indices[r], c + 1) : 0;
    });
  }
}

TEST(MatrixMultiply, MatchesReferenceOnStridedViews) {
  Random random(1);
  for (const size_t m : kWidths) {
    for (const size_t n : kWidths) {
      const size_t k = 1 + random.SampleIndex(70);
      const Matrix left = MakeRandomMatrix(70, 73, random);
      const Matrix right = MakeRandomMatrix(70, 75, random);
      Matrix result = MakeRandomMatrix(m, n + 2, random);
      const auto submatrix = [](const Matrix& x, size_t rows, size_t columns) {
        return x.AsView().SliceRows(0, rows).SliceColumns(0, columns);
      };
      const MatrixView c = result.AsView().SliceColumns(0, n);
      const float adjacent_value = result(0, n);

      MultiplyMatrices(submatrix(left, m, k), submatrix(right, k, n), c);
      ExpectMatrixNear(c, 2e-5, [&](size_t i, size_t j) {
        return SumTerms(k, [&](size_t p) { return left(i, p) * right(p, j); });
      });
      MultiplyByTransposed(submatrix(left, m, k), submatrix(right, n, k), c);
      ExpectMatrixNear(c, 2e-5, [&](size_t i, size_t j) {
        return SumTerms(k, [&](size_t p) { return left(i, p) * right(j, p); });
      });
      TransposeAndMultiply(submatrix(left, k, m), submatrix(right, k, n), c);
      ExpectMatrixNear(c, 2e-5, [&](size_t i, size_t j) {
        return SumTerms(k, [&](size_t p) { return left(p, i) * right(p, j); });
      });
      EXPECT_EQ(result(0, n), adjacent_value);
    }
  }
}

double ComputeReferenceActivation(Activation activation, double x) {
  switch (activation) {
    case Activation::kRelu:
      return std::max(x, 0.0);
    case Activation::kSelu:
      return 1.0507009873554805 * (x > 0 ? x : 1.6732632423543772 * std::expm1(x));
    case Activation::kSilu:
      return x / (1 + std::exp(-x));
    case Activation::kMish:
      return x * std::tanh(std::log1p(std::exp(x)));
    case Activation::kTanh:
      return std::tanh(x);
    case Activation::kIdentity:
      break;
  }
  return x;
}

TEST_P(KernelTest, ActivationsWithBiasAndDropoutMatchReference) {
  for (size_t a = 0; a < GetEnumNames(Activation{}).size(); ++a) {
    for (const size_t width : kWidths) {
      const auto activation = static_cast<Activation>(a);
      SCOPED_TRACE(GetEnumName(activation));
      const Matrix inputs = SampleMatrix(kKernelRowCount, width, width == 17 ? 60 : 3);
      const Matrix bias = SampleMatrix(1, width);
      const auto value = [&](size_t r, size_t c, double shift = 0) {
        return ComputeReferenceActivation(activation, shift + inputs(r, c) + bias(0, c));
      };
      Matrix values = inputs;
      ApplyActivation(activation, bias.AsSpan(), values);
      ExpectMatrixNear(values, 3e-5, value);

      const Dropout dropout{.rate = 0.25F, .key = 0xfffffff0};  // The counter wraps around.
      const auto dropout_scale = [&](size_t r, size_t c) {
        return dropout.IsDropped((r * width) + c) ? 0 : 1 / 0.75;
      };
      Matrix derivatives(kKernelRowCount, width);
      values = inputs;
      ApplyActivationForTraining(activation, bias.AsSpan(), dropout, values, derivatives);
      ExpectMatrixNear(values, 3e-5,
                       [&](size_t r, size_t c) { return dropout_scale(r, c) * value(r, c); });
      ExpectMatrixNear(derivatives, 5e-5, [&](size_t r, size_t c) {
        return dropout_scale(r, c) * (value(r, c, 1e-6) - value(r, c, -1e-6)) / 2e-6;
      });
    }
  }
}

TEST_P(KernelTest, ReluPropagatesNan) {
  Matrix values(1, 1);
  ApplyActivation(Activation::kRelu, std::array{NAN}, values);
  EXPECT_TRUE(std::isnan(values(0, 0)));
}

TEST(Dropout, DropsIndependentlyAtTheConfiguredRate) {
  constexpr size_t kSampleCount = 200'000;
  const Dropout dropout{.rate = 0.3F, .key = 7};
  EXPECT_NEAR(SumTerms(kSampleCount, [&](size_t i) { return dropout.IsDropped(i); }) / kSampleCount,
              0.3, 0.005);
  for (const size_t gap : {1, 2, 128, 256}) {
    const double both_dropped_count = SumTerms(
        kSampleCount, [&](size_t i) { return dropout.IsDropped(i) && dropout.IsDropped(i + gap); });
    EXPECT_NEAR(both_dropped_count / kSampleCount, 0.09, 0.004) << gap;
  }
}

TEST(Random, MatchesExpectedMomentsAndSplitMix64) {
  EXPECT_EQ(Random(0).SampleBits(), 0xe220a8397b1dcdafU);
  constexpr size_t kSampleCount = 100'000;
  Random random(3);
  EXPECT_NEAR(SumTerms(kSampleCount, [&](size_t) { return random.SampleUniform(); }) / kSampleCount,
              0.5, 0.005);
  EXPECT_NEAR(SumTerms(kSampleCount, [&](size_t) { return random.SampleNormal(); }) / kSampleCount,
              0, 0.015);
  EXPECT_NEAR(SumTerms(kSampleCount, [&](size_t) { return std::pow(random.SampleNormal(), 2); }) /
                  kSampleCount,
              1, 0.02);
  EXPECT_NEAR(SumTerms(kSampleCount, [&](size_t) { return random.SampleIndex(10); }) / kSampleCount,
              4.5, 0.04);
}

TEST_P(KernelTest, ActivationBackwardMatchesReference) {
  for (const size_t width : kWidths) {
    const Matrix derivatives = SampleMatrix(kKernelRowCount, width);
    const Matrix upstream = SampleMatrix(kKernelRowCount, width);
    Matrix gradient = upstream;
    Matrix bias = SampleMatrix(1, width);
    BackpropagateActivation(derivatives, gradient, bias.AsSpan());
    const auto product = [&](size_t r, size_t c) { return derivatives(r, c) * upstream(r, c); };
    ExpectMatrixNear(gradient, 1e-6, product);
    ExpectMatrixNear(bias, 1e-5, [&](size_t, size_t c) {
      return SumTerms(kKernelRowCount, [&](size_t r) { return product(r, c); });
    });
  }
}

TEST_P(KernelTest, AxpbyAndDotProductMatchReference) {
  for (const size_t size : {1, 17, 1000}) {
    const Matrix x = SampleMatrix(1, size);
    const Matrix y = SampleMatrix(1, size);
    EXPECT_NEAR(ComputeDotProduct(x.AsSpan(), y.AsSpan()),
                SumTerms(size, [&](size_t i) { return x(0, i) * y(0, i); }), 1e-4);
    Matrix result = y;
    Axpby(2, x.AsSpan(), -0.5F, result.AsSpan());
    ExpectMatrixNear(result, 1e-6,
                     [&](size_t, size_t i) { return (2 * x(0, i)) - (0.5 * y(0, i)); });
  }
}

TEST_P(KernelTest, SingleLogitLossesMatchReference) {
  for (const size_t row_count : kWidths) {
    const Matrix z = SampleMatrix(1, row_count, row_count == 17 ? 80 : 3);
    const Labels labels = MakeRandomExamples({}, row_count, 2, random()).labels;
    const auto y = labels.values.AsSpan();
    const auto w = labels.weights.AsSpan();
    const auto sigmoid = [&](size_t, size_t i) { return 1 / (1 + std::exp(-double{z(0, i)})); };
    Matrix out(1, row_count);

    const double squared =
        SumTerms(row_count, [&](size_t i) { return w[i] * std::pow(z(0, i) - y[i], 2); });
    EXPECT_NEAR(ComputeSquaredLoss({&z(0, 0), row_count, 1}, labels.AsView(), 0.5F,
                                   {&out(0, 0), row_count, 1}),
                squared, 1e-5 * squared);
    ExpectMatrixNear(out, 1e-6, [&](size_t, size_t i) { return w[i] * (z(0, i) - y[i]); });

    const double logistic = SumTerms(row_count, [&](size_t i) {
      return w[i] * std::log1p(std::exp((1.0 - (2 * y[i])) * z(0, i)));
    });
    EXPECT_NEAR(ComputeLogisticLoss({&z(0, 0), row_count, 1}, labels.AsView(), 0.5F,
                                    {&out(0, 0), row_count, 1}),
                logistic, 1e-5 * logistic);
    ExpectMatrixNear(out, 1e-6,
                     [&](size_t, size_t i) { return 0.5 * w[i] * (sigmoid(0, i) - y[i]); });
    ComputeSigmoid(z.AsSpan(), out.AsSpan());
    ExpectMatrixNear(out, 1e-6, sigmoid);
  }
}

TEST_P(KernelTest, SoftmaxLossAndHessianMatchReference) {
  for (const size_t class_count : kWidths) {
    Matrix z = SampleMatrix(kKernelRowCount, class_count, class_count == 17 ? 80 : 3);
    // The padding lanes of a vector must not be treated as logits of 0.
    for (float& logit : z.AsView().GetRow(0)) logit -= 200;
    const Labels labels = MakeRandomExamples({}, kKernelRowCount, class_count, random()).labels;
    const auto w = labels.weights.AsSpan();
    const auto label = [&](size_t r) { return static_cast<size_t>(labels.values(r, 0)); };
    const auto p = [&](size_t r, size_t c) {
      return 1 /
             SumTerms(class_count, [&](size_t k) { return std::exp(double{z(r, k)} - z(r, c)); });
    };
    Matrix out(kKernelRowCount, class_count);
    const double loss =
        SumTerms(kKernelRowCount, [&](size_t r) { return -w[r] * std::log(p(r, label(r))); });
    EXPECT_NEAR(ComputeSoftmaxLoss(z, labels.AsView(), 0.5F, out), loss, 1e-5 * (1 + loss));
    ExpectMatrixNear(out, 1e-5, [&](size_t r, size_t c) {
      return 0.5 * w[r] * (p(r, c) - (c == label(r) ? 1 : 0));
    });
    ComputeSoftmax(z, out);
    ExpectMatrixNear(out, 1e-5, p);

    const Matrix d = SampleMatrix(kKernelRowCount, class_count);
    Matrix product(kKernelRowCount, class_count);
    MultiplySoftmaxHessian(out, w, d, product);
    ExpectMatrixNear(product, 1e-5, [&](size_t r, size_t c) {
      return SumTerms(class_count, [&](size_t k) {
        return w[r] * p(r, c) * ((c == k ? 1 : 0) - p(r, k)) * d(r, k);
      });
    });
  }
}

struct ScalarUpdateState {
  double weight;
  double gradient;
  double first_moment;
  double second_moment;
};

/// Compares `kernel` on random optimizer state with `reference` applied to each weight.
template <class Kernel, class Rule>
void ExpectUpdateRule(Kernel kernel, Rule reference) {
  Random random(5);
  for (const size_t size : kWidths) {
    Matrix before = MakeRandomMatrix(4, size, random);
    for (float& square : before.AsView().GetRow(3)) square = 0.1F + std::abs(square);
    Matrix after = before;
    const MatrixView rows = after;
    kernel(UpdateArguments{rows.GetRow(0), rows.GetRow(1), rows.GetRow(2), rows.GetRow(3), 0.1F,
                           0.2F});
    ExpectMatrixNear(after, 1e-5, [&](size_t part, size_t i) {
      ScalarUpdateState s{before(0, i), before(1, i), before(2, i), before(3, i)};
      reference(s, s.gradient + (0.2 * s.weight));
      return std::array{s.weight, s.gradient, s.first_moment, s.second_moment}.at(part);
    });
  }
}

TEST_P(KernelTest, OptimizerUpdatesMatchReference) {
  ExpectUpdateRule(UpdateSgd, [](ScalarUpdateState& s, double g) { s.weight -= 0.1 * g; });
  ExpectUpdateRule([](const UpdateArguments& u) { UpdateMomentum(u, 0.9F); },
                   [](ScalarUpdateState& s, double g) {
                     s.weight -= 0.1 * (s.first_moment = (0.9 * s.first_moment) + g);
                   });
  ExpectUpdateRule([](const UpdateArguments& u) { UpdateAdagrad(u, 0.01F); },
                   [](ScalarUpdateState& s, double g) {
                     s.weight -= 0.1 * g / (std::sqrt(s.second_moment += g * g) + 0.01);
                   });
  ExpectUpdateRule(
      [](const UpdateArguments& u) { UpdateAdam(u, {0.9F, 0.95F, 0.01F, 0.3F, 0.2F, 0.98F}); },
      [](ScalarUpdateState& s, double g) {
        s.first_moment = (0.9 * s.first_moment) + (0.1 * g);
        s.second_moment = (0.95 * s.second_moment) + (0.05 * g * g);
        s.weight = (0.98 * s.weight) -
                   (0.1 * (s.first_moment / 0.3) / (std::sqrt(s.second_moment / 0.2) + 0.01));
      });
  ExpectUpdateRule([](const UpdateArguments& u) { UpdateFtrl(u, 5); },
                   [](ScalarUpdateState& s, double) {
                     const double squares = s.second_moment + (s.gradient * s.gradient);
                     const double sigma = (std::sqrt(squares) - std::sqrt(s.second_moment)) / 0.1;
                     const double z = (s.first_moment / 0.1) + s.gradient - (sigma * s.weight);
                     s.first_moment = 0.1 * z;
                     s.second_moment = squares;
                     const double shrunk = std::copysign(std::max(std::abs(z) - 5, 0.0), z);
                     s.weight = -shrunk / ((std::sqrt(squares) / 0.1) + 0.2);
                   });
}

TEST_P(KernelTest, ColumnScalingMatchesReference) {
  for (const size_t width : kWidths) {
    const Matrix x = SampleMatrix(kKernelRowCount, width);
    Matrix scales = SampleMatrix(1, width);
    Matrix out(kKernelRowCount, width);
    ScaleColumns(x, scales.AsSpan(), out);
    ExpectMatrixNear(out, 1e-6, [&](size_t r, size_t c) { return x(r, c) * scales(0, c); });
    BackpropagateScales(x, out, scales.AsSpan());
    ExpectMatrixNear(scales, 1e-5, [&](size_t, size_t c) {
      return SumTerms(kKernelRowCount, [&](size_t r) { return x(r, c) * out(r, c); });
    });
  }
}

TEST_P(KernelTest, PeriodicEmbeddingMatchesReference) {
  for (const size_t column_count : {1, 5, 19}) {
    for (const size_t embedding_width : {1, 3, 8, 20}) {
      const size_t width = column_count * embedding_width;
      const Matrix x = SampleMatrix(kKernelRowCount, column_count);
      const Matrix w = SampleMatrix(3, width);
      const PeriodicParameters<const float> parameters{w.AsView().GetRow(0), w.AsView().GetRow(1),
                                                       w.AsView().GetRow(2)};
      const auto angle = [&](size_t r, size_t i) {
        return kTwoPi * ((double{w(0, i)} * x(r, i / embedding_width)) + w(1, i));
      };
      Matrix out(kKernelRowCount, width);
      EmbedPeriodic(x, parameters, out);
      ExpectMatrixNear(out, 2e-5,
                       [&](size_t r, size_t i) { return w(2, i) * std::cos(angle(r, i)); });

      const Matrix upstream = SampleMatrix(kKernelRowCount, width);
      Matrix gradient = SampleMatrix(3, width);
      const MatrixView g = gradient;
      BackpropagatePeriodic(x, parameters, upstream, {g.GetRow(0), g.GetRow(1), g.GetRow(2)});
      ExpectMatrixNear(gradient, 5e-4, [&](size_t part, size_t i) {
        return SumTerms(kKernelRowCount, [&](size_t r) {
          const double phase_derivative = -kTwoPi * w(2, i) * std::sin(angle(r, i));
          return upstream(r, i) * std::array{phase_derivative * x(r, i / embedding_width),
                                             phase_derivative, std::cos(angle(r, i))}
                                      .at(part);
        });
      });
    }
  }
}

TEST_P(KernelTest, EmbeddingLookupMatchesReference) {
  const Examples examples = MakeRandomExamples({.cardinalities = {5}}, 40, 2, random());
  const auto& codes = examples.features.categorical;
  const Dropout dropout{.rate = 0.3F, .key = 9};
  const auto index = [&](size_t r) {
    return dropout.IsDropped(r) ? 0 : static_cast<size_t>(codes(r, 0));
  };
  const Matrix table = SampleMatrix(5, 12);
  Matrix out(40, 12);
  LookUpRows(codes, dropout, table, out);
  ExpectMatrixNear(out, 0, [&](size_t r, size_t c) { return table(index(r), c); });
  Matrix gradient = table;
  BackpropagateLookUp(codes, dropout, out, gradient);
  ExpectMatrixNear(gradient, 1e-5, [&](size_t k, size_t c) {
    return table(k, c) + SumTerms(40, [&](size_t r) { return index(r) == k ? out(r, c) : 0; });
  });
}

TEST_P(KernelTest, PiecewiseLinearEmbeddingMatchesDenseEncoding) {
  constexpr size_t kBins = 6;
  Matrix bin_coordinates =
      MakeRandomExamples({.bin_counts = {kBins}}, 40, 2, random()).features.bin_coordinates;
  bin_coordinates(0, 0) = 0;
  bin_coordinates(1, 0) = kBins;
  // Component t is the fraction of bin t that lies below the value.
  const auto encoding = [&](size_t r, size_t t) {
    return std::clamp(bin_coordinates(r, 0) - static_cast<double>(t), 0.0, 1.0);
  };
  Matrix steps = SampleMatrix(kBins, 8);
  Matrix knots(kBins + 1, 8);
  Matrix out(40, 8);
  ComputePrefixSums(steps, knots);
  InterpolateRows(bin_coordinates, knots, out);
  ExpectMatrixNear(out, 1e-5, [&](size_t r, size_t c) {
    return SumTerms(kBins, [&](size_t t) { return encoding(r, t) * steps(t, c); });
  });

  Matrix knot_gradient(kBins + 1, 8);
  BackpropagateInterpolation(bin_coordinates, out, knot_gradient);
  BackpropagatePrefixSums(knot_gradient, steps);
  ExpectMatrixNear(steps, 1e-5, [&](size_t t, size_t c) {
    return SumTerms(40, [&](size_t r) { return encoding(r, t) * out(r, c); });
  });
}

}  // namespace
}  // namespace adagrow
