#include "search/stepwise/mixture_trainer.h"

#include "ensemble/mixture_layers.h"
#include "search/summaries.h"

namespace adagrow {
namespace {

const SubnetworkTrainer* FindSubnetworkTrainer(const std::deque<SubnetworkTrainer>& subnetworks,
                                               const std::shared_ptr<const Member>& member) {
  for (const SubnetworkTrainer& subnetwork : subnetworks) {
    if (subnetwork.spec().untrained == member) return &subnetwork;
  }
  return nullptr;
}

}  // namespace

MixtureTrainer::MixtureTrainer(const IterationPlan& plan, CandidatePlan candidate, uint64_t seed,
                               const std::deque<SubnetworkTrainer>& subnetworks,
                               RequiredOutputs& required_outputs)
    : plan_(plan),
      candidate_(std::move(candidate)),
      trainer_(candidate_.network(), plan.problem.head,
               {.optimizer = candidate_.optimizer,
                .batch_size = plan.search.batch_size,
                .seed = seed,
                .initial_weights = candidate_.initial_weights}),
      replica_state_{candidate_.untrained.mixture->name, trainer_, plan.search.max_iteration_steps,
                     true},
      loss_(plan.search.adanet_loss_decay),
      adanet_loss_(plan.search.adanet_loss_decay) {
  for (const MemberOutput& output : GetLinkedOutputs(*candidate_.untrained.mixture)) {
    const SubnetworkTrainer* subnetwork = FindSubnetworkTrainer(subnetworks, output.member);
    link_sources_.push_back(
        {subnetwork, output.value, subnetwork != nullptr ? 0 : required_outputs.Add(output)});
  }
  links_.resize(link_sources_.size());
  for (const auto& member : candidate_.untrained.members) {
    if (const auto* subnetwork = FindSubnetworkTrainer(subnetworks, member))
      new_members_.emplace_back(complexities_.size(), subnetwork);
    complexities_.push_back(member->complexity);
  }
}

bool MixtureTrainer::has_diverged() const {
  return (!adanet_loss_.empty() && std::isnan(adanet_loss())) ||
         std::ranges::any_of(new_members_,
                             [](auto& member) { return member.second->has_diverged(); });
}

void MixtureTrainer::Step(const BatchLoader& shared_loader, bool should_apply_gradients) {
  if (!replica_state_.should_run || has_diverged()) return;
  for (const auto& [member_index, subnetwork] : new_members_)
    complexities_[member_index] = subnetwork->complexity();
  for (size_t k = 0; k < links_.size(); ++k) {
    const LinkSource& source = link_sources_[k];
    links_[k] = source.subnetwork != nullptr
                    ? source.subnetwork->trainer().GetActivations(source.value)
                    : shared_loader.output(source.output_index);
  }
  const Batch batch{shared_loader.features(), shared_loader.targets(), links_};
  replica_state_.loss =
      trainer_.is_trainable() ? trainer_.ComputeGradients(batch) : trainer_.ComputeLoss(batch);
  replica_state_.row_count = batch.features.row_count();
  if (candidate_.penalty) {
    step_penalty_ =
        candidate_.penalty(complexities_, trainer_.current_weights(), trainer_.gradient());
  }
  if (should_apply_gradients) replica_state_.ApplyGradients();
}

void MixtureTrainer::AfterStep() {
  const bool has_valid_loss =
      replica_state_.row_count > 0 && std::isfinite(replica_state_.loss) && !has_diverged();
  step_loss_ = has_valid_loss ? replica_state_.loss : NAN;
  loss_.Add(step_loss_);
  adanet_loss_.Add(step_loss_ + step_penalty_);
}

Ensemble MixtureTrainer::Freeze(const Members& trained) const {
  Ensemble ensemble = candidate_.Freeze(trainer_.weights(), trained);
  const bool is_valid =
      AreAllFinite(trainer_.weights()) &&
      std::ranges::none_of(ensemble.members, [](auto& m) { return m->weights.empty(); });
  ensemble.loss = is_valid ? loss_.value() : NAN;
  ensemble.adanet_loss = is_valid ? adanet_loss() : NAN;
  return ensemble;
}

Summary MixtureTrainer::MakeSummary() const {
  if (std::isnan(step_loss_)) return {};
  Summary summary = SummarizeCandidate(
      {.name = name(), .loss = step_loss_, .penalty = step_penalty_, .adanet_loss = adanet_loss()},
      replica_state_.step_count);
  const Head& head = plan_.problem.head;
  const auto norms = ComputeWeightNorms(candidate_.network(), trainer_.weights(), head);
  for (size_t h = 0; h < norms.size(); ++h)
    AddWeightNorms(norms[h], head.is_multi() ? "_" + head.parts()[h].name : "", summary);
  return summary;
}

void MixtureTrainer::Serialize(const Archive& archive) {
  trainer_.Serialize(archive);
  loss_.Serialize(archive.WithPrefix("loss"));
  adanet_loss_.Serialize(archive.WithPrefix("adanet_loss"));
  archive("steps", replica_state_.step_count);
}

}  // namespace adagrow
