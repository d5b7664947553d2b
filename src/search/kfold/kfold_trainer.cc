// K-fold bagging: each subnetwork is trained once per fold, and the mixtures are then fitted to the
// out-of-fold logits.
#include "ensemble/ensemble_outputs.h"
#include "ensemble/member_graph.h"
#include "kernels/blas1.h"
#include "nn/layer_kinds.h"
#include "search/candidates.h"
#include "search/kfold/cross_fitted_stopping.h"
#include "search/kfold/fold_queue.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

/// A finite loss above this multiple of the prior's loss counts as divergence.
constexpr double kDivergenceLossFactor = 100;

void ValidateKFoldSubnetworks(const IterationPlan& plan) {
  for (const SubnetworkSpec& spec : plan.subnetwork_specs) {
    const TrainOpSpec& train_op = spec.train_op;
    const std::string& builder_name = spec.untrained->builder_name;
    for (const auto& [is_set, field] :
         {std::pair(train_op.against_ensemble, "against_ensemble"),
          std::pair(train_op.private_input.has_value(), "private_input"),
          std::pair(!train_op.hooks.empty(), "hooks")}) {
      if (!is_set) continue;
      ThrowInputError(
          "builder {} sets `{}`, which requires step-wise training; leave --folds unset",
          Quote(builder_name), field);
    }
    for (const auto& parent : CollectWithAncestors(spec.untrained->parents)) {
      if (parent->builder_name.empty() || parent->weights.size() == plan.problem.folds.size())
        continue;
      ThrowInputError(
          "builder {} reads member {}, which has {}; expected {}, one per fold, so that held-out "
          "labels do not leak",
          Quote(builder_name), Quote(parent->name), FormatCount(parent->weights.size(), "model"),
          plan.problem.folds.size());
    }
    for (const auto& [count, field] :
         {std::pair(train_op.batch_size, "batch_size"), std::pair(train_op.epochs, "epochs"),
          std::pair(train_op.patience, "patience")}) {
      if (count == 0)
        ThrowInputError("builder {}: {} must be at least 1; got 0", Quote(builder_name), field);
    }
  }
}

/// Returns the subnetwork whose logits `member` adds to its own, or null.
const Member* FindOffsetParent(const Member& member) {
  const Network& network = *member.network;
  const Network::Node& logits = network.nodes()[member.RequireValue(kLogits).node];
  const bool has_offset =
      logits.kind == MakeSumLayerKind().name && network.links().size() == 1 &&
      network.links().front().value == kLogits &&
      std::ranges::any_of(logits.inputs, [&](size_t i) { return !network.nodes()[i].layer; });
  return has_offset ? member.parents.front().get() : nullptr;
}

class KFoldTrainer final : public IterationTrainer {
 public:
  explicit KFoldTrainer(const IterationPlan& plan)
      : plan_(plan),
        labels_(plan.problem.MakeOutOfFoldLabels()),
        targets_(labels_.AsView()),
        prior_(plan.problem.head.ComputePrior(plan.problem.training->labels.AsView())),
        prior_loss_(plan.problem.head.ComputeAverageLoss(MakePriorLogits(), targets_)),
        queue_(plan) {}

  std::optional<double> Step() override {
    is_cancelled_ = !queue_.WaitForTasks(step_count_ + 1);
    if (is_cancelled_) return {};
    const FoldResult* result = queue_.GetResult(step_count_++);
    return result != nullptr && !result->has_diverged ? result->loss : prior_loss_;
  }

  [[nodiscard]] size_t step_count() const override { return step_count_; }
  [[nodiscard]] bool is_over() const override { return step_count_ == queue_.size(); }

  [[nodiscard]] IterationResults Freeze() const override {
    IterationResults results;
    for (size_t b = 0; b < plan_.subnetwork_specs.size(); ++b) {
      results.subnetworks.push_back(BuildBaggedMember(
          b, results.reports.emplace_back(plan_.subnetwork_specs[b].MakeReport())));
      if (const auto& member = results.subnetworks.back()) {
        // An incomplete bag always needs them, since they mark the rows that it cannot score.
        if (UsesCrossFitting(plan_.problem) ||
            results.reports.back().steps < plan_.problem.folds.size())
          results.cross_fitted_logits[member->name] = CollectCrossFittedLogits(b, *member);
      }
    }
    for (const CandidatePlan& candidate : PlanCandidates(plan_, results.subnetworks)) {
      results.candidates.push_back(BuildWeightedEnsemble(candidate));
    }
    return results;
  }

  void Serialize(const Archive& archive) override {
    archive("steps", step_count_);
    // Leave one step, which waits for any task whose stored result was lost.
    if (archive.is_reading()) step_count_ = std::min(step_count_, queue_.size() - 1);
  }

 private:
  [[nodiscard]] Matrix MakePriorLogits() const {
    Matrix logits(targets_.row_count(), prior_.size());
    FillRows(prior_, logits);
    return logits;
  }

  [[nodiscard]] const FoldResult* FindResult(size_t builder_index, size_t fold_index) const {
    return queue_.FindResult(builder_index, fold_index, is_cancelled_ ? SIZE_MAX : step_count_);
  }

  [[nodiscard]] std::shared_ptr<const Matrix> CollectCrossFittedLogits(size_t builder_index,
                                                                       const Member& member) const {
    const std::vector<Fold>& folds = plan_.problem.folds;
    Matrix logits = member.out_of_fold_logits;
    for (size_t k = 0; k < folds.size() && folds[k].is_scoring_fold; ++k) {
      const FoldResult* result = FindResult(builder_index, k);
      for (size_t i = 0; i < folds[k].held_out.size(); ++i) {
        const std::span<float> row = logits.AsView().GetRow(folds[k].held_out[i]);
        if (result == nullptr) {
          std::ranges::fill(row, NAN);
        } else if (result->cross_fitted_logits.rows() > 0) {
          std::ranges::copy(result->cross_fitted_logits.AsView().GetRow(i), row.begin());
        }
      }
    }
    // A residual subnetwork's logits include its parent's, which stopped early on the same rows.
    if (const Member* parent = FindOffsetParent(member);
        parent != nullptr && plan_.cross_fitted_logits.contains(parent->name)) {
      AddScaledMatrix(1, *plan_.cross_fitted_logits.at(parent->name), logits);
      AddScaledMatrix(-1, parent->out_of_fold_logits, logits);
    }
    return std::make_shared<Matrix>(std::move(logits));
  }

  /// Combines a subnetwork's fold models into one member, and fills in `report`. Returns null if
  /// the subnetwork diverged, was pruned or is unfinished. In iteration 0, where the alternative is
  /// a constant, the finished folds suffice, and the other folds' rows get the prior's logits.
  std::shared_ptr<const Member> BuildBaggedMember(size_t builder_index,
                                                  SubnetworkReport& report) const {
    const std::vector<Fold>& folds = plan_.problem.folds;
    Member member = *plan_.subnetwork_specs[builder_index].untrained;
    member.out_of_fold_logits = MakePriorLogits();
    double complexity = 0;
    decltype(member.weights) final_weights;
    for (size_t k = 0; k < folds.size(); ++k) {
      // Folds after the pruning decision are ignored: whether they ran depends on thread timing.
      if (k > 0 && k == queue_.pruning_fold_count() && report.steps == k &&
          queue_.ShouldPrune(builder_index)) {
        report.end_reason = fmt::format("pruned after {}: negligible estimated improvement",
                                        FormatCount(k, "fold"));
        return nullptr;
      }
      const FoldResult* result = FindResult(builder_index, k);
      if (result == nullptr) continue;
      if (k == 0) report.learning_curve = result->learning_curve;
      report.flop += result->flop;
      report.cost_flops += result->cost_flops;
      if (result->has_diverged) {
        report.end_reason = kDivergedReason;
        return nullptr;
      }
      const auto count = static_cast<double>(++report.steps);
      report.epochs += (static_cast<double>(result->best_epoch) - report.epochs) / count;
      complexity += (result->complexity - complexity) / count;
      (folds[k].is_scoring_fold ? member.weights : final_weights).emplace_back(result->weights);
      if (!folds[k].is_scoring_fold) continue;
      for (size_t i = 0; const size_t row : folds[k].held_out) {
        CopyRows(result->held_out_logits.AsView().SliceRows(i++, 1),
                 member.out_of_fold_logits.AsView().SliceRows(row, 1));
      }
    }
    if (is_over() && report.steps < folds.size()) report.end_reason = "stopped by the time limit";
    if (report.steps < (plan_.iteration_number == 0 ? 1 : folds.size())) return nullptr;
    if (!final_weights.empty()) member.weights = std::move(final_weights);
    member.loss = plan_.problem.head.ComputeAverageLoss(member.out_of_fold_logits, targets_);
    if (!(member.loss < kDivergenceLossFactor * std::max(prior_loss_, 1.0))) {
      report.end_reason = kDivergedReason;
      return nullptr;
    }
    report.loss = member.loss;
    report.complexity = member.complexity = complexity;
    if (report.steps == folds.size()) report.end_reason = "every fold was trained";
    return std::make_shared<Member>(std::move(member));
  }

  [[nodiscard]] Ensemble BuildWeightedEnsemble(const CandidatePlan& candidate) const {
    const Network& network = candidate.network();
    const bool has_trainable_weights = candidate.optimizer && network.parameters().size() > 0;
    if (has_trainable_weights ||
        std::ranges::any_of(network.links(), [](auto& link) { return link.value != kLogits; })) {
      ThrowInputError(
          "candidate {} {}, which requires step-wise training; leave --folds unset, or use the "
          "exact ensembler",
          Quote(candidate.untrained.name),
          has_trainable_weights ? "has an optimizer" : "reads hidden layers");
    }
    Ensemble ensemble = candidate.Freeze(
        network.parameters().Initialize(plan_.search.seed, candidate.initial_weights), {});
    ensemble.loss = plan_.problem.head.ComputeAverageLoss(
        ComputeOutOfFoldLogits(ensemble, plan_.problem.training->features.AsView()), targets_);
    ensemble.adanet_loss = ensemble.loss + ensemble.penalty;
    return ensemble;
  }

  const IterationPlan& plan_;
  Labels labels_;
  Targets targets_;
  std::vector<float> prior_;
  double prior_loss_;
  size_t step_count_ = 0;
  /// Tasks that finished ahead of their step are used only after cancellation, because the set of
  /// such tasks depends on thread timing.
  bool is_cancelled_ = false;
  FoldQueue queue_;
};

}  // namespace

std::unique_ptr<IterationTrainer> MakeKFoldTrainer(const IterationPlan& plan) {
  ValidateKFoldSubnetworks(plan);
  return std::make_unique<KFoldTrainer>(plan);
}

}  // namespace adagrow
