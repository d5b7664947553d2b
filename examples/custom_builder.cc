// A subnetwork with a custom layer.  Usage: example_custom_builder MODEL_DIR
#include <adagrow/adagrow.h>

#include <cmath>
#include <iostream>
#include <memory>
#include <random>
#include <vector>

namespace {

using adagrow::MatrixView;
using adagrow::Pass;

/// sin(x + phase), with a learned phase for each column.
class Sine final : public adagrow::Layer {
 public:
  explicit Sine(const adagrow::LayerContext& context)
      : phase_(context.parameters.Add(1, context.input_widths[0],
                                      {.name = "phase", .initializer = {.uniform = 3}})) {}

  [[nodiscard]] size_t outputs() const override { return phase_.columns; }

  void Forward(const Pass& pass, MatrixView out) const override {
    for (size_t r = 0; r < out.rows; ++r) {
      for (size_t c = 0; c < out.columns; ++c) out(r, c) = std::sin(Angle(pass, r, c));
    }
  }

  void Backward(const Pass& pass, MatrixView out_gradient,
                std::span<const MatrixView> in_gradients) const override {
    for (size_t c = 0; c < out_gradient.columns; ++c) {
      float sum = 0;
      for (size_t r = 0; r < out_gradient.rows; ++r) {
        const float gradient = out_gradient(r, c) * std::cos(Angle(pass, r, c));
        if (!in_gradients[0].empty()) in_gradients[0](r, c) = gradient;
        sum += gradient;
      }
      phase_.In(pass.gradient)(0, c) = sum;
    }
  }

 private:
  [[nodiscard]] float Angle(const Pass& pass, size_t row, size_t column) const {
    return pass.inputs[0](row, column) + phase_.In(pass.weights)(0, column);
  }

  adagrow::Slot phase_;
};

adagrow::LayerKind SineKind() {
  return {"example.sine", [](const auto& context) { return std::make_unique<Sine>(context); }};
}

/// A sum of sine waves, fitted to the residual of the previous ensemble.
class WavesBuilder final : public adagrow::Builder {
 public:
  explicit WavesBuilder(size_t wave_count) : waves_(wave_count) {}

  [[nodiscard]] std::string name() const override { return std::to_string(waves_) + "_waves"; }

  [[nodiscard]] adagrow::Subnetwork BuildSubnetwork(
      const adagrow::BuildContext& context) const override {
    adagrow::Network network(context.problem.layout);
    const auto angles = network.Dense("angles", network.Inputs(), waves_, {.gain = 3});
    const auto waves = network.Add("waves", SineKind(), {angles});
    const auto logits = network.Dense("logits", waves, context.logits_dimension());
    return {
        .network = network, .logits = logits, .last_layer = waves, .complexity = std::sqrt(waves_)};
  }

  [[nodiscard]] adagrow::TrainOpSpec BuildSubnetworkTrainOp(
      const adagrow::BuildContext& /*context*/) const override {
    return {.optimizer = adagrow::OptimizerSpec{.learning_rate = 0.03F}, .against_ensemble = true};
  }

 private:
  size_t waves_;
};

adagrow::Table MakeTides(unsigned seed) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<double> uniform(-1, 1);
  std::vector<double> x;
  std::vector<double> y;
  std::vector<double> height;
  for (int i = 0; i < 2000; ++i) {
    const double east = x.emplace_back(uniform(random));
    const double north = y.emplace_back(uniform(random));
    height.push_back(std::sin(5 * east) + (std::cos(4 * north) * std::sin(3 * east)) +
                     std::sin(6 * north));
  }
  return adagrow::Table({{"x", x}, {"y", y}, {"height", height}});
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: example_custom_builder MODEL_DIR\n";
    return 2;
  }
  const auto generator = std::make_shared<adagrow::SimpleGenerator>(
      adagrow::Builders{std::make_shared<WavesBuilder>(2), std::make_shared<WavesBuilder>(4)});
  // Each member fits a residual, so every mixture weight is 1.
  const adagrow::Estimator estimator(
      argv[1],
      {.label = "height",
       .adanet = {.max_iteration_steps = 400, .mixture_weight_initializer = 1},
       .max_iterations = 5},
      {.search = {.subnetwork_generator = generator}, .layers = {SineKind()}});
  estimator.Train(MakeTides(1));

  // A model directory contains no code, so loading needs the custom layer kind too.
  const auto model = adagrow::Model::Load(argv[1], {.layers = {SineKind()}});
  const adagrow::ModelReport report = model.Report();
  for (const auto& member : report.members) std::cout << member.name << '\n';
  std::cout << "r2 " << model.Evaluate(MakeTides(2)).metrics.at("r2") << '\n';
}
