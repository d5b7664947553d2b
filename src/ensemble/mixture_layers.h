// The layers with which adagrow's ensemblers combine members.
#pragma once

#include "adagrow/head.h"
#include "adagrow/member.h"

namespace adagrow {

inline constexpr const char* kMixtureBias = "mixture/bias";

[[nodiscard]] LayerKind GetWeightedSumKind();
/// The mean of its inputs, which must have equal widths.
[[nodiscard]] LayerKind GetMeanKind();

/// Adds the layer `bias + Σ weight_j · member_j`, with separate weights for each head. Every entry
/// of a weight starts at `initial_weight`. The bias is trained only if `use_bias`.
Value AddWeightedSum(Network& network, const Members& members, const Head& head,
                     MixtureWeightType type, double initial_weight, bool use_bias);

/// Returns the parameters of a weighted sum of scalar weights, which are the same for all heads.
[[nodiscard]] Weights MakeScalarMixtureWeights(const Head& head, std::span<const double> weights,
                                               std::span<const float> bias);

/// Returns the parameter name, within the weighted sum layer, of one matrix of a member's weight.
[[nodiscard]] std::string FormatWeightName(size_t member_index, size_t matrix_index);

/// Returns the parameters of a member's mixture weight: one matrix, or one for each head.
[[nodiscard]] std::vector<const Parameter*> GetWeightParameters(const Network& network,
                                                                size_t member_index);

/// Returns the L1 norms of the weights as [head][member]. Empty if `network` has no weighted sum.
[[nodiscard]] std::vector<std::vector<double>> ComputeWeightNorms(const Network& network,
                                                                  std::span<const float> weights,
                                                                  const Head& head);

}  // namespace adagrow
