// Evaluates an iteration's candidates and subnetworks on a chosen input, without dropout.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "adagrow/ensemble.h"
#include "adagrow/subnetwork.h"

namespace adagrow {

/// Computes additional metrics, which override the head's metrics of the same name.
using MetricFn = std::function<Metrics(const FeatureView& features, Targets labels,
                                       const NamedTensors& predictions)>;

/// Scores every candidate on the same rows, in place of the moving average of the training loss.
class Evaluator {
 public:
  /// Reads the first `max_batches` batches, or all rows if unset. `metric` is `adanet_loss`, a
  /// metric of the head, or a metric of `metric_fn`.
  explicit Evaluator(Input evaluation_input = InputRows::kTraining,
                     std::string metric = "adanet_loss",
                     Objective metric_objective = Objective::kMinimize,
                     std::optional<size_t> max_batches = {})
      : input(std::move(evaluation_input)),
        metric_name(std::move(metric)),
        objective(metric_objective),
        steps(max_batches) {}
  virtual ~Evaluator() = default;

  /// Throws an InputError that lists the metrics if there is none named `metric_name`.
  [[nodiscard]] virtual double Score(const Ensemble& candidate, const Metrics& metrics) const;

  Input input;
  std::string metric_name;
  Objective objective;
  std::optional<size_t> steps;
};

/// Collects the builders' reports after each selection, for the generator.
class ReportMaterializer {
 public:
  explicit ReportMaterializer(Input evaluation_input = InputRows::kTraining,
                              std::optional<size_t> max_batches = {})
      : input(std::move(evaluation_input)), steps(max_batches) {}
  virtual ~ReportMaterializer() = default;

  /// Returns the report of `builder` with `metrics` merged in; `metrics` overrides equal names.
  [[nodiscard]] virtual Report Materialize(const Builder& builder, const ReportContext& context,
                                           const Metrics& metrics) const;

  Input input;
  std::optional<size_t> steps;
};

}  // namespace adagrow
