// Step-wise training (classic AdaNet): all subnetworks and mixtures share one batch per step.
#include <numeric>

#include "search/plateau_tracker.h"
#include "search/scorer.h"
#include "search/stepwise/mixture_trainer.h"
#include "support/static_thread_pool.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

/// Returns 1 unless the subnetworks other than the largest together take longer per step than
/// waking a thread does.
size_t ChooseStepThreadCount(const IterationPlan& plan) {
  constexpr double kMinParallelFlops = 2e7;
  double total_flops = 0;
  double max_flops = 0;
  for (const SubnetworkSpec& spec : plan.subnetwork_specs) {
    const double flop =
        spec.network().CountTrainingFlops() * static_cast<double>(plan.search.batch_size);
    total_flops += flop;
    max_flops = std::max(max_flops, flop);
  }
  return total_flops - max_flops >= kMinParallelFlops ? plan.context.thread_count : 1;
}

std::optional<size_t> GetEarlyStoppingPeriod(const Patience& patience) {
  if (!patience.candidate && !patience.iteration) return {};
  const size_t min_patience =
      std::min(patience.candidate.value_or(SIZE_MAX), patience.iteration.value_or(SIZE_MAX));
  return patience.check_every_steps.value_or(std::max<size_t>(1, min_patience / 4));
}

class StepwiseTrainer final : public IterationTrainer {
 public:
  StepwiseTrainer(const IterationPlan& plan, OutputCache& outputs, uint64_t& rows_read,
                  Scorer* evaluator)
      : plan_(plan),
        evaluator_(evaluator),
        loader_(BuildTrainersAndLoader(outputs)),
        rows_read_(rows_read),
        check_period_(GetEarlyStoppingPeriod(plan.search.patience)),
        plateau_trackers_(subnetworks_.size() + 1,
                          PlateauTracker(plan.search.patience.min_gain.value_or(0))),
        step_counts_(subnetworks_.size()),
        thread_pool_(subnetworks_.size(), ChooseStepThreadCount(plan),
                     [this](size_t i) { subnetworks_[i].Step(loader_, GetPreviousLogits()); }) {
    loader_.rows_read = rows_read;
    for (SubnetworkTrainer& subnetwork : subnetworks_)
      replica_states_.push_back(&subnetwork.replica_state());
    for (MixtureTrainer& candidate : candidates_)
      replica_states_.push_back(&candidate.replica_state());
  }

  std::optional<double> Step() override {
    const bool has_batch = (!synchronizer_ || synchronizer_->IsReadyForBatch(replica_states_)) &&
                           loader_.LoadNextBatch();
    if (!has_batch && !synchronizer_) return {};
    for (ReplicaState* replica_state : replica_states_) replica_state->row_count = 0;
    if (has_batch) TrainOnBatch();
    rows_read_ = GetResumePosition();
    if (synchronizer_ && !synchronizer_->FinishStep(replica_states_, has_batch)) return {};
    for (SubnetworkTrainer& subnetwork : subnetworks_) subnetwork.AfterStep();
    if (has_batch) {
      for (MixtureTrainer& candidate : candidates_) candidate.AfterStep();
      loss_ = GetBestCandidateLoss();
    }
    const size_t previous_step_count = max_step_count_;
    for (const SubnetworkTrainer& subnetwork : subnetworks_)
      max_step_count_ = std::max(max_step_count_, subnetwork.step_count());
    const auto has_passed = [&](size_t period) {
      return max_step_count_ / period > previous_step_count / period;
    };
    const bool has_unrestored_best_weights =
        std::ranges::any_of(subnetworks_, &SubnetworkTrainer::tracks_best_weights);
    if (check_period_ && shard_assignment_.can_stop_training &&
        (is_over() ? has_unrestored_best_weights : has_passed(*check_period_)))
      CheckEarlyStopping();
    StopNonTrainableSubnetworks();
    if (plan_.context.on_progress && has_passed(16))
      plan_.context.on_progress(
          ComputeStepProgress(max_step_count_, plan_.search.max_iteration_steps));
    return loss_;
  }

  void SetGradientSynchronizer(const std::shared_ptr<GradientSynchronizer>& synchronizer) override {
    synchronizer_ = synchronizer;
    loader_.rows_read = rows_read_ = GetResumePosition();
    shard_assignment_ =
        synchronizer_ ? synchronizer_->AssignShard(replica_states_) : ShardAssignment{};
    loader_.SetShard(shard_assignment_.shard_index, shard_assignment_.shard_count);
    for (SubnetworkTrainer& subnetwork : subnetworks_)
      subnetwork.SetGradientSynchronizer(synchronizer_.get(), shard_assignment_);
  }

  [[nodiscard]] size_t step_count() const override {
    std::ranges::transform(subnetworks_, step_counts_.begin(), &SubnetworkTrainer::step_count);
    const StepCombinerFn& combine = plan_.search.parts.global_step_combiner_fn;
    return combine ? combine(step_counts_)
                   : std::reduce(step_counts_.begin(), step_counts_.end()) / step_counts_.size();
  }

  [[nodiscard]] bool is_over() const override {
    return std::ranges::all_of(subnetworks_, &SubnetworkTrainer::is_stopped);
  }

  [[nodiscard]] IterationResults Freeze() const override {
    if (synchronizer_) synchronizer_->GatherState(replica_states_);
    IterationResults results;
    Members trained;
    for (const SubnetworkTrainer& subnetwork : subnetworks_) {
      const auto member = subnetwork.Freeze();
      SubnetworkReport& report = results.reports.emplace_back(subnetwork.MakeReport());
      if (member) trained.push_back(member);
      if (member && subnetwork.step_count() > 0) {
        report.loss = member->loss;
        report.complexity = member->complexity;
      }
      results.subnetworks.push_back(report.loss ? member : nullptr);
    }
    for (const MixtureTrainer& candidate : candidates_)
      results.candidates.push_back(candidate.Freeze(trained));
    return results;
  }

  [[nodiscard]] std::vector<Summary> GetSummaries() const override {
    std::vector<Summary> summaries;
    summaries.reserve(subnetworks_.size() + candidates_.size());
    for (const SubnetworkTrainer& subnetwork : subnetworks_)
      summaries.push_back(subnetwork.MakeSummary());
    for (const MixtureTrainer& candidate : candidates_)
      summaries.push_back(candidate.MakeSummary());
    std::erase_if(summaries, [](const Summary& summary) { return summary.scalars.empty(); });
    return summaries;
  }

  void Serialize(const Archive& archive) override {
    if (synchronizer_) synchronizer_->GatherState(replica_states_);
    std::string names;
    for (const MixtureTrainer& candidate : candidates_)
      names += (names.empty() ? "" : ", ") + candidate.name();
    archive.WriteOrValidate("candidates", names);
    archive("steps", max_step_count_);
    archive("rows_read", rows_read_);
    if (archive.is_reading()) loader_.rows_read = rows_read_;
    for (SubnetworkTrainer& subnetwork : subnetworks_) {
      subnetwork.Serialize(archive.WithPrefix(subnetwork.spec().untrained->name));
    }
    for (MixtureTrainer& candidate : candidates_)
      candidate.Serialize(archive.WithPrefix(candidate.name()));
    for (size_t i = 0; i < plateau_trackers_.size(); ++i)
      plateau_trackers_[i].Serialize(archive.WithPrefix(fmt::format("stall_{}", i)));
  }

 private:
  /// Builds the subnetworks and the candidates, and returns a loader for the outputs they read.
  BatchLoader BuildTrainersAndLoader(OutputCache& outputs) {
    RequiredOutputs required_outputs;
    if (plan_.iteration_number > 0) required_outputs.Add(MemberOutput(plan_.previous.mixture));
    Members new_subnetworks;
    for (const SubnetworkSpec& spec : plan_.subnetwork_specs) {
      subnetworks_.emplace_back(plan_, new_subnetworks.size(), outputs, required_outputs);
      new_subnetworks.push_back(spec.untrained);
    }
    for (CandidatePlan& candidate : PlanCandidates(plan_, new_subnetworks)) {
      candidates_.emplace_back(plan_, std::move(candidate),
                               plan_.DeriveModelSeed(new_subnetworks.size() + candidates_.size()),
                               subnetworks_, required_outputs);
    }
    plan_.ValidateReplay(candidates_.size() + (plan_.iteration_number > 0 ? 1 : 0));
    return {*plan_.problem.training,
            plan_.problem.layout,
            outputs,
            required_outputs.outputs(),
            {.batch_size = plan_.search.batch_size,
             .epochs = plan_.search.epochs,
             .replicate = plan_.search.replicate_ensemble_in_training,
             .seed = ~plan_.search.seed,
             .stream = plan_.problem.stream}};
  }

  /// Returns the position from which training would resume: the minimum over all processes, so that
  /// rows may be repeated but are never skipped.
  [[nodiscard]] uint64_t GetResumePosition() const {
    return std::min(loader_.rows_read, shard_assignment_.get_min_peer_position
                                           ? shard_assignment_.get_min_peer_position()
                                           : UINT64_MAX);
  }

  void TrainOnBatch() {
    if (synchronizer_) synchronizer_->FetchWeights(replica_states_, loader_.features());
    for (SubnetworkTrainer& subnetwork : subnetworks_) subnetwork.BeforeStep();
    thread_pool_.Run();
    for (MixtureTrainer& candidate : candidates_) candidate.Step(loader_, !synchronizer_);
  }

  [[nodiscard]] ConstMatrixView GetPreviousLogits() const {
    return plan_.iteration_number > 0 ? loader_.output(0) : ConstMatrixView{};
  }

  /// Returns the head's loss on this batch for the candidate with the lowest average AdaNet loss.
  [[nodiscard]] double GetBestCandidateLoss() const {
    // A worker that trains no mixture reports the loss of its subnetwork.
    if (!replica_states_.back()->should_run)
      return (*std::ranges::find(replica_states_, true, &ReplicaState::should_run))->loss;
    double min_loss = plan_.iteration_number > 0 ? plan_.previous.adanet_loss : HUGE_VAL;
    const MixtureTrainer* best_candidate = nullptr;
    for (const MixtureTrainer& candidate : candidates_) {
      if (!(candidate.adanet_loss() < min_loss)) continue;
      min_loss = candidate.adanet_loss();
      best_candidate = &candidate;
    }
    if (best_candidate != nullptr) return best_candidate->step_loss();
    if (plan_.iteration_number == 0) ThrowAllCandidatesDiverged();
    return plan_.problem.head.ComputeLoss(GetPreviousLogits(), loader_.targets());
  }

  /// Stops the non-trainable subnetworks once all trainable ones have stopped.
  void StopNonTrainableSubnetworks() {
    bool has_trainable_subnetwork = false;
    for (const SubnetworkTrainer& subnetwork : subnetworks_) {
      if (!subnetwork.trainer().is_trainable()) continue;
      if (!subnetwork.is_stopped()) return;
      has_trainable_subnetwork = true;
    }
    if (has_trainable_subnetwork && !is_over())
      StopAllSubnetworks("not trainable, and all trainable subnetworks had stopped");
  }

  void StopAllSubnetworks(const std::string& reason) {
    for (SubnetworkTrainer& subnetwork : subnetworks_) subnetwork.Stop(reason);
  }

  void CheckEarlyStopping() {
    const Patience& patience = plan_.search.patience;
    const IterationResults results = evaluator_ != nullptr ? Freeze() : IterationResults{};
    for (size_t i = 0; patience.candidate && i < subnetworks_.size(); ++i) {
      SubnetworkTrainer& subnetwork = subnetworks_[i];
      if ((subnetwork.is_stopped() && !subnetwork.tracks_best_weights()) ||
          !subnetwork.trainer().is_trainable())
        continue;
      double loss = subnetwork.average_loss();
      if (evaluator_ != nullptr && results.subnetworks[i]) {
        loss =
            evaluator_
                ->ComputeMetrics(results.subnetworks[i], plan_.GetOffsetEnsemble(subnetwork.spec()))
                .at("average_loss");
        subnetwork.UpdateBestWeights(loss);
      }
      if (plateau_trackers_[i].Update(loss, max_step_count_) < *patience.candidate) continue;
      subnetwork.Stop(fmt::format("patience.candidate: the loss did not decrease for {}",
                                  FormatCount(*patience.candidate, "step")));
    }
    if (patience.iteration &&
        plateau_trackers_.back().Update(ComputeMinCandidateCost(results), max_step_count_) >=
            *patience.iteration) {
      StopAllSubnetworks(fmt::format("patience.iteration: no candidate improved for {}",
                                     FormatCount(*patience.iteration, "step")));
    }
    for (SubnetworkTrainer& subnetwork : subnetworks_) {
      if (subnetwork.is_stopped() && evaluator_ != nullptr && patience.candidate)
        subnetwork.RestoreBestWeights();
    }
  }

  [[nodiscard]] double ComputeMinCandidateCost(const IterationResults& results) const {
    double min_cost = HUGE_VAL;
    for (size_t i = 0; i < candidates_.size(); ++i) {
      double cost = candidates_[i].adanet_loss();
      if (evaluator_ != nullptr && !std::isnan(results.candidates[i].adanet_loss)) {
        const Evaluator& evaluator = *plan_.search.parts.evaluator;
        cost = evaluator.Score(results.candidates[i],
                               evaluator_->ComputeMetrics(results.candidates[i]));
        if (evaluator.objective == Objective::kMaximize) cost = -cost;
      }
      min_cost = std::fmin(min_cost, cost);
    }
    return min_cost;
  }

  const IterationPlan& plan_;
  Scorer* evaluator_;
  std::deque<SubnetworkTrainer> subnetworks_;
  std::deque<MixtureTrainer> candidates_;
  BatchLoader loader_;
  uint64_t& rows_read_;
  std::vector<ReplicaState*> replica_states_;
  std::shared_ptr<GradientSynchronizer> synchronizer_;  ///< Null in single-process training.
  ShardAssignment shard_assignment_;
  size_t max_step_count_ = 0;
  double loss_ = 0;  ///< The loss on the last batch.
  std::optional<size_t> check_period_;
  std::vector<PlateauTracker>
      plateau_trackers_;  ///< One per subnetwork, then one for the iteration.
  mutable std::vector<size_t> step_counts_;
  StaticThreadPool thread_pool_;
};

}  // namespace

std::unique_ptr<IterationTrainer> MakeStepwiseTrainer(const IterationPlan& plan,
                                                      OutputCache& outputs, uint64_t& rows_read,
                                                      Scorer* evaluator) {
  return std::make_unique<StepwiseTrainer>(plan, outputs, rows_read, evaluator);
}

}  // namespace adagrow
