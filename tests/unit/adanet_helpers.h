// Problems, builders and search configurations for the tests of step-wise AdaNet.
#pragma once

#include "adagrow/iteration.h"
#include "adagrow/search_spaces.h"
#include "tests/unit/helpers.h"

namespace adagrow {

inline constexpr OptimizerSpec kTestAdamSpec{.kind = OptimizerKind::kAdam, .learning_rate = 0.02F};

/// Returns a problem with 3 features. Label c is 1 if feature c % 3 is positive and 0 otherwise,
/// which is valid for every head.
inline Problem MakeSignProblem(const Head& head = Head(HeadSpec{}), size_t row_count = 64) {
  const FeatureLayout layout{.numeric_feature_count = 3};
  Random random(1);
  auto examples = std::make_shared<Examples>(layout, row_count, head.label_width());
  examples->features.numeric = MakeRandomMatrix(row_count, 3, random);
  for (size_t r = 0; r < row_count; ++r) {
    for (size_t c = 0; c < head.label_width(); ++c)
      examples->labels.values(r, c) = examples->features.numeric(r, c % 3) > 0 ? 1 : 0;
  }
  return {.layout = layout, .head = head, .training = examples};
}

/// Builds one hidden layer of 4 units. Tests customize it through the public fields.
struct TestBuilder final : Builder {
  [[nodiscard]] std::string name() const override { return builder_name; }

  [[nodiscard]] Subnetwork BuildSubnetwork(const BuildContext& context) const override {
    const DnnSpec spec{.hidden_units = {4},
                       .style = {.activation = Activation::kTanh, .dropout = dropout}};
    Subnetwork subnetwork = DnnBuilder(builder_name, spec).BuildSubnetwork(context);
    if (modify_subnetwork) modify_subnetwork(subnetwork);
    return subnetwork;
  }
  [[nodiscard]] TrainOpSpec BuildSubnetworkTrainOp(const BuildContext& /*context*/) const override {
    return train_op;
  }
  [[nodiscard]] Report BuildSubnetworkReport(const ReportContext& context) const override {
    return report ? report(context) : Report{};
  }
  [[nodiscard]] std::optional<std::vector<size_t>> PrunePreviousEnsemble(
      const Ensemble& /*previous*/) const override {
    return kept_member_indices;
  }

  std::string builder_name;
  float dropout = 0;
  TrainOpSpec train_op = {.optimizer = kTestAdamSpec};
  std::function<void(Subnetwork&)> modify_subnetwork;
  std::function<Report(const ReportContext&)> report;
  std::optional<std::vector<size_t>> kept_member_indices;
};

inline std::shared_ptr<TestBuilder> MakeBuilder(
    std::string name = "net", std::function<void(Subnetwork&)> modify_subnetwork = {}) {
  auto builder = std::make_shared<TestBuilder>();
  builder->builder_name = std::move(name);
  builder->modify_subnetwork = std::move(modify_subnetwork);
  return builder;
}

/// Returns a search whose default batch size covers all rows of MakeSignProblem().
inline Search MakeTestSearch(Builders builders, size_t step_count = 5) {
  return {.parts = {.subnetwork_generator = std::make_shared<SimpleGenerator>(std::move(builders))},
          .max_iteration_steps = step_count,
          .force_grow = true};
}

inline void RunToCompletion(Iteration& iteration) {
  while (iteration.Step()) {
  }
}

/// Runs `iteration_count` iterations and returns the last one, before its call to Finish().
inline Iteration RunIterations(const Search& search, const Problem& problem,
                               size_t iteration_count = 1) {
  Iteration iteration(search, problem);
  RunToCompletion(iteration);
  while (iteration.number() + 1 < iteration_count) {
    iteration = iteration.CreateNext(iteration.Finish());
    RunToCompletion(iteration);
  }
  return iteration;
}

inline std::vector<std::string> GetMemberNames(const Members& members) {
  std::vector<std::string> names;
  for (const auto& member : members) names.push_back(member->name);
  return names;
}

inline Matrix ToFloatMatrix(const Tensor& tensor) {
  const auto& values = std::get<Array2D<double>>(tensor);
  Matrix matrix(values.rows(), values.columns());
  std::ranges::copy(values.AsSpan(), matrix.AsSpan().begin());
  return matrix;
}

}  // namespace adagrow
