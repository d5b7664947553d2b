// Aggregate statistics that training stores in a model for reports. None contains a data row.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace adagrow {

/// The loss during training, downsampled to fewer than kMaxPoints entries. `losses[i]` is the loss
/// after (i + 1) * stride steps, epochs or boosting rounds.
struct LearningCurve {
  static constexpr size_t kMaxPoints = 40;

  size_t stride = 1;
  std::vector<float> losses;

  /// `step` is 1-based, and successive calls may skip steps.
  void Add(size_t step, double loss) {
    while (step >= (losses.size() + 1) * stride) {
      losses.push_back(static_cast<float>(loss));
      if (losses.size() < kMaxPoints) continue;
      for (size_t i = 0; i < kMaxPoints / 2; ++i) losses[i] = losses[(2 * i) + 1];
      losses.resize(kMaxPoints / 2);
      stride *= 2;
    }
  }
};

/// A group of rows with similar predictions: its fraction of the total weight, its mean prediction
/// and its mean label.
struct CalibrationBin {
  double weight_fraction = 0;
  double predicted = 0;
  double observed = 0;
};

/// The total weight of the rows of class `actual` that were predicted as class `predicted`.
struct ConfusionCell {
  size_t actual = 0;
  size_t predicted = 0;
  double weight = 0;
};

/// A comparison of one head's predictions with held-out labels.
struct HeadDiagnostics {
  static constexpr size_t kMaxClasses = 26;

  /// For classification: the calibration of the positive class, of the most probable class, or of
  /// all classes of a multi-label head. For a numeric label: that of its first dimension. For a
  /// quantile head: one bin for each quantile, with its level and its empirical coverage.
  std::vector<CalibrationBin> calibration;

  /// The most frequent class ids, ascending. For a multi-label head, 0 is absent and 1 is present.
  std::vector<size_t> classes;
  /// The weighted confusion matrix, [actual][predicted], by index in `classes`. If `classes` omits
  /// some classes, an extra last row and column aggregate them.
  std::vector<std::vector<double>> confusion;
  /// The largest off-diagonal cells over all classes. Empty unless `classes` omits some classes.
  std::vector<ConfusionCell> misclassifications;

  /// The normalized histogram of label - prediction, in equal bins over ±`residual_range`. The
  /// first and last bins also count the residuals outside that range.
  std::vector<double> residuals;
  double residual_range = 0;
};

/// How the rows of a score were held out.
enum class ValidationScheme : uint8_t { kRandom, kDistinctRows, kGroup, kTime, kHoldout };
constexpr auto GetEnumNames(ValidationScheme /*any*/) {
  return std::to_array<std::string_view>({"random", "distinct_rows", "group", "time", "holdout"});
}

struct ConfidenceInterval {
  double lower = 0;
  double upper = 0;
};

}  // namespace adagrow
