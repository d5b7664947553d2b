#include "explain/feature_groups.h"

#include <cmath>
#include <numeric>

#include "heads/single_head.h"
#include "kernels/random.h"
#include "nn/archive.h"
#include "support/alignment.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

/// Explaining a row costs one prediction for each pair of a reference row and a feature group.
constexpr size_t kTargetPredictionsPerRow = 2048;
constexpr size_t kMaxReferenceRows = 32;
constexpr size_t kMinReferenceRows = 4;

float GetFirstFeatureValue(const FeatureGroup& group, const Features& features, size_t row) {
  if (!group.numeric_indices.empty()) return features.numeric(row, group.numeric_indices.front());
  if (!group.pretrained_indices.empty())
    return features.pretrained_logits(row, group.pretrained_indices.front());
  return static_cast<float>(features.categorical(row, group.categorical_indices.front()));
}

void ReplaceListCell(std::span<const WeightedId> ids, size_t cell, IdLists& lists) {
  const size_t old_size = lists.offsets[cell + 1] - lists.offsets[cell];
  const auto start = lists.ids.begin() + static_cast<ptrdiff_t>(lists.offsets[cell]);
  lists.ids.insert(lists.ids.erase(start, start + static_cast<ptrdiff_t>(old_size)), ids.begin(),
                   ids.end());
  for (size_t& later_start : std::span(lists.offsets).subspan(cell + 1))
    later_start += ids.size() - old_size;
}

}  // namespace

void FeatureGroup::CopyFeatures(const Features& source, size_t source_row, Features& destination,
                                size_t destination_row) const {
  for (const size_t i : numeric_indices) {
    destination.numeric(destination_row, i) = source.numeric(source_row, i);
    if (i < destination.bin_coordinates.columns())
      destination.bin_coordinates(destination_row, i) = source.bin_coordinates(source_row, i);
  }
  for (const size_t i : categorical_indices)
    destination.categorical(destination_row, i) = source.categorical(source_row, i);
  for (const size_t i : pretrained_indices)
    destination.pretrained_logits(destination_row, i) = source.pretrained_logits(source_row, i);
  for (const size_t i : list_indices)
    ReplaceListCell(source.id_lists.AsView()(source_row, i),
                    (destination_row * destination.id_lists.column_count) + i,
                    destination.id_lists);
}

Features FeatureGroup::RotateRows(const Features& features) const {
  const size_t row_count = features.numeric.rows();
  Features rotated = features;
  FeatureGroup without_lists = *this;
  without_lists.list_indices.clear();
  for (size_t r = 0, cell = 0; r < row_count; ++r) {
    const size_t next_row = (r + 1) % row_count;
    without_lists.CopyFeatures(features, next_row, rotated, r);
    for (size_t i = 0; !list_indices.empty() && i < features.id_lists.column_count; ++i)
      rotated.id_lists.SetCell(
          cell++,
          features.id_lists.AsView()(std::ranges::contains(list_indices, i) ? next_row : r, i));
  }
  return rotated;
}

bool FeatureGroup::AreRowsEqual(const Features& a, size_t a_row, const Features& b,
                                size_t b_row) const {
  const auto are_equal = [&](const std::vector<size_t>& indices, const auto& a_values,
                             const auto& b_values) {
    return std::ranges::all_of(indices, [&](size_t i) {
      return i >= a_values.columns() || a_values(a_row, i) == b_values(b_row, i);
    });
  };
  const auto are_both_empty = [&](size_t i) {
    return a.id_lists.AsView()(a_row, i).empty() && b.id_lists.AsView()(b_row, i).empty();
  };
  return std::ranges::all_of(list_indices, are_both_empty) &&
         are_equal(numeric_indices, a.numeric, b.numeric) &&
         are_equal(numeric_indices, a.bin_coordinates, b.bin_coordinates) &&
         are_equal(categorical_indices, a.categorical, b.categorical) &&
         are_equal(pretrained_indices, a.pretrained_logits, b.pretrained_logits);
}

std::vector<FeatureGroup> BuildFeatureGroups(const FeaturePipeline& pipeline) {
  std::vector<FeatureGroup> groups;
  for (size_t i = 0; i < pipeline.columns().size(); ++i) {
    const ColumnSpec& spec = pipeline.columns()[i];
    const auto& feature_indices = pipeline.GetFeatureIndices(i);
    if (spec.kind == ColumnKind::kIgnored) continue;
    FeatureGroup& group = groups.emplace_back(spec.name, feature_indices.numeric);
    if (spec.has_missing_indicator)
      group.numeric_indices.push_back(feature_indices.missing_indicator);
    if (spec.kind == ColumnKind::kCategorical)
      group.categorical_indices = {feature_indices.categorical};
    group.token_count = spec.token_hashes.size() + spec.bucket_count;
    for (size_t w = 0; w < group.token_count; ++w)
      group.numeric_indices.push_back(feature_indices.first_token + w);
  }
  for (size_t feature_index = pipeline.GetFeatureColumnOffset(), list_index = 0;
       const FeatureColumn& feature : pipeline.feature_columns().features()) {
    if (feature.input == IdInput::kNone) continue;
    FeatureGroup& group = groups.emplace_back(feature.name);
    while (group.numeric_indices.size() < feature.GetDenseWidth())
      group.numeric_indices.push_back(feature_index++);
    if (feature.GetDenseWidth() == 0) group.list_indices = {list_index++};
  }
  for (size_t feature_index = 0, model_number = 0;
       const size_t width : pipeline.layout().pretrained_widths) {
    FeatureGroup& group = groups.emplace_back(fmt::format("(pretrained model {})", ++model_number));
    while (group.pretrained_indices.size() < width)
      group.pretrained_indices.push_back(feature_index++);
  }
  return groups;
}

void CopyFeatureRow(const Features& source, size_t source_row, Features& destination,
                    size_t destination_row) {
  const auto copy = [&](const auto& source_array, auto& destination_array) {
    std::ranges::copy(source_array.AsView().GetRow(source_row),
                      destination_array.AsView().GetRow(destination_row).begin());
  };
  copy(source.numeric, destination.numeric);
  copy(source.bin_coordinates, destination.bin_coordinates);
  copy(source.categorical, destination.categorical);
  copy(source.pretrained_logits, destination.pretrained_logits);
  for (size_t i = 0; i < destination.id_lists.column_count; ++i)
    destination.id_lists.SetCell((destination_row * destination.id_lists.column_count) + i,
                                 source.id_lists.AsView()(source_row, i));
}

void RecomputeTargetEncodings(const TargetEncodingTables* tables, size_t row_count,
                              Features& features) {
  if (tables == nullptr) return;
  const MatrixView encodings = features.target_encodings.AsView().SliceRows(0, row_count);
  std::ranges::fill(encodings.AsSpan(), 0.F);
  tables->LookUp(features.categorical.AsView().SliceRows(0, row_count), 1, encodings);
}

Weights MakeReferenceRows(const FeaturePipeline& pipeline, const Features& training,
                          uint64_t seed) {
  constexpr size_t kDrawsPerRow = 32;
  const std::vector<FeatureGroup> groups = BuildFeatureGroups(pipeline);
  const size_t row_count = std::clamp(RoundUp(kTargetPredictionsPerRow / groups.size(), 2),
                                      kMinReferenceRows, kMaxReferenceRows);
  Features reference(pipeline.layout(), row_count);
  Random random(seed);
  std::vector<size_t> order(row_count);
  std::ranges::iota(order, 0);
  std::vector<std::pair<float, size_t>> draws(row_count * kDrawsPerRow);
  for (FeatureGroup group : groups) {
    if (!group.list_indices.empty()) continue;
    group.numeric_indices.resize(group.numeric_indices.size() - group.token_count);
    for (auto& [value, row] : draws) {
      row = random.SampleIndex(training.numeric.rows());
      value = GetFirstFeatureValue(group, training, row);
    }
    std::ranges::sort(draws);
    random.Shuffle(order);
    for (size_t i = 0; i < row_count; ++i)  // Evenly spaced quantiles of the draws.
      group.CopyFeatures(training, draws[(i * kDrawsPerRow) + (kDrawsPerRow / 2)].second, reference,
                         order[i]);
  }
  return {{"numbers", reference.numeric},
          {"positions", reference.bin_coordinates},
          {"categories", CopyMatrixAs<float>(reference.categorical.AsView())},
          {"pretrained", reference.pretrained_logits}};
}

Features ReadReferenceRows(const Weights* saved, const FeatureLayout& layout) {
  if (saved == nullptr) return {layout, 1};
  for (const char* name : {"numbers", "positions"}) {
    if (!saved->contains(name))
      ThrowInputError("corrupt reference rows: the tensor '{}' is missing", name);
  }
  const size_t row_count = saved->at("numbers").rows();
  if (row_count == 0 || row_count > kMaxReferenceRows) {
    ThrowInputError("corrupt reference rows: the tensor 'numbers' has {} rows; expected 1 to {}",
                    row_count, kMaxReferenceRows);
  }
  Features reference(layout, row_count);
  reference.numeric = RequireMatrix(*saved, "numbers", row_count, layout.numeric_feature_count);
  reference.pretrained_logits =
      RequireMatrix(*saved, "pretrained", row_count, reference.pretrained_logits.columns());
  if (saved->at("positions").columns() > 0)  // Empty if the run has no numeric embeddings.
    reference.bin_coordinates =
        RequireMatrix(*saved, "positions", row_count, layout.bin_counts.size());
  const ConstMatrixView codes =
      RequireMatrix(*saved, "categories", row_count, layout.cardinalities.size());
  for (size_t r = 0; r < row_count; ++r) {
    for (size_t j = 0; j < layout.bin_counts.size(); ++j) {
      const float coordinate = reference.bin_coordinates(r, j);
      const bool is_in_range =
          coordinate >= 0 && coordinate <= static_cast<float>(layout.bin_counts[j]);
      if (!is_in_range) {
        ThrowInputError(
            "corrupt reference rows: 'positions' has {} at row {}, column {}; expected 0 to {}",
            coordinate, r, j, layout.bin_counts[j]);
      }
    }
    for (size_t j = 0; j < layout.cardinalities.size(); ++j) {
      const bool is_in_range =
          codes(r, j) >= 0 && codes(r, j) < static_cast<float>(layout.cardinalities[j]);
      if (!is_in_range) {
        ThrowInputError(
            "corrupt reference rows: 'categories' has {} at row {}, column {}; expected a "
            "non-negative code below {}",
            codes(r, j), r, j, layout.cardinalities[j]);
      }
      reference.categorical(r, j) = static_cast<int32_t>(codes(r, j));
    }
  }
  return reference;
}

}  // namespace adagrow
