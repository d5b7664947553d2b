// A neural network as a directed acyclic graph of layers.
//
//   Network network(layout);
//   const Value hidden = network.Dense("hidden", network.Inputs(), 64, {Activation::kRelu});
//   const Value logits = network.Dense("logits", hidden, head.dimension());
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "adagrow/choices.h"
#include "adagrow/layer.h"

namespace adagrow {

/// A handle to one layer's output, of shape [rows, width].
struct Value {
  size_t node = 0;
};

/// How a network embeds its input features. By default numeric features pass through unchanged.
struct InputOptions {
  bool scale_numbers = false;  ///< Learn a scale factor for each numeric feature.
  NumericEmbedding embedding = NumericEmbedding::kNone;
  size_t embedding_width = 8;
  float frequency = 0.1F;  ///< The initial standard deviation of the periodic frequencies.
  size_t category_width = 8;
  float category_dropout = 0;  ///< The fraction of categorical values set to unknown in training.
  bool words = true;           ///< Whether to include the bag-of-words features of text columns.
};

struct FieldOptions {
  size_t width = 16;  ///< The embedding width of fields that do not set their own `dimension`.
  float dropout = 0;  ///< The fraction of categorical values set to unknown in training.
  /// Initializes weights from U(-range, range). If unset, they are normal with standard deviation
  /// 1 / √width, truncated at two standard deviations.
  std::optional<float> range;
};

struct DenseOptions {
  Activation activation = Activation::kIdentity;
  float dropout = 0;
  /// Initializes weights uniformly with standard deviation gain / √fan_in. If unset, Glorot uniform
  /// initialization is used.
  std::optional<float> gain;
  /// Initializes biases from U(-bias_range, bias_range), which spreads the units' activation
  /// thresholds.
  float bias_range = 0;
};

/// A reference to another network's output: the value named `value` of the frozen `member`.
struct Link {
  std::string member;
  std::string value;
};

/// Holds no weights, and is cheap to copy. Every method that adds a layer throws an InputError if
/// `name` is already in use or the input widths are invalid for the layer.
class Network {
 public:
  struct Node {
    std::string name;
    std::string kind;
    Scalars settings;
    std::vector<size_t> inputs;
    size_t width = 0;
    bool requires_gradient = false;      ///< Whether this node or an ancestor has parameters.
    std::shared_ptr<const Layer> layer;  ///< Null for a link.
  };

  Network() = default;
  explicit Network(FeatureLayout layout) : layout_(std::move(layout)) {}

  /// Returns the concatenated embeddings of all features.
  Value Inputs(const InputOptions& options = {}, const std::string& name = "inputs");
  /// Adds the part of Inputs that excludes the fields. Returns nullopt if that part is empty.
  std::optional<Value> AddDenseInputs(const InputOptions& options,
                                      const std::string& name = "inputs");
  /// Adds the embeddings of the fields: the id-list features and, in a sparse layout, the
  /// categorical features. Fields of equal width and `max_norm` share the sparse table
  /// `<name>_<i>/table`, and are concatenated in the i-th returned value.
  std::vector<Value> AddFieldEmbeddings(const std::string& name, const FieldOptions& options = {});
  /// Adds a linear model: the sum over all fields of rows of a zero-initialized sparse table.
  Value AddWideLinear(const std::string& name, size_t width, float dropout = 0);
  /// Adds the sum of the element-wise products of all pairs of embeddings in `fields`, a value
  /// returned by AddFieldEmbeddings.
  Value AddFactorizationMachine(const std::string& name, Value fields);
  /// Adds the element-wise product a ⊙ b.
  Value AddProduct(const std::string& name, Value a, Value b);
  /// Adds a mixture of experts: Σ softmax(logits)_j · experts_j.
  Value AddGate(const std::string& name, Value logits, std::vector<Value> experts);
  /// dropout(activation(input × kernel + bias)), with parameters `<name>/kernel` and `<name>/bias`.
  Value Dense(const std::string& name, Value input, size_t units, const DenseOptions& options = {});
  Value Concat(const std::string& name, const std::vector<Value>& inputs);
  Value Sum(const std::string& name, const std::vector<Value>& inputs);
  Value Add(const std::string& name, const LayerKind& kind, const std::vector<Value>& inputs,
            Scalars settings = {});
  /// Adds a node that reads `link`, or returns the existing one. No gradient flows through it.
  /// Called by Member::LinkInto.
  Value AddLink(const Link& link, size_t width);

  /// Registers `name` as an alias of `value`. FindValue prefers it to a layer of the same name.
  void ExposeValue(const std::string& name, Value value);
  [[nodiscard]] std::optional<Value> FindValue(const std::string& name) const;
  [[nodiscard]] size_t GetWidth(Value value) const;

  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  [[nodiscard]] const std::vector<Link>& links() const { return links_; }
  [[nodiscard]] const std::map<std::string, size_t>& exposed_values() const {
    return exposed_values_;
  }
  [[nodiscard]] const Parameters& parameters() const { return parameters_; }

  /// Returns the FLOP count of the matrix products in one row's forward pass.
  [[nodiscard]] double CountForwardFlops() const;
  /// Returns the FLOP count of the matrix products in one row's forward and backward passes.
  [[nodiscard]] double CountTrainingFlops() const;

 private:
  Value AppendNode(Node node);

  FeatureLayout layout_;
  Parameters parameters_;
  std::vector<Node> nodes_;
  std::vector<Link> links_;  ///< In the order of their nodes.
  std::map<std::string, size_t> exposed_values_;
};

/// The name under which a network exposes its logits, the input of the head.
inline constexpr const char* kLogits = "logits";

}  // namespace adagrow
