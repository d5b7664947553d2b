// Builds an ONNX graph from C++ expressions.
//
//   OnnxGraph graph;
//   const OnnxValue x = graph.AddInput("x", OnnxType::kDouble);
//   graph.AddOutput("y", ApplyOp("Sqrt", {(x * x) + 1.0}), OnnxType::kDouble, 1);
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "adagrow/matrix.h"

namespace adagrow {

/// Tensor element types. The values are those of ONNX's TensorProto.DataType.
enum class OnnxType : uint8_t { kFloat = 1, kInt64 = 7, kString = 8, kBool = 9, kDouble = 11 };

class OnnxGraph;

/// A tensor in a graph, or a scalar literal that becomes a constant when an operator uses it.
struct OnnxValue {
  using Literal = std::variant<double, float, int64_t, std::string>;

  OnnxValue() = default;
  OnnxValue(OnnxGraph* owner, std::string tensor_name)
      : graph(owner), name(std::move(tensor_name)) {}
  OnnxValue(double value) : literal(value) {}
  OnnxValue(float value) : literal(value) {}
  OnnxValue(int64_t value) : literal(value) {}
  OnnxValue(const char* value) : literal(std::string(value)) {}

  OnnxGraph* graph = nullptr;  ///< Null for a literal.
  std::string name;
  Literal literal;
};

using OnnxInts = std::vector<int64_t>;
using OnnxAttributes =
    std::map<std::string, std::variant<int64_t, std::string, OnnxInts, std::vector<float>,
                                       std::vector<std::string>>>;

class OnnxGraph {
 public:
  OnnxGraph();
  ~OnnxGraph();
  OnnxGraph(const OnnxGraph&) = delete;
  OnnxGraph& operator=(const OnnxGraph&) = delete;

  /// Adds an input of shape [rows, 1]. Repeated calls with one `name` return the same input.
  OnnxValue AddInput(const std::string& name, OnnxType type);
  /// Adds an output of shape [rows, width], or [rows] if `width` is unset.
  void AddOutput(const std::string& name, const OnnxValue& value, OnnxType type,
                 std::optional<size_t> width);
  void AddMetadata(const std::string& key, const std::string& value);

  OnnxValue AddConstant(const OnnxInts& values);
  OnnxValue AddConstant(const std::vector<double>& values);
  OnnxValue AddConstant(const std::vector<std::string>& values);
  OnnxValue AddConstant(std::span<const float> values, const OnnxInts& shape);
  OnnxValue AddConstant(ConstMatrixView values);

  /// Adds a node and returns its first output. `label` goes into the node's name, which an ONNX
  /// runtime reports if the operator fails.
  OnnxValue AddNode(const std::string& op, const std::vector<OnnxValue>& inputs,
                    const OnnxAttributes& attributes, const std::string& label = {});

  /// Throws an InputError if the model exceeds Protobuf's limit of 2 GiB.
  [[nodiscard]] std::string Serialize();

 private:
  struct State;

  OnnxValue AddInitializer(OnnxType type, const OnnxInts& shape, std::span<const std::byte> bytes);
  std::string ResolveName(const OnnxValue& value);

  std::unique_ptr<State> state_;
};

/// Adds operator `op` to the graph that owns `inputs`. At least one input must not be a literal.
OnnxValue ApplyOp(const std::string& op, const std::vector<OnnxValue>& inputs,
                  const OnnxAttributes& attributes = {});

inline OnnxValue operator+(const OnnxValue& a, const OnnxValue& b) {
  return ApplyOp("Add", {a, b});
}
inline OnnxValue operator-(const OnnxValue& a, const OnnxValue& b) {
  return ApplyOp("Sub", {a, b});
}
inline OnnxValue operator*(const OnnxValue& a, const OnnxValue& b) {
  return ApplyOp("Mul", {a, b});
}
inline OnnxValue operator/(const OnnxValue& a, const OnnxValue& b) {
  return ApplyOp("Div", {a, b});
}
inline OnnxValue operator<(const OnnxValue& a, const OnnxValue& b) {
  return ApplyOp("Less", {a, b});
}
inline OnnxValue Where(const OnnxValue& condition, const OnnxValue& if_true,
                       const OnnxValue& if_false) {
  return ApplyOp("Where", {condition, if_true, if_false});
}
inline OnnxValue Cast(const OnnxValue& value, OnnxType type) {
  return ApplyOp("Cast", {value}, {{"to", static_cast<int64_t>(type)}});
}
/// In `shape`, 0 keeps the size of that axis and -1 infers it.
inline OnnxValue Reshape(const OnnxValue& value, const OnnxInts& shape) {
  return ApplyOp("Reshape", {value, value.graph->AddConstant(shape)});
}
/// Returns the elements or rows of `table` at `indices`.
inline OnnxValue Gather(const OnnxValue& table, const OnnxValue& indices) {
  return ApplyOp("Gather", {table, indices});
}

// Operations on rank-2 tensors.
[[nodiscard]] OnnxValue ConcatColumns(const std::vector<OnnxValue>& parts);
[[nodiscard]] OnnxValue SliceColumns(const OnnxValue& matrix, size_t first, size_t count);
/// Repeats `values` for each row of `like`. The result has shape [rows, values.size()].
[[nodiscard]] OnnxValue BroadcastToRows(const OnnxValue& like, std::span<const float> values);

/// Maps each element of `strings` through `table`. An absent key yields `default_value`.
[[nodiscard]] OnnxValue LookUpStrings(const OnnxValue& strings,
                                      const std::map<std::string, int64_t>& table,
                                      int64_t default_value);

/// Returns `text` unchanged, in lower case, upper case, sentence case and title case.
[[nodiscard]] std::vector<std::string> GetCaseVariants(std::string_view text);

}  // namespace adagrow
