#include "onnx/graph.h"

#include <unicode/locid.h>
#include <unicode/stringoptions.h>
#include <unicode/unistr.h>

#include <bit>
#include <climits>

#include "onnx.pb.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX raw_data is little-endian");

constexpr std::string_view kReservedNamePrefix = "adagrow:";
constexpr const char* kMlDomain = "ai.onnx.ml";
constexpr int64_t kMlOpset = 3;
constexpr int64_t kDefaultOpset = 18;
/// The first opset with StringSplit and the other string operators.
constexpr int64_t kStringOpsOpset = 20;

void FillValueInfo(const std::string& name, OnnxType type, std::optional<size_t> width,
                   onnx_wire::Port& value_info) {
  value_info.set_name(name);
  auto& tensor = *value_info.mutable_type()->mutable_tensor();
  tensor.set_element(static_cast<int32_t>(type));
  tensor.mutable_shape()->add_dims()->set_symbol("rows");
  if (width) tensor.mutable_shape()->add_dims()->set_value(static_cast<int64_t>(*width));
}

struct AttributeWriter {
  using Attribute = onnx_wire::Attribute;

  Attribute::Type operator()(int64_t value) const {
    out.set_i(value);
    return Attribute::INT;
  }
  Attribute::Type operator()(const std::string& value) const {
    out.set_s(value);
    return Attribute::STRING;
  }
  Attribute::Type operator()(const OnnxInts& values) const {
    out.mutable_ints()->Add(values.begin(), values.end());
    return Attribute::INTS;
  }
  Attribute::Type operator()(const std::vector<float>& values) const {
    out.mutable_floats()->Add(values.begin(), values.end());
    return Attribute::FLOATS;
  }
  Attribute::Type operator()(const std::vector<std::string>& values) const {
    out.mutable_strings()->Add(values.begin(), values.end());
    return Attribute::STRINGS;
  }

  Attribute& out;
};

template <class T>
std::span<const std::byte> GetScalarBytes(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

}  // namespace

struct OnnxGraph::State {
  std::string GenerateName() { return fmt::format("{}{}", kReservedNamePrefix, name_count++); }

  onnx_wire::Model model;
  onnx_wire::Graph graph;
  /// The nodes added so far, each serialized as a one-node Graph. Concatenated Protobuf messages
  /// merge when parsed, and a serialized forest takes a fraction of the memory of its messages.
  std::string serialized_nodes;
  std::map<std::string, OnnxType> input_types;
  std::map<OnnxValue::Literal, std::string>
      literal_names;  ///< Tensor names. NaN is not a valid key.
  size_t name_count = 0;
  int64_t opset = kDefaultOpset;
};

OnnxGraph::OnnxGraph() : state_(std::make_unique<State>()) {}
OnnxGraph::~OnnxGraph() = default;

OnnxValue OnnxGraph::AddInput(const std::string& name, OnnxType type) {
  const auto [entry, inserted] = state_->input_types.emplace(name, type);
  if (entry->second != type)
    ThrowInputError(
        "column {} is numeric in one model and a string in another, pretrained one; an ONNX input "
        "has one type",
        Quote(name));
  if (name.starts_with(kReservedNamePrefix))
    ThrowInputError(
        "column {} starts with the reserved prefix '{}'; rename the column and train again",
        Quote(name), kReservedNamePrefix);
  if (inserted) FillValueInfo(name, type, 1, *state_->graph.add_inputs());
  return {this, name};
}

void OnnxGraph::AddOutput(const std::string& name, const OnnxValue& value, OnnxType type,
                          std::optional<size_t> width) {
  if (state_->input_types.contains(name))
    ThrowInputError(
        "column {} has the same name as an ONNX output; rename the column and train again",
        Quote(name));
  onnx_wire::Node& node = *state_->graph.add_nodes();
  node.set_op_type("Identity");
  node.add_inputs(value.name);
  node.add_outputs(name);
  FillValueInfo(name, type, width, *state_->graph.add_outputs());
}

void OnnxGraph::AddMetadata(const std::string& key, const std::string& value) {
  auto& property = *state_->model.add_properties();
  property.set_key(key);
  property.set_value(value);
}

OnnxValue OnnxGraph::AddInitializer(OnnxType type, const OnnxInts& shape,
                                    std::span<const std::byte> bytes) {
  onnx_wire::Constant& constant = *state_->graph.add_constants();
  constant.set_name(state_->GenerateName());
  constant.set_data_type(static_cast<int32_t>(type));
  constant.mutable_dims()->Add(shape.begin(), shape.end());
  if (type != OnnxType::kString) constant.set_raw_data(bytes.data(), bytes.size());
  return {this, constant.name()};
}

OnnxValue OnnxGraph::AddConstant(const OnnxInts& values) {
  return AddInitializer(OnnxType::kInt64, {std::ssize(values)}, std::as_bytes(std::span(values)));
}

OnnxValue OnnxGraph::AddConstant(const std::vector<double>& values) {
  return AddInitializer(OnnxType::kDouble, {std::ssize(values)}, std::as_bytes(std::span(values)));
}

OnnxValue OnnxGraph::AddConstant(const std::vector<std::string>& values) {
  OnnxValue constant = AddInitializer(OnnxType::kString, {std::ssize(values)}, {});
  state_->graph.mutable_constants()->rbegin()->mutable_string_data()->Add(values.begin(),
                                                                          values.end());
  return constant;
}

OnnxValue OnnxGraph::AddConstant(std::span<const float> values, const OnnxInts& shape) {
  return AddInitializer(OnnxType::kFloat, shape, std::as_bytes(values));
}

OnnxValue OnnxGraph::AddConstant(ConstMatrixView values) {
  return AddConstant(values.AsSpan(),
                     {static_cast<int64_t>(values.rows), static_cast<int64_t>(values.columns)});
}

std::string OnnxGraph::ResolveName(const OnnxValue& value) {
  if (value.graph != nullptr) return value.name;
  std::string& name = state_->literal_names[value.literal];
  if (!name.empty()) return name;
  if (const auto* text = std::get_if<std::string>(&value.literal)) {
    name = AddInitializer(OnnxType::kString, {}, {}).name;
    state_->graph.mutable_constants()->rbegin()->add_string_data(*text);
  } else if (const auto* integer = std::get_if<int64_t>(&value.literal)) {
    name = AddInitializer(OnnxType::kInt64, {}, GetScalarBytes(*integer)).name;
  } else if (const auto* float_value = std::get_if<float>(&value.literal)) {
    name = AddInitializer(OnnxType::kFloat, {}, GetScalarBytes(*float_value)).name;
  } else {
    name =
        AddInitializer(OnnxType::kDouble, {}, GetScalarBytes(std::get<double>(value.literal))).name;
  }
  return name;
}

OnnxValue OnnxGraph::AddNode(const std::string& op, const std::vector<OnnxValue>& inputs,
                             const OnnxAttributes& attributes, const std::string& label) {
  onnx_wire::Graph single_node_graph;
  onnx_wire::Node& node = *single_node_graph.add_nodes();
  node.set_op_type(op);
  for (const OnnxValue& input : inputs) node.add_inputs(ResolveName(input));
  node.add_outputs(state_->GenerateName());
  if (op == "StringSplit" || op == "TopK") node.add_outputs(state_->GenerateName());
  if (op == "StringSplit") state_->opset = kStringOpsOpset;
  if (op == "LabelEncoder" || op == "TreeEnsembleRegressor") node.set_domain(kMlDomain);
  if (!label.empty()) node.set_name(fmt::format("{} ({})", label, node.outputs(0)));
  for (const auto& [name, value] : attributes) {
    onnx_wire::Attribute& attribute = *node.add_attributes();
    attribute.set_name(name);
    attribute.set_type(std::visit(AttributeWriter{attribute}, value));
  }
  state_->serialized_nodes += single_node_graph.SerializeAsString();
  return {this, node.outputs(0)};
}

std::string OnnxGraph::Serialize() {
  onnx_wire::Model& model = state_->model;
  model.set_ir_version(state_->opset == kStringOpsOpset ? 9 : 8);
  model.set_producer_name("adagrow");
  for (const auto& [domain, version] : {std::pair{"", state_->opset}, {kMlDomain, kMlOpset}}) {
    auto& operator_set = *model.add_operator_sets();
    operator_set.set_domain(domain);
    operator_set.set_version(version);
  }
  state_->graph.set_name("adagrow");
  const size_t byte_count =
      state_->serialized_nodes.size() + state_->graph.ByteSizeLong() + model.ByteSizeLong();
  if (byte_count > INT_MAX - 16) {
    ThrowInputError(
        "the file would be {} MiB; the ONNX limit is 2,048 MiB; run adagrow distill first",
        byte_count >> 20U);
  }
  model.set_graph(std::move(state_->serialized_nodes) + state_->graph.SerializeAsString());
  return model.SerializeAsString();
}

OnnxValue ApplyOp(const std::string& op, const std::vector<OnnxValue>& inputs,
                  const OnnxAttributes& attributes) {
  const auto owner =
      std::ranges::find_if(inputs, [](auto& input) { return input.graph != nullptr; });
  return owner->graph->AddNode(op, inputs, attributes);
}

OnnxValue ConcatColumns(const std::vector<OnnxValue>& parts) {
  return parts.size() == 1 ? parts.front() : ApplyOp("Concat", parts, {{"axis", 1}});
}

OnnxValue SliceColumns(const OnnxValue& matrix, size_t first, size_t count) {
  const auto constant = [&](size_t n) {
    return matrix.graph->AddConstant(OnnxInts{static_cast<int64_t>(n)});
  };
  return ApplyOp("Slice", {matrix, constant(first), constant(first + count), constant(1)});
}

OnnxValue BroadcastToRows(const OnnxValue& like, std::span<const float> values) {
  OnnxGraph& graph = *like.graph;
  const OnnxValue shape =
      ApplyOp("Concat", {ApplyOp("Shape", {like}, {{"end", 1}}), graph.AddConstant(OnnxInts{1})},
              {{"axis", 0}});
  return ApplyOp("Expand", {graph.AddConstant({values.data(), 1, values.size()}), shape});
}

OnnxValue LookUpStrings(const OnnxValue& strings, const std::map<std::string, int64_t>& table,
                        int64_t default_value) {
  std::vector<std::string> keys;
  OnnxInts values;
  for (const auto& [key, value] : table) {
    keys.push_back(key);
    values.push_back(value);
  }
  return ApplyOp(
      "LabelEncoder", {strings},
      {{"keys_strings", keys}, {"values_int64s", values}, {"default_int64", default_value}});
}

std::vector<std::string> GetCaseVariants(std::string_view text) {
  const icu::Locale& root = icu::Locale::getRoot();
  const auto copy = [&] { return icu::UnicodeString::fromUTF8(text); };
  std::vector<std::string> cases(5);
  cases[0] = text;
  copy().toLower(root).toUTF8String(cases[1]);
  copy().toUpper(root).toUTF8String(cases[2]);
  copy().toTitle(nullptr, root, U_TITLECASE_WHOLE_STRING).toUTF8String(cases[3]);
  cases[4] = cases[3];
  if (text.find_first_of(" -") != std::string::npos) {  // Word segmentation is slow.
    cases[4].clear();
    copy().toTitle(nullptr, root).toUTF8String(cases[4]);
  }
  return cases;
}

}  // namespace adagrow
