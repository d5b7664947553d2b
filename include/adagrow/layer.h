// The interface for custom layers and their parameters. See examples/custom_builder.cc.
//
// All weights of a network are stored in one flat array, so that the optimizer, weight averaging
// and checkpoints each process a single buffer. A layer holds only offsets into that array, so
// threads and folds can share it. Sparse tables are stored at the end of the weight array, and are
// excluded from the dense gradient array.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "adagrow/examples.h"
#include "adagrow/matrix.h"
#include "adagrow/scalar.h"
#include "adagrow/sparse_gradient.h"

namespace adagrow {

/// Matrices keyed by parameter name, such as "hidden_0/kernel".
using Weights = std::map<std::string, Matrix>;

/// A read-only flat array of a network's weights. Copies share the same storage.
class WeightArray {
 public:
  WeightArray(AlignedVector<float> values)
      : values_(std::make_shared<AlignedVector<float>>(std::move(values))) {}
  explicit WeightArray(std::shared_ptr<const AlignedVector<float>> values)
      : values_(std::move(values)) {}

  [[nodiscard]] const float* data() const { return values_->data(); }
  [[nodiscard]] size_t size() const { return values_->size(); }
  [[nodiscard]] const float* begin() const { return data(); }
  [[nodiscard]] const float* end() const { return data() + size(); }
  [[nodiscard]] float operator[](size_t index) const { return data()[index]; }
  bool operator==(const WeightArray& other) const { return *values_ == *other.values_; }

 private:
  std::shared_ptr<const AlignedVector<float>> values_;
};

/// The offset and shape of one parameter matrix in the flat weight array or gradient array.
struct Slot {
  size_t offset = 0;
  size_t rows = 0;
  size_t columns = 0;
  bool is_from_end = false;  ///< Whether `offset` counts backward from the end of the array.

  /// Returns a [rows, columns] view of this parameter in `array`.
  template <class T>
  [[nodiscard]] Array2DView<T> In(std::span<T> array) const {
    return {array.data() + (is_from_end ? array.size() - offset : offset), rows, columns};
  }
};

/// Each weight is initialized to `constant + U(-uniform, uniform) + N(0, normal²)`, plus
/// N(0, truncated²) truncated at two standard deviations.
struct Initializer {
  float constant = 0;
  float uniform = 0;
  float normal = 0;
  float truncated = 0;
};

/// The name, initializer and optimizer settings of one weight matrix.
struct Parameter {
  std::string name;
  Initializer initializer;
  float rate_factor = 1;   ///< Multiplies the learning rate.
  float decay_factor = 1;  ///< Multiplies the weight decay.
  float epsilon = 0;       ///< Added to Adam's epsilon.
  Slot slot;
  /// Whether the parameter occupies the remainder of the weight array. If so, `slot` is empty.
  bool is_variable_length = false;
  /// If set, the parameter is a sparse table. Appends the index of every table row that the batch
  /// of features may read, possibly with duplicates.
  std::function<void(const FeatureView&, std::vector<uint32_t>&)> collect_rows;
};

/// The parameters of a network, and their layout in the flat weight array.
class Parameters {
 public:
  /// Allocates a cache-line-aligned [row_count, column_count] slot for `parameter`, and prefixes
  /// `parameter.name` with the name of the layer.
  Slot Add(size_t row_count, size_t column_count, Parameter parameter);

  /// Adds a parameter whose length a Fitter determines for each fold, and returns its offset. No
  /// parameter may be added after it.
  size_t AddVariableLengthParameter(const std::string& name);

  /// The length of the weight array, including padding and excluding a variable-length parameter.
  [[nodiscard]] size_t size() const { return dense_size_ + table_size_; }
  /// `size()` excluding the sparse tables, which is the length of the dense gradient array.
  [[nodiscard]] size_t dense_size() const { return dense_size_; }
  /// The indices in `all()` of the sparse tables.
  [[nodiscard]] std::span<const size_t> table_indices() const { return table_indices_; }
  [[nodiscard]] std::span<const Parameter> all() const { return parameters_; }
  /// Returns null if no parameter is named `name`.
  [[nodiscard]] const Parameter* Find(const std::string& name) const;

  /// Throws an InputError if an entry of `initial_weights` has an unknown name or a wrong shape.
  void ValidateWeights(const Weights& initial_weights) const;
  /// Returns a weight array that holds the validated `initial_weights`. All other parameters are
  /// drawn from their initializers with `seed`.
  [[nodiscard]] AlignedVector<float> Initialize(uint64_t seed,
                                                const Weights& initial_weights = {}) const;

 private:
  friend class Network;

  std::string scope_;
  std::vector<Parameter> parameters_;
  std::vector<size_t> table_indices_;
  size_t dense_size_ = 0;
  size_t table_size_ = 0;
};

/// The inputs and buffers of a layer for one forward pass and the following backward pass.
struct Pass {
  FeatureView features;
  std::span<const ConstMatrixView> inputs;  ///< The row stride may exceed the column count.
  std::span<const float> weights;
  std::span<float> gradient;  ///< The dense gradient array. Backward overwrites the layer's slots.
  std::span<float> scratch;   ///< Private to the layer, and preserved from Forward to Backward.
  bool training = false;
  uint64_t seed = 0;  ///< Differs for each layer and step.
  /// One for each of `Parameters::table_indices()`. Backward clears and fills the entries of the
  /// layer's tables.
  std::span<SparseGradient> table_gradients;
};

/// One operation in a network. Immutable; Forward and Backward must not allocate.
class Layer {
 public:
  virtual ~Layer() = default;

  /// The output width.
  [[nodiscard]] virtual size_t outputs() const = 0;
  /// Returns the number of floats that `Pass::scratch` must hold for a batch of `row_count` rows.
  [[nodiscard]] virtual size_t GetScratchSize(size_t /*row_count*/) const { return 0; }
  /// The number of multiply-adds in the matrix products of one row's forward pass.
  [[nodiscard]] virtual size_t multiply_add_count() const { return 0; }

  /// Throws an InputError if `weights`, which were loaded from a file, are unsafe to execute.
  virtual void ValidateWeights(std::span<const float> /*weights*/) const {}

  /// Overwrites `out`, of shape [rows, outputs()].
  virtual void Forward(const Pass& pass, MatrixView out) const = 0;
  /// Overwrites `in_gradients`. An entry is empty if that input depends on no trainable parameter.
  /// May modify `out_gradient`.
  virtual void Backward(const Pass& pass, MatrixView out_gradient,
                        std::span<const MatrixView> in_gradients) const = 0;
};

/// The arguments of a layer's constructor.
struct LayerContext {
  const Scalars& settings;
  std::span<const size_t> input_widths;
  const FeatureLayout& layout;
  Parameters& parameters;
};

/// A named factory that constructs a layer from its settings. A stored model holds only the name
/// and the settings, so the caller that loads it must supply every kind that is not built in.
struct LayerKind {
  std::string name;
  std::function<std::unique_ptr<Layer>(const LayerContext&)> make;
};

}  // namespace adagrow
