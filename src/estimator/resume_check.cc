#include "estimator/resume_check.h"

#include <fmt/ranges.h>

#include <ranges>
#include <set>

#include "options/option_schema.h"
#include "storage/load_model.h"
#include "storage/transform_json.h"
#include "support/checksum.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/nested_columns.h"

namespace adagrow {
namespace {

/// Returns the key in Settings of entry number `entry` of an option.
std::string GetSettingKey(const OptionSpec& spec, size_t entry) {
  if (spec.section == nullptr) return spec.key;
  return std::string(spec.key).insert(spec.key.find('.'), fmt::format(".{}", entry));
}

/// Returns the name by which users know a setting, such as "--depth" or "label of [[head]] 1".
std::string FormatSettingName(const std::string& key) {
  const size_t dot = key.find('.');
  const size_t entry = dot == std::string::npos ? 0 : std::strtoul(&key[dot + 1], nullptr, 10);
  for (const OptionSpec& spec : GetOptionSchema()) {
    if (GetSettingKey(spec, entry) == key) return spec.GetDisplayName(entry);
  }
  return MakePrintable(key);
}

}  // namespace

DataFingerprint::DataFingerprint(uint64_t stored_seed) : digests_{{0, ""}, {stored_seed, ""}} {}

void DataFingerprint::AddExamples(const Examples& examples) {
  const Features& features = examples.features;
  AddArrays({std::as_bytes(features.numeric.AsSpan()),
             std::as_bytes(features.bin_coordinates.AsSpan()),
             std::as_bytes(features.categorical.AsSpan()),
             std::as_bytes(features.pretrained_logits.AsSpan()),
             std::as_bytes(std::span(features.id_lists.ids)),
             std::as_bytes(examples.labels.values.AsSpan()),
             std::as_bytes(examples.labels.weights.AsSpan())});
}

void DataFingerprint::AddSplitKeys(std::span<const double> keys) {
  AddArrays({std::as_bytes(keys)});
}

void DataFingerprint::AddArrays(std::initializer_list<std::span<const std::byte>> arrays) {
  for (auto& [seed, digest] : digests_) {
    Checksum checksum = digest.empty() ? Checksum(seed) : Checksum().Add(digest);
    for (const std::span<const std::byte> bytes : arrays) checksum.AddValues(bytes);
    digest = checksum.ToHex();
  }
}

std::string DataFingerprint::GetDigest(uint64_t seed) const {
  return digests_.contains(seed) ? digests_.at(seed) : "";
}

Settings CollectSettings(const TrainOptions& options, bool includes_epochs) {
  Settings settings;
  for (const OptionSpec& spec : GetOptionSchema()) {
    if (spec.role != OptionSpec::Role::kModel || (!includes_epochs && spec.key == "network.epochs"))
      continue;
    for (size_t entry = 0; entry < spec.GetEntryCount(options); ++entry) {
      auto values = spec.GetValues(options, entry);
      std::erase(values, "");
      if (!values.empty()) settings[GetSettingKey(spec, entry)] = std::move(values);
    }
  }
  if (options.warm_start.from) settings["warm_start.from"] = {"set"};
  return settings;
}

std::string DescribeSettingsDifference(Settings before, Settings after) {
  const auto format_values = [](const std::vector<std::string>& values) {
    return values.empty() ? "unset" : Quote(fmt::format("{}", fmt::join(values, ",")));
  };
  std::vector<std::string> changes;
  for (const auto& setting : after) before.try_emplace(setting.first);
  for (const auto& [key, old_values] : before) {
    const auto& new_values = after[key];
    if (old_values == new_values) continue;
    changes.push_back(fmt::format("{} was {} and is now {}", FormatSettingName(key),
                                  format_values(old_values), format_values(new_values)));
  }
  return changes.empty() ? "" : fmt::format("other settings ({})", fmt::join(changes, "; "));
}

std::string DescribeColumnDifference(const InferenceModel& stored, const Table& table,
                                     const DataOptions& options) {
  std::vector<std::string> names = GetTargetColumnNames(table, options);
  for (const ColumnSpec& spec : stored.pipeline.columns()) {
    const size_t name_count = names.size();
    // The fields of a struct stand for it if the run began by ignoring it as one column.
    if (spec.kind == ColumnKind::kIgnored &&
        table.FindColumns({&spec.name, 1}).front() == nullptr) {
      for (const Column& column : table.columns()) {
        if (IsNestedName(column.name(), spec.name)) names.push_back(column.name());
      }
    }
    if (names.size() == name_count) names.push_back(spec.name);
  }
  const std::vector<const Column*> found = table.FindColumns(names);
  for (const auto& [name, column] : std::views::zip(names, found)) {
    if (column == nullptr) return fmt::format("other data (with a column {})", Quote(name));
  }
  const std::set<const Column*> known_columns(found.begin(), found.end());
  for (const Column& column : table.columns()) {
    if (!known_columns.contains(&column))
      return fmt::format("other data (without the column {})", Quote(column.name()));
  }
  const auto has_same_functions = [](const LabelSource& source, const HeadOptions& head) {
    return !source.spec.loss_fn == !head.loss_fn &&
           !source.spec.inverse_link_fn == !head.inverse_link_fn;
  };
  return std::ranges::equal(stored.label.sources(), ResolveHeadOptions(table, options),
                            has_same_functions)
             ? ""
             : "other settings (the heads, or their loss_fn or inverse_link_fn)";
}

LabelSet RestoreUntunedLabelSet(const LabelSet& stored, std::span<const HeadOptions> heads) {
  std::vector<LabelSource> sources = stored.sources();
  for (const auto& [source, head] : std::views::zip(sources, heads)) {
    source.spec.decision_threshold = head.decision_threshold;
    source.spec.decision_factors.clear();
    source.spec.loss_fn = head.loss_fn;
    source.spec.inverse_link_fn = head.inverse_link_fn;
  }
  return LabelSet(std::move(sources));
}

Provenance BuildRunSignature(const Checkpoint& checkpoint, const std::string& data_digest) {
  Provenance signature = checkpoint.training.provenance;
  signature.fingerprint = data_digest + ComputeTransformChecksum(checkpoint.model);
  return signature;
}

std::string DescribeRunDifference(const Provenance& before, const Provenance& after) {
  std::string difference = DescribeSettingsDifference(before.settings, after.settings);
  if (!difference.empty() || before.fingerprint == after.fingerprint) return difference;
  if (before.row_count == after.row_count)
    return "other data (the same number of rows, but other columns or values)";
  return fmt::format("other data ({}, where this run has {})", FormatCount(before.row_count, "row"),
                     after.row_count);
}

void ValidateSameRun(const std::string& difference, const std::filesystem::path& directory) {
  if (difference.empty()) return;
  if (HasPendingRun(directory)) {
    ThrowInputError(
        "{} holds a model, and an unfinished --overwrite run on {}; repeat the data and settings "
        "of either to resume it, set --overwrite to replace both, or use another --model-dir",
        MakePrintable(directory.string()), difference);
  }
  ThrowInputError(
      "{} holds a model trained on {}; set --overwrite to replace it, or use another --model-dir",
      MakePrintable(directory.string()), difference);
}

}  // namespace adagrow
