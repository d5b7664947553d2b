// Robust scaling and quantile binning of a numeric feature.
#pragma once

#include <span>
#include <vector>

namespace adagrow {

/// Maps one numeric value to model inputs. A missing value (NaN) is imputed with the median.
struct RobustScaler {
  static constexpr double kClipBound = 6;
  static constexpr double kMaxMagnitude = 1e300;  ///< Differences up to this stay finite.

  double median = 0;
  double scale = 1;  ///< The interquartile range, unless that is 0.
  std::vector<double>
      bin_edges;  ///< Quantile bin edges, ascending. Empty for under 3 distinct values.

  [[nodiscard]] static RobustScaler Fit(std::span<const double> values);

  /// Returns (x - median) / scale, smoothly clipped to ±kClipBound.
  [[nodiscard]] float Transform(double x) const;
  /// Returns the bin index of `x` plus its fraction through the bin, in [0, bin count]. Requires
  /// non-empty `bin_edges`.
  [[nodiscard]] float ComputeBinCoordinate(double x) const;
};

}  // namespace adagrow
