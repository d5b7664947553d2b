// Replays one ensemble over subnetworks with recorded outputs, which are passed in as features.
#include "ensemble/mixture_layers.h"
#include "tests/conformance/adanet_cases.h"

namespace adagrow::conformance {
namespace {

class SliceLayer final : public Layer {
 public:
  explicit SliceLayer(const Scalars& settings)
      : column_offset_(CountAt(settings, "first")), column_count_(CountAt(settings, "count")) {}
  [[nodiscard]] size_t outputs() const override { return column_count_; }
  void Forward(const Pass& pass, MatrixView out) const override {
    CopyRows(pass.features.numeric.SliceColumns(column_offset_, column_count_), out);
  }
  void Backward(const Pass& /*pass*/, MatrixView /*out_gradient*/,
                std::span<const MatrixView> /*in_gradients*/) const override {}

 private:
  size_t column_offset_;
  size_t column_count_;
};

class RecordedOutputsBuilder final : public Builder {
 public:
  /// Appends the outputs in `recorded` to `columns`.
  RecordedOutputsBuilder(const Json& recorded, Json& columns)
      : name_(fmt::format("from_{}", columns.size())) {
    const auto add_slice = [&](const Json& rows) {
      const size_t column_offset = columns.empty() ? 0 : ParseMatrix(columns).columns();
      const std::string name = std::to_string(columns.size());
      columns[name] = rows;
      return subnetwork_.network.Add(
          name,
          {"slice", [](auto& context) { return std::make_unique<SliceLayer>(context.settings); }},
          {},
          {{"first", ToIntegerScalar(column_offset)},
           {"count", ToIntegerScalar(rows.front().size())}});
    };
    const auto add_slices = [&](const Json& value) -> PerHead {
      if (!value.is_object()) return add_slice(value);
      std::map<std::string, Value> values;
      for (const auto& [head, rows] : value.items()) values[head] = add_slice(rows);
      return values;
    };
    subnetwork_.logits = add_slices(recorded.at("logits"));
    subnetwork_.last_layer = add_slices(recorded.at("last_layer"));
    subnetwork_.complexity = recorded.at("complexity").get<double>();
  }

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] Subnetwork BuildSubnetwork(const BuildContext& /*context*/) const override {
    return subnetwork_;
  }
  [[nodiscard]] TrainOpSpec BuildSubnetworkTrainOp(const BuildContext& /*context*/) const override {
    return {};
  }

 private:
  std::string name_;
  Subnetwork subnetwork_;
};

/// `ComplexityRegularizedEnsembler` with the recorded initial weights and bias.
class InitializedEnsembler final : public Ensembler {
 public:
  InitializedEnsembler(const Json& test_case, double penalty_factor)
      : test_case_(test_case), inner_(ParseMixtureOptions(test_case, penalty_factor)) {}

  [[nodiscard]] std::string name() const override { return inner_.name(); }

  [[nodiscard]] Mixture BuildEnsemble(const MixtureContext& context) const override {
    Mixture mixture = inner_.BuildEnsemble(context);
    const auto set_initial_weights = [&](const std::vector<const Parameter*>& parameters,
                                         const Json& recorded) {
      const std::vector<float> values = FlattenNumbers(recorded);
      for (size_t offset = 0; const Parameter* parameter : parameters) {
        const Slot& slot = parameter->slot;
        mixture.initial_weights[parameter->name] =
            ToMatrix({&values.at(offset), slot.rows, slot.columns});
        offset += slot.rows * slot.columns;
      }
    };
    for (size_t j = 0; const Json& weight : test_case_.at("initial_weights"))
      set_initial_weights(GetWeightParameters(mixture.network, j++), weight);
    if (!test_case_.at("initial_bias").is_null())
      set_initial_weights({mixture.network.parameters().Find(kMixtureBias)},
                          test_case_.at("initial_bias"));
    return mixture;
  }

 private:
  const Json& test_case_;
  ComplexityRegularizedEnsembler inner_;
};

struct MixtureFixture {
  MixtureFixture(const Json& test_case, std::shared_ptr<const Ensembler> ensembler) {
    Json columns = Json::object();
    Builders builders;
    for (const Json& recorded : test_case.at("subnetworks"))
      builders.push_back(std::make_shared<RecordedOutputsBuilder>(recorded, columns));
    const auto examples = MakeExamples(ParseMatrix(columns), test_case.at("labels"));
    if (test_case.contains("example_weights"))
      examples->labels.weights = ParseMatrix(test_case.at("example_weights"));
    problem = {.layout = {.numeric_feature_count = examples->features.numeric.columns()},
               .head = ParseAdanetHead(test_case.at("head")),
               .training = examples};
    search.parts = {.subnetwork_generator = std::make_shared<SimpleGenerator>(builders),
                    .ensemble_strategies = {std::make_shared<AllStrategy>()},
                    .ensemblers = {std::move(ensembler)}};
  }

  Problem problem;
  Search search;
};

void CheckMixture(Iteration& iteration, const Problem& problem, double penalty_factor,
                  const Json& expected, CaseChecker& checker) {
  const Ensemble& ensemble = iteration.candidates().at(0);
  CheckWeights(ensemble, expected, checker);
  CheckLossAndLogits(ensemble, problem, expected, "head_loss", checker);
  checker.ExpectNear("regularizer", ensemble.penalty / penalty_factor, expected.at("regularizer"));
  const double adanet_loss =
      iteration.Ask(Mode::kEvaluate, *problem.training).metrics.at("adanet_loss");
  checker.ExpectNear("adanet_loss",
                     adanet_loss - ensemble.penalty + (ensemble.penalty / penalty_factor),
                     expected.at("adanet_loss"));
}

}  // namespace

void ReplayMixture(const Json& test_case, CaseChecker& checker) {
  for (const auto& [penalty_factor, key] :
       {std::pair(1, "penalty_once"), std::pair(2, "penalty_twice")}) {
    const auto [problem, search] = MixtureFixture(
        test_case, std::make_shared<InitializedEnsembler>(test_case, penalty_factor));
    Iteration iteration(search, problem);
    CheckMixture(iteration, problem, penalty_factor, test_case.at("initial"), checker);
    for (size_t step = 0; step < test_case.at("steps"); ++step) iteration.Step();
    CheckMixture(iteration, problem, penalty_factor, test_case.at(key), checker);
    Json losses = Json::array();
    for (const SubnetworkReport& report : iteration.report().subnetworks)
      losses.push_back(report.loss);
    checker.ExpectNear("subnetwork_losses", losses,
                       test_case.at("initial").at("subnetwork_losses"));
  }
}

void ReplayMean(const Json& test_case, CaseChecker& checker) {
  const auto [problem, search] = MixtureFixture(test_case, std::make_shared<MeanEnsembler>(true));
  const Json& expected = test_case.at("expected");
  Iteration iteration(search, problem);
  iteration.Step();
  CheckLossAndLogits(iteration.best_ensemble(), problem, expected, "head_loss", checker);
  checker.ExpectNear("adanet_loss", iteration.best_ensemble().adanet_loss,
                     expected.at("adanet_loss"));
  const EstimatorSpec spec = iteration.Ask(Mode::kPredict, *problem.training);
  for (const auto& [key, rows] : expected.at("extra_predictions").items()) {
    checker.ExpectNear(key, std::get<Array2D<double>>(spec.predictions.at(key)).AsSpan(),
                       FlattenNumbers(rows));
    checker.ExpectTrue(spec.export_outputs.at(key).outputs.at(key) == spec.predictions.at(key),
                       key + " is not exported");
  }
}

}  // namespace adagrow::conformance
