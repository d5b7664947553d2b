#include "cluster/all_reduce.h"

#include <cstring>
#include <numeric>
#include <utility>

#include "cluster/message.h"
#include "kernels/blas1.h"

namespace adagrow {
namespace {

enum TotalIndex : uint8_t { kRowTotal, kBatchTotal, kLossTotal, kStopTotal, kTotalCount };

size_t ConvertToCount(float count) {
  return count > 0 && count < 0x1p32F ? static_cast<size_t>(count) : 0;
}

}  // namespace

ShardAssignment AllReduceSynchronizer::AssignShard(ReplicaStates replicas) {
  is_stopped_.assign(replicas.size(), false);
  gather_byte_counts_.resize(world_size_);
  LayOutBuffer(replicas);
  return {.shard_index = rank_, .shard_count = world_size_, .can_stop_training = rank_ == 0};
}

void AllReduceSynchronizer::LayOutBuffer(ReplicaStates replicas) {
  const auto table_count = [&](size_t i) { return replicas[i]->trainer.table_gradients().size(); };
  const auto dense_size = [&](size_t i) {
    return is_stopped_[i] ? 0 : replicas[i]->trainer.gradient().size();
  };
  size_t float_count = 1;
  for (size_t i = 0; i < replicas.size(); ++i)
    float_count += kTotalCount + ((1 + table_count(i)) * world_size_) + dense_size(i);
  reduce_buffer_.resize(float_count);
  slices_.clear();
  float* next = &reduce_buffer_[1];
  const auto allocate = [&](size_t count) {
    return std::span(std::exchange(next, next + count), count);
  };
  for (size_t i = 0; i < replicas.size(); ++i)
    slices_.push_back({allocate(kTotalCount),
                       allocate(world_size_),
                       {allocate(table_count(i) * world_size_).data(), table_count(i), world_size_},
                       allocate(dense_size(i))});
}

void AllReduceSynchronizer::WriteLocalContribution(const ReplicaState& replica,
                                                   const ReplicaSlice& slice) const {
  const auto row_count = static_cast<float>(replica.row_count);
  slice.totals[kRowTotal] = row_count;
  slice.totals[kBatchTotal] = row_count > 0 ? 1 : 0;
  slice.totals[kLossTotal] = row_count > 0 ? static_cast<float>(replica.loss) * row_count : 0;
  slice.totals[kStopTotal] = rank_ == 0 && replica.is_stopped ? 1 : 0;
  std::ranges::fill(slice.table_row_counts.AsSpan(), 0.F);
  std::ranges::fill(slice.batch_row_counts, 0.F);
  slice.batch_row_counts[rank_] = row_count;
  std::ranges::fill(slice.gradient, 0.F);
  if (replica.row_count == 0 || slice.gradient.size() < replica.trainer.gradient().size()) return;
  Axpby(row_count, replica.trainer.gradient(), 1, slice.gradient);
  for (size_t t = 0; const SparseGradient& table : replica.trainer.table_gradients())
    slice.table_row_counts(t++, rank_) = static_cast<float>(table.rows().size());
}

bool AllReduceSynchronizer::AllGatherSparseGradients(ReplicaStates replicas) {
  std::ranges::fill(gather_byte_counts_, 0);
  for (size_t i = 0; i < replicas.size(); ++i) {
    for (size_t t = 0; const SparseGradient& table : replicas[i]->trainer.table_gradients()) {
      for (size_t rank = 0; rank < world_size_; ++rank) {
        gather_byte_counts_[rank] += ConvertToCount(slices_[i].table_row_counts(t, rank)) *
                                     (1 + table.values().columns) * sizeof(float);
      }
      ++t;
    }
  }
  const auto float_offset = [&](size_t rank) {
    return std::reduce(gather_byte_counts_.data(), gather_byte_counts_.data() + rank) /
           sizeof(float);
  };
  const size_t float_count = float_offset(world_size_);
  if (float_count == 0) return true;
  if (float_count > gather_buffer_.size()) gather_buffer_.resize(float_count);
  float* next = gather_buffer_.data() + float_offset(rank_);
  for (size_t i = 0; i < replicas.size(); ++i) {
    const ReplicaSlice& slice = slices_[i];
    for (size_t t = 0; const SparseGradient& table : replicas[i]->trainer.table_gradients()) {
      const size_t row_count = ConvertToCount(slice.table_row_counts(t++, rank_));
      if (row_count == 0) continue;
      Message::Validate(row_count == table.rows().size(),
                        "the sparse gradient of rank {} has {} rows after all-reduce; expected {}",
                        rank_, row_count, table.rows().size());
      std::memcpy(next, table.rows().data(), table.rows().size_bytes());
      next = std::ranges::copy(table.values().AsSpan(), next + row_count).out;
    }
  }
  return process_group_->AllGather(
      std::as_writable_bytes(std::span(gather_buffer_).first(float_count)), gather_byte_counts_);
}

/// Adds the gradients in rank order, so that rounding is identical in every process.
void AllReduceSynchronizer::MergeSparseGradients(ReplicaStates replicas) {
  const float* next = gather_buffer_.data();
  for (size_t rank = 0; rank < world_size_; ++rank) {
    for (size_t i = 0; i < replicas.size(); ++i) {
      const Parameters& parameters = replicas[i]->trainer.parameters();
      for (size_t t = 0; SparseGradient& table : replicas[i]->trainer.table_gradients()) {
        const Slot& slot = parameters.all()[parameters.table_indices()[t]].slot;
        const auto row_counts = slices_[i].table_row_counts.GetRow(t++);
        if (rank == 0)
          table.Clear(ConvertToCount(std::reduce(row_counts.begin(), row_counts.end())));
        const size_t row_count = ConvertToCount(row_counts[rank]);
        const ReplicaSlice& slice = slices_[i];
        const float batch_fraction = slice.batch_row_counts[rank] / slice.totals[kRowTotal];
        row_moves_.resize(row_count);
        for (size_t r = 0; r < row_count; ++r) {
          uint32_t row = 0;
          std::memcpy(&row, next + r, sizeof row);
          Message::Validate(row < slot.rows,
                            "rank {} sent a gradient for row {}; expected an index below {}", rank,
                            row, slot.rows);
          row_moves_[r] = {r * slot.columns, table.FindOrInsertRow(row) * slot.columns,
                           batch_fraction};
        }
        ScatterAddRows(row_moves_, slot.columns, next + row_count, table.values().data);
        next += row_count * (1 + slot.columns);
      }
    }
  }
}

bool AllReduceSynchronizer::FinishStep(ReplicaStates replicas, bool had_batch) {
  reduce_buffer_[0] = had_batch ? 1 : 0;
  for (size_t i = 0; i < replicas.size(); ++i) WriteLocalContribution(*replicas[i], slices_[i]);
  is_aborted_ = is_aborted_ || !process_group_->AllReduceSum(reduce_buffer_) ||
                !AllGatherSparseGradients(replicas);
  if (is_aborted_) {
    for (ReplicaState* replica : replicas) {
      if (replica->row_count > 0) replica->ApplyGradients();
    }
    return rank_ == 0;
  }
  MergeSparseGradients(replicas);
  bool has_newly_stopped = false;
  for (size_t i = 0; i < replicas.size(); ++i) {
    ReplicaState& replica = *replicas[i];
    const std::span<const float> totals = slices_[i].totals;
    if (totals[kStopTotal] > 0 && !is_stopped_[i]) is_stopped_[i] = has_newly_stopped = true;
    // Only the chief's decision counts: a rank that stopped earlier would leave the chief blocked.
    replica.is_stopped = is_stopped_[i];
    replica.row_count = is_stopped_[i] ? 0 : ConvertToCount(totals[kRowTotal]);
    if (replica.row_count == 0) continue;
    replica.loss = totals[kLossTotal] / totals[kRowTotal];
    std::ranges::fill(replica.trainer.gradient(), 0.F);
    Axpby(1 / totals[kRowTotal], slices_[i].gradient, 1, replica.trainer.gradient());
    replica.ApplyGradients(ConvertToCount(totals[kBatchTotal]));
  }
  const bool any_rank_had_batch = reduce_buffer_[0] > 0;
  if (has_newly_stopped) LayOutBuffer(replicas);
  return any_rank_had_batch;
}

}  // namespace adagrow
