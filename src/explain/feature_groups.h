// Groups features by the input column that produces them. Explanations vary one group at a time.
#pragma once

#include <string>
#include <vector>

#include "features/pipeline.h"
#include "features/target_encoding.h"

namespace adagrow {

/// The features of one input column, or of one pretrained model in the pool.
struct FeatureGroup {
  std::string name;
  std::vector<size_t> numeric_indices;
  size_t token_count =
      0;  ///< The last `token_count` of `numeric_indices` are a text's bag of words.
  std::vector<size_t> categorical_indices;
  std::vector<size_t> pretrained_indices;
  std::vector<size_t> list_indices;

  /// Copies the group's features, except target encodings, between rows. Copying a list feature
  /// moves all later lists, so RotateRows is faster for many rows.
  void CopyFeatures(const Features& source, size_t source_row, Features& destination,
                    size_t destination_row) const;
  /// Returns a copy of `features` in which each row has this group's features of the next row.
  [[nodiscard]] Features RotateRows(const Features& features) const;
  /// Compares the group's features in two rows. List features are equal only if both are empty.
  [[nodiscard]] bool AreRowsEqual(const Features& a, size_t a_row, const Features& b,
                                  size_t b_row) const;
};

[[nodiscard]] std::vector<FeatureGroup> BuildFeatureGroups(const FeaturePipeline& pipeline);

/// Copies all features except target encodings. Invalidates the list features of later rows.
void CopyFeatureRow(const Features& source, size_t source_row, Features& destination,
                    size_t destination_row);

/// Recomputes the target encodings of the first `row_count` rows. `tables` may be null.
void RecomputeTargetEncodings(const TargetEncodingTables* tables, size_t row_count,
                              Features& features);

/// Returns a few synthetic rows with the marginal distribution of each column in `training`.
/// Columns are sampled independently, a text column keeps only its length, and list features are
/// empty.
[[nodiscard]] Weights MakeReferenceRows(const FeaturePipeline& pipeline, const Features& training,
                                        uint64_t seed);

/// Converts the `saved` reference rows to features. If `saved` is null, returns one row of medians
/// and unseen categories. Throws an InputError if `saved` does not match `layout`.
[[nodiscard]] Features ReadReferenceRows(const Weights* saved, const FeatureLayout& layout);

}  // namespace adagrow
