// A Builder describes one subnetwork and its training. examples/custom_builder.cc has one.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "adagrow/member.h"
#include "adagrow/report.h"
#include "adagrow/train_op.h"

namespace adagrow {

struct Ensemble;

/// One value or, for a multi-head, a map from head name to value. A single logits value is split by
/// columns in head order, and a single last layer is shared by all heads.
using PerHead = std::variant<std::monostate, Value, std::map<std::string, Value>>;

struct Subnetwork {
  Network network;
  PerHead logits;
  PerHead last_layer;
  /// A constant, or a function of each batch's last layer (the first head's).
  std::variant<std::monostate, double, std::function<double(ConstMatrixView)>> complexity;
  Scalars shared;   ///< For the builders of later iterations.
  Scalars hparams;  ///< For reports and `inspect`.
  Weights initial_weights;
  /// Replaces `initial_weights` with the complete weight array of an identical network.
  std::optional<WeightArray> starting_weights;
  /// Scalars for TensorBoard, from a batch's logits and last layer.
  std::function<Metrics(ConstMatrixView logits, ConstMatrixView last_layer)> summaries;
  std::string family;  ///< Becomes Member::family. The automatic search sets it.
};

struct BuildContext {
  const Problem& problem;
  size_t iteration_number = 0;
  const Ensemble* previous_ensemble = nullptr;  ///< Null in the first iteration.

  [[nodiscard]] size_t logits_dimension() const { return problem.head.dimension(); }
};

/// A trained subnetwork and the rows that the ReportMaterializer reads.
struct ReportContext {
  const Member& subnetwork;
  FeatureView features;
  Targets targets;
  /// Computes "logits", "last_layer" or a layer's output for `features`.
  std::function<ConstMatrixView(const std::string& value_name)> output;
};

class Builder {
 public:
  virtual ~Builder() = default;

  /// Unique within an iteration.
  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual Subnetwork BuildSubnetwork(const BuildContext& context) const = 0;
  [[nodiscard]] virtual TrainOpSpec BuildSubnetworkTrainOp(const BuildContext& context) const = 0;

  [[nodiscard]] virtual Report BuildSubnetworkReport(const ReportContext& /*context*/) const {
    return {};
  }
  /// If a spec is returned, its optimizer (even if unset) replaces the ensembler's optimizer in the
  /// candidates whose first new subnetwork comes from this builder.
  [[nodiscard]] virtual std::optional<TrainOpSpec> BuildMixtureWeightsTrainOp() const { return {}; }
  /// Returns the indices of the previous members that may be kept in the candidates whose only new
  /// subnetwork comes from this builder. nullopt allows all of them.
  [[nodiscard]] virtual std::optional<std::vector<size_t>> PrunePreviousEnsemble(
      const Ensemble& /*previous*/) const {
    return {};
  }
};

using Builders = std::vector<std::shared_ptr<const Builder>>;

}  // namespace adagrow
