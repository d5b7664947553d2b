#include "search/kfold/fit_fold.h"

#include <algorithm>
#include <cmath>

#include "adagrow/fitter.h"
#include "heads/loss_scale.h"
#include "kernels/cost_model.h"
#include "kernels/random.h"
#include "search/kfold/cross_fitted_stopping.h"
#include "search/kfold/fold_inputs.h"

namespace adagrow {
namespace {

using Clock = std::chrono::steady_clock;

/// Tracks schedule progress in [0, 1]: by steps, or by elapsed time if that is further along.
class TrainingProgress {
 public:
  TrainingProgress(size_t total_steps, std::optional<Clock::time_point> deadline)
      : total_steps_(total_steps), deadline_(deadline) {}

  [[nodiscard]] bool is_done() const { return progress_ >= 1; }
  [[nodiscard]] double progress() const { return progress_; }
  [[nodiscard]] size_t step_count() const { return step_count_; }
  /// The progress at the middle of the next step, which is never 0 or 1.
  [[nodiscard]] double midpoint() const {
    return progress_ + (std::min(1 / static_cast<double>(total_steps_), 1 - progress_) / 2);
  }

  void Advance() {
    progress_ = static_cast<double>(++step_count_) / static_cast<double>(total_steps_);
    if (!deadline_) return;
    // The first 10% of the time budget is ignored, so an ample time limit changes no result.
    const std::chrono::duration<double> time_budget = *deadline_ - start_time_;
    const double used_fraction =
        time_budget.count() > 0 ? (Clock::now() - start_time_) / time_budget : 1;
    progress_ = std::max(progress_, used_fraction >= 1 ? 1 : (used_fraction - 0.1) / 0.9);
  }

 private:
  size_t total_steps_;
  std::optional<Clock::time_point> deadline_;
  Clock::time_point start_time_ = Clock::now();
  size_t step_count_ = 0;
  double progress_ = 0;
};

/// Estimates the training cost of one row in FLOP equivalents: matrix multiplications, embeddings
/// and the optimizer update.
double EstimateRowCostFlops(const Network& network, size_t batch_size) {
  size_t value_count = 0;
  for (const Network::Node& node : network.nodes())
    value_count += node.width * (node.inputs.empty() ? 3 : 1);
  const double nanoseconds =
      30 + (0.4 * static_cast<double>(value_count)) +
      (0.4 * static_cast<double>(network.parameters().size()) / static_cast<double>(batch_size));
  return network.CountTrainingFlops() + (kFlopPerNanosecond * nanoseconds);
}

/// Evaluates each epoch on the held-out rows, and keeps the epoch with the lowest loss.
class EpochValidator {
 public:
  EpochValidator(const FoldTask& task, const FoldInputs& inputs)
      : task_(task),
        buffer_(inputs, task.problem.folds[task.fold_index].held_out.size()),
        held_out_(buffer_.Gather(task.problem.folds[task.fold_index].held_out)),
        logits_(held_out_.features.row_count(), task.problem.head.dimension()),
        stopping_(task.problem, task.problem.folds[task.fold_index]) {}

  [[nodiscard]] Matrix TakeCrossFittedLogits() { return stopping_.TakeLogits(); }

  void EvaluateEpoch(NetworkTrainer& trainer, size_t epoch, FoldResult& best) {
    trainer.Predict(held_out_, logits_);
    const double loss = task_.problem.head.ComputeAverageLoss(logits_, held_out_.targets);
    best.flop +=
        task_.subnetwork_spec.network().CountForwardFlops() * static_cast<double>(logits_.rows());
    stopping_.Observe(logits_);
    best.learning_curve.Add(epoch, loss);
    best.has_diverged = best.has_diverged || !std::isfinite(loss);
    if (best.has_diverged || loss > best.loss) return;
    best.loss = loss;
    best.best_epoch = epoch;
    best.held_out_logits = logits_;
    std::ranges::copy(trainer.weights(), best.weights.begin());
  }

 private:
  const FoldTask& task_;
  FoldBatch buffer_;
  Batch held_out_;
  Matrix logits_;
  CrossFittedStopping stopping_;
};

/// Adam ignores the scale of the gradients unless they approach its epsilon, as those of tiny rates
/// do. For other optimizers that scale is part of the user's learning rate.
Head MakeTrainingHead(const FoldTask& task) {
  const auto& optimizer = task.subnetwork_spec.train_op.optimizer;
  if (!optimizer ||
      (optimizer->kind != OptimizerKind::kAdam && optimizer->kind != OptimizerKind::kAdamW))
    return task.problem.head;
  return ScaleToUnitDispersion(task.problem.head, task.problem.training->labels.AsView());
}

void TrainFoldWithSgd(const FoldTask& task, const FoldInputs& inputs,
                      const std::stop_token& stop_token, std::atomic<double>& progress,
                      FoldResult& best) {
  const SubnetworkSpec& spec = task.subnetwork_spec;
  std::vector<size_t> order = task.problem.folds[task.fold_index].training;
  const size_t batch_size = std::min(task.batch_size, order.size());
  const size_t batch_count = order.size() / batch_size;  // The dropped remainder varies by epoch.
  FoldBatch batch(inputs, batch_size);
  TrainingProgress schedule(task.epochs * batch_count, task.deadline);
  const Head training_head = MakeTrainingHead(task);
  NetworkTrainer trainer(spec.network(), training_head,
                         spec.MakeTrainerOptions(batch_size, DeriveSeed(task.seed, 0)));
  Random random(DeriveSeed(task.seed, 1));
  EpochValidator validator(task, inputs);
  if (!trainer.is_trainable()) validator.EvaluateEpoch(trainer, 0, best);
  for (size_t epoch = 0; trainer.is_trainable() && !best.has_diverged && !schedule.is_done() &&
                         epoch < best.best_epoch + task.patience;) {
    random.Shuffle(order);
    for (size_t i = 0; i < batch_count && !best.has_diverged && !schedule.is_done();
         ++i, schedule.Advance()) {
      if (stop_token.stop_requested()) return;
      best.has_diverged = !std::isfinite(trainer.ComputeGradients(
          batch.Gather(std::span(order).subspan(i * batch_size, batch_size))));
      trainer.ApplyGradients(schedule.midpoint());
      progress.store(schedule.progress(), std::memory_order_relaxed);
    }
    if (spec.complexity) best.complexity = spec.complexity(trainer.GetActivations(spec.last_layer));
    validator.EvaluateEpoch(trainer, ++epoch, best);
  }
  best.cross_fitted_logits = validator.TakeCrossFittedLogits();
  const auto trained_row_count = static_cast<double>(schedule.step_count() * batch_size);
  best.cost_flops =
      best.flop + (EstimateRowCostFlops(spec.network(), batch_size) * trained_row_count);
  best.flop += spec.network().CountTrainingFlops() * trained_row_count;
}

Matrix ComputeFoldValue(const Member& subnetwork, std::span<const float> weights,
                        const FoldInputs& inputs, const std::string& value_name,
                        std::span<const size_t> rows) {
  constexpr size_t kBlockRows = 256;
  const Value value = subnetwork.RequireValue(value_name);
  FoldBatch buffer(inputs, kBlockRows);
  NetworkRunner runner(*subnetwork.network, kBlockRows);
  Matrix values(rows.size(), subnetwork.network->GetWidth(value));
  for (size_t first_row = 0; first_row < rows.size(); first_row += kBlockRows) {
    const Batch batch =
        buffer.Gather(rows.subspan(first_row, std::min(kBlockRows, rows.size() - first_row)));
    runner.Forward(weights, batch.features, batch.links);
    CopyRows(runner.GetActivations(value),
             values.AsView().SliceRows(first_row, batch.features.row_count()));
  }
  return values;
}

void TrainFoldWithFitter(const FoldTask& task, const FoldInputs& inputs,
                         const std::stop_token& stop_token, std::atomic<double>& progress,
                         FoldResult& result) {
  const SubnetworkSpec& spec = task.subnetwork_spec;
  const Fold& fold = task.problem.folds[task.fold_index];
  result.weights = spec.network().parameters().Initialize(task.seed, spec.initial_weights);
  const auto compute_value = [&](const std::string& value_name, std::span<const size_t> rows) {
    return ComputeFoldValue(*spec.untrained, result.weights, inputs, value_name, rows);
  };
  const auto should_continue = [&](double fraction) {
    progress.store(fraction, std::memory_order_relaxed);
    return !stop_token.stop_requested() && (!task.deadline || Clock::now() < *task.deadline);
  };
  CrossFittedStopping stopping(task.problem, fold);
  const FitResult fit_result =
      spec.train_op.fitter->Fit({task.problem, fold, compute_value, should_continue, task.seed,
                                 [&] { return stop_token.stop_requested(); },
                                 [&](ConstMatrixView logits) { stopping.Observe(logits); }});
  if (stop_token.stop_requested()) return;
  result.cross_fitted_logits = stopping.TakeLogits();
  result.weights.insert(result.weights.end(), fit_result.weights.begin(), fit_result.weights.end());
  result.held_out_logits = compute_value(kLogits, fold.held_out);
  result.loss = task.problem.head.ComputeAverageLoss(
      result.held_out_logits, GatherLabels(task.problem.training->labels, fold.held_out).AsView());
  result.has_diverged = !std::isfinite(result.loss);
  result.best_epoch = fit_result.round_count;
  result.cost_flops = fit_result.cost_flops;
  result.learning_curve = fit_result.learning_curve;
}

}  // namespace

double FoldTask::EstimateCostFlops() const {
  if (const auto& fitter = subnetwork_spec.train_op.fitter) return fitter->EstimateCostFlops();
  return EstimateRowCostFlops(subnetwork_spec.network(), batch_size) *
         static_cast<double>(epochs * problem.folds[fold_index].training.size());
}

FoldResult::FoldResult(const FoldTask& task)
    : weights(task.subnetwork_spec.network().parameters().size()),
      held_out_logits(task.problem.folds[task.fold_index].held_out.size(),
                      task.problem.head.dimension()),
      complexity(task.subnetwork_spec.untrained->complexity) {}

FoldResult::FoldResult(const FoldTask& task, const Snapshot& snapshot) : FoldResult(task) {
  if (const auto found = snapshot.arrays.find("weights"); found != snapshot.arrays.end())
    weights.resize(std::max(found->second.columns(), weights.size()));
  if (snapshot.arrays.contains("cross_fitted_logits")) cross_fitted_logits = held_out_logits;
  Serialize(Archive::CreateReader(snapshot));
  for (const Network::Node& node : task.subnetwork_spec.network().nodes()) {
    if (node.layer && !has_diverged) node.layer->ValidateWeights(weights);
  }
}

Snapshot FoldResult::Save() {
  Snapshot snapshot;
  Serialize(Archive::CreateWriter(snapshot));
  return snapshot;
}

void FoldResult::Serialize(const Archive& archive) {
  archive("weights", weights);
  archive("held_out_logits", held_out_logits.AsSpan());
  if (cross_fitted_logits.rows() > 0) archive("cross_fitted_logits", cross_fitted_logits.AsSpan());
  archive("loss", loss);
  archive("complexity", complexity);
  archive("best_epoch", best_epoch);
  archive("flop", flop);
  archive("work", cost_flops);
  archive("diverged", has_diverged);
  archive("curve", learning_curve);
}

std::optional<FoldResult> FitFold(const FoldTask& task, const std::stop_token& stop_token,
                                  std::atomic<double>& progress) {
  const FoldInputs inputs(task.problem, *task.subnetwork_spec.untrained, task.fold_index,
                          [&] { return stop_token.stop_requested(); });
  FoldResult result(task);
  if (!stop_token.stop_requested())
    (task.subnetwork_spec.train_op.fitter ? TrainFoldWithFitter : TrainFoldWithSgd)(
        task, inputs, stop_token, progress, result);
  if (stop_token.stop_requested()) return {};
  return result;
}

Matrix PredictWithFold(const FoldTask& task, std::span<const float> weights,
                       std::span<const size_t> rows) {
  const Member& subnetwork = *task.subnetwork_spec.untrained;
  const FoldInputs inputs(task.problem, subnetwork, task.fold_index, [] { return false; });
  return ComputeFoldValue(subnetwork, weights, inputs, kLogits, rows);
}

}  // namespace adagrow
