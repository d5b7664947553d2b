// AutoEnsembleGenerator, which turns a pool of estimators into candidate builders.
#include "adagrow/search_spaces.h"
#include "search/stepwise/batch_loader.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

using SubestimatorList = AutoEnsembleGenerator::List;

class PoolBuilder final : public Builder {
 public:
  PoolBuilder(AutoEnsembleSubestimator entry, size_t index) : entry_(std::move(entry)) {
    if (!entry_.estimator) ThrowInputError("candidate_pool entry {} has no estimator", index);
    if (entry_.name.empty()) entry_.name = entry_.estimator->name() + std::to_string(index);
    if (entry_.prediction_only && entry_.train_input) {
      ThrowInputError(
          "candidate_pool entry {} is prediction_only, so its train_input must be unset",
          Quote(name()));
    }
  }

  [[nodiscard]] std::string name() const override { return entry_.name; }

  [[nodiscard]] Subnetwork BuildSubnetwork(const BuildContext& context) const override {
    Subnetwork subnetwork = entry_.estimator->BuildSubnetwork(context);
    subnetwork.complexity = 0.0;
    if (!entry_.use_last_layer) subnetwork.last_layer = subnetwork.logits;
    if (entry_.prediction_only) subnetwork.shared[kPredictionOnlyKey] = true;
    return subnetwork;
  }

  [[nodiscard]] TrainOpSpec BuildSubnetworkTrainOp(const BuildContext& context) const override {
    if (entry_.prediction_only) return {};
    TrainOpSpec spec = entry_.estimator->BuildSubnetworkTrainOp(context);
    if (entry_.train_input) spec.private_input = entry_.train_input;
    return spec;
  }

  [[nodiscard]] Report BuildSubnetworkReport(const ReportContext& context) const override {
    return entry_.estimator->BuildSubnetworkReport(context);
  }

 private:
  AutoEnsembleSubestimator entry_;
};

SubestimatorList ConvertPoolToList(const AutoEnsembleGenerator::Pool& pool) {
  SubestimatorList list;
  for (const auto& [name, entry] : pool) list.emplace_back(entry).name = name;
  return list;
}

}  // namespace

AutoEnsembleGenerator::AutoEnsembleGenerator(const Pool& candidate_pool)
    : AutoEnsembleGenerator(ConvertPoolToList(candidate_pool)) {}

AutoEnsembleGenerator::AutoEnsembleGenerator(List candidate_pool)
    : pool_([list = std::move(candidate_pool)](size_t /*iteration_number*/) { return list; }) {}

AutoEnsembleGenerator::AutoEnsembleGenerator(std::function<Pool(size_t)> candidate_pool)
    : pool_([pool = std::move(candidate_pool)](size_t iteration_number) {
        return ConvertPoolToList(pool(iteration_number));
      }) {}

Builders AutoEnsembleGenerator::GenerateCandidates(const GeneratorContext& context) const {
  Builders builders;
  for (AutoEnsembleSubestimator& entry : pool_(context.iteration_number)) {
    builders.push_back(std::make_shared<PoolBuilder>(std::move(entry), builders.size()));
  }
  return builders;
}

}  // namespace adagrow
