// An Ensembler defines how the members of a proposal are combined, and how the mixture is trained.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "adagrow/ensemble.h"
#include "adagrow/optimizer.h"
#include "adagrow/problem.h"

namespace adagrow {

struct MixtureContext {
  const Problem& problem;
  /// The kept members, oldest first, followed by the new ones. Without folds, the new members are
  /// not trained yet.
  const Members& members;
  const Ensemble* previous_ensemble = nullptr;
};

/// Returns the term that is added to the head's loss, given each member's complexity. Unless
/// `gradient` is empty, adds the term's derivative with respect to `weights` to `gradient`.
using Penalty = std::function<double(std::span<const double> complexities,
                                     std::span<const float> weights, std::span<float> gradient)>;

/// A network that reads the members through Member::LinkInto. It may read the features too.
struct Mixture {
  Network network;
  Value logits;
  std::map<std::string, Value> predictions;  ///< In addition to the head's predictions.
  Weights initial_weights;
  std::optional<OptimizerSpec> optimizer;  ///< If unset, the weights keep their initial values.
  bool needs_training = false;             ///< If true, an unset `optimizer` is an error.
  Penalty penalty;                         ///< May be empty.
  std::optional<Members> members;  ///< Set if only a subset of the proposed members is used.
};

class Ensembler {
 public:
  virtual ~Ensembler() = default;
  [[nodiscard]] virtual std::string name() const = 0;
  /// May be called from several threads at once.
  [[nodiscard]] virtual Mixture BuildEnsemble(const MixtureContext& context) const = 0;
};

struct ComplexityRegularizedOptions {
  std::optional<OptimizerSpec> optimizer;
  MixtureWeightType mixture_weight_type = MixtureWeightType::kScalar;
  /// The initial value of every weight entry. Defaults to 1 / member count, or 0 for kMatrix.
  std::optional<double> mixture_weight_initializer;
  bool warm_start_mixture_weights = false;
  double adanet_lambda = 0;
  double adanet_beta = 0;
  bool use_bias = false;
  std::string name = "complexity_regularized";
};

/// logits = bias + Σ w_j · member_j, with the penalty Σ (λ · complexity_j + β) · ‖w_j‖₁.
class ComplexityRegularizedEnsembler final : public Ensembler {
 public:
  /// Throws an InputError if λ or β is negative.
  explicit ComplexityRegularizedEnsembler(ComplexityRegularizedOptions options = {});

  [[nodiscard]] std::string name() const override { return options_.name; }
  [[nodiscard]] Mixture BuildEnsemble(const MixtureContext& context) const override;

 private:
  ComplexityRegularizedOptions options_;
};

/// The mean of all members' logits and, with `add_mean_last_layer_predictions`, of their last
/// layers.
class MeanEnsembler final : public Ensembler {
 public:
  explicit MeanEnsembler(bool add_mean_last_layer_predictions = false, std::string name = "mean")
      : add_mean_last_layer_predictions_(add_mean_last_layer_predictions), name_(std::move(name)) {}

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] Mixture BuildEnsemble(const MixtureContext& context) const override;

 private:
  bool add_mean_last_layer_predictions_;
  std::string name_;
};

/// Requires k-fold bagging. Minimizes AdaNet's objective on the out-of-fold logits h by Newton's
/// method, over weights w >= 0:
///
///   mean loss(prior + Σ w_j (h_j - prior)) + Σ (λ · complexity_j + β) · w_j
///
/// Centering on the prior makes small weights shrink predictions toward the base rate. An intercept
/// then calibrates the mean prediction. Members whose weight is zero are removed from the ensemble.
class ExactEnsembler final : public Ensembler {
 public:
  ExactEnsembler(double adanet_lambda, double adanet_beta, std::string name = "exact");

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] Mixture BuildEnsemble(const MixtureContext& context) const override;

 private:
  double lambda_;
  double beta_;
  std::string name_;
};

}  // namespace adagrow
