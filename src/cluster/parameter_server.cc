#include "cluster/parameter_server.h"

#include "adagrow/limits.h"
#include "kernels/processor.h"
#include "kernels/sparse.h"
#include "nn/gradient_synchronizer.h"

namespace adagrow {

ParameterServer::StoredVariable::StoredVariable(const VariableSpec& variable_spec)
    : spec(variable_spec),
      weights(variable_spec.row_count, variable_spec.column_count),
      optimizer(variable_spec.optimizer,
                {.rate_factor = variable_spec.rate_factor,
                 .decay_factor = variable_spec.decay_factor,
                 .epsilon = variable_spec.epsilon},
                weights) {}

ParameterServer::ParameterServer(const Rendezvous& rendezvous)
    : listener_(rendezvous, GetEndpointName(rendezvous.job().task()),
                [this](const std::shared_ptr<Channel>& channel) {
                  Message reply;
                  for (Message request; channel->Receive(request); channel->Send(reply))
                    HandleRequest(request, reply);
                }) {}

void ParameterServer::CreateVariables(size_t iteration, Message& request) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(iteration_, iteration) != iteration) variables_.clear();
  while (!request.is_exhausted()) {
    const auto spec = request.Read<VariableSpec>();
    Message::Validate(spec.row_count <= UINT32_MAX, "variable {} has {} rows; expected at most {}",
                      spec.id, spec.row_count, UINT32_MAX);
    Message::Validate(spec.column_count <= limits::kMaxColumns,
                      "variable {} has {} columns; expected at most {}", spec.id, spec.column_count,
                      limits::kMaxColumns);
    variables_.erase(spec.id);
    variables_.try_emplace(spec.id, spec);
  }
}

ParameterServer::StoredVariable& ParameterServer::GetVariable(size_t id) {
  const auto found = variables_.find(id);
  Message::Validate(found != variables_.end(), "variable {} does not exist", id);
  return found->second;
}

MatrixView ParameterServer::GetChunkView(const VariableChunk& chunk) {
  StoredVariable& variable = GetVariable(chunk.id);
  Message::Validate(chunk.array_index < 3, "array_index is {}; expected 0, 1 or 2",
                    chunk.array_index);
  const std::span<float> values = chunk.array_index == 0
                                      ? variable.weights.AsSpan()
                                      : variable.optimizer.moments()[chunk.array_index - 1];
  const size_t row_count = values.empty() ? 0 : variable.spec.row_count;
  Message::Validate(chunk.first_row <= row_count && chunk.row_count <= row_count - chunk.first_row,
                    "a chunk of {} rows starts at row {}, but variable {} has {} rows",
                    chunk.row_count, chunk.first_row, chunk.id, row_count);
  return MatrixView{values.data(), row_count, variable.spec.column_count}.SliceRows(
      chunk.first_row, chunk.row_count);
}

void ParameterServer::HandlePullOrPush(VariableRequestKind kind, Message& request, Message& reply) {
  using enum VariableSelection::RowMode;
  const auto selection = request.Read<VariableSelection>();
  StoredVariable& variable = GetVariable(selection.id);
  VariableSpec& spec = variable.spec;
  const auto row_indices = request.Read<uint32_t>(selection.index_count);
  for (const uint32_t row : row_indices) {
    Message::Validate(row < spec.row_count,
                      "it selects row {} of variable {}; expected an index below {}", row, spec.id,
                      spec.row_count);
  }
  const bool selects_all_rows = selection.row_mode == kAll;
  const size_t row_count = selects_all_rows ? spec.row_count : row_indices.size();

  const std::scoped_lock lock(variable.mutex);
  variable.is_frozen = variable.is_frozen || selection.should_freeze != 0;
  if (kind == VariableRequestKind::kPush) {
    const ConstMatrixView gradient = request.ReadMatrix(row_count, spec.column_count);
    const auto max_steps = spec.max_steps > 0 ? std::optional(spec.max_steps) : std::nullopt;
    if (selection.row_mode != kNone && !variable.is_frozen &&
        spec.step_count < max_steps.value_or(SIZE_MAX)) {
      const float rate_factor =
          ComputeScheduleFactor(spec.optimizer.schedule, spec.optimizer.warmup,
                                ComputeStepProgress(spec.step_count++, max_steps));
      if (selects_all_rows) {
        variable.optimizer.StepAllRows(variable.weights, gradient, rate_factor, spec.step_count);
      } else {
        variable.optimizer.Step(variable.weights, row_indices, gradient, rate_factor,
                                spec.step_count);
      }
    }
  }
  reply.Write(VariableStatus{spec.step_count, variable.is_frozen ? 1U : 0U});
  if (kind == VariableRequestKind::kPush) return;
  const MatrixView out = reply.AppendMatrix(row_count, spec.column_count);
  if (selects_all_rows) {
    std::ranges::copy(variable.weights.AsSpan(), out.data);
  } else {
    PackRows(variable.weights, row_indices, out);
  }
}

void ParameterServer::HandleRequest(Message& request, Message& reply) {
  const ScopedFlushSubnormals flush;
  const auto kind = request.Read<VariableRequestKind>();
  const auto iteration = request.Read<size_t>();
  if (kind == VariableRequestKind::kCreate) CreateVariables(iteration, request);
  const std::shared_lock lock(mutex_);
  reply.Clear().Write(uint8_t{iteration == iteration_});
  while (iteration == iteration_ && !request.is_exhausted()) {
    if (kind == VariableRequestKind::kPull || kind == VariableRequestKind::kPush) {
      HandlePullOrPush(kind, request, reply);
      continue;
    }
    const auto chunk = request.Read<VariableChunk>();
    const MatrixView view = GetChunkView(chunk);
    const std::scoped_lock variable_lock(GetVariable(chunk.id).mutex);
    if (kind == VariableRequestKind::kWrite) {
      std::ranges::copy(request.ReadMatrix(view.rows, view.columns).AsSpan(), view.data);
    } else {
      std::ranges::copy(view.AsSpan(), reply.AppendMatrix(view.rows, view.columns).data);
    }
  }
}

}  // namespace adagrow
