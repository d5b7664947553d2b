// Validates `[[feature]]` sections and builds FeatureColumn objects from them.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <sstream>

#include "features/feature_columns.h"
#include "features/fingerprint.h"
#include "support/files.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/number_parser.h"

namespace adagrow {
namespace {

/// Throws an InputError if `section` lacks a key that `kind` requires, or sets an inapplicable one.
void ValidateSectionKeys(const FeatureOptions& section, FeatureKind kind) {
  using enum FeatureKind;
  const auto validate_optional = [&](const char* key, bool is_set, bool is_applicable) {
    if (is_set && !is_applicable)
      ThrowInputError("{} does not apply to this {} feature; remove it", key, GetEnumName(kind));
  };
  const auto validate_required = [&](const char* key, bool is_set, bool is_applicable) {
    validate_optional(key, is_set, is_applicable);
    if (is_applicable && !is_set)
      ThrowInputError("a {} feature requires {}", GetEnumName(kind), key);
  };
  const bool is_numeric_input = kind == kNumeric || kind == kBucketized;
  const bool is_hashed = kind == kHashed || kind == kCrossed;
  const bool is_embedded =
      kind != kNumeric && section.input.value_or(IdInput::kEmbedding) == IdInput::kEmbedding;
  validate_required("key", section.key.has_value(), kind != kCrossed);
  validate_required("keys", !section.keys.empty(), kind == kCrossed);
  validate_required("boundaries", !section.boundaries.empty(), kind == kBucketized);
  validate_required("vocabulary_list or vocabulary_file",
                    !section.vocabulary_list.empty() || section.vocabulary_file,
                    kind == kVocabulary);
  validate_required("hash_bucket_size", section.hash_bucket_size.has_value(), is_hashed);
  validate_required("num_buckets", section.num_buckets.has_value(), kind == kIdentity);
  validate_optional("vocabulary_file", section.vocabulary_file.has_value(),
                    section.vocabulary_list.empty());
  validate_optional("num_oov_buckets", section.num_oov_buckets.has_value(), kind == kVocabulary);
  validate_optional("default_value", section.default_value.has_value(), !is_hashed);
  validate_optional("dtype", section.dtype.has_value(), is_hashed || kind == kVocabulary);
  validate_optional("shape", section.shape.has_value(), is_numeric_input);
  validate_optional("normalizer", section.normalizer.has_value(), kind == kNumeric);
  validate_optional("hash_key", section.hash_key.has_value(), kind == kCrossed);
  validate_optional("weight_key", section.weight_key.has_value(),
                    !is_numeric_input && kind != kCrossed);
  validate_optional("input", section.input.has_value(), kind != kNumeric);
  validate_optional("dimension", section.dimension.has_value(), is_embedded);
  validate_optional("combiner", section.combiner.has_value(), is_embedded);
  validate_optional("max_norm", section.max_norm.has_value(), is_embedded);
}

std::vector<std::string> ReadVocabularyFile(const std::filesystem::path& path) {
  std::vector<std::string> tokens;
  std::istringstream lines(ReadFile(path));
  for (std::string line; std::getline(lines, line);) {
    if (tokens.emplace_back(Trim(line)).empty())
      ThrowInputError("{}, line {} is empty; expected one token per line",
                      MakePrintable(path.string()), tokens.size());
  }
  return tokens;
}

FeatureColumn MakeFeatureColumn(const FeatureOptions& section) {
  if (!section.kind)
    ThrowInputError("kind is not set; expected one of {}",
                    fmt::join(GetEnumNames(FeatureKind{}), ", "));
  ValidateSectionKeys(section, *section.kind);
  const std::vector<std::string> keys = section.key ? std::vector{*section.key} : section.keys;
  return {.name = section.name.value_or(fmt::format("{}", fmt::join(keys, "_X_"))),
          .kind = *section.kind,
          .keys = keys,
          .types = std::vector(keys.size(), section.dtype.value_or(IdType::kString)),
          .separator = section.separator.value_or(kListSeparator),
          .default_value = section.default_value,
          .shape = section.shape.value_or(1),
          .normalizer = section.normalizer.value_or(Normalizer::kRobust),
          .boundaries = section.boundaries,
          .vocabulary = section.vocabulary_file ? ReadVocabularyFile(*section.vocabulary_file)
                                                : section.vocabulary_list,
          .bucket_count = section.hash_bucket_size.value_or(
              section.num_buckets.value_or(section.num_oov_buckets.value_or(0))),
          .hash_key = section.hash_key.value_or(kCrossHashKey),
          .weight_key = section.weight_key.value_or(""),
          .input = section.input.value_or(IdInput::kEmbedding),
          .dimension = section.dimension.value_or(0),
          .combiner = section.combiner.value_or(Combiner::kMean),
          .max_norm = static_cast<float>(section.max_norm.value_or(0))};
}

/// Whether `column` has at least one non-empty item, and all non-empty items satisfy `predicate`.
template <class Predicate>
bool AllItemsSatisfy(const Column& column, char separator, Predicate predicate) {
  bool has_items = false;
  std::vector<std::string_view> items;
  for (size_t row = 0; row < column.size(); ++row) {
    const std::string cell = column.FormatCell(row);
    SplitListItems(cell, separator, items);
    std::erase(items, "");
    if (!std::ranges::all_of(items, predicate)) return false;
    has_items = has_items || !items.empty();
  }
  return has_items;
}

bool HasOnlyIntegerItems(const Column& column, char separator) {
  return AllItemsSatisfy(column, separator,
                         [](auto item) { return ParseIntegerItem(item).has_value(); });
}

void FitFeatureColumn(const Table& table, bool has_explicit_dtype,
                      std::span<const FeatureColumn> all_features, FeatureColumn& feature) {
  if (!feature.weight_key.empty())
    feature.weight_key = table.RequireColumn(feature.weight_key, "named in weight_key").name();
  for (size_t k = 0; k < feature.keys.size(); ++k) {
    const auto source_feature =
        std::ranges::find(all_features, feature.keys[k], &FeatureColumn::name);
    if (feature.kind == FeatureKind::kCrossed && source_feature != all_features.end()) {
      if (source_feature->is_crossable()) continue;
      if (table.FindColumns({&feature.keys[k], 1}).front() == nullptr) {
        ThrowInputError("cannot cross the {} feature {}; list its columns in keys instead",
                        GetEnumName(source_feature->kind), Quote(source_feature->name));
      }
    }
    const Column& column = table.RequireColumn(feature.keys[k], "the feature's key");
    feature.keys[k] = column.name();
    if (!has_explicit_dtype && HasOnlyIntegerItems(column, feature.separator))
      feature.types[k] = IdType::kInteger;
  }
  if (feature.kind != FeatureKind::kNumeric || feature.normalizer != Normalizer::kRobust) return;
  const Array2D<double> values =
      ReadNumericItems(table, table.RequireColumn(feature.keys[0], ""), feature);
  std::vector<double> component(values.rows());
  for (size_t c = 0; c < feature.shape; ++c) {
    for (size_t row = 0; row < component.size(); ++row) component[row] = values(row, c);
    feature.scalers.push_back(RobustScaler::Fit(component));
    feature.scalers.back().bin_edges.clear();
  }
}

}  // namespace

std::vector<FeatureColumn> BuildFeatureColumns(const Table& table,
                                               std::span<const FeatureOptions> sections) {
  std::vector<FeatureColumn> features;
  size_t index = 0;
  try {
    for (index = 0; index < sections.size(); ++index)
      features.push_back(MakeFeatureColumn(sections[index]));
    for (index = 0; index < sections.size(); ++index)
      FitFeatureColumn(table, sections[index].dtype.has_value(), features, features[index]);
  } catch (const InputError& error) {
    ThrowInputError("[[feature]] {}: {}", index + 1, error.what());
  }
  return features;
}

std::optional<FeatureOptions> MakeDefaultListFeature(const Column& column) {
  if (!column.is_text()) return MakeDefaultListFeature(column.ToText());
  constexpr size_t kBucketsPerValue = 8;
  constexpr size_t kMaxListBuckets = size_t{1} << 18;
  std::set<std::string_view> values;
  std::set<size_t> lengths;
  std::vector<std::string_view> items;
  for (size_t row = 0; row < column.size(); ++row) {
    SplitListItems(column.GetText(row), kListSeparator, items);
    if (!items.empty()) lengths.insert(items.size());
    if (values.size() * kBucketsPerValue < kMaxListBuckets)
      values.insert(items.begin(), items.end());
  }
  const auto is_number = [](auto item) {
    return ParseNumber(item, DecimalMark::kPoint).has_value();
  };
  if (!HasOnlyIntegerItems(column, kListSeparator) &&
      AllItemsSatisfy(column, kListSeparator, is_number)) {
    if (lengths.size() != 1) return {};
    return FeatureOptions{
        .kind = FeatureKind::kNumeric, .key = column.name(), .shape = *lengths.begin()};
  }
  if (!HasFarmHash()) return {};
  return FeatureOptions{.kind = FeatureKind::kHashed,
                        .key = column.name(),
                        .hash_bucket_size = std::clamp<size_t>(values.size() * kBucketsPerValue,
                                                               4096, kMaxListBuckets)};
}

}  // namespace adagrow
