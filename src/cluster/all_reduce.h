// Synchronous data-parallel training by all-reduce of the gradients.
#pragma once

#include "cluster/transport.h"
#include "kernels/sparse.h"
#include "nn/gradient_synchronizer.h"

namespace adagrow {

/// Synchronous replication: each process applies the mean gradient to its local weights.
class AllReduceSynchronizer final : public GradientSynchronizer {
 public:
  /// Rank 0 is the chief. If `process_group` is aborted, the chief finishes the step with its local
  /// gradients, and the other ranks stop stepping.
  AllReduceSynchronizer(std::unique_ptr<ProcessGroup> process_group, size_t rank, size_t world_size)
      : process_group_(std::move(process_group)), rank_(rank), world_size_(world_size) {}

  [[nodiscard]] bool is_aborted() const { return is_aborted_; }
  void Abort() { process_group_->Abort(); }

  ShardAssignment AssignShard(ReplicaStates replicas) override;
  bool FinishStep(ReplicaStates replicas, bool had_batch) override;
  /// Marks the group as aborted. The chief then creates a new group and sends it all weights.
  void PublishWeights(ReplicaState& /*replica*/) override { is_aborted_ = true; }

 private:
  /// One replica's slice of `reduce_buffer_`.
  struct ReplicaSlice {
    std::span<float> totals;
    std::span<float> batch_row_counts;  ///< [ranks]: the row count of each rank's batch.
    MatrixView table_row_counts;        ///< [tables, ranks]: the row count of each sparse gradient.
    std::span<float> gradient;
  };

  void LayOutBuffer(ReplicaStates replicas);
  void WriteLocalContribution(const ReplicaState& replica, const ReplicaSlice& slice) const;
  [[nodiscard]] bool AllGatherSparseGradients(ReplicaStates replicas);
  void MergeSparseGradients(ReplicaStates replicas);

  std::unique_ptr<ProcessGroup> process_group_;
  size_t rank_;
  size_t world_size_;
  bool is_aborted_ = false;
  /// For each replica, whether the chief has stopped it. Its gradient is then no longer sent.
  std::vector<bool> is_stopped_;
  AlignedVector<float> reduce_buffer_;  ///< The batch count, followed by the replicas' slices.
  std::vector<ReplicaSlice> slices_;
  AlignedVector<float>
      gather_buffer_;  ///< For each rank and table: the row indices, then the values.
  std::vector<size_t> gather_byte_counts_;
  std::vector<RowTransfer> row_moves_;
};

}  // namespace adagrow
