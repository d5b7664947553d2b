#include "features/drift.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "support/text.h"
#include "table/number_parser.h"

namespace adagrow {
namespace {

bool IsCellMissing(const Column& column, size_t row) {
  if (column.is_text()) return IsMissingToken(column.GetText(row));
  return column.type() == ColumnType::kNumber ? std::isnan(column.numbers()[row])
                                              : column.FormatCell(row).empty();
}

/// Describes the drift that affects every value of `column`, or returns "" if there is none.
std::string DescribeColumnDrift(const FeaturePipeline& pipeline, size_t index, const Column& column,
                                const Features& features) {
  const ColumnSpec& spec = pipeline.columns()[index];
  const auto rows = std::views::iota(size_t{0}, column.size());
  const auto all_non_missing_match = [&](auto predicate) {
    return std::ranges::all_of(rows,
                               [&](size_t r) { return predicate(r) || IsCellMissing(column, r); });
  };
  if (all_non_missing_match([](size_t) { return false; })) return "is missing";
  if (spec.kind == ColumnKind::kCategorical && pipeline.hashed_vocabularies().empty()) {
    const size_t feature_index = pipeline.GetFeatureIndices(index).categorical;
    if (all_non_missing_match(
            [&](size_t r) { return features.categorical(r, feature_index) == 0; }))
      return "is an unseen category";
  }
  if (spec.kind != ColumnKind::kNumeric || spec.scalers.front().bin_edges.empty()) return "";
  const RobustScaler& scaler = spec.scalers.front();
  const auto is_outside = [&](size_t r) {
    const float scaled = features.numeric(r, pipeline.GetNumericFeatureIndex(index));
    return scaled < scaler.Transform(scaler.bin_edges.front()) ||
           scaled > scaler.Transform(scaler.bin_edges.back());
  };
  if (!all_non_missing_match(is_outside)) return "";
  return fmt::format("is outside the training range of {} to {}", scaler.bin_edges.front(),
                     scaler.bin_edges.back());
}

}  // namespace

std::vector<std::string> DetectColumnDrift(const FeaturePipeline& pipeline, const Table& table,
                                           const Features& features) {
  constexpr size_t kMinRowCount = 20;
  constexpr size_t kMaxNoteCount = 5;
  std::vector<std::string> notes;
  if (table.row_count() < kMinRowCount) return notes;
  const std::vector<const Column*> found = pipeline.FindColumns(table);
  for (size_t i = 0; i < found.size() && notes.size() < kMaxNoteCount; ++i) {
    if (found[i] == nullptr || pipeline.columns()[i].kind == ColumnKind::kIgnored) continue;
    if (const std::string drift = DescribeColumnDrift(pipeline, i, *found[i], features);
        !drift.empty()) {
      notes.push_back(fmt::format("{}, column {}: every value in {} rows {}",
                                  table.DescribeSources(), Quote(found[i]->name()),
                                  table.row_count(), drift));
    }
  }
  return notes;
}

}  // namespace adagrow
