// Builders, generators and strategies that delegate to Python callbacks. The callbacks receive
// copies of their arguments, so Python may keep them after the call.
#pragma once

#include "adagrow/generator.h"
#include "adagrow/strategy.h"

namespace adagrow::python {

/// An owning copy of the fields of `BuildContext` that Python reads.
struct BuildContextCopy {
  explicit BuildContextCopy(const BuildContext& context)
      : layout(context.problem.layout),
        logits_dimension(context.logits_dimension()),
        iteration_number(context.iteration_number) {
    for (const HeadPart& part : context.problem.head.parts())
      heads.emplace_back(part.name, part.dimension);
    if (context.previous_ensemble != nullptr) previous_ensemble = *context.previous_ensemble;
  }

  FeatureLayout layout;
  size_t logits_dimension;
  size_t iteration_number;
  std::vector<std::pair<std::string, size_t>> heads;  ///< Name and logits dimension of each head.
  std::optional<Ensemble> previous_ensemble;
};

struct BuilderCallbacks {
  std::string name;
  std::function<Subnetwork(BuildContextCopy)> build;
  std::function<TrainOpSpec(BuildContextCopy)> make_train_op;
  std::function<Report()> make_report;
  std::function<std::optional<TrainOpSpec>()> make_mixture_train_op;
  std::function<std::optional<std::vector<size_t>>(Ensemble)> prune;
};

class CallbackBuilder final : public Builder {
 public:
  explicit CallbackBuilder(BuilderCallbacks functions) : callbacks_(std::move(functions)) {}

  [[nodiscard]] std::string name() const override { return callbacks_.name; }
  [[nodiscard]] Subnetwork BuildSubnetwork(const BuildContext& context) const override {
    return callbacks_.build(BuildContextCopy(context));
  }
  [[nodiscard]] TrainOpSpec BuildSubnetworkTrainOp(const BuildContext& context) const override {
    return callbacks_.make_train_op(BuildContextCopy(context));
  }
  [[nodiscard]] Report BuildSubnetworkReport(const ReportContext& /*context*/) const override {
    return callbacks_.make_report();
  }
  [[nodiscard]] std::optional<TrainOpSpec> BuildMixtureWeightsTrainOp() const override {
    return callbacks_.make_mixture_train_op();
  }
  [[nodiscard]] std::optional<std::vector<size_t>> PrunePreviousEnsemble(
      const Ensemble& previous) const override {
    return callbacks_.prune(previous);
  }

 private:
  BuilderCallbacks callbacks_;
};

class CallbackGenerator final : public Generator {
 public:
  using Reports = std::vector<MaterializedReport>;
  using GenerateFn = std::function<Builders(BuildContextCopy, Reports previous_ensemble_reports,
                                            Reports all_reports)>;

  explicit CallbackGenerator(GenerateFn generate) : generate_(std::move(generate)) {}

  [[nodiscard]] Builders GenerateCandidates(const GeneratorContext& context) const override {
    return generate_(BuildContextCopy(context), context.previous_ensemble_reports,
                     context.all_reports);
  }

 private:
  GenerateFn generate_;
};

class CallbackStrategy final : public Strategy {
 public:
  using ProposeFn = std::function<std::vector<Proposal>(std::vector<std::string>, Ensemble)>;

  explicit CallbackStrategy(ProposeFn propose) : propose_(std::move(propose)) {}

  [[nodiscard]] std::vector<Proposal> Propose(std::span<const std::string> builder_names,
                                              const Ensemble& previous) const override {
    return propose_({builder_names.begin(), builder_names.end()}, previous);
  }

 private:
  ProposeFn propose_;
};

}  // namespace adagrow::python
