#include "features/pipeline.h"

#include <unordered_map>

#include "adagrow/limits.h"
#include "features/bag_of_words.h"
#include "features/cell_parser.h"
#include "features/column_inference.h"
#include "features/label_set.h"
#include "features/sentinel_values.h"
#include "features/target_leakage.h"
#include "heads/single_head.h"
#include "support/parallel.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

std::unordered_map<const Column*, ColumnKind> CollectKindOverrides(const Table& table,
                                                                   const DataOptions& options) {
  std::unordered_map<const Column*, ColumnKind> kind_overrides;
  const auto add_overrides = [&](const std::vector<std::string>& names, ColumnKind kind,
                                 std::string_view role) {
    const std::vector<const Column*> found = table.FindColumns(names);
    for (size_t i = 0; i < names.size(); ++i) {
      if (found[i] == nullptr) table.ThrowMissingColumn(names[i], role);
      if (kind_overrides.try_emplace(found[i], kind).first->second != kind) {
        ThrowInputError(
            "column {} is listed in more than one of --numeric, --categorical, --text, --ignore "
            "and --group",
            Quote(names[i]));
      }
    }
  };
  add_overrides(options.numeric, ColumnKind::kNumeric, "named in --numeric");
  add_overrides(options.categorical, ColumnKind::kCategorical, "named in --categorical");
  add_overrides(options.text, ColumnKind::kText, "named in --text");
  if (!options.group.empty())
    add_overrides({options.group}, ColumnKind::kIgnored, "named in --group");
  add_overrides(options.ignore, ColumnKind::kIgnored, "named in --ignore");
  return kind_overrides;
}

/// Builds the features of the `[[feature]]` sections and, when streaming, a default feature for
/// each remaining list column. A column read by a feature other than a cross is added to
/// `kind_overrides` as ignored, unless it already has an override.
FeatureColumns ResolveFeatureColumns(
    const Table& table, const DataOptions& options, std::span<const Column* const> target_columns,
    std::unordered_map<const Column*, ColumnKind>& kind_overrides) {
  const auto mark_consumed_columns = [&](std::span<const FeatureColumn> features) {
    for (const FeatureColumn& feature : features) {
      std::vector<std::string> names = feature.keys;
      names.push_back(feature.weight_key);
      for (const Column* column : table.FindColumns(names)) {
        if (column != nullptr && std::ranges::contains(target_columns, column)) {
          ThrowInputError(
              "the feature {} reads {}, which is a label or weight column; set a different key",
              Quote(feature.name), Quote(column->name()));
        }
        if (feature.kind != FeatureKind::kCrossed)
          kind_overrides.try_emplace(column, ColumnKind::kIgnored);
      }
    }
  };
  std::vector<FeatureColumn> features = BuildFeatureColumns(table, options.feature);
  mark_consumed_columns(features);
  for (const Column& column : table.columns()) {
    if (!options.stream || kind_overrides.contains(&column) ||
        std::ranges::contains(target_columns, &column) || !HasLists(column))
      continue;
    if (const auto section = MakeDefaultListFeature(column))
      features.push_back(BuildFeatureColumns(table, {&*section, 1}).front());
  }
  mark_consumed_columns(features);
  return FeatureColumns(std::move(features));
}

void ValidateColumnSpec(const ColumnSpec& spec) {
  if (spec.scalers.size() != GetNumericFeatureCount(spec))
    ThrowInputError("the {} column {} has {}; expected {}", GetEnumName(spec.kind),
                    Quote(spec.name), FormatCount(spec.scalers.size(), "scale"),
                    GetNumericFeatureCount(spec));
  if (spec.kind != ColumnKind::kText && spec.bucket_count > 0)
    ThrowInputError("the {} column {} has {}; expected 0", GetEnumName(spec.kind), Quote(spec.name),
                    FormatCount(spec.bucket_count, "hash bucket"));
  if (spec.token_hash_bits == 0 || spec.token_hash_bits > 64)
    ThrowInputError("the column {} has token hashes of {} bits; expected 1 to 64", Quote(spec.name),
                    spec.token_hash_bits);
  if (spec.kind == ColumnKind::kText &&
      (spec.bucket_count == 0 || spec.bucket_count > limits::kMaxColumns))
    ThrowInputError("the text column {} has {} hash buckets; expected 1 to {}", Quote(spec.name),
                    spec.bucket_count, limits::kMaxColumns);
}

/// Returns an entry of `FeatureIndices::lookup_tables` for the integers below `limit`.
std::vector<std::pair<float, float>> MakeLookupTable(const RobustScaler& scaler, size_t limit) {
  std::vector<std::pair<float, float>> lookup_table;
  for (size_t i = 0; limit > 0 && i <= limit; ++i) {
    const double value = i < limit ? static_cast<double>(i) : NAN;
    lookup_table.emplace_back(scaler.Transform(value),
                              scaler.bin_edges.size() < 2 ? 0 : scaler.ComputeBinCoordinate(value));
  }
  return lookup_table;
}

ColumnSpec FitColumn(const Table& table, const Column& column,
                     std::optional<ColumnKind> kind_override, const DataOptions& options,
                     std::span<const Column* const> labels, bool is_complete) {
  const auto infer = [&](const Column& cells) {
    const std::optional<DateOrder> order = options.read.date_order;
    return options.stream ? InferStreamedColumn(table, cells, kind_override, order, is_complete)
                          : InferColumn(table, cells, kind_override, order, labels);
  };
  std::optional<Column> copy;
  ColumnSpec spec = infer(MaskSentinels(table, column, options.missing_values, copy));
  if (spec.kind == ColumnKind::kNumeric) spec.missing_value_sentinels = options.missing_values;
  // In a categorical or date column, a sentinel is an ordinary value.
  return copy && spec.missing_value_sentinels.empty() && spec.kind != ColumnKind::kIgnored
             ? infer(column)
             : spec;
}

}  // namespace

FeaturePipeline::FeaturePipeline(std::vector<ColumnSpec> columns, FeatureColumns feature_columns,
                                 std::vector<HashedVocabulary> hashed_vocabularies)
    : columns_(std::move(columns)),
      feature_columns_(std::move(feature_columns)),
      hashed_vocabularies_(std::move(hashed_vocabularies)) {
  for (const ColumnSpec& spec : columns_) {
    ValidateColumnSpec(spec);
    for (const RobustScaler& scaler : spec.scalers)
      layout_.numeric_feature_count += scaler.bin_edges.size() < 2 ? 0 : 1;
  }
  for (const ColumnSpec& spec : columns_) {
    column_indices_.emplace(spec.name, feature_indices_.size());
    FeatureIndices& indices = feature_indices_.emplace_back();
    for (const RobustScaler& scaler : spec.scalers) {
      const bool is_binned = scaler.bin_edges.size() >= 2;
      indices.lookup_tables.push_back(
          MakeLookupTable(scaler, GetIntegerFeatureLimit(spec, indices.numeric.size())));
      indices.numeric.push_back(is_binned ? layout_.bin_counts.size()
                                          : layout_.numeric_feature_count++);
      if (is_binned) layout_.bin_counts.push_back(scaler.bin_edges.size() - 1);
    }
    indices.first_token = layout_.token_feature_count;
    layout_.token_feature_count += spec.token_hashes.size() + spec.bucket_count;
    if (spec.has_missing_indicator) indices.missing_indicator = layout_.numeric_feature_count++;
    if (spec.kind == ColumnKind::kCategorical) {
      indices.categorical = layout_.cardinalities.size();
      layout_.cardinalities.push_back(spec.vocabulary.size() + 1);
    }
  }
  layout_.has_sparse_embeddings = !hashed_vocabularies_.empty();
  if (layout_.has_sparse_embeddings &&
      hashed_vocabularies_.size() != layout_.cardinalities.size()) {
    ThrowInputError("the hashed vocabulary count is {}; expected {}, one per categorical column",
                    hashed_vocabularies_.size(), layout_.cardinalities.size());
  }
  std::ranges::transform(hashed_vocabularies_, layout_.cardinalities.begin(),
                         &HashedVocabulary::cardinality);
  layout_.id_lists = feature_columns_.lists();
  layout_.numeric_feature_count += feature_columns_.dense_width();
  for (FeatureIndices& indices : feature_indices_)
    indices.first_token += layout_.numeric_feature_count;
  layout_.numeric_feature_count += layout_.token_feature_count;
}

FeaturePipeline FeaturePipeline::Fit(const Table& table, const DataOptions& options,
                                     bool is_complete) {
  auto kind_overrides = CollectKindOverrides(table, options);
  const std::vector<const Column*> target_columns =
      table.FindColumns(GetTargetColumnNames(table, options));
  FeatureColumns declared_features =
      ResolveFeatureColumns(table, options, target_columns, kind_overrides);
  std::vector<const Column*> inputs;
  for (const Column& column : table.columns()) {
    if (!std::ranges::contains(target_columns, &column)) inputs.push_back(&column);
  }
  std::vector<ColumnSpec> specs(inputs.size());
  ParallelFor(inputs.size(), ResolveThreadCount(options.threads), [&](size_t i) {
    const auto kind = kind_overrides.find(inputs[i]);
    const auto kind_override =
        kind == kind_overrides.end() ? std::nullopt : std::optional(kind->second);
    specs[i] = FitColumn(table, *inputs[i], kind_override, options, target_columns, is_complete);
    if (specs[i].kind == ColumnKind::kIgnored && declared_features.GetColumnKind(specs[i].name))
      specs[i].note = "read by a [[feature]]";
    if (const std::string& name = inputs[i]->duplicate_name(); !name.empty())
      AppendNote(specs[i].note, "renamed from the duplicate column name " + Quote(name));
  });
  const auto text_column_count =
      static_cast<size_t>(std::ranges::count(specs, ColumnKind::kText, &ColumnSpec::kind));
  const Column* group_column =
      options.group.empty() ? nullptr : &table.RequireColumn(options.group, "named in --group");
  ParallelFor(inputs.size(), ResolveThreadCount(options.threads), [&](size_t i) {
    if (specs[i].kind == ColumnKind::kText) FitBagOfWords(*inputs[i], text_column_count, specs[i]);
    if (inputs[i] == group_column) specs[i].note = "group column (--group)";
  });
  if (declared_features.dense_width() + declared_features.lists().size() == 0 &&
      std::ranges::all_of(specs, [](auto& spec) { return spec.kind == ColumnKind::kIgnored; })) {
    ThrowInputError(
        "{} has no feature column{}; add columns, or list some in --numeric or "
        "--categorical",
        table.DescribeSources(),
        specs.empty() ? " besides the label"
                      : fmt::format(": all are ignored, such as {} ({})", Quote(specs[0].name),
                                    specs[0].note));
  }
  return FeaturePipeline(std::move(specs), std::move(declared_features));
}

void FeaturePipeline::FitHashedVocabularies(const Table& sample, const DataOptions& options,
                                            uint64_t row_count) {
  constexpr size_t kMaxTotalBuckets = size_t{1} << 21;
  if (layout_.cardinalities.empty()) return;
  const size_t buckets_per_column = std::min<size_t>(
      kMaxTotalBuckets / std::max<size_t>(2, layout_.cardinalities.size()), 4 * row_count);
  const HashedVocabulary::BucketLimits bucket_limits{
      options.hash_buckets, sample.row_count() < row_count ? buckets_per_column : 0};
  std::vector<HashedVocabulary> vocabularies = hashed_vocabularies_;
  vocabularies.resize(layout_.cardinalities.size());
  const std::vector<const Column*> found = FindColumns(sample);
  ParallelFor(columns_.size(), ResolveThreadCount(options.threads), [&](size_t i) {
    if (columns_[i].kind != ColumnKind::kCategorical || found[i] == nullptr) return;
    vocabularies[feature_indices_[i].categorical] =
        vocabularies[feature_indices_[i].categorical].ExtendVocabulary(*found[i], bucket_limits);
  });
  const std::vector<size_t> pretrained = layout_.pretrained_widths;
  *this = FeaturePipeline(columns_, feature_columns_, std::move(vocabularies));
  layout_.pretrained_widths = pretrained;
}

FeaturePipeline FeaturePipeline::MakeAlignedCopy(const FeaturePipeline& source) const {
  std::unordered_map<std::string_view, const ColumnSpec*> unmatched_specs;
  for (const ColumnSpec& spec : columns_) unmatched_specs[spec.name] = &spec;
  std::vector<ColumnSpec> specs;
  for (const ColumnSpec& source_spec : source.columns_) {
    if (source_spec.kind == ColumnKind::kIgnored) continue;
    const auto found = unmatched_specs.extract(source_spec.name);
    if (!found || found.mapped()->kind != source_spec.kind) {
      ThrowInputError("the source model reads the {} column {}, but this run does not",
                      GetEnumName(source_spec.kind), Quote(source_spec.name));
    }
    ColumnSpec& spec = specs.emplace_back(*found.mapped());
    spec.scalers = source_spec.scalers;
    spec.has_missing_indicator = source_spec.has_missing_indicator;
    spec.time_basis = source_spec.time_basis;
    if (source_spec.unit_symbols.size() > 1 || spec.unit_symbols.size() > 1)
      spec.unit_symbols = source_spec.unit_symbols;
    spec.token_hashes = source_spec.token_hashes;
    spec.token_hash_bits = source_spec.token_hash_bits;
    spec.bucket_count = source_spec.bucket_count;
  }
  for (const ColumnSpec& spec : columns_) {
    if (!unmatched_specs.contains(spec.name)) continue;
    if (spec.kind != ColumnKind::kIgnored)
      ThrowInputError("the source model does not read the column {}; list it in --ignore",
                      Quote(spec.name));
    specs.push_back(spec);
  }
  return FeaturePipeline(std::move(specs), feature_columns_);
}

void FeaturePipeline::AddLeakageNotes(const Examples& examples, const Head& head) {
  const Features& features = examples.features;
  const auto add_notes = [&](const HeadPart& part, size_t label_index) {
    const Targets labels = part.Slice(examples.labels.AsView());
    const LeakageDetector detector(
        {labels.labels.SliceColumns(label_index, 1), labels.weights.SliceColumns(label_index, 1)},
        HasClasses(part.spec.task));
    const std::string note =
        fmt::format("{}{}: list the column in --ignore if it is unavailable at prediction time",
                    kLeakageNote, head.is_multi() ? " for the label " + Quote(part.name) : "");
    for (size_t i = 0; i < columns_.size(); ++i) {
      ColumnSpec& spec = columns_[i];
      if (spec.kind == ColumnKind::kIgnored || spec.note.contains(note)) continue;
      std::vector<float> values;
      for (const size_t row : detector.sample_rows()) {
        values.push_back(
            spec.kind == ColumnKind::kCategorical
                ? static_cast<float>(features.categorical(row, feature_indices_[i].categorical))
                : features.numeric(row, feature_indices_[i].numeric.front()));
      }
      if (detector.DetectLeakage(values)) AppendNote(spec.note, note);
    }
  };
  constexpr size_t kMaxTestedLabels = 16;  // Each costs one sort per column.
  for (const HeadPart& part : head.parts()) {
    for (size_t i = 0; i < std::min(part.label_width, kMaxTestedLabels); ++i) add_notes(part, i);
  }
}

}  // namespace adagrow
