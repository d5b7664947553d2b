#include "ensemble/penalty.h"

#include <cmath>

#include "ensemble/mixture_layers.h"
#include "support/throw_input_error.h"

namespace adagrow {

Penalty MakeComplexityPenalty(const Network& network, size_t member_count, double lambda,
                              double beta) {
  if (lambda == 0 && beta == 0) return {};
  std::vector<std::pair<size_t, Slot>> slots;
  for (size_t j = 0; j < member_count; ++j) {
    for (const Parameter* weight : GetWeightParameters(network, j))
      slots.emplace_back(j, weight->slot);
  }
  return [=](std::span<const double> complexities, std::span<const float> weights,
             std::span<float> gradient) {
    double penalty = 0;
    for (const auto& [j, slot] : slots) {
      const auto l1_penalty = static_cast<float>((lambda * complexities[j]) + beta);
      for (size_t i = slot.offset; i < slot.offset + (slot.rows * slot.columns); ++i) {
        penalty += l1_penalty * std::abs(weights[i]);
        if (!gradient.empty() && weights[i] != 0)
          gradient[i] += std::copysign(l1_penalty, weights[i]);
      }
    }
    return penalty;
  };
}

void ValidatePenalties(double lambda, double beta) {
  if (!std::isfinite(lambda + beta) || lambda < 0 || beta < 0) {
    ThrowInputError("adanet_lambda and adanet_beta must be finite and non-negative; got {} and {}",
                    lambda, beta);
  }
}

}  // namespace adagrow
