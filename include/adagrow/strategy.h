// A Strategy decides which sets of subnetworks become candidate ensembles.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "adagrow/ensemble.h"

namespace adagrow {

struct Proposal {
  std::string name;
  std::vector<size_t> new_builders;  ///< Indices into `builder_names`; at least one.
  std::vector<size_t> kept_members;  ///< Indices into `previous.members`. The others are pruned.
};

class Strategy {
 public:
  virtual ~Strategy() = default;
  /// `previous` has no members in the first iteration.
  [[nodiscard]] virtual std::vector<Proposal> Propose(std::span<const std::string> builder_names,
                                                      const Ensemble& previous) const = 0;
};

/// `{builder}_solo`: each new subnetwork alone.
class SoloStrategy final : public Strategy {
 public:
  [[nodiscard]] std::vector<Proposal> Propose(std::span<const std::string> builder_names,
                                              const Ensemble& previous) const override;
};

/// `{builder}_grow`: the previous members and each new subnetwork.
class GrowStrategy final : public Strategy {
 public:
  [[nodiscard]] std::vector<Proposal> Propose(std::span<const std::string> builder_names,
                                              const Ensemble& previous) const override;
};

/// `all`: the previous members and every new subnetwork.
class AllStrategy final : public Strategy {
 public:
  [[nodiscard]] std::vector<Proposal> Propose(std::span<const std::string> builder_names,
                                              const Ensemble& previous) const override;
};

/// `{builder}_prune`: like GrowStrategy, but without the previous member whose weight has the
/// smallest L1 norm. On a tie, the oldest member is pruned.
class PruneStrategy final : public Strategy {
 public:
  [[nodiscard]] std::vector<Proposal> Propose(std::span<const std::string> builder_names,
                                              const Ensemble& previous) const override;
};

}  // namespace adagrow
