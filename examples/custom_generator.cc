// A generator that reads the reports of earlier iterations.
// Usage: example_custom_generator MODEL_DIR
#include <adagrow/adagrow.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <memory>
#include <random>
#include <vector>

namespace {

/// Proposes the width with the lowest validation loss so far, and twice that width.
class WideningGenerator final : public adagrow::Generator {
 public:
  [[nodiscard]] adagrow::Builders GenerateCandidates(
      const adagrow::GeneratorContext& context) const override {
    size_t best_width = 2;
    double best_loss = HUGE_VAL;
    for (const adagrow::MaterializedReport& report : context.all_reports) {
      if (report.name == "previous_ensemble" || report.metrics.at("loss") >= best_loss) continue;
      best_loss = report.metrics.at("loss");
      best_width = adagrow::CountAt(report.hparams, "width");
    }
    adagrow::Builders builders;
    for (const size_t width : {best_width, 2 * best_width}) {
      builders.push_back(std::make_shared<adagrow::DnnBuilder>(
          "width_" + std::to_string(width), adagrow::DnnSpec{.hidden_units = {width, width}}));
    }
    return builders;
  }
};

adagrow::Table MakeRings(unsigned seed) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<double> uniform(-1, 1);
  std::vector<double> x;
  std::vector<double> y;
  adagrow::Column ring("ring");
  for (int i = 0; i < 3000; ++i) {
    x.push_back(uniform(random));
    y.push_back(uniform(random));
    ring.Append(std::abs(std::hypot(x.back(), y.back()) - 0.7) < 0.2 ? "on" : "off");
  }
  return adagrow::Table({{"x", x}, {"y", y}, ring});
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: example_custom_generator MODEL_DIR\n";
    return 2;
  }
  const auto validation = adagrow::InputRows::kValidation;
  const adagrow::Estimator estimator(
      argv[1],
      {.label = "ring",
       .holdout = 0.2,
       .adanet = {.max_iteration_steps = 500},
       .ensembler = {{.optimizer = adagrow::OptimizerKind::kAdam, .learning_rate = 0.01}},
       .max_iterations = 4},
      {.search = {
           .subnetwork_generator = std::make_shared<WideningGenerator>(),
           .evaluator = std::make_shared<adagrow::Evaluator>(validation),
           .report_materializer = std::make_shared<adagrow::ReportMaterializer>(validation)}});
  const adagrow::ModelReport report = estimator.Train(MakeRings(1)).model.Report();

  for (const auto& member : report.members) std::cout << member.name << '\n';
  std::cout << "accuracy " << estimator.Evaluate(MakeRings(2)).at("accuracy") << '\n';
}
