#include "tests/conformance/adanet_cases.h"

#include "ensemble/output_cache.h"

namespace adagrow::conformance {
namespace {

HeadSpec ParseAdanetHeadSpec(const Json& head) {
  std::string type = head.at("type");
  std::erase(type, '_');
  return {
      .task = ParseEnum<Task>(type), .name = head.value("name", ""), .dimension = head.at("dim")};
}

}  // namespace

Head ParseAdanetHead(const Json& head) {
  if (head.at("type") != "multi_head") return Head(ParseAdanetHeadSpec(head));
  std::vector<HeadSpec> specs;
  for (const Json& part : head.at("heads")) {
    const double weight = head.at("head_weights").at(specs.size());
    specs.emplace_back(ParseAdanetHeadSpec(part)).head_weight = weight;
  }
  return Head(specs);
}

std::vector<float> FlattenNumbers(const Json& numbers) {
  if (!numbers.is_structured()) return {numbers.get<float>()};
  std::vector<float> flat;
  for (const Json& part : numbers)
    std::ranges::copy(FlattenNumbers(part), std::back_inserter(flat));
  return flat;
}

Matrix ParseMatrix(const Json& rows) {
  const Json blocks = rows.is_object() ? rows : Json::array({rows});
  const size_t row_count = blocks.front().size();
  std::vector<float> flat;
  for (size_t r = 0; r < row_count; ++r) {
    for (const Json& block : blocks)
      std::ranges::copy(FlattenNumbers(block.at(r)), std::back_inserter(flat));
  }
  return ToMatrix({flat.data(), row_count, flat.size() / row_count});
}

std::shared_ptr<Examples> MakeExamples(Matrix numbers, const Json& labels) {
  const Matrix values = ParseMatrix(labels);
  auto examples = std::make_shared<Examples>(FeatureLayout{}, values.rows(), values.columns());
  examples->features.numeric = std::move(numbers);
  examples->labels.values = values;
  return examples;
}

std::vector<std::shared_ptr<const Strategy>> ParseStrategies(const Json& names) {
  const std::map<std::string, std::shared_ptr<const Strategy>> strategy_by_name = {
      {"solo", std::make_shared<SoloStrategy>()},
      {"grow", std::make_shared<GrowStrategy>()},
      {"all", std::make_shared<AllStrategy>()}};
  std::vector<std::shared_ptr<const Strategy>> strategies;
  for (const Json& name : names) strategies.push_back(strategy_by_name.at(name));
  return strategies;
}

ComplexityRegularizedOptions ParseMixtureOptions(const Json& test_case, double penalty_factor) {
  return {.optimizer = MakeSgdOptimizer(test_case),
          .mixture_weight_type = ParseRecordedEnum<MixtureWeightType>(test_case.at("weight_type")),
          .warm_start_mixture_weights = test_case.value("warm_start", false),
          .adanet_lambda = penalty_factor * test_case.at("lambda").get<double>(),
          .adanet_beta = penalty_factor * test_case.at("beta").get<double>(),
          .use_bias = test_case.at("use_bias")};
}

void CheckWeights(const Ensemble& ensemble, const Json& expected, CaseChecker& checker) {
  if (!expected.contains("weights")) return;
  Json actual_weights = Json::array();
  Json expected_weights = Json::array();
  for (size_t j = 0; j < ensemble.members.size(); ++j)
    actual_weights.push_back(ensemble.WeightOf(j));
  for (const Json& weight : expected.at("weights"))
    expected_weights.push_back(FlattenNumbers(weight));
  checker.ExpectNear(ensemble.name + " weights", actual_weights, expected_weights);
  checker.ExpectNear(ensemble.name + " bias", ensemble.bias(), FlattenNumbers(expected.at("bias")));
}

void CheckLossAndLogits(const Ensemble& ensemble, const Problem& problem, const Json& expected,
                        const char* loss_key, CaseChecker& checker) {
  OutputCache outputs(problem.training->features.AsView(), 1);
  const ConstMatrixView logits = outputs.GetOrCompute(MemberOutput(ensemble.mixture));
  checker.ExpectNear(loss_key, problem.head.ComputeLoss(logits, problem.training->labels.AsView()),
                     expected.at(loss_key));
  if (expected.contains("logits"))
    checker.ExpectNear("logits", logits.AsSpan(), ParseMatrix(expected.at("logits")).AsSpan());
}

}  // namespace adagrow::conformance
