// An ensemble of frozen members.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "adagrow/member.h"
#include "adagrow/report.h"

namespace adagrow {

/// Frozen members, and the mixture that combines their outputs into logits.
struct Ensemble {
  std::string name;  ///< `t{iteration}_{proposal}_{ensembler}`, from the iteration that built it.
  std::string proposal;
  std::string ensembler;
  Members members;  ///< Oldest first.
  /// `mixture->LinkInto(network)` makes the ensemble's logits an input of a later subnetwork.
  std::shared_ptr<const Member> mixture;

  // Defined as in CandidateReport.
  double loss = 0;
  double penalty = 0;
  double adanet_loss = 0;

  /// Returns the entries of a member's mixture weight, concatenated over the heads. Returns
  /// 1 / members.size() for a mean, and no entries for a custom mixture.
  [[nodiscard]] std::vector<float> WeightOf(size_t member_index) const;
  /// Returns the L1 norm of WeightOf(member_index).
  [[nodiscard]] double ComputeWeightNorm(size_t member_index) const;
  [[nodiscard]] std::vector<float> bias() const;

  [[nodiscard]] CandidateReport Report() const;
};

}  // namespace adagrow
