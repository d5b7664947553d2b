// Random inputs, matchers and a temporary directory for all unit tests.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <span>
#include <string>

#include "adagrow/error.h"
#include "adagrow/examples.h"
#include "adagrow/matrix.h"
#include "kernels/random.h"

namespace adagrow {

inline Matrix MakeRandomMatrix(size_t row_count, size_t column_count, Random& random,
                               float stddev = 1) {
  Matrix matrix(row_count, column_count);
  for (float& value : matrix.AsSpan()) value = stddev * random.SampleNormal();
  return matrix;
}

/// Returns random features for `layout`, labels in [0, class_count) and non-uniform weights.
inline Examples MakeRandomExamples(const FeatureLayout& layout, size_t row_count,
                                   size_t class_count, Random& random) {
  Examples examples(layout, row_count);
  Features& features = examples.features;
  features.numeric = MakeRandomMatrix(row_count, layout.numeric_feature_count, random);
  for (size_t r = 0; r < row_count; ++r) {
    for (size_t j = 0; j < layout.bin_counts.size(); ++j) {
      features.bin_coordinates(r, j) =
          random.SampleUniform() * static_cast<float>(layout.bin_counts[j]);
    }
    for (size_t j = 0; j < layout.cardinalities.size(); ++j) {
      features.categorical(r, j) =
          static_cast<int32_t>(random.SampleIndex(layout.cardinalities[j]));
    }
    for (size_t j = 0; j < layout.id_lists.size(); ++j) {
      std::vector<WeightedId> ids(random.SampleIndex(4));
      for (WeightedId& id : ids)
        id = {static_cast<uint32_t>(random.SampleIndex(layout.id_lists[j].id_count)),
              (2 * random.SampleUniform()) - 0.3F};
      features.id_lists.SetCell((r * layout.id_lists.size()) + j, ids);
    }
    examples.labels.values(r, 0) = static_cast<float>(random.SampleIndex(class_count));
    examples.labels.weights(r, 0) = 0.5F + random.SampleUniform();
  }
  return examples;
}

/// Compares each value with `reference(row, column)`. `tolerance` is relative where the expected
/// magnitude exceeds 1, and absolute otherwise.
template <class Reference>
void ExpectMatrixNear(ConstMatrixView actual, double tolerance, Reference reference) {
  for (size_t r = 0; r < actual.rows; ++r) {
    for (size_t c = 0; c < actual.columns; ++c) {
      const double expected = reference(r, c);
      ASSERT_NEAR(actual(r, c), expected, tolerance * std::max(1.0, std::abs(expected)))
          << "at row " << r << ", column " << c << " of " << actual.columns;
    }
  }
}

template <class Term>
double SumTerms(size_t count, Term term) {
  double sum = 0;
  for (size_t i = 0; i < count; ++i) sum += static_cast<double>(term(i));
  return sum;
}

/// Matches a callable that throws an InputError with `text` in its message.
inline auto ThrowsInputError(const std::string& text) {
  return testing::ThrowsMessage<InputError>(testing::HasSubstr(text));
}

class TemporaryDirectory {
 public:
  TemporaryDirectory() {
    std::string name = testing::TempDir() + "adagrow-XXXXXX";
    path_ = mkdtemp(name.data());
  }
  ~TemporaryDirectory() {
    std::error_code ignored_error;
    std::filesystem::remove_all(path_, ignored_error);
  }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace adagrow
