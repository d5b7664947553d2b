#include "estimator/incremental_training.h"

#include <algorithm>

#include "ensemble/member_graph.h"
#include "estimator/resume_check.h"
#include "features/cell_parser.h"
#include "storage/member_json.h"
#include "support/memory.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

/// Returns whether the setting `key` determines the labels, the features or the members' shapes.
bool IsStructuralSetting(const std::string& key) {
  const auto keys = {"label",
                     "task",
                     "numeric",
                     "categorical",
                     "text",
                     "ignore",
                     "weight",
                     "quantiles",
                     "class_weight",
                     "metric",
                     "missing_values",
                     "decision_threshold",
                     "streaming.builders",
                     "streaming.hidden_units",
                     "streaming.embedding_width",
                     "streaming.hash_buckets",
                     "network.depth",
                     "network.width",
                     "network.embedding",
                     "network.activation",
                     "network.dropout"};
  return std::ranges::contains(keys, key) || key.starts_with("head.") ||
         key.starts_with("feature.");
}

/// Maps each category row of an embedding table under `new_pipeline` to the row that held its
/// values under `old_pipeline`.
std::vector<size_t> MapEmbeddingRows(const FeaturePipeline& old_pipeline,
                                     const FeaturePipeline& new_pipeline) {
  std::vector<size_t> source_rows;
  for (size_t j = 0, row_offset = 0; j < new_pipeline.hashed_vocabularies().size();
       row_offset += old_pipeline.hashed_vocabularies()[j++].cardinality()) {
    for (const size_t code : new_pipeline.hashed_vocabularies()[j].MapToPreviousCodes(
             old_pipeline.hashed_vocabularies()[j]))
      source_rows.push_back(row_offset + code);
  }
  return source_rows;
}

/// Copies the weights of `source` into the layout of `network`. An embedding table that has grown
/// starts with its category rows, which `source_rows` remaps; its trailing rows are unchanged.
WeightArray MigrateWeights(const Member& source, const Network& network,
                           std::span<const size_t> source_rows) {
  auto weights = MakeHugePageVector<AlignedVector<float>>(network.parameters().size());
  for (size_t i = 0; const Parameter& parameter : network.parameters().all()) {
    const ConstMatrixView old_table =
        source.network->parameters().all()[i++].slot.In<const float>(source.weights[0]);
    const MatrixView new_table = parameter.slot.In<float>(weights);
    const size_t category_row_count = new_table.rows == old_table.rows ? 0 : source_rows.size();
    for (size_t row = 0; row < category_row_count; ++row)
      CopyRows(old_table.SliceRows(source_rows[row], 1), new_table.SliceRows(row, 1));
    const size_t trailing_row_count = new_table.rows - category_row_count;
    CopyRows(old_table.SliceRows(old_table.rows - trailing_row_count, trailing_row_count),
             new_table.SliceRows(category_row_count, trailing_row_count));
  }
  return weights;
}

}  // namespace

StreamRecord BuildContinuedStreamRecord(const Checkpoint& previous, const std::string& directory) {
  if (previous.model.ensemble.members.empty())
    ThrowInputError(
        "the model in {} has no trained members to continue from; finish its run, or set "
        "--overwrite",
        directory);
  const StreamRecord previous_record = previous.training.stream.value_or(StreamRecord{});
  StreamRecord record{
      .earlier_files = previous_record.earlier_files,
      .earlier_row_count = previous.training.provenance.row_count,
      .continued_at = previous.training.history.size() + (previous.training.open_iteration ? 1 : 0),
      .user = previous_record.user};
  if (previous.training.history.size() > previous_record.continued_at.value_or(0) &&
      !previous_record.max_rows)
    std::ranges::copy(previous_record.files, std::back_inserter(record.earlier_files));
  return record;
}

void InheritSettings(Settings previous, const std::string& directory, Settings& settings) {
  const auto is_changeable = [](const auto& setting) {
    return !IsStructuralSetting(setting.first);
  };
  std::erase_if(previous, is_changeable);
  settings.insert(previous.begin(), previous.end());
  Settings current = settings;
  std::erase_if(current, is_changeable);
  if (const std::string difference = DescribeSettingsDifference(previous, current);
      !difference.empty()) {
    ThrowInputError(
        "{} holds a model trained on {}, which --continue cannot change; leave those unset",
        directory, difference);
  }
}

std::vector<std::string> FindNewlyUsableColumns(const FeaturePipeline& pipeline,
                                                const Table& sample) {
  std::vector<std::string> names;
  const std::vector<const Column*> columns = pipeline.FindColumns(sample);
  for (size_t i = 0; const ColumnSpec& spec : pipeline.columns()) {
    const Column* const column = columns[i++];
    if (column != nullptr && spec.kind == ColumnKind::kIgnored &&
        (spec.note == "constant" || spec.note == "no values") &&
        FindDistinctCells(*column).values.size() > 1)
      names.push_back(spec.name);
  }
  return names;
}

void MigrateModel(Checkpoint previous, std::span<const LayerKind> layers, Checkpoint& checkpoint) {
  auto& [model, training, resume] = checkpoint;
  const std::vector<size_t> source_rows = MapEmbeddingRows(previous.model.pipeline, model.pipeline);
  Members migrated;
  Members roots = previous.model.ensemble.members;
  roots.push_back(previous.model.ensemble.mixture);
  for (const auto& old_member : CollectWithAncestors(roots)) {
    Member member = *old_member;
    member.network = std::make_shared<Network>(
        RebuildNetwork(*old_member->network, model.pipeline.layout(), layers));
    member.weights = {MigrateWeights(*old_member, *member.network, source_rows)};
    member.parents = FindParents(*member.network, migrated);
    migrated.push_back(std::make_shared<Member>(std::move(member)));
  }
  const auto replace_with_migrated = [&](std::shared_ptr<const Member>& member) {
    member = *std::ranges::find(migrated, member->name, &Member::name);
  };
  model.ensemble = std::move(previous.model.ensemble);
  std::ranges::for_each(model.ensemble.members, replace_with_migrated);
  replace_with_migrated(model.ensemble.mixture);
  training.history = std::move(previous.training.history);
  if (previous.training.open_iteration)
    training.history.push_back(*previous.training.open_iteration);
  training.global_step = previous.training.global_step;
  resume = {.winner = model.ensemble};
}

}  // namespace adagrow
