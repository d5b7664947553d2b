// Encoded features and labels, in the form that models read.
#pragma once

#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "adagrow/choices.h"
#include "adagrow/labels.h"
#include "adagrow/matrix.h"

namespace adagrow {

/// A multi-valued categorical feature (any number of ids per row) and its embedding settings.
struct IdList {
  size_t id_count = 0;   ///< Ids are in [0, id_count).
  size_t dimension = 0;  ///< Embedding width; 0 lets the network choose.
  Combiner combiner = Combiner::kMean;
  float max_norm = 0;  ///< Embedding vectors are clipped to this norm; 0 disables clipping.
};

struct WeightedId {
  uint32_t id;
  float weight;
};

/// A non-owning view of multi-valued features in compressed sparse row form.
struct IdListsView {
  /// The offset in `ids` of each cell in row-major order, then the end offset of the last cell.
  const size_t* offsets = nullptr;
  const WeightedId* ids = nullptr;
  size_t column_count = 0;

  [[nodiscard]] std::span<const WeightedId> operator()(size_t row, size_t column) const {
    const size_t cell = (row * column_count) + column;
    return {ids + offsets[cell], ids + offsets[cell + 1]};
  }
  [[nodiscard]] IdListsView SliceFromRow(size_t row) const {
    return {offsets + (row * column_count), ids, column_count};
  }
  [[nodiscard]] size_t CountIds(size_t row_count) const {
    return column_count == 0 ? 0 : offsets[row_count * column_count] - offsets[0];
  }
};

/// The storage behind an IdListsView.
struct IdLists {
  /// Every cell starts empty.
  IdLists(size_t row_count, size_t list_count)
      : offsets(list_count == 0 ? 0 : (row_count * list_count) + 1), column_count(list_count) {}

  [[nodiscard]] IdListsView AsView() const { return {offsets.data(), ids.data(), column_count}; }

  /// Sets the ids of `cell` and invalidates all later cells, so cells must be written in order.
  void SetCell(size_t cell, std::span<const WeightedId> cell_ids) {
    ids.resize(offsets[cell]);
    ids.insert(ids.end(), cell_ids.begin(), cell_ids.end());
    offsets[cell + 1] = ids.size();
  }

  std::vector<size_t> offsets;
  std::vector<WeightedId> ids;
  size_t column_count;
};

/// The number and size of the features of each type.
struct FeatureLayout {
  size_t numeric_feature_count = 0;
  size_t token_feature_count =
      0;  ///< The number of trailing numeric features that are bag-of-words tokens.
  /// The quantile bin count of each of the first `bin_counts.size()` numeric features, which are
  /// those with at least 3 distinct values.
  std::vector<size_t> bin_counts;
  /// The number of codes of each categorical feature. Code 0 is any rare or unseen value.
  std::vector<size_t> cardinalities;
  /// The number of leading target encodings that encode a single categorical feature. The rest
  /// encode feature crosses.
  size_t single_target_encoding_count = 0;
  size_t target_encoding_count = 0;  ///< Nonzero only in k-fold training.
  std::vector<size_t>
      pretrained_widths;  ///< The number of logits of each pretrained model in the pool.
  std::vector<IdList> id_lists;
  bool has_sparse_embeddings =
      false;  ///< Whether categorical features use a sparse table, as id lists do.
};

/// A non-owning view of Features. Every array has one row per example.
struct FeatureView {
  ConstMatrixView numeric;  ///< Centered, scaled, bounded, and never missing.
  ConstMatrixView
      bin_coordinates;  ///< Per binned feature: bin index plus the fraction through the bin.
  Array2DView<const int32_t> categorical;
  ConstMatrixView pretrained_logits;  ///< The concatenated logits of the pretrained models.
  ConstMatrixView target_encodings;
  IdListsView id_lists;

  [[nodiscard]] size_t row_count() const { return numeric.rows; }
  [[nodiscard]] FeatureView SliceRows(size_t first_row, size_t count) const {
    return {
        numeric.SliceRows(first_row, count),          bin_coordinates.SliceRows(first_row, count),
        categorical.SliceRows(first_row, count),      pretrained_logits.SliceRows(first_row, count),
        target_encodings.SliceRows(first_row, count), id_lists.SliceFromRow(first_row)};
  }
};

struct Features {
  Features(const FeatureLayout& layout, size_t row_count)
      : numeric(row_count, layout.numeric_feature_count),
        bin_coordinates(row_count, layout.bin_counts.size()),
        categorical(row_count, layout.cardinalities.size()),
        pretrained_logits(row_count, std::reduce(layout.pretrained_widths.begin(),
                                                 layout.pretrained_widths.end())),
        target_encodings(row_count, layout.target_encoding_count),
        id_lists(row_count, layout.id_lists.size()) {}

  [[nodiscard]] FeatureView AsView() const {
    return {numeric,           bin_coordinates,  categorical,
            pretrained_logits, target_encodings, id_lists.AsView()};
  }

  Matrix numeric;
  Matrix bin_coordinates;
  Array2D<int32_t> categorical;
  Matrix pretrained_logits;
  Matrix target_encodings;
  IdLists id_lists;
};

struct Examples {
  /// Initializes every label to 0 and every weight to 1.
  Examples(const FeatureLayout& layout, size_t row_count, size_t label_width = 1)
      : features(layout, row_count),
        labels{Matrix(row_count, label_width), Matrix(row_count, label_width)} {
    std::ranges::fill(labels.weights.AsSpan(), 1);
  }
  Examples(Features encoded_features, Labels encoded_labels)
      : features(std::move(encoded_features)), labels(std::move(encoded_labels)) {}

  [[nodiscard]] size_t row_count() const { return labels.values.rows(); }

  /// Copies row `source_rows[i]` of `source` to row `offset + i`. Invalidates the id lists of the
  /// rows from `offset + source_rows.size()` on.
  void Gather(const Examples& source, std::span<const size_t> source_rows, size_t offset = 0) {
    GatherRows(source.features.numeric, source_rows, features.numeric, offset);
    GatherRows(source.features.bin_coordinates, source_rows, features.bin_coordinates, offset);
    GatherRows(source.features.categorical, source_rows, features.categorical, offset);
    GatherRows(source.features.pretrained_logits, source_rows, features.pretrained_logits, offset);
    GatherRows(source.features.target_encodings, source_rows, features.target_encodings, offset);
    // Label rows are too short to amortize a memmove call each.
    for (size_t c = 0; c < labels.values.columns(); ++c) {
      for (size_t i = 0; i < source_rows.size(); ++i) {
        labels.values(offset + i, c) = source.labels.values(source_rows[i], c);
        labels.weights(offset + i, c) = source.labels.weights(source_rows[i], c);
      }
    }
    const IdListsView lists = source.features.id_lists.AsView();
    for (size_t i = 0, cell = offset * lists.column_count;
         lists.column_count > 0 && i < source_rows.size(); ++i) {
      for (size_t c = 0; c < lists.column_count; ++c)
        features.id_lists.SetCell(cell++, lists(source_rows[i], c));
    }
  }

  Features features;
  Labels labels;
};

/// A split of the rows. Both lists hold row indices in ascending order.
struct Fold {
  std::vector<size_t> training;
  std::vector<size_t> held_out;
  /// Whether the fold's held-out logits are used as out-of-fold logits. If false, it is a final
  /// fold: `held_out` serves only for early stopping, and a bag keeps only final folds' models.
  bool is_scoring_fold = true;
};

}  // namespace adagrow
