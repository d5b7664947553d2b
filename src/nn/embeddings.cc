#include "nn/embeddings.h"

#include <algorithm>
#include <numeric>

#include "kernels/embedding.h"
#include "kernels/random.h"
#include "support/alignment.h"

namespace adagrow {
namespace {

// The initial values, rate factors and decay factors in this file were tuned on out-of-fold error;
// see docs/design/search.md.

/// Adam takes steps as large for a category seen twice as for a frequent one, and so overfits its
/// rows. An epsilon above one row's gradient makes a rare category's steps scale with its gradient.
constexpr float kRareCategoryEpsilon = 2e-4F;

class IdentityEmbedding final : public Embedding {
 public:
  explicit IdentityEmbedding(size_t feature_count) : feature_count_(feature_count) {}

  [[nodiscard]] size_t output_width() const override { return feature_count_; }

  void Forward(const Pass& /*pass*/, const FeatureView& features, MatrixView out) const override {
    CopyRows(features.numeric, out);
  }
  void Backward(const Pass& /*pass*/, const FeatureView& /*in*/,
                ConstMatrixView /*out_gradient*/) const override {}

 private:
  size_t feature_count_;
};

/// A larger `feature_count` implies more noise features, so the scales start lower and decay
/// faster. Only informative features keep a large scale.
Parameter MakeScalesParameter(float feature_count) {
  return {.name = "numbers/scales",
          .initializer = {.constant = std::clamp(16 / feature_count, 0.3F, 1.F)},
          .rate_factor = 6,
          .decay_factor = std::min(feature_count * feature_count / 900, 6.F)};
}

class ScaledEmbedding final : public Embedding {
 public:
  ScaledEmbedding(Parameters& parameters, size_t feature_count)
      : scales_(parameters.Add(1, feature_count,
                               MakeScalesParameter(static_cast<float>(feature_count)))) {}

  [[nodiscard]] size_t output_width() const override { return scales_.columns; }

  void Forward(const Pass& pass, const FeatureView& features, MatrixView out) const override {
    ScaleColumns(features.numeric, scales_.In(pass.weights).AsSpan(), out);
  }
  void Backward(const Pass& pass, const FeatureView& features,
                ConstMatrixView out_gradient) const override {
    BackpropagateScales(features.numeric, out_gradient, scales_.In(pass.gradient).AsSpan());
  }

 private:
  Slot scales_;
};

class PeriodicEmbedding final : public Embedding {
 public:
  PeriodicEmbedding(Parameters& parameters, size_t feature_count, size_t width, float frequency)
      : feature_count_(feature_count),
        frequencies_(parameters.Add(feature_count, width,
                                    {.name = "periodic/frequencies",
                                     .initializer = {.normal = frequency},
                                     .rate_factor = 3,
                                     .decay_factor = 0})),
        phases_(parameters.Add(
            feature_count, width,
            {.name = "periodic/phases", .initializer = {.uniform = 0.5F}, .decay_factor = 0})),
        amplitudes_(parameters.Add(feature_count, width,
                                   {.name = "periodic/amplitudes",
                                    .initializer = {.constant = 0.3F},
                                    .rate_factor = 5,
                                    .decay_factor = 0.3F})) {}

  [[nodiscard]] size_t output_width() const override { return feature_count_ * phases_.columns; }

  void Forward(const Pass& pass, const FeatureView& features, MatrixView out) const override {
    EmbedPeriodic(features.numeric.SliceColumns(0, feature_count_),
                  GetPeriodicParameters(pass.weights), out);
  }
  void Backward(const Pass& pass, const FeatureView& features,
                ConstMatrixView out_gradient) const override {
    BackpropagatePeriodic(features.numeric.SliceColumns(0, feature_count_),
                          GetPeriodicParameters(pass.weights), out_gradient,
                          GetPeriodicParameters(pass.gradient));
  }

 private:
  template <class T>
  [[nodiscard]] PeriodicParameters<T> GetPeriodicParameters(std::span<T> array) const {
    return {frequencies_.In(array).AsSpan(), phases_.In(array).AsSpan(),
            amplitudes_.In(array).AsSpan()};
  }

  size_t feature_count_;
  Slot frequencies_;
  Slot phases_;
  Slot amplitudes_;
};

class PiecewiseLinearEmbedding final : public Embedding {
 public:
  PiecewiseLinearEmbedding(Parameters& parameters, std::vector<size_t> bin_counts, size_t width)
      : bin_counts_(std::move(bin_counts)),
        increments_(parameters.Add(
            std::accumulate(bin_counts_.begin(), bin_counts_.end(), size_t{0}), width,
            {.name = "piecewise_linear/steps",
             .initializer = {.uniform = 0.1F},
             .rate_factor = 0.5F,
             .decay_factor = 4})) {}

  [[nodiscard]] size_t output_width() const override {
    return bin_counts_.size() * increments_.columns;
  }
  [[nodiscard]] size_t GetScratchSize() const override {
    return (std::ranges::max(bin_counts_) + 1) * increments_.columns;
  }

  void Forward(const Pass& pass, const FeatureView& features, MatrixView out) const override {
    const size_t width = increments_.columns;
    for (size_t j = 0, offset = 0; j < bin_counts_.size(); offset += bin_counts_[j++]) {
      const MatrixView knots{pass.scratch.data(), bin_counts_[j] + 1, width};
      ComputePrefixSums(increments_.In(pass.weights).SliceRows(offset, bin_counts_[j]), knots);
      InterpolateRows(features.bin_coordinates.SliceColumns(j, 1), knots,
                      out.SliceColumns(j * width, width));
    }
  }

  void Backward(const Pass& pass, const FeatureView& features,
                ConstMatrixView out_gradient) const override {
    const size_t width = increments_.columns;
    for (size_t j = 0, offset = 0; j < bin_counts_.size(); offset += bin_counts_[j++]) {
      const MatrixView knots{pass.scratch.data(), bin_counts_[j] + 1, width};
      std::ranges::fill(knots.AsSpan(), 0.F);
      BackpropagateInterpolation(features.bin_coordinates.SliceColumns(j, 1),
                                 out_gradient.SliceColumns(j * width, width), knots);
      BackpropagatePrefixSums(knots,
                              increments_.In(pass.gradient).SliceRows(offset, bin_counts_[j]));
    }
  }

 private:
  std::vector<size_t> bin_counts_;
  Slot increments_;
};

class CategoricalEmbedding final : public Embedding {
 public:
  CategoricalEmbedding(Parameters& parameters, const std::vector<size_t>& cardinalities,
                       size_t width, float dropout)
      : dropout_(dropout) {
    for (const size_t cardinality : cardinalities) {
      const size_t table_width =
          RoundUp(std::clamp<size_t>(cardinality - 1, 1, width), kEmbeddingWidthMultiple);
      tables_.push_back(parameters.Add(cardinality, table_width,
                                       {.name = "categories/" + std::to_string(tables_.size()),
                                        .initializer = {.normal = 0.3F},
                                        .rate_factor = 8,
                                        .decay_factor = 2.5F,
                                        .epsilon = kRareCategoryEpsilon}));
      output_width_ += table_width;
    }
  }

  [[nodiscard]] size_t output_width() const override { return output_width_; }

  void Forward(const Pass& pass, const FeatureView& features, MatrixView out) const override {
    for (size_t j = 0, offset = 0; j < tables_.size(); offset += tables_[j++].columns) {
      LookUpRows(features.categorical.SliceColumns(j, 1), GetDropout(pass, j),
                 tables_[j].In(pass.weights), out.SliceColumns(offset, tables_[j].columns));
    }
  }

  void Backward(const Pass& pass, const FeatureView& features,
                ConstMatrixView out_gradient) const override {
    for (size_t j = 0, offset = 0; j < tables_.size(); offset += tables_[j++].columns) {
      const MatrixView table = tables_[j].In(pass.gradient);
      std::ranges::fill(table.AsSpan(), 0.F);
      BackpropagateLookUp(features.categorical.SliceColumns(j, 1), GetDropout(pass, j),
                          out_gradient.SliceColumns(offset, table.columns), table);
    }
  }

 private:
  [[nodiscard]] Dropout GetDropout(const Pass& pass, size_t table_index) const {
    return {.rate = pass.training ? dropout_ : 0,
            .key = static_cast<uint32_t>(DeriveSeed(pass.seed, table_index))};
  }

  std::vector<Slot> tables_;
  size_t output_width_ = 0;
  float dropout_;
};

}  // namespace

std::unique_ptr<Embedding> MakeIdentityEmbedding(const FeatureLayout& layout) {
  return std::make_unique<IdentityEmbedding>(layout.numeric_feature_count);
}

std::unique_ptr<Embedding> MakeScaledEmbedding(Parameters& parameters,
                                               const FeatureLayout& layout) {
  return std::make_unique<ScaledEmbedding>(parameters, layout.numeric_feature_count);
}

std::unique_ptr<Embedding> MakePeriodicEmbedding(Parameters& parameters,
                                                 const FeatureLayout& layout, size_t width,
                                                 float frequency) {
  return std::make_unique<PeriodicEmbedding>(parameters, layout.bin_counts.size(), width,
                                             frequency);
}

std::unique_ptr<Embedding> MakePiecewiseLinearEmbedding(Parameters& parameters,
                                                        const FeatureLayout& layout, size_t width) {
  return std::make_unique<PiecewiseLinearEmbedding>(parameters, layout.bin_counts,
                                                    RoundUp(width, kEmbeddingWidthMultiple));
}

std::unique_ptr<Embedding> MakeCategoricalEmbedding(Parameters& parameters,
                                                    const FeatureLayout& layout, size_t width,
                                                    float dropout) {
  return std::make_unique<CategoricalEmbedding>(parameters, layout.cardinalities, width, dropout);
}

}  // namespace adagrow
