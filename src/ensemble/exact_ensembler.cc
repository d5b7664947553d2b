// ExactEnsembler: solves for non-negative mixture weights by Newton's method.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "adagrow/ensembler.h"
#include "ensemble/mixture_layers.h"
#include "ensemble/mixture_loss.h"
#include "ensemble/penalty.h"
#include "ensemble/quadratic_solver.h"
#include "kernels/blas1.h"
#include "kernels/processor.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

using Vector = std::vector<double>;

double ComputeInnerProduct(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// Returns the non-negative minimizer of the objective's quadratic model at `weights`.
Vector SolveNewtonSubproblem(TaylorExpansion expansion, const Vector& weights,
                             const Vector& l1_penalties) {
  // A ridge above single-precision rounding error keeps the Hessian nonsingular when members are
  // identical. It changes the iterates, but not the minimizer.
  constexpr double kRidge = 1e-6;
  Vector linear(weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    expansion.hessian(i, i) = (std::abs(expansion.hessian(i, i)) * (1 + kRidge)) +
                              (1e-12 * std::min(1.0, std::abs(expansion.loss) + 1e-30));
    linear[i] = expansion.gradient[i] + l1_penalties[i] -
                std::inner_product(weights.begin(), weights.end(), &expansion.hessian(i, 0), 0.0);
  }
  return MinimizeNonNegative(expansion.hessian, linear);
}

/// Minimizes the penalized loss with a backtracking line search, updating `weights` in place.
void MinimizeMixtureLoss(MixtureLoss& loss, const Vector& l1_penalties, Vector& weights) {
  constexpr int kMaxNewtonSteps = 50;
  constexpr int kMaxHalvings = 30;
  constexpr double kTolerance = 1e-7;  // Relative to the objective; single-precision epsilon.
  TaylorExpansion current = loss.ComputeExpansion(weights);
  for (int step = 0; step < kMaxNewtonSteps; ++step) {
    const double objective = current.loss + ComputeInnerProduct(l1_penalties, weights);
    Vector trial = SolveNewtonSubproblem(current, weights, l1_penalties);
    for (int halving_count = 0;; ++halving_count) {
      const double predicted_decrease = ComputeInnerProduct(current.gradient, weights) +
                                        ComputeInnerProduct(l1_penalties, weights) -
                                        ComputeInnerProduct(current.gradient, trial) -
                                        ComputeInnerProduct(l1_penalties, trial);
      if (halving_count == kMaxHalvings || !(predicted_decrease > kTolerance * objective)) return;
      TaylorExpansion trial_expansion = loss.ComputeExpansion(trial);
      if (trial_expansion.loss + ComputeInnerProduct(l1_penalties, trial) < objective) {
        current = std::move(trial_expansion);
        weights = std::move(trial);
        break;
      }
      for (size_t i = 0; i < trial.size(); ++i) trial[i] = std::midpoint(trial[i], weights[i]);
    }
  }
}

/// Adds the intercept to `bias`. The bias of time-ordered folds reflects their shorter history, not
/// the final folds, so only quantiles are calibrated on them.
void AddIntercept(const Problem& problem, Targets targets, const Members& members,
                  const Vector& weights, std::span<float> bias) {
  Matrix logits(targets.row_count(), bias.size());
  FillRows(bias, logits);
  for (size_t j = 0; j < members.size(); ++j)
    AddScaledMatrix(static_cast<float>(weights[j]), members[j]->out_of_fold_logits, logits);
  const std::vector<float> offsets = problem.head.ComputeCalibrationOffsets(logits, targets);
  for (const HeadPart& part : problem.head.parts()) {
    if (problem.has_final_folds() && part.spec.task != Task::kQuantile) continue;
    Axpby(1, std::span(offsets).subspan(part.logit_offset, part.dimension), 1,
          bias.subspan(part.logit_offset, part.dimension));
  }
}

}  // namespace

ExactEnsembler::ExactEnsembler(double adanet_lambda, double adanet_beta, std::string name)
    : lambda_(adanet_lambda), beta_(adanet_beta), name_(std::move(name)) {
  ValidatePenalties(lambda_, beta_);
}

Mixture ExactEnsembler::BuildEnsemble(const MixtureContext& context) const {
  const Problem& problem = context.problem;
  if (!problem.is_kfold()) {
    ThrowInputError(
        "the exact ensembler needs out-of-fold logits, but this run has no folds; set --folds to 2 "
        "or more");
  }
  const ScopedFlushSubnormals flush;
  const std::vector<float> prior = problem.head.ComputePrior(problem.training->labels.AsView());
  Vector l1_penalties;
  for (const auto& member : context.members)
    l1_penalties.push_back((lambda_ * member->complexity) + beta_);
  Vector weights(l1_penalties.size(), 1 / static_cast<double>(l1_penalties.size()));
  const Labels labels = problem.MakeOutOfFoldLabels();
  std::vector<ConstMatrixView> member_logits;
  for (const auto& member : context.members) member_logits.emplace_back(member->out_of_fold_logits);
  MixtureLoss loss(problem.head, labels.AsView(),
                   {prior.data(), labels.values.rows(), prior.size(), 0}, member_logits, prior);
  MinimizeMixtureLoss(loss, l1_penalties, weights);

  Members kept_members;
  for (size_t j = 0; j < weights.size(); ++j) {
    if (weights[j] != 0) kept_members.push_back(context.members[j]);
  }
  std::erase(weights, 0);
  Mixture mixture{.network = Network(problem.layout), .members = kept_members};
  mixture.logits = AddWeightedSum(mixture.network, kept_members, problem.head,
                                  MixtureWeightType::kScalar, 0, false);
  mixture.penalty =
      MakeComplexityPenalty(mixture.network, kept_members.size(),
                            lambda_ / static_cast<double>(problem.head.parts().size()),
                            beta_ / static_cast<double>(problem.head.parts().size()));
  std::vector<float> bias = prior;
  for (const double weight : weights) Axpby(-static_cast<float>(weight), prior, 1, bias);
  AddIntercept(problem, labels.AsView(), kept_members, weights, bias);
  mixture.initial_weights = MakeScalarMixtureWeights(problem.head, weights, bias);
  return mixture;
}

}  // namespace adagrow
