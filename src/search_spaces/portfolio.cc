#include "search_spaces/portfolio.h"

#include <fmt/ranges.h>

#include <cmath>

#include "ensemble/member_graph.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

constexpr size_t kMaxCandidatesPerIteration = 3;
/// An iteration skips proposals whose gain per FLOP is below this fraction of the best one's.
constexpr double kMinRelativeGainPerFlop = 0.3;
/// The expected gain of a family's next candidate, relative to the measured gain of its last.
constexpr double kGainDecay = 0.7;

/// Forwards to another builder, and records the family in its subnetwork.
class FamilyBuilder final : public Builder {
 public:
  FamilyBuilder(std::string_view family, std::shared_ptr<const Builder> builder)
      : family_(family), builder_(std::move(builder)) {}

  [[nodiscard]] std::string name() const override { return builder_->name(); }
  [[nodiscard]] Subnetwork BuildSubnetwork(const BuildContext& context) const override {
    Subnetwork subnetwork = builder_->BuildSubnetwork(context);
    subnetwork.family = family_;
    return subnetwork;
  }
  [[nodiscard]] TrainOpSpec BuildSubnetworkTrainOp(const BuildContext& context) const override {
    return builder_->BuildSubnetworkTrainOp(context);
  }
  [[nodiscard]] Report BuildSubnetworkReport(const ReportContext& context) const override {
    return builder_->BuildSubnetworkReport(context);
  }
  [[nodiscard]] std::optional<TrainOpSpec> BuildMixtureWeightsTrainOp() const override {
    return builder_->BuildMixtureWeightsTrainOp();
  }
  [[nodiscard]] std::optional<std::vector<size_t>> PrunePreviousEnsemble(
      const Ensemble& previous) const override {
    return builder_->PrunePreviousEnsemble(previous);
  }

 private:
  std::string family_;
  std::shared_ptr<const Builder> builder_;
};

struct CandidateProposal {
  const ModelFamily* family = nullptr;
  std::shared_ptr<const Builder> builder;
  size_t rank = 0;  ///< Its index among the family's proposals.
  double cost_flops = 0;
  double gain = 0;  ///< The expected relative loss reduction.

  [[nodiscard]] double gain_per_flop() const { return gain / cost_flops; }
};

/// Returns the largest relative loss reduction that a single subnetwork of `family` gave, in the
/// last iteration that had one. The first iteration is excluded, since its baseline is a constant.
std::optional<double> FindLatestGain(std::string_view family,
                                     std::span<const IterationReport> history, double min_loss) {
  for (size_t t = history.size(); t-- > 1;) {
    std::vector<std::string> names;
    for (const SubnetworkReport& subnetwork : history[t].subnetworks) {
      if (subnetwork.family == family) names.push_back(subnetwork.name);
    }
    if (names.empty()) continue;
    const double previous_loss = history[t].candidates.front().adanet_loss;
    double gain = 0;
    for (const CandidateReport& candidate : history[t].candidates) {
      const auto new_count = std::ranges::count(candidate.members, t, &MemberReport::iteration);
      if (new_count == 1 && std::ranges::contains(names, candidate.members.back().name))
        gain = std::max(
            gain, (previous_loss - candidate.adanet_loss) / std::abs(previous_loss - min_loss));
    }
    return gain;
  }
  return {};
}

/// Returns the member of `family` with the lowest loss among those that have a model for every
/// fold, or null.
std::shared_ptr<const Member> FindBestMember(std::string_view family,
                                             const GeneratorContext& context) {
  std::shared_ptr<const Member> best;
  if (context.previous_ensemble == nullptr) return best;
  for (const auto& member : CollectWithAncestors(context.previous_ensemble->members)) {
    if (member->family != family || member->weights.size() < context.problem.folds.size()) continue;
    if (!best || member->loss < best->loss) best = member;
  }
  return best;
}

class Portfolio final : public Generator {
 public:
  explicit Portfolio(PortfolioOptions options) : options_(std::move(options)) {}

  [[nodiscard]] Builders GenerateCandidates(const GeneratorContext& context) const override {
    if (context.history.empty()) return GenerateFirstCandidates(context);
    std::vector<CandidateProposal> proposals = CollectProposals(context);
    double remaining_flops = ComputeRemainingBudget(context);
    std::erase_if(proposals, [&](const auto& p) { return p.cost_flops > remaining_flops; });
    std::ranges::stable_sort(proposals, std::greater{}, &CandidateProposal::gain_per_flop);
    Builders builders;
    for (const CandidateProposal& proposal : proposals) {
      if (builders.size() == kMaxCandidatesPerIteration ||
          proposal.gain_per_flop() < kMinRelativeGainPerFlop * proposals.front().gain_per_flop())
        break;
      if (proposal.cost_flops > remaining_flops) continue;
      remaining_flops -= proposal.cost_flops;
      builders.push_back(proposal.builder);
    }
    return builders;
  }

  [[nodiscard]] std::string GetStopReason(const GeneratorContext& context) const override {
    if (context.history.empty() || !GenerateCandidates(context).empty()) return "";
    if (!CollectProposals(context).empty()) return "the preset's compute budget is exhausted";
    return fmt::format("converged: estimated improvement below {:g}%",
                       100 * options_.preset.min_gain);
  }

 private:
  [[nodiscard]] double ComputeRemainingBudget(const GeneratorContext& context) const {
    double remaining_flops = options_.preset.budget_flops;
    for (const IterationReport& iteration : context.history) {
      for (const SubnetworkReport& report : iteration.subnetworks)
        remaining_flops -= report.cost_flops;
    }
    return remaining_flops;
  }

  /// Returns nullopt if `learners` excludes the family, or the ensemble lacks its offset.
  [[nodiscard]] std::optional<FamilyContext> MakeFamilyContext(
      const ModelFamily& family, const GeneratorContext& context) const {
    const FamilyTraits& traits = family.traits();
    for (const LearnerKind learner : traits.required_learners) {
      if (!std::ranges::contains(options_.learners, learner)) return {};
    }
    FamilyContext family_context{context, context.problem, options_.preset,
                                 options_.network_overrides, options_.learners.size() == 1};
    if (!traits.offset_family.empty()) {
      family_context.offset = FindBestMember(traits.offset_family, context);
      if (!family_context.offset) return {};
    }
    for (const IterationReport& iteration : context.history) {
      for (const SubnetworkReport& report : iteration.subnetworks) {
        if (report.family == traits.name) family_context.trials.push_back(&report);
      }
    }
    return family_context;
  }

  [[nodiscard]] static std::vector<CandidateProposal> RequestProposals(const ModelFamily& family,
                                                                       const FamilyContext& context,
                                                                       double gain) {
    std::vector<CandidateProposal> proposals;
    for (const auto& builder : family.ProposeCandidates(context)) {
      proposals.emplace_back(&family,
                             std::make_shared<FamilyBuilder>(family.traits().name, builder),
                             proposals.size(), family.EstimateCostFlops(builder, context), gain);
    }
    return proposals;
  }

  /// Takes the families' proposals in turn as far as the budget allows, but at least one.
  [[nodiscard]] Builders GenerateFirstCandidates(const GeneratorContext& context) const {
    std::vector<CandidateProposal> proposals;
    std::vector<std::string_view> joined_families;
    for (const auto& family : options_.families) {
      const std::optional<FamilyContext> family_context = MakeFamilyContext(*family, context);
      if (!family_context || !family->JoinsFirstIteration(joined_families)) continue;
      const auto family_proposals = RequestProposals(*family, *family_context, 0);
      if (!family_proposals.empty()) joined_families.push_back(family->traits().name);
      proposals.append_range(family_proposals);
    }
    if (proposals.empty()) {
      ThrowInputError(
          "no model family of --learners suits this task: forests need one label with at most 100 "
          "classes and a built-in loss; add networks or boosting to --learners");
    }
    std::ranges::stable_sort(proposals, {}, &CandidateProposal::rank);
    Builders builders;
    const double budget_flops = options_.preset.budget_flops;
    double remaining_flops = budget_flops;
    for (const CandidateProposal& proposal : proposals) {
      const bool is_exempt =
          proposal.family->traits().fits_budget && proposal.cost_flops < budget_flops / 2;
      if (!builders.empty() && !is_exempt && proposal.cost_flops > remaining_flops / 2) continue;
      remaining_flops -= proposal.cost_flops;
      builders.push_back(proposal.builder);
    }
    for (const auto& builder : options_.external_candidates)
      builders.push_back(builder ? std::make_shared<FamilyBuilder>("external", builder) : nullptr);
    return builders;
  }

  /// Returns the proposals of every family whose expected gain reaches `preset.min_gain`.
  [[nodiscard]] std::vector<CandidateProposal> CollectProposals(
      const GeneratorContext& context) const {
    std::vector<CandidateProposal> proposals;
    for (const auto& family : options_.families) {
      const std::optional<FamilyContext> family_context = MakeFamilyContext(*family, context);
      if (!family_context) continue;
      const auto latest_gain =
          FindLatestGain(family->traits().name, context.history, options_.min_loss);
      const double gain =
          latest_gain ? kGainDecay * *latest_gain : family->EstimatePriorGain(*family_context);
      if (gain < options_.preset.min_gain) continue;
      proposals.append_range(RequestProposals(*family, *family_context, gain));
    }
    return proposals;
  }

  PortfolioOptions options_;
};

}  // namespace

std::shared_ptr<const Generator> MakePortfolio(PortfolioOptions options) {
  return std::make_shared<Portfolio>(std::move(options));
}

}  // namespace adagrow
