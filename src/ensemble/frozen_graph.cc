#include "ensemble/frozen_graph.h"

#include "ensemble/member_graph.h"
#include "kernels/blas1.h"
#include "kernels/processor.h"
#include "kernels/random.h"

namespace adagrow {
namespace {

constexpr size_t kRunnerRows = 128;

}  // namespace

std::vector<MemberOutput> GetLinkedOutputs(const Member& member) {
  std::vector<MemberOutput> outputs;
  outputs.reserve(member.parents.size());
  for (size_t i = 0; i < member.parents.size(); ++i) {
    outputs.emplace_back(member.parents[i], member.network->links()[i].value);
  }
  return outputs;
}

FrozenGraph::FrozenGraph(std::span<const MemberOutput> requested_outputs, size_t max_rows,
                         const CacheLookup& lookup_cached, std::optional<size_t> fold)
    : max_rows_(max_rows), fold_(fold) {
  for (const MemberOutput& output : requested_outputs)
    requested_slots_.push_back(PlanOutput(output, lookup_cached));
}

size_t FrozenGraph::PlanOutput(const MemberOutput& output, const CacheLookup& lookup_cached) {
  const auto [entry, is_new] = slot_indices_.try_emplace(output.key(), slots_.size());
  const size_t slot_index = entry->second;
  if (!is_new) return slot_index;
  slots_.push_back({.cached = lookup_cached ? lookup_cached(output) : ConstMatrixView{}});
  if (!slots_[slot_index].cached.empty()) return slot_index;
  slots_[slot_index].computed = Matrix(max_rows_, output.width());
  if (!task_indices_.contains(output.member.get())) {
    Task task{.member = output.member};
    for (const MemberOutput& link : GetLinkedOutputs(*output.member))
      task.link_slots.push_back(PlanOutput(link, lookup_cached));
    task.links.resize(task.link_slots.size());
    task_indices_[output.member.get()] = tasks_.size();
    tasks_.push_back(std::move(task));
  }
  tasks_[task_indices_[output.member.get()]].result_slots.emplace_back(output.value, slot_index);
  return slot_index;
}

void FrozenGraph::Run(const FeatureView& features, std::optional<uint64_t> training_seed) {
  const ScopedFlushSubnormals flush;
  row_count_ = features.row_count();
  for (size_t i = 0; i < tasks_.size(); ++i) {
    Task& task = tasks_[i];
    if (!task.runner) {
      task.runner =
          std::make_unique<NetworkRunner>(*task.member->network, std::min(kRunnerRows, max_rows_));
    }
    Run(task, features,
        training_seed ? std::optional(DeriveSeed(*training_seed, i)) : std::nullopt);
    if (!training_seed) task.runner.reset();
  }
}

void FrozenGraph::Run(Task& task, const FeatureView& features,
                      std::optional<uint64_t> training_seed) {
  for (const auto& result : task.result_slots)
    std::ranges::fill(slots_[result.second].computed.AsSpan(), 0.F);
  const auto models = GetModelWeights(*task.member, fold_);
  const float model_weight = 1 / static_cast<float>(models.size());
  for (const auto& weights : models) {
    for (size_t first_row = 0; first_row < row_count_; first_row += kRunnerRows) {
      const size_t row_count = std::min(kRunnerRows, row_count_ - first_row);
      for (size_t k = 0; k < task.links.size(); ++k) {
        task.links[k] = slots_[task.link_slots[k]].View().SliceRows(first_row, row_count);
      }
      if (training_seed) training_seed = DeriveSeed(*training_seed, 0);
      task.runner->Forward(weights, features.SliceRows(first_row, row_count), task.links,
                           training_seed);
      for (const auto& [value, slot_index] : task.result_slots) {
        AddScaledMatrix(model_weight, task.runner->GetActivations(value),
                        slots_[slot_index].computed.AsView().SliceRows(first_row, row_count));
      }
    }
  }
}

}  // namespace adagrow
