// ModelFamily is the interface between the automatic search and one kind of ensemble member.
//
// To add a family, create a directory under search_spaces/families with a subclass and a function
// `std::unique_ptr<ModelFamily> MakeMyFamily()`, and add one line to search_spaces/registry.cc.
// families/forests is a short example.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "adagrow/adanet_options.h"
#include "adagrow/generator.h"

namespace adagrow {

/// A preset's budget and size limits.
struct PresetConfig {
  size_t fold_count = 0;    ///< Even, so that two threads get the same number of folds.
  double epoch_factor = 1;  ///< Multiplies the default number of epochs.
  size_t max_width = 0;
  size_t max_depth = 0;
  double learning_rate = 0;      ///< Of boosting, if the budget allows a rate this low.
  size_t forest_tree_count = 0;  ///< In each fold, if the budget allows that many.
  double min_gain = 0;  ///< The relative loss reduction that a candidate must be expected to give.
  size_t max_iterations = 0;
  double budget_flops = 0;  ///< The cost limit of the whole search.
};

/// The state of the search, as one family sees it.
struct FamilyContext {
  const GeneratorContext& search;
  const Problem& problem;
  const PresetConfig& preset;
  const NetworkOptions& network_overrides;  ///< The hyperparameters that the user has fixed.
  /// Whether `--learners` names only one learner, which must then propose at any cost.
  bool is_only_learner = false;
  /// The family's subnetworks of earlier iterations, in order.
  std::vector<const SubnetworkReport*> trials;
  /// The member whose residual the family learns, if it has a FamilyTraits::offset_family.
  std::shared_ptr<const Member> offset;

  /// Returns the fraction of the previous ensemble's weight that members of `family` have.
  [[nodiscard]] double ComputeWeightFraction(std::string_view family) const;
  /// Returns the cost that one fold may have if all folds take `fraction` of the budget.
  [[nodiscard]] double ComputeFoldBudget(double fraction) const {
    return fraction * preset.budget_flops / static_cast<double>(problem.folds.size());
  }
  [[nodiscard]] double fold_row_count() const {
    return static_cast<double>(problem.folds.back().training.size());
  }
};

struct FamilyTraits {
  std::string_view name;  ///< Stored in model directories as Member::family, so it never changes.
  std::vector<LearnerKind> required_learners;  ///< `--learners` must allow all of them.
  /// If set, the family proposes only once the ensemble has a member of this family as its offset.
  std::string_view offset_family;
  /// Whether the family sizes its candidates to a fraction of the budget. The first iteration then
  /// trains them even if other candidates have used the budget.
  bool fits_budget = false;
};

class ModelFamily {
 public:
  explicit ModelFamily(FamilyTraits traits) : traits_(std::move(traits)) {}
  virtual ~ModelFamily() = default;

  [[nodiscard]] const FamilyTraits& traits() const { return traits_; }

  /// Returns the builders to try next, or none if the family does not suit the head or the table.
  /// They must depend only on `context`, so that a resumed run proposes the same. Their names must
  /// differ from those of other families.
  [[nodiscard]] virtual Builders ProposeCandidates(const FamilyContext& context) const = 0;

  /// Returns the expected relative loss reduction of the next candidate, before the family has been
  /// tried against an ensemble. Afterwards the search extrapolates from its measured gain. A family
  /// is skipped while its expected gain is below PresetConfig::min_gain.
  [[nodiscard]] virtual double EstimatePriorGain(const FamilyContext& context) const = 0;

  /// Returns the cost of training `builder` on all folds. By default it is derived from the
  /// builder's Fitter, or else from its layers and epochs.
  [[nodiscard]] virtual double EstimateCostFlops(const std::shared_ptr<const Builder>& builder,
                                                 const FamilyContext& context) const;

  /// Whether the family proposes in the first iteration, given the families that already do.
  [[nodiscard]] virtual bool JoinsFirstIteration(
      std::span<const std::string_view> /*joined_families*/) const {
    return false;
  }

  /// Returns the layer kinds that loading the family's members needs, beyond those of src/nn.
  [[nodiscard]] virtual std::vector<LayerKind> GetLayerKinds() const { return {}; }

 private:
  FamilyTraits traits_;
};

/// Returns the registered families. Their order breaks ties between equally good proposals.
[[nodiscard]] std::span<const std::unique_ptr<ModelFamily>> GetModelFamilies();

}  // namespace adagrow
