// Asynchronous training with parameter servers.
#pragma once

#include "cluster/parameter_server_client.h"
#include "cluster/protocol.h"
#include "cluster/variables.h"
#include "nn/gradient_synchronizer.h"

namespace adagrow {

/// Each step pulls the weights from their parameter servers and pushes the gradients to them.
/// Methods that contact a server throw ServerUnavailableError if it is unavailable.
class ParameterServerSynchronizer final : public GradientSynchronizer {
 public:
  using ClientProvider = std::function<ParameterServerClient&(const std::string& task)>;

  /// The chief's view of the workers. The chief's input ends only after every worker's has.
  struct WorkerProgress {
    std::function<bool()> is_any_busy;
    std::function<uint64_t()> min_rows_read;
  };

  /// On the chief, it initializes the variables from the replicas. Workers pass no
  /// `worker_progress`.
  ParameterServerSynchronizer(RoundCommand round, ClientProvider get_client,
                              WorkerProgress worker_progress)
      : round_(std::move(round)),
        get_client_(std::move(get_client)),
        worker_progress_(std::move(worker_progress)) {}

  /// Switches to another group of workers in the same iteration. Call `AssignShard` afterwards.
  void SetRound(RoundCommand round) { round_ = std::move(round); }
  /// Whether a server holds the variable `name`. False for the variables of untrainable networks.
  [[nodiscard]] bool IsServed(const std::string& name) const;

  ShardAssignment AssignShard(ReplicaStates replicas) override;
  bool IsReadyForBatch(ReplicaStates replicas) override;
  void FetchWeights(ReplicaStates replicas, const FeatureView& features) override;
  bool FinishStep(ReplicaStates replicas, bool had_batch) override;
  void GatherState(ReplicaStates replicas) override;
  void PublishWeights(ReplicaState& replica) override;

 private:
  struct RemoteVariable : Variable {
    size_t id = 0;
    ParameterServerClient* server = nullptr;
    bool is_sparse = false;
    std::vector<uint32_t> row_indices;  ///< The rows of the current request, within the partition.
  };

  void ConnectToServers(ReplicaStates replicas);
  void CreateVariables(ReplicaStates replicas);
  /// Copies all weights and optimizer moments to the servers (kWrite) or from them (kRead).
  void CopyState(VariableRequestKind kind, ReplicaStates replicas);
  void BeginRequests(VariableRequestKind kind);
  void SendRequestsAndWait();
  void CollectRowIndices(const ReplicaState& replica, RemoteVariable& variable,
                         const FeatureView& features);
  static void AppendGradient(const ReplicaState& replica, RemoteVariable& variable);

  RoundCommand round_;
  ClientProvider get_client_;
  WorkerProgress worker_progress_;
  std::mutex mutex_;
  std::vector<ParameterServerClient*> servers_;
  std::map<const ReplicaState*, std::vector<RemoteVariable>> variables_;
  std::vector<uint32_t> row_indices_;
  SparseGradient distinct_rows_{1};
  bool has_stepped_ = false;
  bool is_throttled_ = false;
  bool is_gathered_ = true;
};

}  // namespace adagrow
