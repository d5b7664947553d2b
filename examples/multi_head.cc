// One ensemble with a regression and a classification head.  Usage: example_multi_head MODEL_DIR
#include <adagrow/adagrow.h>

#include <cmath>
#include <iostream>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

namespace {

/// A shared trunk, and one tower per head.
class TowersBuilder final : public adagrow::Builder {
 public:
  [[nodiscard]] std::string name() const override { return "towers"; }

  [[nodiscard]] adagrow::Subnetwork BuildSubnetwork(
      const adagrow::BuildContext& context) const override {
    const adagrow::DenseOptions relu{.activation = adagrow::Activation::kRelu};
    adagrow::Network network(context.problem.layout);
    adagrow::Value inputs = network.Inputs();
    if (const adagrow::Ensemble* previous = context.previous_ensemble) {
      inputs = network.Concat("with_logits", {inputs, previous->mixture->LinkInto(network)});
    }
    const adagrow::Value trunk = network.Dense("trunk", inputs, 16, relu);
    std::map<std::string, adagrow::Value> towers;
    std::map<std::string, adagrow::Value> logits;
    for (const adagrow::HeadPart& head : context.problem.head.parts()) {
      towers[head.name] = network.Dense("tower_" + head.name, trunk, 8, relu);
      logits[head.name] = network.Dense("logits_" + head.name, towers[head.name], head.dimension);
    }
    return {.network = network, .logits = logits, .last_layer = towers, .complexity = 1.0};
  }

  [[nodiscard]] adagrow::TrainOpSpec BuildSubnetworkTrainOp(
      const adagrow::BuildContext& /*context*/) const override {
    return {.optimizer = adagrow::OptimizerSpec{.learning_rate = 0.01F}};
  }
};

adagrow::Table MakeFlats(unsigned seed) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<double> uniform(0, 1);
  std::vector<double> area;
  std::vector<double> distance;
  std::vector<double> rent;
  adagrow::Column demand("demand");
  for (int i = 0; i < 2000; ++i) {
    area.push_back(30 + (90 * uniform(random)));
    distance.push_back(10 * uniform(random));
    rent.push_back(area.back() * (15 + (5 * std::cos(distance.back()))));
    const char* const lower_demand = rent.back() < 1400 ? "fair" : "low";
    demand.Append(rent.back() < 800 ? "high" : lower_demand);
  }
  return adagrow::Table({{"area", area}, {"distance", distance}, {"rent", rent}, demand});
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: example_multi_head MODEL_DIR\n";
    return 2;
  }
  const adagrow::Estimator estimator(
      argv[1],
      {.head = {{.label = {"rent"}, .head_weight = 2}, {.label = {"demand"}}},
       .adanet = {.max_iteration_steps = 300},
       // Each head has separate mixture weights and a separate bias.
       .ensembler = {{.optimizer = adagrow::OptimizerKind::kAdam, .use_bias = true}},
       .max_iterations = 4},
      {.search = {.subnetwork_generator = std::make_shared<adagrow::SimpleGenerator>(
                      adagrow::Builders{std::make_shared<TowersBuilder>()})}});
  const adagrow::ModelReport report = estimator.Train(MakeFlats(1)).model.Report();

  for (const auto& member : report.members) std::cout << member.name << '\n';
  const adagrow::Metrics metrics = estimator.Evaluate(MakeFlats(2));
  for (const char* name : {"r2/rent", "accuracy/demand"}) {
    std::cout << name << ' ' << metrics.at(name) << '\n';
  }
}
