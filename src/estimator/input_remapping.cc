#include "estimator/input_remapping.h"

#include <fmt/format.h>

#include <unordered_map>

#include "nn/layer_kinds.h"

namespace adagrow {
namespace {

/// A name for each row or column of a matrix. Equal names have the same meaning in any network.
using AxisKeys = std::vector<std::string>;

/// Appends the keys of `count` consecutive entries that belong to `name`.
void AppendAxisKeys(std::string_view name, size_t count, AxisKeys& keys) {
  for (size_t i = 0; i < count; ++i) keys.push_back(fmt::format("{}#{}", name, i));
}

AxisKeys MakeIndexKeys(size_t count) {
  AxisKeys keys;
  AppendAxisKeys("", count, keys);
  return keys;
}

/// Returns the keys of `Features::numeric`. A feature with another scaler has another key.
AxisKeys GetNumericFeatureKeys(const FeaturePipeline& pipeline) {
  AxisKeys keys(pipeline.layout().numeric_feature_count);
  for (size_t c = 0; const ColumnSpec& spec : pipeline.columns()) {
    const FeaturePipeline::FeatureIndices& indices = pipeline.GetFeatureIndices(c++);
    for (size_t i = 0; const RobustScaler& scaler : spec.scalers) {
      keys[indices.numeric[i]] = fmt::format("{}/value {} {} {} {}", spec.name, i, scaler.median,
                                             scaler.scale, scaler.bin_edges.size());
      ++i;
    }
    if (spec.has_missing_indicator) keys[indices.missing_indicator] = spec.name + "/missing";
    for (size_t i = 0; i < spec.token_hashes.size() + spec.bucket_count; ++i)
      keys[indices.first_token + i] = fmt::format("{}/token {}", spec.name, i);
  }
  for (size_t i = 0; i < pipeline.feature_columns().dense_width(); ++i)
    keys[pipeline.GetFeatureColumnOffset() + i] = fmt::format("feature column {}", i);
  return keys;
}

/// Returns the columns that have an embedding table in the inputs layer, in the tables' order.
std::vector<const ColumnSpec*> GetEmbeddedColumns(const FeaturePipeline& pipeline) {
  std::vector<const ColumnSpec*> columns;
  for (const ColumnSpec& spec : pipeline.columns()) {
    if (spec.kind == ColumnKind::kCategorical && !pipeline.layout().has_sparse_embeddings)
      columns.push_back(&spec);
  }
  return columns;
}

/// Describes the layer that owns a parameter in terms of the table's columns.
class LayerDescription {
 public:
  explicit LayerDescription(const MemberParameter& parameter)
      : parameter_(parameter),
        network_(*parameter.member.network),
        numeric_keys_(GetNumericFeatureKeys(parameter.pipeline)) {
    for (const Network::Node& node : network_.nodes()) {
      if (!parameter.name.starts_with(node.name + "/")) continue;
      node_ = &node;
      local_name_ = parameter.name.substr(node.name.size() + 1);
    }
  }

  /// The parameter's name within its layer, such as `kernel`.
  [[nodiscard]] const std::string& local_name() const { return local_name_; }

  /// Returns the numeric embedding of the inputs layer that owns the parameter, or of the one that
  /// the parameter is a dense kernel on. Returns nullopt for any other parameter.
  [[nodiscard]] std::optional<std::string> FindEmbeddingName() const {
    if (node_ == nullptr) return {};
    const bool is_kernel = node_->kind == MakeDenseLayerKind().name && local_name_ == "kernel";
    const Network::Node* inputs = FindInputsNode(is_kernel ? GetInputNode(*node_, 0) : *node_);
    return inputs != nullptr ? std::optional(TextAt(inputs->settings, "embedding")) : std::nullopt;
  }

  /// Returns the weights of the layer's parameter `name`, which are empty if it has none.
  [[nodiscard]] ConstMatrixView GetWeights(const std::string& name) const {
    const Parameter* found = network_.parameters().Find(node_->name + "/" + name);
    return found != nullptr ? found->slot.In<const float>(parameter_.member.weights.front())
                            : ConstMatrixView{};
  }

  /// Returns the row keys and the column keys of the parameter, which is not a category table.
  [[nodiscard]] std::pair<AxisKeys, AxisKeys> GetParameterKeys(ConstMatrixView value) const {
    if (local_name_ == "numbers/scales") return {MakeIndexKeys(1), numeric_keys_};
    if (local_name_ == "kernel")
      return {GetOutputKeys(GetInputNode(*node_, 0)), MakeIndexKeys(value.columns)};
    AxisKeys rows;
    const bool has_row_per_bin = local_name_ == "piecewise_linear/steps";
    for (size_t i = 0; const size_t bin_count : parameter_.pipeline.layout().bin_counts)
      AppendAxisKeys(numeric_keys_[i++], has_row_per_bin ? bin_count : 1, rows);
    return {std::move(rows), MakeIndexKeys(value.columns)};
  }

 private:
  [[nodiscard]] const Network::Node& GetInputNode(const Network::Node& node, size_t index) const {
    return network_.nodes()[node.inputs[index]];
  }

  /// Returns `node` if it is an inputs layer, else an inputs layer that it concatenates, or null.
  [[nodiscard]] const Network::Node* FindInputsNode(const Network::Node& node) const {
    if (node.kind == MakeInputsLayerKind().name) return &node;
    for (size_t i = 0; node.kind == MakeConcatLayerKind().name && i < node.inputs.size(); ++i) {
      if (const Network::Node* inputs = FindInputsNode(GetInputNode(node, i))) return inputs;
    }
    return nullptr;
  }

  /// Returns the column count of the parameter `name` of `node`, or 0 if it has none.
  [[nodiscard]] size_t GetParameterWidth(const Network::Node& node, const std::string& name) const {
    const Parameter* found = network_.parameters().Find(node.name + "/" + name);
    return found != nullptr ? found->slot.columns : 0;
  }

  [[nodiscard]] AxisKeys GetOutputKeys(const Network::Node& node) const {
    AxisKeys keys;
    if (node.kind == MakeConcatLayerKind().name) {
      for (size_t i = 0; i < node.inputs.size(); ++i)
        keys.append_range(GetOutputKeys(GetInputNode(node, i)));
    } else if (node.kind == MakeInputsLayerKind().name) {
      // The layer outputs numeric embeddings, category embeddings, and then the numeric features.
      const size_t embedding_width = GetParameterWidth(node, "periodic/phases") +
                                     GetParameterWidth(node, "piecewise_linear/steps");
      for (size_t i = 0; i < parameter_.pipeline.layout().bin_counts.size(); ++i)
        AppendAxisKeys(numeric_keys_[i], embedding_width, keys);
      for (size_t i = 0; const ColumnSpec* spec : GetEmbeddedColumns(parameter_.pipeline))
        AppendAxisKeys(spec->name + "/category",
                       GetParameterWidth(node, fmt::format("categories/{}", i++)), keys);
      keys.append_range(numeric_keys_);
      keys.resize(node.width);  // It may omit the trailing token features.
    } else {
      AppendAxisKeys(node.name, node.width, keys);
    }
    return keys;
  }

  const MemberParameter& parameter_;
  const Network& network_;
  AxisKeys numeric_keys_;
  const Network::Node* node_ = nullptr;
  std::string local_name_;
};

/// Returns (source index, target index) for each key that is among the first `source_count` of
/// `source` and the first `target_count` of `target`.
std::vector<std::pair<size_t, size_t>> MatchAxisKeys(const AxisKeys& source, size_t source_count,
                                                     const AxisKeys& target, size_t target_count) {
  std::unordered_map<std::string_view, size_t> source_indices;
  for (size_t i = 0; i < source_count; ++i) source_indices.emplace(source.at(i), i);
  std::vector<std::pair<size_t, size_t>> matches;
  for (size_t i = 0; i < target_count; ++i) {
    if (const auto found = source_indices.find(target.at(i)); found != source_indices.end())
      matches.emplace_back(found->second, i);
  }
  return matches;
}

/// Copies the rows of the table that `source` has for the column `spec`, if it has one, to `table`.
/// The rows of new values become 0. Row 0 is for out-of-vocabulary values.
void RemapCategoryTable(const LayerDescription& source, const FeaturePipeline& source_pipeline,
                        const ColumnSpec& spec, MatrixView table) {
  const std::vector<const ColumnSpec*> columns = GetEmbeddedColumns(source_pipeline);
  const auto column = std::ranges::find(columns, spec.name, &ColumnSpec::name);
  if (column == columns.end()) return;
  const ConstMatrixView source_table =
      source.GetWeights(fmt::format("categories/{}", column - columns.begin()));
  for (size_t row = 0; row < table.rows; ++row) {
    std::optional<size_t> source_row = 0;
    if (row > 0) source_row = (*column)->vocabulary.Find(spec.vocabulary.entries()[row - 1]);
    for (size_t c = 0; c < std::min(table.columns, source_table.columns); ++c)
      table(row, c) = source_row ? source_table(*source_row + (row > 0 ? 1 : 0), c) : 0;
  }
}

}  // namespace

std::optional<Matrix> RemapInputWeights(const MemberParameter& source,
                                        const MemberParameter& target,
                                        ConstMatrixView random_value) {
  constexpr std::string_view kTablePrefix = "categories/";
  const LayerDescription source_layer(source);
  const LayerDescription target_layer(target);
  const std::string& name = target_layer.local_name();
  const std::optional<std::string> embedding_name = target_layer.FindEmbeddingName();
  if (!embedding_name || embedding_name != source_layer.FindEmbeddingName() ||
      name != source_layer.local_name())
    return {};
  Matrix value = ToMatrix(random_value);
  if (name.starts_with(kTablePrefix)) {
    const size_t table_index = std::stoul(name.substr(kTablePrefix.size()));
    RemapCategoryTable(source_layer, source.pipeline,
                       *GetEmbeddedColumns(target.pipeline).at(table_index), value);
    return value;
  }
  const ConstMatrixView source_value = source_layer.GetWeights(name);
  if (name == "kernel") {
    if (source_value.columns != value.columns()) return {};
    std::ranges::fill(value.AsSpan(), 0.F);
  }
  if (source_value.rows == 0) return value;  // The source reads no feature of this type.
  const auto [source_rows, source_columns] = source_layer.GetParameterKeys(source_value);
  const auto [rows, columns] = target_layer.GetParameterKeys(value);
  const auto column_matches =
      MatchAxisKeys(source_columns, source_value.columns, columns, value.columns());
  for (const auto& [source_row, row] :
       MatchAxisKeys(source_rows, source_value.rows, rows, value.rows())) {
    for (const auto& [source_column, column] : column_matches)
      value(row, column) = source_value(source_row, source_column);
  }
  return value;
}

}  // namespace adagrow
