// The built-in search spaces (simple_dnn, the AdaNet paper's and AutoEnsemble), and DnnBuilder.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "adagrow/generator.h"

namespace adagrow {

/// The hyperparameters that all networks of a search space share.
struct DnnStyle {
  InputOptions inputs;
  Activation activation = Activation::kRelu;
  float dropout = 0;
  /// The complexity of a network: √depth, or the standard deviation of its last layer.
  ComplexityMeasure complexity = ComplexityMeasure::kDepth;
  /// If true, the logits start at the best constant prediction, and weights and biases are
  /// initialized for short training. Otherwise kernels use Glorot initialization, and biases are 0.
  bool quick_start = false;
  TrainOpSpec train_op = {.optimizer =
                              OptimizerSpec{.kind = OptimizerKind::kAdam, .learning_rate = 0.003F}};
  std::string name;  ///< Reported as the hyperparameter `style`, unless empty.
};

struct DnnSpec {
  std::vector<size_t> hidden_units;  ///< The width of each layer; empty for a linear model.
  DnnStyle style;
  /// Whether hidden layer i also reads hidden layer i - 1 of every previous ensemble member.
  bool reads_earlier_layers = false;
  std::optional<TrainOpSpec> mixture_weights_train_op;
  /// If set, this member's logits are added to the network's, so the network learns the residual.
  std::shared_ptr<const Member> offset;
};

/// Builds a multilayer perceptron: inputs, dense layers `hidden_0`, `hidden_1` and so on, then
/// `logits`. Stores the depth in `Subnetwork::shared` as `num_layers`.
class DnnBuilder final : public Builder {
 public:
  DnnBuilder(std::string name, DnnSpec spec) : name_(std::move(name)), spec_(std::move(spec)) {}

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] Subnetwork BuildSubnetwork(const BuildContext& context) const override;
  [[nodiscard]] TrainOpSpec BuildSubnetworkTrainOp(const BuildContext& /*context*/) const override {
    return spec_.style.train_op;
  }
  [[nodiscard]] std::optional<TrainOpSpec> BuildMixtureWeightsTrainOp() const override {
    return spec_.mixture_weights_train_op;
  }

 private:
  std::string name_;
  DnnSpec spec_;
};

struct SimpleDnnOptions {
  size_t layer_size = 32;
  size_t initial_num_layers = 0;
  /// If true, mixture weights are trained with `style.train_op`. Otherwise they keep their initial
  /// values, even if the ensembler has an optimizer.
  bool learn_mixture_weights = false;
  DnnStyle style;
};

/// Generates two networks per iteration: one as deep as the previous ensemble's last member, and
/// one a layer deeper. Their names are `{depth}_layer_dnn`, or `linear` for a depth of 0.
class SimpleDnnGenerator final : public Generator {
 public:
  explicit SimpleDnnGenerator(SimpleDnnOptions options = {});
  [[nodiscard]] Builders GenerateCandidates(const GeneratorContext& context) const override;

 private:
  SimpleDnnOptions options_;
};

/// The search space of Cortes et al. (2017). Like SimpleDnnGenerator, but each new network reads
/// the hidden layers of the earlier members and learns the ensemble's residual. Use an ensembler
/// that warm-starts the mixture weights and initializes new ones to 1.
class PaperGenerator final : public Generator {
 public:
  explicit PaperGenerator(SimpleDnnOptions options = {.initial_num_layers = 1,
                                                      .learn_mixture_weights = true});
  [[nodiscard]] Builders GenerateCandidates(const GeneratorContext& context) const override;

 private:
  SimpleDnnOptions options_;
};

struct AutoEnsembleSubestimator {
  std::shared_ptr<const Builder> estimator;
  std::optional<PrivateInput> train_input;
  bool prediction_only = false;  ///< If true, weights are never updated and dropout is off.
  bool use_last_layer = false;   ///< Matrix mixture weights read the last layer, not the logits.
  std::string name;              ///< Used in a List; defaults to the builder's name plus its index.
};

/// Generates every pool entry in each iteration, trained from scratch and with a complexity of 0.
class AutoEnsembleGenerator final : public Generator {
 public:
  using Pool = std::map<std::string, AutoEnsembleSubestimator>;
  using List = std::vector<AutoEnsembleSubestimator>;

  /// Candidates are named by their keys, and generated in key order.
  explicit AutoEnsembleGenerator(const Pool& candidate_pool);
  explicit AutoEnsembleGenerator(List candidate_pool);
  explicit AutoEnsembleGenerator(std::function<Pool(size_t iteration_number)> candidate_pool);
  explicit AutoEnsembleGenerator(std::function<List(size_t iteration_number)> candidate_pool)
      : pool_(std::move(candidate_pool)) {}

  [[nodiscard]] Builders GenerateCandidates(const GeneratorContext& context) const override;

 private:
  std::function<List(size_t)> pool_;
};

}  // namespace adagrow
