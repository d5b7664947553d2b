// Converts the JSON values of adanet.json to the library's types, and checks ensembles.
#pragma once

#include "adagrow/iteration.h"
#include "tests/conformance/case_checker.h"

namespace adagrow::conformance {

[[nodiscard]] Head ParseAdanetHead(const Json& head);

/// Flattens nested arrays in row-major order. For an object keyed by head, concatenates the heads.
[[nodiscard]] std::vector<float> FlattenNumbers(const Json& numbers);

/// `rows` is an array of rows, or an object of such arrays by head, whose columns are concatenated.
[[nodiscard]] Matrix ParseMatrix(const Json& rows);

[[nodiscard]] std::shared_ptr<Examples> MakeExamples(Matrix numbers, const Json& labels);

[[nodiscard]] std::vector<std::shared_ptr<const Strategy>> ParseStrategies(const Json& names);

/// Multiplies λ and β by `penalty_factor`: a factor of 2 equals adding the penalty twice.
[[nodiscard]] ComplexityRegularizedOptions ParseMixtureOptions(const Json& test_case,
                                                               double penalty_factor);

[[nodiscard]] inline OptimizerSpec MakeSgdOptimizer(const Json& test_case) {
  return {.kind = OptimizerKind::kSgd, .learning_rate = test_case.at("learning_rate")};
}

/// Compares the mixture weights and the bias of `ensemble`, if `expected` has `weights`.
void CheckWeights(const Ensemble& ensemble, const Json& expected, CaseChecker& checker);

/// Compares the head's loss with `expected[loss_key]`, and the logits if `expected` has `logits`.
void CheckLossAndLogits(const Ensemble& ensemble, const Problem& problem, const Json& expected,
                        const char* loss_key, CaseChecker& checker);

void ReplayMixture(const Json& test_case, CaseChecker& checker);
void ReplayMean(const Json& test_case, CaseChecker& checker);
void ReplaySearch(const Json& test_case, CaseChecker& checker);

}  // namespace adagrow::conformance
