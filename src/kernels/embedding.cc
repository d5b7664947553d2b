#include "kernels/embedding.h"

#include <array>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/embedding.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace adagrow::HWY_NAMESPACE {
namespace {

void ScaleColumns(ConstMatrixView x, const float* scales, MatrixView out) {
  ForEachChunk(x.columns, [&](auto chunk) HWY_ATTR {
    const Vector scale = chunk.Load(scales);
    for (size_t r = 0; r < x.rows; ++r)
      chunk.Store(hn::Mul(scale, chunk.Load(&x(r, 0))), &out(r, 0));
  });
}

void BackpropagateScales(ConstMatrixView x, ConstMatrixView out_gradient, float* scale_gradient) {
  ForEachChunk(x.columns, [&](auto chunk) HWY_ATTR {
    Vector sum = Splat(0);
    for (size_t r = 0; r < x.rows; ++r) {
      sum = hn::MulAdd(chunk.Load(&x(r, 0)), chunk.Load(&out_gradient(r, 0)), sum);
    }
    chunk.Store(sum, scale_gradient);
  });
}

/// Taylor coefficients of cos 2πt in powers of t². For |t| <= 1/2 the error is below 2e-7.
constexpr auto kCosineCoefficients = [] {
  constexpr double kTwoPi = 2 * std::numbers::pi;
  std::array<float, 9> series{};
  double term = 1;
  for (size_t n = 0; n < series.size(); ++n) {
    series[n] = static_cast<float>(term);
    term *= -kTwoPi * kTwoPi / static_cast<double>(((2 * n) + 1) * ((2 * n) + 2));
  }
  return series;
}();

/// Returns cos 2πt and sets `derivative` to its derivative by t.
HWY_INLINE Vector ComputeCosineOfTurns(Vector t, Vector& derivative) {
  t = hn::Sub(t, hn::Round(t));
  const Vector square = hn::Mul(t, t);
  Vector value = Splat(kCosineCoefficients.back());
  derivative = Splat(0);
#pragma GCC unroll 8
  for (size_t n = kCosineCoefficients.size() - 1; n > 0; --n) {
    derivative =
        hn::MulAdd(derivative, square, Splat(kCosineCoefficients[n] * static_cast<float>(2 * n)));
    value = hn::MulAdd(value, square, Splat(kCosineCoefficients[n - 1]));
  }
  derivative = hn::Mul(derivative, t);
  return value;
}

/// Calls `body(row, inputs)`, where lane i of `inputs` is the value of `x` for output `start + i`.
template <class Body>
HWY_INLINE void ForEachRowOfInputs(ConstMatrixView x, size_t output_width, size_t start,
                                   Body body) {
  const size_t outputs_per_column = output_width / x.columns;
  const size_t first = start / outputs_per_column;
  std::array<int32_t, hn::MaxLanes(kFloatTag)> sources{};
  for (size_t lane = 0; lane < hn::Lanes(kFloatTag); ++lane) {
    sources[lane] = static_cast<int32_t>(((start + lane) / outputs_per_column) - first);
  }
  const auto lane_indices = hn::SetTableIndices(kFloatTag, sources.data());
  for (size_t r = 0; r < x.rows; ++r) {
    body(r,
         hn::TableLookupLanes(hn::LoadN(kFloatTag, &x(r, first), x.columns - first), lane_indices));
  }
}

void EmbedPeriodic(ConstMatrixView x, PeriodicParameters<const float> parameters, MatrixView out) {
  ForEachChunk(out.columns, [&](auto chunk) HWY_ATTR {
    const Vector frequency = chunk.Load(parameters.frequencies.data());
    const Vector phase = chunk.Load(parameters.phases.data());
    const Vector amplitude = chunk.Load(parameters.amplitudes.data());
    ForEachRowOfInputs(x, out.columns, chunk.start, [&](size_t r, Vector input) HWY_ATTR {
      Vector derivative;
      const Vector cosine = ComputeCosineOfTurns(hn::MulAdd(frequency, input, phase), derivative);
      chunk.Store(hn::Mul(amplitude, cosine), &out(r, 0));
    });
  });
}

void BackpropagatePeriodic(ConstMatrixView x, PeriodicParameters<const float> parameters,
                           ConstMatrixView out_gradient, PeriodicParameters<float> gradient) {
  ForEachChunk(out_gradient.columns, [&](auto chunk) HWY_ATTR {
    const Vector frequency = chunk.Load(parameters.frequencies.data());
    const Vector phase = chunk.Load(parameters.phases.data());
    Vector frequency_gradient = Splat(0);
    Vector phase_gradient = Splat(0);
    Vector amplitude_gradient = Splat(0);
    ForEachRowOfInputs(x, out_gradient.columns, chunk.start, [&](size_t r, Vector input) HWY_ATTR {
      Vector derivative;
      const Vector cosine = ComputeCosineOfTurns(hn::MulAdd(frequency, input, phase), derivative);
      const Vector upstream = chunk.Load(&out_gradient(r, 0));
      const Vector angle_gradient = hn::Mul(upstream, derivative);
      frequency_gradient = hn::MulAdd(angle_gradient, input, frequency_gradient);
      phase_gradient = hn::Add(angle_gradient, phase_gradient);
      amplitude_gradient = hn::MulAdd(upstream, cosine, amplitude_gradient);
    });
    const Vector amplitude = chunk.Load(parameters.amplitudes.data());
    chunk.Store(hn::Mul(amplitude, frequency_gradient), gradient.frequencies.data());
    chunk.Store(hn::Mul(amplitude, phase_gradient), gradient.phases.data());
    chunk.Store(amplitude_gradient, gradient.amplitudes.data());
  });
}

// Embedding rows are short, and masked stores to them would stall subsequent loads.
constexpr hn::CappedTag<float, kEmbeddingWidthMultiple> kEmbeddingTag;

/// destination += factor * source
HWY_INLINE void AddScaledRow(float factor, const float* source, float* destination, size_t width) {
  for (size_t i = 0; i < width; i += hn::Lanes(kEmbeddingTag)) {
    const auto term = hn::LoadU(kEmbeddingTag, source + i);
    hn::StoreU(
        hn::MulAdd(hn::Set(kEmbeddingTag, factor), term, hn::LoadU(kEmbeddingTag, destination + i)),
        kEmbeddingTag, destination + i);
  }
}

HWY_INLINE size_t GetIndexAfterDropout(Array2DView<const int32_t> indices, Dropout dropout,
                                       size_t row) {
  const auto index = static_cast<size_t>(indices(row, 0));
  return dropout.rate == 0 ? index : index * static_cast<size_t>(!dropout.IsDropped(row));
}

void LookUpRows(Array2DView<const int32_t> indices, Dropout dropout, ConstMatrixView table,
                MatrixView out) {
  for (size_t r = 0; r < out.rows; ++r) {
    const float* const entry = &table(GetIndexAfterDropout(indices, dropout, r), 0);
    for (size_t i = 0; i < out.columns; i += hn::Lanes(kEmbeddingTag)) {
      hn::StoreU(hn::LoadU(kEmbeddingTag, entry + i), kEmbeddingTag, &out(r, i));
    }
  }
}

void BackpropagateLookUp(Array2DView<const int32_t> indices, Dropout dropout,
                         ConstMatrixView out_gradient, MatrixView table_gradient) {
  for (size_t r = 0; r < out_gradient.rows; ++r) {
    float* const entry = &table_gradient(GetIndexAfterDropout(indices, dropout, r), 0);
    AddScaledRow(1, &out_gradient(r, 0), entry, out_gradient.columns);
  }
}

struct KnotSegment {
  size_t lower_knot;  ///< Index of the knot at the start of the segment.
  float fraction;
};

HWY_INLINE KnotSegment FindKnotSegment(float bin_coordinate, size_t knot_count) {
  const int lower_knot =
      std::min(static_cast<int>(bin_coordinate), static_cast<int>(knot_count) - 2);
  return {static_cast<size_t>(lower_knot), bin_coordinate - static_cast<float>(lower_knot)};
}

void InterpolateRows(ConstMatrixView bin_coordinates, ConstMatrixView knots, MatrixView out) {
  for (size_t r = 0; r < out.rows; ++r) {
    const auto [lower_knot, fraction] = FindKnotSegment(bin_coordinates(r, 0), knots.rows);
    for (size_t i = 0; i < out.columns; i += hn::Lanes(kEmbeddingTag)) {
      const auto low = hn::LoadU(kEmbeddingTag, &knots(lower_knot, i));
      const auto difference = hn::Sub(hn::LoadU(kEmbeddingTag, &knots(lower_knot + 1, i)), low);
      hn::StoreU(hn::MulAdd(hn::Set(kEmbeddingTag, fraction), difference, low), kEmbeddingTag,
                 &out(r, i));
    }
  }
}

void BackpropagateInterpolation(ConstMatrixView bin_coordinates, ConstMatrixView out_gradient,
                                MatrixView knot_gradient) {
  for (size_t r = 0; r < out_gradient.rows; ++r) {
    const auto [lower_knot, fraction] = FindKnotSegment(bin_coordinates(r, 0), knot_gradient.rows);
    AddScaledRow(1 - fraction, &out_gradient(r, 0), &knot_gradient(lower_knot, 0),
                 out_gradient.columns);
    AddScaledRow(fraction, &out_gradient(r, 0), &knot_gradient(lower_knot + 1, 0),
                 out_gradient.columns);
  }
}

void ComputePrefixSums(ConstMatrixView steps, MatrixView sums) {
  for (size_t i = 0; i < steps.columns; i += hn::Lanes(kEmbeddingTag)) {
    auto sum = hn::Zero(kEmbeddingTag);
    hn::StoreU(sum, kEmbeddingTag, &sums(0, i));
    for (size_t t = 0; t < steps.rows; ++t) {
      sum = hn::Add(sum, hn::LoadU(kEmbeddingTag, &steps(t, i)));
      hn::StoreU(sum, kEmbeddingTag, &sums(t + 1, i));
    }
  }
}

void BackpropagatePrefixSums(ConstMatrixView sum_gradient, MatrixView step_gradient) {
  for (size_t i = 0; i < step_gradient.columns; i += hn::Lanes(kEmbeddingTag)) {
    auto sum = hn::Zero(kEmbeddingTag);
    for (size_t t = step_gradient.rows; t > 0; --t) {
      sum = hn::Add(sum, hn::LoadU(kEmbeddingTag, &sum_gradient(t, i)));
      hn::StoreU(sum, kEmbeddingTag, &step_gradient(t - 1, i));
    }
  }
}

}  // namespace
}  // namespace adagrow::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace adagrow {

HWY_EXPORT(ScaleColumns);
HWY_EXPORT(BackpropagateScales);
HWY_EXPORT(EmbedPeriodic);
HWY_EXPORT(BackpropagatePeriodic);
HWY_EXPORT(LookUpRows);
HWY_EXPORT(BackpropagateLookUp);
HWY_EXPORT(InterpolateRows);
HWY_EXPORT(BackpropagateInterpolation);
HWY_EXPORT(ComputePrefixSums);
HWY_EXPORT(BackpropagatePrefixSums);

void ScaleColumns(ConstMatrixView x, std::span<const float> scales, MatrixView out) {
  HWY_DYNAMIC_DISPATCH(ScaleColumns)(x, scales.data(), out);
}

void BackpropagateScales(ConstMatrixView x, ConstMatrixView out_gradient,
                         std::span<float> scale_gradient) {
  HWY_DYNAMIC_DISPATCH(BackpropagateScales)(x, out_gradient, scale_gradient.data());
}

void EmbedPeriodic(ConstMatrixView x, PeriodicParameters<const float> parameters, MatrixView out) {
  HWY_DYNAMIC_DISPATCH(EmbedPeriodic)(x, parameters, out);
}

void BackpropagatePeriodic(ConstMatrixView x, PeriodicParameters<const float> parameters,
                           ConstMatrixView out_gradient, PeriodicParameters<float> gradient) {
  HWY_DYNAMIC_DISPATCH(BackpropagatePeriodic)(x, parameters, out_gradient, gradient);
}

void LookUpRows(Array2DView<const int32_t> indices, Dropout dropout, ConstMatrixView table,
                MatrixView out) {
  HWY_DYNAMIC_DISPATCH(LookUpRows)(indices, dropout, table, out);
}

void BackpropagateLookUp(Array2DView<const int32_t> indices, Dropout dropout,
                         ConstMatrixView out_gradient, MatrixView table_gradient) {
  HWY_DYNAMIC_DISPATCH(BackpropagateLookUp)(indices, dropout, out_gradient, table_gradient);
}

void InterpolateRows(ConstMatrixView bin_coordinates, ConstMatrixView knots, MatrixView out) {
  HWY_DYNAMIC_DISPATCH(InterpolateRows)(bin_coordinates, knots, out);
}

void BackpropagateInterpolation(ConstMatrixView bin_coordinates, ConstMatrixView out_gradient,
                                MatrixView knot_gradient) {
  HWY_DYNAMIC_DISPATCH(BackpropagateInterpolation)(bin_coordinates, out_gradient, knot_gradient);
}

void ComputePrefixSums(ConstMatrixView steps, MatrixView sums) {
  HWY_DYNAMIC_DISPATCH(ComputePrefixSums)(steps, sums);
}

void BackpropagatePrefixSums(ConstMatrixView sum_gradient, MatrixView step_gradient) {
  HWY_DYNAMIC_DISPATCH(BackpropagatePrefixSums)(sum_gradient, step_gradient);
}

}  // namespace adagrow
#endif
