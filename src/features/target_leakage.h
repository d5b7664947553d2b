// Target leakage detection.
#pragma once

#include <string_view>
#include <vector>

#include "adagrow/head.h"

namespace adagrow {

/// The start of the note of a column that LeakageDetector suspects.
inline constexpr std::string_view kLeakageNote = "possible target leakage";

/// A cheap test of whether one column almost determines a label: with the rows sorted by the
/// column, adjacent rows have far more similar labels than in a random order. For numeric labels
/// this is Chatterjee's rank correlation.
class LeakageDetector {
 public:
  /// `label` is one column of a head's labels.
  LeakageDetector(Targets label, bool has_classes);

  /// The indices of the sampled rows.
  [[nodiscard]] const std::vector<size_t>& sample_rows() const { return sample_rows_; }

  /// `values` holds the column's numeric value or categorical code for each of `sample_rows()`.
  [[nodiscard]] bool DetectLeakage(const std::vector<float>& values) const;

 private:
  [[nodiscard]] double ComputeLabelDistance(size_t a, size_t b) const;
  /// Returns the sum of the label distances between adjacent rows, sorted by `values`.
  [[nodiscard]] double ComputePathLength(const std::vector<float>& values) const;

  bool has_classes_;
  std::vector<size_t> sample_rows_;
  std::vector<float> label_ranks_;
  double min_path_length_ = 0;
  double random_path_length_ = 0;
};

}  // namespace adagrow
