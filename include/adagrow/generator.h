// A Generator supplies each iteration's builders. examples/custom_generator.cc has one.
#pragma once

#include <span>
#include <vector>

#include "adagrow/ensemble.h"
#include "adagrow/subnetwork.h"

namespace adagrow {

struct GeneratorContext : BuildContext {
  /// Reports of the previous ensemble's members. Both lists are empty without a ReportMaterializer.
  std::vector<MaterializedReport> previous_ensemble_reports;
  std::vector<MaterializedReport> all_reports;
  std::span<const IterationReport> history;
};

class Generator {
 public:
  virtual ~Generator() = default;

  /// Returns at least one builder. The result must depend only on `context`, so that a resumed run
  /// equals an uninterrupted one.
  [[nodiscard]] virtual Builders GenerateCandidates(const GeneratorContext& context) const = 0;
  /// Called before each iteration. A non-empty result ends the search and is the stop reason.
  [[nodiscard]] virtual std::string GetStopReason(const GeneratorContext& /*context*/) const {
    return "";
  }
};

/// Returns the same builders in every iteration.
class SimpleGenerator final : public Generator {
 public:
  explicit SimpleGenerator(Builders builders) : builders_(std::move(builders)) {}

  [[nodiscard]] Builders GenerateCandidates(const GeneratorContext& /*context*/) const override {
    return builders_;
  }

 private:
  Builders builders_;
};

}  // namespace adagrow
