#include "onnx/trees.h"

namespace adagrow {
namespace {

/// Builds the attributes of TreeEnsembleRegressor, which lists leaves among the nodes.
class TreeAttributesBuilder {
 public:
  void AddTree(const ForestView& forest, size_t tree) {
    // Depth-first traversal. A node gets its ID when visited, and writes it to its parent's entry.
    struct PendingNode {
      int32_t child;
      OnnxInts* parent_child_ids;
      size_t parent;
    };
    std::vector<PendingNode> stack = {{forest.GetRoot(tree), nullptr, 0}};
    for (int64_t id = 0; !stack.empty(); ++id) {
      const auto [child, parent_child_ids, parent] = stack.back();
      stack.pop_back();
      if (parent_child_ids != nullptr) (*parent_child_ids)[parent] = id;
      if (child < 0) {
        AddNode(tree, id, "LEAF", 0, 0);
        AddLeaf(tree, id, forest.leaves.GetRow(static_cast<size_t>(-1 - child)),
                forest.GetFirstOutput(tree));
        continue;
      }
      const auto node = forest.nodes.GetRow(static_cast<size_t>(child));
      stack.push_back({static_cast<int32_t>(node[2]), &left_child_ids_, node_ids_.size()});
      stack.push_back({static_cast<int32_t>(node[3]), &right_child_ids_, node_ids_.size()});
      AddNode(tree, id, "BRANCH_LEQ", static_cast<int64_t>(node[0]), node[1]);
    }
  }

  [[nodiscard]] OnnxAttributes Build(std::span<const float> bias) && {
    OnnxAttributes attributes = {{"n_targets", std::ssize(bias)},
                                 {"base_values", std::vector(bias.begin(), bias.end())}};
    attributes["nodes_treeids"] = std::move(tree_ids_);
    attributes["nodes_nodeids"] = std::move(node_ids_);
    attributes["nodes_modes"] = std::move(modes_);
    attributes["nodes_featureids"] = std::move(feature_ids_);
    attributes["nodes_values"] = std::move(thresholds_);
    attributes["nodes_truenodeids"] = std::move(left_child_ids_);
    attributes["nodes_falsenodeids"] = std::move(right_child_ids_);
    attributes["target_treeids"] = std::move(leaf_tree_ids_);
    attributes["target_nodeids"] = std::move(leaf_node_ids_);
    attributes["target_ids"] = std::move(leaf_outputs_);
    attributes["target_weights"] = std::move(leaf_values_);
    return attributes;
  }

 private:
  void AddNode(size_t tree, int64_t id, const char* mode, int64_t feature, float threshold) {
    tree_ids_.push_back(static_cast<int64_t>(tree));
    node_ids_.push_back(id);
    modes_.emplace_back(mode);
    feature_ids_.push_back(feature);
    thresholds_.push_back(threshold);
    left_child_ids_.push_back(0);
    right_child_ids_.push_back(0);
  }

  /// Omits zeros, which most of a forest's probabilities are, but keeps one value for each leaf.
  void AddLeaf(size_t tree, int64_t id, std::span<const float> values, size_t first_output) {
    const size_t previous_size = leaf_values_.size();
    for (size_t k = 0; k < values.size(); ++k) {
      if (values[k] == 0 && (k + 1 < values.size() || leaf_values_.size() > previous_size))
        continue;
      leaf_tree_ids_.push_back(static_cast<int64_t>(tree));
      leaf_node_ids_.push_back(id);
      leaf_outputs_.push_back(static_cast<int64_t>(first_output + k));
      leaf_values_.push_back(values[k]);
    }
  }

  OnnxInts tree_ids_, node_ids_, feature_ids_, left_child_ids_, right_child_ids_;
  std::vector<std::string> modes_;
  std::vector<float> thresholds_;
  OnnxInts leaf_tree_ids_, leaf_node_ids_, leaf_outputs_;
  std::vector<float> leaf_values_;
};

/// Converts a probability to a logit. Must match `ApplyLink`.
OnnxValue ConvertProbabilityToLogit(const OnnxValue& probability, LinkParameters shape) {
  OnnxValue logit = ApplyOp("Log", {ApplyOp("Relu", {probability}) + shape.smoothing});
  if (shape.sharpness == 0) return logit;
  OnnxValue power = ApplyOp("Min", {probability, 1.F});
  for (int i = 0; i < 4; ++i) power = power * power;
  return logit + (power * shape.sharpness);
}

}  // namespace

OnnxValue AddOnnxTrees(const OnnxValue& features, const StoredTrees& trees) {
  const ForestView& forest = trees.forest;
  TreeAttributesBuilder builder;
  for (size_t tree = 0; tree < forest.trees.rows; ++tree) builder.AddTree(forest, tree);
  OnnxValue sums = forest.trees.rows == 0 ? BroadcastToRows(features, forest.bias)
                                          : ApplyOp("TreeEnsembleRegressor", {features},
                                                    std::move(builder).Build(forest.bias));
  if (trees.link == TreeLink::kIdentity) return sums;
  if (trees.link == TreeLink::kLog) return ConvertProbabilityToLogit(sums, trees.link_parameters);
  return ConvertProbabilityToLogit(sums, trees.link_parameters) -
         ConvertProbabilityToLogit(1.F - sums, trees.link_parameters);
}

}  // namespace adagrow
