#include "nn/network_trainer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/blas1.h"
#include "kernels/processor.h"
#include "kernels/random.h"
#include "support/memory.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

std::optional<Optimizer> MakeOptimizer(const Network& network, Value logits,
                                       const std::optional<OptimizerSpec>& spec,
                                       std::span<const float> weights) {
  if (!spec || !network.nodes()[logits.node].requires_gradient) return {};
  return Optimizer(*spec, network.parameters(), weights);
}

AlignedVector<float> MakeInitialWeights(const Parameters& parameters,
                                        const NetworkTrainerOptions& options) {
  if (!options.starting_weights)
    return parameters.Initialize(DeriveSeed(options.seed, 0), options.initial_weights);
  if (options.starting_weights->size() != parameters.size()) {
    ThrowInputError("starting_weights has {} values; expected {}", options.starting_weights->size(),
                    parameters.size());
  }
  auto weights = MakeHugePageVector<AlignedVector<float>>(parameters.size());
  std::ranges::copy(*options.starting_weights, weights.begin());
  return weights;
}

}  // namespace

NetworkTrainer::NetworkTrainer(const Network& network, Head head,
                               const NetworkTrainerOptions& options)
    : parameters_(network.parameters()),
      head_(std::move(head)),
      logits_{network.exposed_values().at(kLogits)},
      batch_size_(options.batch_size),
      seed_(options.seed),
      loss_(options.loss),
      weights_(std::make_shared<AlignedVector<float>>(MakeInitialWeights(parameters_, options))),
      optimizer_(MakeOptimizer(network, logits_, options.optimizer, *weights_)),
      runner_(network, batch_size_, optimizer_ ? std::optional(logits_) : std::nullopt),
      gradient_(optimizer_ ? parameters_.dense_size() : 0),
      offset_logits_(options.against_ensemble ? batch_size_ : 0, head_.dimension()) {
  if (!optimizer_) return;
  const OptimizerSpec spec = optimizer_->spec();
  if (spec.averaging > 0) averaged_weights_ = std::make_shared<AlignedVector<float>>(*weights_);
  for (const size_t index : parameters_.table_indices()) {
    const Parameter& table = parameters_.all()[index];
    table_optimizers_.emplace_back(options.table_optimizer.value_or(spec), table,
                                   table.slot.In(current_weights()));
    table_gradients_.emplace_back(table.slot.columns);
  }
}

ConstMatrixView NetworkTrainer::ComputeLossLogits(const Batch& batch) {
  if (offset_logits_.rows() == 0 || batch.ensemble_logits.empty()) return GetActivations(logits_);
  const MatrixView sum = offset_logits_.AsView().SliceRows(0, batch.features.row_count());
  CopyRows(batch.ensemble_logits, sum);
  AddScaledMatrix(1, GetActivations(logits_), sum);
  return sum;
}

double NetworkTrainer::ComputeLoss(const Batch& batch) {
  const ScopedFlushSubnormals flush;
  runner_.Forward(weights(), batch.features, batch.links);
  return head_.ComputeLoss(ComputeLossLogits(batch), batch.targets);
}

double NetworkTrainer::ComputeGradients(const Batch& batch) {
  const ScopedFlushSubnormals flush;
  runner_.Forward(*weights_, batch.features, batch.links, DeriveSeed(seed_, step_count_ + 1));
  const ConstMatrixView logits = ComputeLossLogits(batch);
  const double loss = loss_ ? loss_(logits, batch, runner_.GetTargetGradient())
                            : head_.ComputeLoss(logits, batch.targets, runner_.GetTargetGradient());
  runner_.Backward(gradient_, table_gradients_);
  return loss;
}

void NetworkTrainer::ApplyGradients(double progress) {
  if (!optimizer_) return;
  const ScopedFlushSubnormals flush;
  const OptimizerSpec& spec = optimizer_->spec();
  optimizer_->Step(*weights_, gradient_,
                   ComputeScheduleFactor(spec.schedule, spec.warmup, progress), step_count_ + 1);
  AdvanceToStep(step_count_ + 1);
  UpdateTables(progress);
}

void NetworkTrainer::AdvanceToStep(uint64_t update_count) {
  const uint64_t previous_count = std::exchange(step_count_, update_count);
  if (!averaged_weights_ || !optimizer_ || (update_count <= previous_count && update_count > 0))
    return;
  // Bias correction: dividing by 1 - decay^update_count removes the initial weights' influence.
  const double decay = optimizer_->spec().averaging;
  const auto new_fraction =
      static_cast<float>(update_count == 0 ? 1
                                           : (1 - std::pow(decay, update_count - previous_count)) /
                                                 (1 - std::pow(decay, update_count)));
  Axpby(new_fraction, current_weights().first(gradient_.size()), 1 - new_fraction,
        std::span(*averaged_weights_).first(gradient_.size()));
}

NetworkTrainer::ParameterState NetworkTrainer::GetParameterState(size_t parameter_index) {
  const Slot& slot = parameters_.all()[parameter_index].slot;
  const auto table_indices = parameters_.table_indices();
  const auto table_index = static_cast<size_t>(std::ranges::find(table_indices, parameter_index) -
                                               table_indices.begin());
  const bool is_table = table_index < table_indices.size();
  const auto [first_moment, second_moment] =
      is_table ? table_optimizers_[table_index].moments() : optimizer_.value().moments();
  const Slot moment_slot = is_table ? Slot{0, slot.rows, slot.columns} : slot;
  const auto view_moment = [&](std::span<float> moment) {
    return moment.empty() ? MatrixView{} : moment_slot.In(moment);
  };
  return {is_table ? table_optimizers_[table_index].spec() : optimizer_.value().spec(),
          {slot.In(current_weights()), view_moment(first_moment), view_moment(second_moment)},
          averaged_weights_ ? slot.In<float>(*averaged_weights_) : MatrixView{},
          is_table ? &table_gradients_[table_index] : nullptr};
}

void NetworkTrainer::UpdateTables(double progress) {
  for (size_t t = 0; t < table_optimizers_.size(); ++t) {
    const Slot& slot = parameters_.all()[parameters_.table_indices()[t]].slot;
    const MatrixView table = slot.In(current_weights());
    const SparseGradient& gradient = table_gradients_[t];
    const OptimizerSpec& spec = table_optimizers_[t].spec();
    table_optimizers_[t].Step(table, gradient.rows(), gradient.values(),
                              ComputeScheduleFactor(spec.schedule, spec.warmup, progress),
                              step_count_);
    if (!averaged_weights_) continue;
    for (const size_t row : gradient.rows())
      CopyRows(table.SliceRows(row, 1), slot.In<float>(*averaged_weights_).SliceRows(row, 1));
  }
}

WeightArray NetworkTrainer::FreezeWeights() const {
  const auto& weights = averaged_weights_ ? averaged_weights_ : weights_;
  return parameters_.table_indices().empty() ? WeightArray(*weights) : WeightArray(weights);
}

void NetworkTrainer::Predict(const Batch& batch, MatrixView logits) {
  const ScopedFlushSubnormals flush;
  const FeatureView& features = batch.features;
  std::vector<ConstMatrixView> links(batch.links.size());
  for (size_t first_row = 0; first_row < features.row_count(); first_row += batch_size_) {
    const size_t row_count = std::min(batch_size_, features.row_count() - first_row);
    for (size_t k = 0; k < links.size(); ++k)
      links[k] = batch.links[k].SliceRows(first_row, row_count);
    runner_.Forward(weights(), features.SliceRows(first_row, row_count), links);
    CopyRows(GetActivations(logits_), logits.SliceRows(first_row, row_count));
  }
}

void NetworkTrainer::Serialize(const Archive& archive) {
  archive("updates", step_count_);
  archive("weights", *weights_);
  if (averaged_weights_) archive("average", *averaged_weights_);
  if (optimizer_) optimizer_->Serialize(archive);
  for (size_t t = 0; t < table_optimizers_.size(); ++t)
    table_optimizers_[t].Serialize(archive.WithPrefix("table_" + std::to_string(t)));
}

}  // namespace adagrow
