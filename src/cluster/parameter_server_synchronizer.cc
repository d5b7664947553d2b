#include "cluster/parameter_server_synchronizer.h"

#include <ranges>

#include "cluster/round_robin.h"
#include "kernels/sparse.h"

namespace adagrow {
namespace {

using RowSelectionMode = VariableSelection::RowMode;

/// Returns the partition of `array` that belongs to `variable`. A dense variable is one column.
MatrixView GetPartitionView(const Variable& variable, bool is_sparse, MatrixView array) {
  if (array.empty()) return {};
  if (!is_sparse) return {array.data, array.rows * array.columns, 1};
  return {&array(variable.partition_index, 0), variable.row_count, array.columns,
          array.columns * variable.partition_count};
}

void WriteSelection(Message& request, VariableSelection selection,
                    std::span<const uint32_t> row_indices) {
  selection.index_count = row_indices.size();
  std::ranges::copy(row_indices,
                    request.Write(selection).AppendArray<uint32_t>(row_indices.size()).begin());
}

}  // namespace

bool ParameterServerSynchronizer::IsServed(const std::string& name) const {
  return std::ranges::any_of(std::views::values(variables_), [&](const auto& variables) {
    return std::ranges::contains(variables, name, &RemoteVariable::name);
  });
}

ShardAssignment ParameterServerSynchronizer::AssignShard(ReplicaStates replicas) {
  if (variables_.empty()) {
    ConnectToServers(replicas);
    if (round_.rank == 0) CreateVariables(replicas);
  }
  ShardAssignment assignment{.shard_index = round_.rank,
                             .shard_count = round_.world_size,
                             .can_stop_training = round_.rank == 0,
                             .get_min_peer_position = worker_progress_.min_rows_read};
  const auto subnetwork_count =
      static_cast<size_t>(std::ranges::count(replicas, false, &ReplicaState::is_mixture));
  const bool is_round_robin =
      round_.replication == Replication::kRoundRobin && subnetwork_count > 1;
  // With only one group, `drop_remainder` would leave some subnetworks without a worker.
  const WorkerRole role = GetRoundRobinRole(
      is_round_robin ? round_.rank : 0, is_round_robin ? round_.world_size : 1, subnetwork_count,
      round_.drop_remainder && round_.world_size > subnetwork_count);
  for (size_t i = 0; ReplicaState* replica : replicas) {
    replica->should_run = replica->is_mixture ? role.builds_ensemble
                                              : std::ranges::contains(role.subnetwork_indices, i++);
    replica->should_train = replica->should_run && (replica->is_mixture || role.trains_subnetworks);
  }
  if (is_round_robin) {  // Each group that trains subnetworks reads one shard.
    assignment.shard_count =
        std::max<size_t>(1, (round_.world_size + subnetwork_count - 1) / (subnetwork_count + 1));
    assignment.shard_index = round_.rank / (subnetwork_count + 1) % assignment.shard_count;
  }
  return assignment;
}

void ParameterServerSynchronizer::ConnectToServers(ReplicaStates replicas) {
  size_t id = 0;
  for (const ReplicaState* replica : replicas) {
    std::vector<RemoteVariable>& remote_variables = variables_[replica];
    if (!replica->trainer.is_trainable()) continue;
    const Parameters& parameters = replica->trainer.parameters();
    for (const Variable& variable :
         PartitionParameters(replica->name, parameters, round_.table_partition_count)) {
      if (variable.byte_count() == 0) continue;
      const auto host = round_.variable_hosts.find(variable.name);
      if (host == round_.variable_hosts.end()) {
        throw std::runtime_error("the chief has not placed the variable " + variable.name +
                                 "; run the same program on every task");
      }
      ParameterServerClient* server = &get_client_(host->second);
      if (!std::ranges::contains(servers_, server)) servers_.push_back(server);
      remote_variables.push_back(
          {variable, id++, server, !!parameters.all()[variable.parameter_index].collect_rows});
    }
  }
}

void ParameterServerSynchronizer::BeginRequests(VariableRequestKind kind) {
  for (ParameterServerClient* server : servers_) server->BeginRequest(kind, round_.iteration);
}

void ParameterServerSynchronizer::SendRequestsAndWait() {
  for (ParameterServerClient* server : servers_) server->Send();
  for (ParameterServerClient* server : servers_) server->Receive();
}

void ParameterServerSynchronizer::CreateVariables(ReplicaStates replicas) {
  BeginRequests(VariableRequestKind::kCreate);
  for (const ReplicaState* replica : replicas) {
    for (const RemoteVariable& variable : variables_[replica]) {
      const Parameter& parameter = replica->trainer.parameters().all()[variable.parameter_index];
      const NetworkTrainer::ParameterState state =
          replica->trainer.GetParameterState(variable.parameter_index);
      const MatrixView partition = GetPartitionView(variable, variable.is_sparse, state.arrays[0]);
      variable.server->request.Write(
          VariableSpec{variable.id, partition.rows, partition.columns, state.optimizer,
                       parameter.rate_factor, parameter.decay_factor, parameter.epsilon,
                       replica->step_count, replica->max_steps.value_or(0)});
    }
  }
  SendRequestsAndWait();
  CopyState(VariableRequestKind::kWrite, replicas);
}

void ParameterServerSynchronizer::CopyState(VariableRequestKind kind, ReplicaStates replicas) {
  constexpr size_t kChunkFloats = size_t{1} << 20;
  const auto copy_chunk = [&](ParameterServerClient& server, VariableChunk chunk,
                              MatrixView values) {
    Message& request = server.BeginRequest(kind, round_.iteration).Write(chunk);
    if (kind == VariableRequestKind::kWrite)
      CopyRows(values, request.AppendMatrix(values.rows, values.columns));
    server.Send();
    server.Receive();
    if (kind == VariableRequestKind::kRead)
      CopyRows(server.reply.ReadMatrix(values.rows, values.columns), values);
  };
  for (const ReplicaState* replica : replicas) {
    for (const RemoteVariable& variable : variables_[replica]) {
      const NetworkTrainer::ParameterState state =
          replica->trainer.GetParameterState(variable.parameter_index);
      for (size_t array_index = 0; array_index < state.arrays.size(); ++array_index) {
        const MatrixView partition =
            GetPartitionView(variable, variable.is_sparse, state.arrays[array_index]);
        const size_t max_chunk_rows = 1 + (kChunkFloats / std::max<size_t>(1, partition.columns));
        for (size_t first_row = 0; first_row < partition.rows; first_row += max_chunk_rows) {
          const size_t row_count = std::min(max_chunk_rows, partition.rows - first_row);
          copy_chunk(*variable.server, {variable.id, array_index, first_row, row_count},
                     partition.SliceRows(first_row, row_count));
        }
      }
      if (variable.is_sparse && !state.average.empty()) CopyRows(state.arrays[0], state.average);
    }
  }
}

void ParameterServerSynchronizer::GatherState(ReplicaStates replicas) {
  if (std::exchange(is_gathered_, true)) return;
  CopyState(VariableRequestKind::kRead, replicas);
  for (ReplicaState* replica : replicas) {
    if (!variables_[replica].empty()) replica->trainer.AdvanceToStep(replica->step_count);
  }
}

void ParameterServerSynchronizer::PublishWeights(ReplicaState& replica) {
  BeginRequests(VariableRequestKind::kPush);
  for (const RemoteVariable& variable : variables_[&replica])
    WriteSelection(variable.server->request, {.id = variable.id, .should_freeze = 1}, {});
  SendRequestsAndWait();
  CopyState(VariableRequestKind::kWrite, std::array{&replica});
}

/// Throttles the mixtures, so that they do not run ahead of subnetworks that other workers train.
bool ParameterServerSynchronizer::IsReadyForBatch(ReplicaStates replicas) {
  size_t max_mixture_steps = 0;
  size_t min_subnetwork_steps = SIZE_MAX;
  for (const ReplicaState* replica : replicas) {
    if (replica->is_mixture) {
      max_mixture_steps = std::max(max_mixture_steps, replica->step_count);
    } else if (replica->should_run && !replica->should_train && !replica->is_stopped &&
               replica->trainer.is_trainable()) {
      min_subnetwork_steps = std::min(min_subnetwork_steps, replica->step_count);
    }
  }
  is_throttled_ = has_stepped_ && max_mixture_steps > min_subnetwork_steps;
  return !is_throttled_;
}

void ParameterServerSynchronizer::CollectRowIndices(const ReplicaState& replica,
                                                    RemoteVariable& variable,
                                                    const FeatureView& features) {
  if (variable.partition_index == 0) {
    row_indices_.clear();
    replica.trainer.parameters().all()[variable.parameter_index].collect_rows(features,
                                                                              row_indices_);
    distinct_rows_.Clear(row_indices_.size());
    for (const uint32_t row : row_indices_) distinct_rows_.FindOrInsertRow(row);
  }
  for (const uint32_t row : distinct_rows_.rows()) {
    if (row % variable.partition_count == variable.partition_index)
      variable.row_indices.push_back(static_cast<uint32_t>(row / variable.partition_count));
  }
}

void ParameterServerSynchronizer::FetchWeights(ReplicaStates replicas,
                                               const FeatureView& features) {
  const std::scoped_lock lock(mutex_);
  auto running_replicas = replicas | std::views::filter(&ReplicaState::should_run);
  BeginRequests(VariableRequestKind::kPull);
  for (const ReplicaState* replica : running_replicas) {
    for (RemoteVariable& variable : variables_[replica]) {
      variable.row_indices.clear();
      if (variable.is_sparse) CollectRowIndices(*replica, variable, features);
      WriteSelection(
          variable.server->request,
          {variable.id, variable.is_sparse ? RowSelectionMode::kIndexed : RowSelectionMode::kAll},
          variable.row_indices);
    }
  }
  SendRequestsAndWait();
  for (const ReplicaState* replica : running_replicas) {
    std::optional<size_t> step_count;
    for (const RemoteVariable& variable : variables_[replica]) {
      Message& reply = variable.server->reply;
      step_count = std::min(reply.Read<VariableStatus>().step_count, step_count.value_or(SIZE_MAX));
      const NetworkTrainer::ParameterState state =
          replica->trainer.GetParameterState(variable.parameter_index);
      const MatrixView partition = GetPartitionView(variable, variable.is_sparse, state.arrays[0]);
      if (!variable.is_sparse) {
        std::ranges::copy(reply.Read<float>(partition.rows), partition.data);
        continue;
      }
      const ConstMatrixView rows = reply.ReadMatrix(variable.row_indices.size(), partition.columns);
      UnpackRows(rows, variable.row_indices, partition);
      if (!state.average.empty())
        UnpackRows(rows, variable.row_indices, GetPartitionView(variable, true, state.average));
    }
    if (step_count) replica->trainer.AdvanceToStep(*step_count);
  }
}

void ParameterServerSynchronizer::AppendGradient(const ReplicaState& replica,
                                                 RemoteVariable& variable) {
  Message& request = variable.server->request;
  VariableSelection selection{.id = variable.id,
                              .should_freeze = replica.should_run && replica.is_stopped ? 1U : 0U};
  variable.row_indices.clear();
  if (!replica.should_train || replica.row_count == 0) {
    WriteSelection(request, selection, {});
  } else if (!variable.is_sparse) {
    selection.row_mode = RowSelectionMode::kAll;
    WriteSelection(request, selection, {});
    const Slot& slot = replica.trainer.parameters().all()[variable.parameter_index].slot;
    const auto gradient = slot.In(replica.trainer.gradient()).AsSpan();
    std::ranges::copy(gradient, request.AppendArray<float>(gradient.size()).begin());
  } else {
    const SparseGradient& gradient =
        *replica.trainer.GetParameterState(variable.parameter_index).table_gradient;
    std::vector<uint32_t>& gradient_indices = variable.row_indices;
    for (uint32_t index = 0; index < gradient.rows().size(); ++index) {
      if (gradient.rows()[index] % variable.partition_count == variable.partition_index)
        gradient_indices.push_back(index);
    }
    selection.row_mode = RowSelectionMode::kIndexed;
    selection.index_count = gradient_indices.size();
    std::ranges::transform(
        gradient_indices,
        request.Write(selection).AppendArray<uint32_t>(gradient_indices.size()).begin(),
        [&](uint32_t index) { return gradient.rows()[index] / variable.partition_count; });
    PackRows(gradient.values(), gradient_indices,
             request.AppendMatrix(gradient_indices.size(), variable.column_count));
  }
}

bool ParameterServerSynchronizer::FinishStep(ReplicaStates replicas, bool had_batch) {
  constexpr std::chrono::milliseconds kPollInterval(2);
  has_stepped_ = true;
  is_gathered_ = false;
  // Queried before the step counts are, so that the workers' last steps are not missed.
  const bool may_continue =
      worker_progress_.is_any_busy ? worker_progress_.is_any_busy() : is_throttled_;
  if (!had_batch && may_continue) std::this_thread::sleep_for(kPollInterval);
  BeginRequests(VariableRequestKind::kPush);
  for (const ReplicaState* replica : replicas) {
    for (RemoteVariable& variable : variables_[replica]) AppendGradient(*replica, variable);
  }
  SendRequestsAndWait();
  bool has_progressed = false;
  for (ReplicaState* replica : replicas) {
    size_t step_count = variables_[replica].empty()
                            ? replica->step_count + (replica->row_count > 0 ? 1 : 0)
                            : SIZE_MAX;
    for (const RemoteVariable& variable : variables_[replica]) {
      const auto status = variable.server->reply.Read<VariableStatus>();
      step_count = std::min(step_count, status.step_count);
      replica->is_stopped = replica->is_stopped || status.is_frozen != 0;
    }
    has_progressed = std::exchange(replica->step_count, step_count) != step_count || has_progressed;
  }
  return had_batch || may_continue || (has_progressed && round_.rank == 0);
}

}  // namespace adagrow
