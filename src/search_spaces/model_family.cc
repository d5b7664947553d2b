#include "search_spaces/model_family.h"

#include "ensemble/member_graph.h"
#include "search/kfold/fit_fold.h"

namespace adagrow {

double FamilyContext::ComputeWeightFraction(std::string_view family) const {
  const Ensemble& ensemble = *search.previous_ensemble;
  double family_weight = 0;
  double total_weight = 1e-9;
  for (size_t j = 0; j < ensemble.members.size(); ++j) {
    total_weight += ensemble.ComputeWeightNorm(j);
    if (ensemble.members[j]->family == family) family_weight += ensemble.ComputeWeightNorm(j);
  }
  return family_weight / total_weight;
}

double ModelFamily::EstimateCostFlops(const std::shared_ptr<const Builder>& builder,
                                      const FamilyContext& context) const {
  const Ensemble* previous = context.search.previous_ensemble;
  const Members linkable =
      previous != nullptr ? CollectWithAncestors(previous->members) : Members{};
  const SubnetworkSpec spec = MakeSubnetworkSpec(builder, context.search, linkable);
  const size_t fold_count = context.problem.folds.size();
  const FoldTask task{spec, context.problem, fold_count - 1, spec.train_op.batch_size.value_or(1),
                      spec.train_op.epochs.value_or(1)};
  return 1 + (task.EstimateCostFlops() * static_cast<double>(fold_count));
}

}  // namespace adagrow
