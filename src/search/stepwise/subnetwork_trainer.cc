#include "search/stepwise/subnetwork_trainer.h"

#include "search/summaries.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {

size_t RequiredOutputs::Add(const MemberOutput& output) {
  const auto found = std::ranges::find(outputs_, output.key(), &MemberOutput::key);
  if (found != outputs_.end()) return static_cast<size_t>(found - outputs_.begin());
  outputs_.push_back(output);
  return outputs_.size() - 1;
}

struct SubnetworkTrainer::PrivateInputState {
  std::shared_ptr<const Examples> examples;
  std::optional<OutputCache> output_cache;
  std::unique_ptr<BatchLoader>
      loader;  ///< Its outputs are the links, then the previous ensemble's logits.
};

SubnetworkTrainer::SubnetworkTrainer(const IterationPlan& plan, size_t index, OutputCache& outputs,
                                     RequiredOutputs& required_outputs)
    : plan_(plan),
      spec_(plan.subnetwork_specs[index]),
      trainer_(spec_.network(), plan.problem.head,
               spec_.MakeTrainerOptions(plan.search.batch_size, plan.DeriveModelSeed(index))),
      replica_state_{spec_.untrained->name, trainer_, plan.search.max_iteration_steps},
      loss_(plan.search.adanet_loss_decay),
      average_complexity_(plan.search.adanet_loss_decay),
      batch_complexity_(spec_.untrained->complexity),
      flop_per_row_(spec_.network().CountTrainingFlops()) {
  std::vector<MemberOutput> linked = GetLinkedOutputs(*spec_.untrained);
  for (const MemberOutput& output : linked)
    link_output_indices_.push_back(required_outputs.Add(output));
  links_.resize(linked.size());
  if (spec_.untrained->shared.contains(kKeepsBestKey) && trainer_.is_trainable())
    best_weights_.assign(trainer_.weights().begin(), trainer_.weights().end());
  const std::optional<PrivateInput>& input = spec_.train_op.private_input;
  if (!input || !trainer_.is_trainable()) return;
  if (input->epochs == 0) {
    ThrowInputError("the private input of {}: `epochs` must be at least 1; got 0",
                    Quote(spec_.untrained->name));
  }
  if (const double fraction = input->sample.value_or(1); !(fraction > 0)) {
    ThrowInputError("the private input of {}: `sample` must be above 0; got {}",
                    Quote(spec_.untrained->name), fraction);
  }
  private_input_ = std::make_shared<PrivateInputState>();
  const Examples& examples = *(private_input_->examples = plan.problem.ResolveInput(input->input));
  if (plan.problem.stream && &examples == plan.problem.training.get()) {
    ThrowInputError(
        "the private input of {} cannot be the streamed training rows; use separate files",
        Quote(spec_.untrained->name));
  }
  if (plan.iteration_number > 0) linked.emplace_back(plan.previous.mixture);
  OutputCache& cache = &examples == plan.problem.training.get()
                           ? outputs
                           : private_input_->output_cache.emplace(examples.features.AsView(),
                                                                  plan.context.thread_count);
  private_input_->loader = std::make_unique<BatchLoader>(
      examples, plan.problem.layout, cache, linked,
      BatchLoaderOptions{.batch_size = plan.search.batch_size,
                         .epochs = input->epochs,
                         .sample_fraction = input->sample,
                         .replicate = plan.search.replicate_ensemble_in_training,
                         .seed = ~plan.DeriveModelSeed(index)});
}

void SubnetworkTrainer::SetGradientSynchronizer(GradientSynchronizer* synchronizer,
                                                const ShardAssignment& assignment) {
  synchronizer_ = synchronizer;
  can_stop_training_ = assignment.can_stop_training;
  if (private_input_)
    private_input_->loader->SetShard(assignment.shard_index, assignment.shard_count);
  if (!replica_state_.should_run) Stop("trained by another worker");
}

void SubnetworkTrainer::BeforeStep() {
  if (is_stopped() || spec_.train_op.hooks.empty()) return;
  if (!session_) {
    SessionOptions options = plan_.context.session_options;
    options.global_step = static_cast<int64_t>(step_count());
    options.stop_flag = nullptr;
    session_.emplace(spec_.train_op.hooks, std::move(options));
  }
  session_->BeforeRun();
}

void SubnetworkTrainer::TrainOnBatch(const Batch& batch) {
  replica_state_.loss = replica_state_.should_train && trainer_.is_trainable()
                            ? trainer_.ComputeGradients(batch)
                            : trainer_.ComputeLoss(batch);
  replica_state_.row_count = batch.features.row_count();
  if (synchronizer_ == nullptr) replica_state_.ApplyGradients();
}

void SubnetworkTrainer::TrainOnPrivateBatch() {
  BatchLoader& batch_loader = *private_input_->loader;
  replica_state_.is_stopped = !batch_loader.LoadNextBatch();
  if (replica_state_.is_stopped) return;
  const std::array replica_states = {&replica_state_};
  if (synchronizer_ != nullptr && !trainer_.parameters().table_indices().empty())
    synchronizer_->FetchWeights(replica_states, batch_loader.features());
  for (size_t k = 0; k < links_.size(); ++k) links_[k] = batch_loader.output(k);
  TrainOnBatch(
      {batch_loader.features(), batch_loader.targets(), links_,
       plan_.iteration_number > 0 ? batch_loader.output(links_.size()) : ConstMatrixView{}});
}

void SubnetworkTrainer::Step(const BatchLoader& shared_loader, ConstMatrixView ensemble_logits) {
  if (has_diverged_ || !replica_state_.should_run) return;
  const bool is_private = private_input_ && replica_state_.should_train;
  if (is_private && !is_stopped()) TrainOnPrivateBatch();
  for (size_t k = 0; k < links_.size(); ++k)
    links_[k] = shared_loader.output(link_output_indices_[k]);
  const Batch batch{shared_loader.features(), shared_loader.targets(), links_, ensemble_logits};
  if (is_private || is_stopped()) {
    trainer_.ComputeLoss(batch);
  } else {
    TrainOnBatch(batch);
  }
  if (spec_.complexity) {
    batch_complexity_ = spec_.complexity(trainer_.GetActivations(spec_.last_layer));
    if (batch_complexity_ < 0) {
      ThrowInputError("the complexity of {} must be at least 0; got {}",
                      Quote(spec_.untrained->name), batch_complexity_);
    }
    average_complexity_.Add(batch_complexity_);
  }
}

void SubnetworkTrainer::AfterStep() {
  if (is_stopped()) return;
  if (replica_state_.row_count > 0) {
    if (trainer_.is_trainable())
      flop_ += flop_per_row_ * static_cast<double>(replica_state_.row_count);
    loss_.Add(replica_state_.loss);
    learning_curve_.losses.reserve(LearningCurve::kMaxPoints);  // Avoids allocation in later steps.
    learning_curve_.Add(step_count(), loss_.value());
    has_diverged_ = !std::isfinite(replica_state_.loss);
    if (has_diverged_) Stop(kDivergedReason);
    if (session_) session_->AfterRun(static_cast<int64_t>(step_count()), replica_state_.loss);
    if (session_ && can_stop_training_ && session_->should_stop())
      Stop(session_->stop_reason().empty() ? "stopped by a subnetwork hook"
                                           : session_->stop_reason());
  }
  if (step_count() >= replica_state_.max_steps.value_or(SIZE_MAX))
    Stop("reached max_iteration_steps");
  if (replica_state_.is_stopped)
    Stop(private_input_ ? "the private input ended" : "stopped by another task");
}

void SubnetworkTrainer::Stop(const std::string& reason) {
  if (is_stopped()) return;
  end_reason_ = reason;
  replica_state_.is_stopped = true;
  if (session_) session_->End();
  session_.reset();
}

void SubnetworkTrainer::UpdateBestWeights(double loss) {
  if (!tracks_best_weights() || !(loss < best_loss_)) return;
  best_loss_ = loss;
  std::ranges::copy(trainer_.weights(), best_weights_.begin());
}

void SubnetworkTrainer::RestoreBestWeights() {
  if (!tracks_best_weights()) return;
  trainer_.SetWeights(std::exchange(best_weights_, {}));
  if (synchronizer_ != nullptr) synchronizer_->PublishWeights(replica_state_);
}

std::shared_ptr<const Member> SubnetworkTrainer::Freeze() const {
  if (has_diverged_ || !AreAllFinite(trainer_.weights())) return nullptr;
  Member member = *spec_.untrained;
  member.weights.push_back(trainer_.FreezeWeights());
  member.loss = loss_.value();
  if (spec_.complexity && step_count() > 0) member.complexity = average_complexity_.value();
  return std::make_shared<Member>(std::move(member));
}

SubnetworkReport SubnetworkTrainer::MakeReport() const {
  SubnetworkReport report = spec_.MakeReport();
  report.steps = step_count();
  report.flop = flop_;
  report.learning_curve = learning_curve_;
  report.end_reason = end_reason_;
  return report;
}

Summary SubnetworkTrainer::MakeSummary() const {
  if (replica_state_.row_count == 0) return {};
  const Member& member = *spec_.untrained;
  Summary summary =
      SummarizeSubnetwork(member.name, replica_state_.loss, batch_complexity_, step_count());
  if (spec_.summaries) {
    summary.scalars.merge(spec_.summaries(trainer_.GetActivations(member.RequireValue(kLogits)),
                                          trainer_.GetActivations(spec_.last_layer)));
  }
  return summary;
}

void SubnetworkTrainer::Serialize(const Archive& archive) {
  trainer_.Serialize(archive);
  loss_.Serialize(archive.WithPrefix("loss"));
  average_complexity_.Serialize(archive.WithPrefix("complexity"));
  archive("steps", replica_state_.step_count);
  archive("flop", flop_);
  archive("curve", learning_curve_);
  archive("diverged", has_diverged_);
  archive("end_reason", end_reason_);
  replica_state_.is_stopped = is_stopped();
  bool has_best = tracks_best_weights();
  archive("keeps_best", has_best);
  if (!has_best) best_weights_ = {};
  archive("best", best_weights_);
  archive("best_loss", best_loss_);
  if (private_input_) archive("rows_read", private_input_->loader->rows_read);
}

}  // namespace adagrow
