#include "adagrow/network.h"

#include <algorithm>
#include <set>

#include "nn/layer_kinds.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {

Value Network::Inputs(const InputOptions& options, const std::string& name) {
  std::vector<Value> parts = AddFieldEmbeddings(
      name + "_fields", {.width = options.category_width, .dropout = options.category_dropout});
  if (const auto dense = AddDenseInputs(options, name)) parts.push_back(*dense);
  if (parts.empty())
    ThrowInputError("layer {}: there are 0 input features; expected at least 1", Quote(name));
  return Concat(name + "_joined", parts);
}

std::optional<Value> Network::AddDenseInputs(const InputOptions& options, const std::string& name) {
  const size_t numeric_feature_count =
      layout_.numeric_feature_count - (options.words ? 0 : layout_.token_feature_count);
  if (numeric_feature_count == 0 &&
      (layout_.has_sparse_embeddings || layout_.cardinalities.empty()))
    return {};
  return Add(name, MakeInputsLayerKind(), {},
             {{"scale_numbers", options.scale_numbers},
              {"embedding", std::string(GetEnumName(options.embedding))},
              {"embedding_width", ToIntegerScalar(options.embedding_width)},
              {"frequency", options.frequency},
              {"category_width", ToIntegerScalar(options.category_width)},
              {"category_dropout", options.category_dropout},
              {"words", options.words}});
}

std::vector<Value> Network::AddFieldEmbeddings(const std::string& name,
                                               const FieldOptions& options) {
  std::set<std::pair<size_t, float>> table_shapes;
  if (layout_.has_sparse_embeddings && !layout_.cardinalities.empty())
    table_shapes.emplace(options.width, 0);
  for (const IdList& list : layout_.id_lists)
    table_shapes.emplace(list.dimension > 0 ? list.dimension : options.width, list.max_norm);
  std::vector<Value> values;
  for (const auto& [width, max_norm] : table_shapes) {
    Scalars settings = {{"linear", false},
                        {"width", ToIntegerScalar(width)},
                        {"usual_width", ToIntegerScalar(options.width)},
                        {"max_norm", max_norm},
                        {"dropout", options.dropout}};
    if (options.range) settings["range"] = *options.range;
    values.push_back(Add(fmt::format("{}_{}", name, values.size()), MakeFieldEmbeddingLayerKind(),
                         {}, settings));
  }
  return values;
}

Value Network::AddWideLinear(const std::string& name, size_t width, float dropout) {
  return Add(name, MakeFieldEmbeddingLayerKind(), {},
             {{"linear", true},
              {"width", ToIntegerScalar(width)},
              {"usual_width", ToIntegerScalar(width)},
              {"max_norm", 0.0},
              {"dropout", dropout},
              {"range", 0.0}});
}

Value Network::AddFactorizationMachine(const std::string& name, Value fields) {
  std::ignore = GetWidth(fields);
  return Add(name, MakeFactorizationMachineLayerKind(), {fields},
             {{"width", ToIntegerScalar(CountAt(nodes_[fields.node].settings, "width"))}});
}

Value Network::AddProduct(const std::string& name, Value a, Value b) {
  return Add(name, MakeProductLayerKind(), {a, b});
}

Value Network::AddGate(const std::string& name, Value logits, std::vector<Value> experts) {
  experts.insert(experts.begin(), logits);
  return Add(name, MakeGateLayerKind(), experts);
}

Value Network::Dense(const std::string& name, Value input, size_t units,
                     const DenseOptions& options) {
  Scalars settings = {{"units", ToIntegerScalar(units)},
                      {"activation", std::string(GetEnumName(options.activation))},
                      {"dropout", options.dropout},
                      {"bias_range", options.bias_range}};
  if (options.gain) settings["gain"] = *options.gain;
  return Add(name, MakeDenseLayerKind(), {input}, std::move(settings));
}

Value Network::Concat(const std::string& name, const std::vector<Value>& inputs) {
  return inputs.size() == 1 ? inputs.front() : Add(name, MakeConcatLayerKind(), inputs);
}

Value Network::Sum(const std::string& name, const std::vector<Value>& inputs) {
  return Add(name, MakeSumLayerKind(), inputs);
}

Value Network::Add(const std::string& name, const LayerKind& kind, const std::vector<Value>& inputs,
                   Scalars settings) try {
  if (std::ranges::contains(nodes_, name, &Node::name)) ThrowInputError("duplicate layer name");
  Node node{.name = name, .kind = kind.name, .settings = std::move(settings)};
  std::vector<size_t> widths;
  for (const Value input : inputs) {
    widths.push_back(GetWidth(input));
    node.inputs.push_back(input.node);
    node.requires_gradient = node.requires_gradient || nodes_[input.node].requires_gradient;
  }
  const size_t size_before = parameters_.size();
  parameters_.scope_ = name + "/";
  node.layer = kind.make({node.settings, widths, layout_, parameters_});
  if (!node.layer) ThrowInputError("the factory of layer kind {} returned null", Quote(kind.name));
  node.width = node.layer->outputs();
  if (node.width == 0 || node.width > INT32_MAX) {
    ThrowInputError("output width is {}; expected 1 to {}", node.width, INT32_MAX);
  }
  node.requires_gradient = node.requires_gradient || parameters_.size() > size_before;
  return AppendNode(std::move(node));
} catch (const InputError& error) {
  ThrowInputError("layer {}: {}", Quote(name), error.what());
}

Value Network::AddLink(const Link& link, size_t width) {
  const std::string name = link.member + ":" + link.value;
  if (const auto existing = FindValue(name)) return *existing;
  links_.push_back(link);
  return AppendNode({.name = name,
                     .kind = std::string(kLinkKind),
                     .settings = {{"member", link.member},
                                  {"value", link.value},
                                  {"width", ToIntegerScalar(width)}},
                     .width = width});
}

Value Network::AppendNode(Node node) {
  nodes_.push_back(std::move(node));
  return {nodes_.size() - 1};
}

void Network::ExposeValue(const std::string& name, Value value) {
  std::ignore = GetWidth(value);
  exposed_values_[name] = value.node;
}

std::optional<Value> Network::FindValue(const std::string& name) const {
  if (const auto found = exposed_values_.find(name); found != exposed_values_.end())
    return Value{found->second};
  const auto node = std::ranges::find(nodes_, name, &Node::name);
  if (node == nodes_.end()) return {};
  return Value{static_cast<size_t>(node - nodes_.begin())};
}

size_t Network::GetWidth(Value value) const {
  if (value.node >= nodes_.size()) {
    ThrowInputError(
        "value belongs to another network: its node index is {}; expected an index below {}",
        value.node, nodes_.size());
  }
  return nodes_[value.node].width;
}

double Network::CountForwardFlops() const {
  size_t multiply_add_count = 0;
  for (const Node& node : nodes_)
    multiply_add_count += node.layer ? node.layer->multiply_add_count() : 0;
  return 2 * static_cast<double>(multiply_add_count);
}

double Network::CountTrainingFlops() const {
  size_t multiply_add_count = 0;
  for (const Node& node : nodes_) {
    const bool needs_input_gradient =
        std::ranges::any_of(node.inputs, [&](size_t i) { return nodes_[i].requires_gradient; });
    if (node.layer)
      multiply_add_count += node.layer->multiply_add_count() * (needs_input_gradient ? 3 : 2);
  }
  return 2 * static_cast<double>(multiply_add_count);
}

}  // namespace adagrow
