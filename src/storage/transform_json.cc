#include "storage/transform_json.h"

#include "heads/single_head.h"
#include "support/checksum.h"
#include "support/json.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

[[noreturn]] void ThrowMissingHeadFunction(std::string_view name) {
  ThrowInputError(
      "the model was trained with a custom {}, which is not stored; supply it again from C++",
      name);
}

void ValidateLabelSource(const JsonArchive& archive, const LabelSource& source) {
  const HeadSpec& spec = source.spec;
  const bool has_class_lists = source.class_separator != 0;
  if (has_class_lists && spec.task != Task::kMultilabel) {
    archive.GetChild("class_separator")
        .ThrowInvalidValue(fmt::format("0 for a {} task", GetEnumName(spec.task)));
  }
  if (const size_t count = has_class_lists ? 1 : GetLabelWidth(spec);
      source.label_columns.size() != count)
    archive.GetChild("columns").ThrowInvalidValue(fmt::format("{} column names", count));
  if (HasClasses(spec.task) == spec.label_vocabulary.empty()) {
    archive.GetChild("head")
        .GetChild("label_vocabulary")
        .ThrowInvalidValue(fmt::format("{} for a {} task",
                                       HasClasses(spec.task) ? "classes" : "no classes",
                                       GetEnumName(spec.task)));
  }
}

}  // namespace

void Serialize(const JsonArchive& archive, RobustScaler& scaler) {
  archive.Field("median", scaler.median);
  archive.Field("scale", scaler.scale);
  archive.Field("edges", scaler.bin_edges);
  if (!archive.is_reading()) return;
  if (scaler.scale <= 0) archive.GetChild("scale").ThrowInvalidValue("a positive number");
  const auto is_too_large = [](double edge) {
    return std::abs(edge) > RobustScaler::kMaxMagnitude;
  };
  if (std::ranges::any_of(scaler.bin_edges, is_too_large) ||
      std::ranges::adjacent_find(scaler.bin_edges, std::greater_equal{}) !=
          scaler.bin_edges.end()) {
    archive.GetChild("edges").ThrowInvalidValue(
        fmt::format("ascending numbers of magnitude at most {}", RobustScaler::kMaxMagnitude));
  }
}

void Serialize(const JsonArchive& archive, Vocabulary& vocabulary) {
  std::vector<std::string> entries = vocabulary.entries();
  CaseMatching case_matching = vocabulary.case_matching();
  archive.Field("entries", entries);
  archive.Field("case_matching", case_matching);
  if (archive.is_reading()) vocabulary = Vocabulary(std::move(entries), case_matching);
}

void Serialize(const JsonArchive& archive, HashedVocabulary::Alias& alias) {
  archive.Field("hash", alias.key);
  archive.Field("index", alias.known_index);
}

void Serialize(const JsonArchive& archive, HashedVocabulary& vocabulary) {
  std::vector<uint64_t> known_hashes = vocabulary.known_keys();
  size_t bucket_count = vocabulary.bucket_count();
  std::optional<HashedVocabulary::Aliases> aliases = vocabulary.aliases();
  archive.Field("known_hashes", known_hashes);
  archive.Field("bucket_count", bucket_count);
  archive.Field("aliases", aliases);
  if (archive.is_reading())
    vocabulary = HashedVocabulary(std::move(known_hashes), bucket_count, std::move(aliases));
}

void Serialize(const JsonArchive& archive, ColumnSpec& column) {
  archive.Field("name", column.name);
  archive.Field("kind", column.kind);
  archive.Field("note", column.note);
  archive.Field("scalers", column.scalers);
  archive.Field("had_missing", column.has_missing_indicator);
  archive.Field("missing_value_tokens", column.missing_value_tokens);
  archive.Field("missing_value_sentinels", column.missing_value_sentinels);
  archive.Field("is_any_text_missing", column.is_any_text_missing);
  archive.Field("unit", column.unit);
  archive.Field("unit_symbols", column.unit_symbols);
  archive.Field("zero_or_one", column.is_binary);
  archive.Field("date_order", column.date_order);
  archive.Field("last_year", column.max_year);
  archive.Field("time_basis", column.time_basis);
  archive.Field("vocabulary", column.vocabulary);
  archive.Field("token_hashes", column.token_hashes);
  archive.Field("token_hash_bits", column.token_hash_bits);
  archive.Field("bucket_count", column.bucket_count);
}

void Serialize(const JsonArchive& archive, FeatureColumn& feature) {
  archive.Field("name", feature.name);
  archive.Field("kind", feature.kind);
  archive.Field("keys", feature.keys);
  archive.Field("types", feature.types);
  archive.Field("separator", feature.separator);
  archive.Field("default_value", feature.default_value);
  archive.Field("shape", feature.shape);
  archive.Field("normalizer", feature.normalizer);
  archive.Field("scalers", feature.scalers);
  archive.Field("boundaries", feature.boundaries);
  archive.Field("vocabulary", feature.vocabulary);
  archive.Field("bucket_count", feature.bucket_count);
  archive.Field("hash_key", feature.hash_key);
  archive.Field("weight_key", feature.weight_key);
  archive.Field("input", feature.input);
  archive.Field("dimension", feature.dimension);
  archive.Field("combiner", feature.combiner);
  archive.Field("max_norm", feature.max_norm);
}

void Serialize(const JsonArchive& archive, FeaturePipeline& pipeline) {
  std::vector<ColumnSpec> inferred = pipeline.columns();
  std::vector<FeatureColumn> declared = pipeline.feature_columns().features();
  std::vector<HashedVocabulary> hashed_vocabularies = pipeline.hashed_vocabularies();
  archive.Field("inferred", inferred);
  archive.Field("declared", declared);
  archive.Field("hashed_vocabularies", hashed_vocabularies);
  if (!archive.is_reading()) return;
  pipeline = FeaturePipeline(std::move(inferred), FeatureColumns(std::move(declared)),
                             std::move(hashed_vocabularies));
}

void Serialize(const JsonArchive& archive, HeadSpec& spec) {
  archive.Field("task", spec.task);
  archive.Field("name", spec.name);
  archive.Field("dimension", spec.dimension);
  archive.Field("label_vocabulary", spec.label_vocabulary);
  archive.Field("loss_reduction", spec.loss_reduction);
  archive.Field("thresholds", spec.thresholds);
  archive.Field("quantiles", spec.quantiles);
  archive.Field("head_weight", spec.head_weight);
  archive.Field("label_mean", spec.label_mean);
  archive.Field("label_scale", spec.label_scale);
  archive.OptionalField("log_link", spec.has_log_link, spec.has_log_link);
  archive.OptionalField("non_negative_columns", spec.non_negative_columns,
                        !spec.non_negative_columns.empty());
  archive.Field("label_names", spec.label_names);
  archive.Field("classes_for_class_based_metrics", spec.classes_for_class_based_metrics);
  archive.Field("compute_full_loss", spec.compute_full_loss);
  archive.Field("auc_thresholds", spec.auc_thresholds);
  archive.Field("metric", spec.metric);
  archive.Field("class_weights", spec.class_weights);
  archive.Field("decision_threshold", spec.decision_threshold);
  archive.Field("decision_factors", spec.decision_factors);
}

void Serialize(const JsonArchive& archive, LabelSource& source) {
  bool has_loss_fn = source.spec.loss_fn != nullptr;
  bool has_inverse_link_fn = source.spec.inverse_link_fn != nullptr;
  archive.Field("columns", source.label_columns);
  archive.Field("weight", source.weight_columns);
  archive.Field("class_separator", source.class_separator);
  archive.Field("missing_value_sentinels", source.missing_value_sentinels);
  archive.Field("unit_symbols", source.unit_symbols);
  archive.Field("standardize", source.standardize);
  archive.OptionalField("string_classes", source.has_string_classes, source.has_string_classes);
  archive.OptionalField("drops_zero_weights", source.drops_zero_weights, source.drops_zero_weights);
  archive.Field("note", source.note);
  archive.Field("head", source.spec);
  archive.Field("loss_fn", has_loss_fn);
  archive.Field("inverse_link_fn", has_inverse_link_fn);
  if (!archive.is_reading()) return;
  ValidateLabelSource(archive, source);
  if (has_loss_fn)
    source.spec.loss_fn = [](auto...) -> double { ThrowMissingHeadFunction("loss_fn"); };
  if (has_inverse_link_fn) {
    source.spec.inverse_link_fn = [](double) -> double {
      ThrowMissingHeadFunction("inverse_link_fn");
    };
  }
}

void Serialize(const JsonArchive& archive, LabelSet& labels) {
  if (!archive.is_reading()) {
    archive.Write(labels.sources());
    return;
  }
  labels = LabelSet(archive.Read<std::vector<LabelSource>>());
}

std::string ComputeTransformChecksum(const InferenceModel& model) {
  Json labels;
  Json columns;
  JsonArchive::ForWriting(labels).Write(model.label);
  JsonArchive::ForWriting(columns).Write(model.pipeline);
  for (Json& label : labels) {
    label.erase("note");
    label["head"].erase("dimension");  // Derived from other fields, and only by Head for quantiles.
    label["head"].erase("decision_threshold");
    label["head"].erase("decision_factors");
  }
  for (Json& column : columns["inferred"]) column.erase("note");
  return Checksum().Add(FormatCompactJson(labels)).Add(FormatCompactJson(columns)).ToHex();
}

}  // namespace adagrow
