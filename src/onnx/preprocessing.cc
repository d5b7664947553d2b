#include "onnx/preprocessing.h"

#include <bit>

#include "onnx/date_features.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/number_parser.h"

namespace adagrow {
namespace {

/// Maps the common spellings of each vocabulary entry to its code. ONNX compares strings bytewise,
/// so the variants must be listed. Each code comes from a lookup in `vocabulary`.
std::map<std::string, int64_t> BuildCategoryCodeTable(const Vocabulary& vocabulary) {
  std::map<std::string, int64_t> codes = {{"", 0}};
  const auto add = [&](const std::string& spelling) {
    if (const auto entry = vocabulary.Find(Trim(spelling)))
      codes[spelling] = static_cast<int64_t>(*entry) + 1;
  };
  for (const char* marker : {"", " ", "NaN", "NaT"}) add(marker);
  for (const std::string_view word : GetMissingAndBooleanTokens())
    std::ranges::for_each(GetCaseVariants(word), add);
  for (const std::string& entry : vocabulary.entries()) {
    std::ranges::for_each(GetCaseVariants(entry), add);
    add(" " + entry);
    add(entry + " ");
    if (const auto number = ParseNumber(entry, DecimalMark::kPoint)) {
      add(fmt::format("{}", *number));
      add(fmt::format("{:.1f}", *number));
    }
  }
  return codes;
}

/// The numeric features before scaling, each with its scaler, in layout order.
struct RawNumericFeatures {
  std::vector<OnnxValue> values;
  std::vector<const RobustScaler*> scalers;  ///< Null for a missing indicator, which is not scaled.
};

/// Returns a constant with `field` of each scaler in `scales`, or of a default scaler for null.
template <class Field>
OnnxValue AddScalerConstant(OnnxGraph& graph, std::span<const RobustScaler* const> scales,
                            Field field) {
  std::vector<double> values;
  for (const RobustScaler* scale : scales) values.push_back(field(scale ? *scale : RobustScaler{}));
  return graph.AddConstant(values);
}

/// Sets `bin_indices` and `bin_fractions` of `features` to match `RobustScaler::Position`. A binary
/// search needs memory proportional to the row count, not to rows times bins.
void AddBinning(const OnnxValue& imputed, std::span<const RobustScaler* const> scales,
                OnnxFeatures& features) {
  OnnxGraph& graph = *imputed.graph;
  std::vector<double> lower_edges;
  std::vector<double> widths;
  OnnxInts first_bins;
  OnnxInts last_bins;
  for (const RobustScaler* scale : scales) {
    first_bins.push_back(std::ssize(lower_edges));
    for (size_t bin = 0; bin + 1 < scale->bin_edges.size(); ++bin) {
      lower_edges.push_back(scale->bin_edges[bin]);
      widths.push_back(scale->bin_edges[bin + 1] - scale->bin_edges[bin]);
    }
    last_bins.push_back(std::ssize(lower_edges) - 1);
  }
  const OnnxValue x = SliceColumns(imputed, 0, scales.size());
  const OnnxValue edge_table = graph.AddConstant(lower_edges);
  const OnnxValue last_bin = graph.AddConstant(last_bins);
  OnnxValue bin = graph.AddConstant(first_bins);
  for (size_t step = std::bit_floor(std::ranges::max(features.layout.bin_counts)); step > 0;
       step /= 2) {
    const OnnxValue probe_bin = ApplyOp("Min", {bin + static_cast<int64_t>(step), last_bin});
    bin = Where(x < Gather(edge_table, probe_bin), bin, probe_bin);
  }
  const OnnxValue fraction = (x - Gather(edge_table, bin)) / Gather(graph.AddConstant(widths), bin);
  features.bin_indices = bin;
  features.bin_fractions =
      Reshape(Cast(ApplyOp("Clip", {fraction, 0.0, 1.0}), OnnxType::kFloat), {0, 0, 1});
}

/// Repeats `RobustScaler::Scale` operation for operation in double precision, because trees compare
/// the results exactly with their thresholds.
void AddNumericFeatures(const RawNumericFeatures& raw, OnnxFeatures& features) {
  const OnnxValue x = ConcatColumns(raw.values);
  OnnxGraph& graph = *x.graph;
  const OnnxValue median =
      AddScalerConstant(graph, raw.scalers, std::mem_fn(&RobustScaler::median));
  const OnnxValue spread = AddScalerConstant(graph, raw.scalers, std::mem_fn(&RobustScaler::scale));
  std::vector<double> squared_bounds;
  squared_bounds.reserve(raw.scalers.size());
  for (const RobustScaler* scale : raw.scalers)
    squared_bounds.push_back(scale != nullptr ? RobustScaler::kClipBound * RobustScaler::kClipBound
                                              : HUGE_VAL);
  const OnnxValue imputed = Where(ApplyOp("IsNaN", {x}), median, x);
  const OnnxValue z = ApplyOp("Clip", {(imputed - median) / spread, -1e9, 1e9});
  const OnnxValue soft_clipped =
      z / ApplyOp("Sqrt", {1.0 + (z * z / graph.AddConstant(squared_bounds))});
  features.numeric_features = Cast(soft_clipped, OnnxType::kFloat);
  if (const size_t binned_count = features.layout.bin_counts.size(); binned_count > 0)
    AddBinning(imputed, std::span(raw.scalers).first(binned_count), features);
}

/// Looks up each row's target encoding in `table`. An unseen key yields zeros.
OnnxValue AddTargetEncoding(const TargetEncodingTables::Table& table,
                            const OnnxFeatures& features) {
  OnnxValue key = features.category_codes[table.column_indices.front()];
  for (const size_t c : std::span(table.column_indices).subspan(1))
    key =
        (key * static_cast<int64_t>(features.layout.cardinalities[c])) + features.category_codes[c];
  OnnxInts row_indices(table.keys.size());
  std::ranges::iota(row_indices, 0);
  const OnnxValue row = ApplyOp("LabelEncoder", {Reshape(key, {-1})},
                                {{"keys_int64s", OnnxInts(table.keys.begin(), table.keys.end())},
                                 {"values_int64s", row_indices},
                                 {"default_int64", std::ssize(row_indices)}});
  Matrix padded_values(row_indices.size() + 1, table.values.columns());
  CopyRows(table.values, padded_values.AsView().SliceRows(0, row_indices.size()));
  return Gather(key.graph->AddConstant(padded_values), row);
}

OnnxValue ReplaceSentinelsWithNan(OnnxValue numbers, std::span<const double> sentinels) {
  for (const double sentinel : sentinels)
    numbers = ApplyOp("Where", {ApplyOp("Equal", {numbers, sentinel}),
                                numbers.graph->AddConstant(std::vector<double>{NAN}), numbers});
  return numbers;
}

/// Throws an InputError if `pipeline` has declared feature columns or hashed vocabularies.
void ValidatePipelineExportable(const FeaturePipeline& pipeline) {
  if (const auto& declared = pipeline.feature_columns().features(); !declared.empty())
    ThrowInputError("[[feature]] {} has no ONNX equivalent; use adagrow serve",
                    Quote(declared.front().name));
  for (const ColumnSpec& spec : pipeline.columns()) {
    if (spec.kind == ColumnKind::kNumeric && spec.unit_symbols.size() > 1) {
      ThrowInputError(
          "column {} mixes the units {}, but an ONNX input is a bare number; convert the column to "
          "one unit, or use adagrow serve",
          Quote(spec.name), QuoteList(spec.unit_symbols));
    }
    if (pipeline.hashed_vocabularies().empty() || spec.kind != ColumnKind::kCategorical) continue;
    ThrowInputError(
        "--stream encodes column {} with a hash function that no ONNX operator implements; use "
        "adagrow serve",
        Quote(spec.name));
  }
}

}  // namespace

OnnxFeatures AddOnnxFeatures(OnnxGraph& graph, const InferenceModel& model,
                             std::optional<DateOrder> date_order) {
  ValidatePipelineExportable(model.pipeline);
  const FeatureLayout& layout = model.pipeline.layout();
  OnnxFeatures features{.layout = layout,
                        .category_codes = std::vector<OnnxValue>(layout.cardinalities.size())};
  RawNumericFeatures raw{std::vector<OnnxValue>(layout.numeric_feature_count),
                         std::vector<const RobustScaler*>(layout.numeric_feature_count)};
  for (size_t i = 0; const ColumnSpec& spec : model.pipeline.columns()) {
    const FeaturePipeline::FeatureIndices& slots = model.pipeline.GetFeatureIndices(i++);
    if (spec.kind == ColumnKind::kIgnored) continue;
    const bool is_numeric = spec.kind == ColumnKind::kNumeric;
    const OnnxValue cells =
        graph.AddInput(spec.name, is_numeric ? OnnxType::kDouble : OnnxType::kString);
    features.reference_input = cells;
    if (spec.kind == ColumnKind::kCategorical) {
      features.category_codes[slots.categorical] =
          LookUpStrings(cells, BuildCategoryCodeTable(spec.vocabulary), 0);
      continue;
    }
    if (!is_numeric && spec.kind != ColumnKind::kDate) {
      ThrowInputError(
          "column {} is {}, which no standard operator tokenizes and hashes as adagrow does; train "
          "with the column in --ignore or --categorical, or use adagrow serve",
          Quote(spec.name), GetEnumName(spec.kind));
    }
    const std::vector<OnnxValue> parts =
        is_numeric ? std::vector{ReplaceSentinelsWithNan(cells, spec.missing_value_sentinels)}
                   : AddOnnxDateFeatures(cells, spec, date_order ? date_order : spec.date_order);
    for (size_t part = 0; part < parts.size(); ++part) {
      raw.values[slots.numeric[part]] = parts[part];
      raw.scalers[slots.numeric[part]] = &spec.scalers[part];
    }
    if (spec.has_missing_indicator)
      raw.values[slots.missing_indicator] = Cast(ApplyOp("IsNaN", {parts[0]}), OnnxType::kDouble);
  }
  if (layout.numeric_feature_count > 0) AddNumericFeatures(raw, features);
  if (model.target_encodings) {
    for (const auto& table : model.target_encodings->tables())
      features.target_encodings.push_back(AddTargetEncoding(table, features));
  }
  return features;
}

}  // namespace adagrow
