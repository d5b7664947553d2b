// Input feature embeddings. `width` is the number of output columns for each feature.
#pragma once

#include <memory>

#include "adagrow/layer.h"

namespace adagrow {

/// Maps features to a range of the input layer's output columns.
class Embedding {
 public:
  virtual ~Embedding() = default;

  [[nodiscard]] virtual size_t output_width() const = 0;
  /// Returns the number of scratch floats. Other embeddings may overwrite them between calls.
  [[nodiscard]] virtual size_t GetScratchSize() const { return 0; }
  virtual void Forward(const Pass& pass, const FeatureView& features, MatrixView out) const = 0;
  virtual void Backward(const Pass& pass, const FeatureView& features,
                        ConstMatrixView out_gradient) const = 0;
};

/// Passes the numeric features through unchanged.
[[nodiscard]] std::unique_ptr<Embedding> MakeIdentityEmbedding(const FeatureLayout& layout);

/// Multiplies each numeric feature by a learned scale, which lets the network suppress an
/// uninformative feature quickly.
[[nodiscard]] std::unique_ptr<Embedding> MakeScaledEmbedding(Parameters& parameters,
                                                             const FeatureLayout& layout);

/// Embeds each binned numeric feature as cosines with learned frequencies, which are initialized
/// from N(0, frequency²).
[[nodiscard]] std::unique_ptr<Embedding> MakePeriodicEmbedding(Parameters& parameters,
                                                               const FeatureLayout& layout,
                                                               size_t width, float frequency);

/// Embeds each binned numeric feature with a learned function that is linear within each bin. The
/// weights are the increments between bin edges, so one update shifts all later bins equally.
/// `width` is rounded up to a multiple of 4.
[[nodiscard]] std::unique_ptr<Embedding> MakePiecewiseLinearEmbedding(Parameters& parameters,
                                                                      const FeatureLayout& layout,
                                                                      size_t width);

/// Learns a vector for each category, of at most `width` rounded up to a multiple of 4. In
/// training, the fraction `dropout` of values is set to unknown, which trains the unknown vector.
[[nodiscard]] std::unique_ptr<Embedding> MakeCategoricalEmbedding(Parameters& parameters,
                                                                  const FeatureLayout& layout,
                                                                  size_t width, float dropout);

}  // namespace adagrow
