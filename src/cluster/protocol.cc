#include "cluster/protocol.h"

#include <fmt/ranges.h>

#include <tuple>
#include "support/version.h"

namespace adagrow {
namespace {

auto TieMessageFields(JobStatus& payload) { return std::tie(payload.kind, payload.reason); }
auto TieMessageFields(TrainFoldCommand& payload) {
  return std::tie(payload.request_id, payload.snapshot_id, payload.builder_index,
                  payload.fold_index, payload.subnetwork_name, payload.time_limit_seconds);
}
auto TieMessageFields(CancelFoldCommand& payload) { return std::tie(payload.request_id); }
auto TieMessageFields(RoundCommand& payload) {
  return std::tie(payload.round_id, payload.iteration, payload.rank, payload.world_size,
                  payload.replication, payload.drop_remainder, payload.table_partition_count,
                  payload.variable_hosts);
}
auto TieMessageFields(StartServerCommand& /*payload*/) { return std::tie(); }
auto TieMessageFields(Handshake& payload) {
  return std::tie(payload.version, payload.task, payload.expected_tasks);
}
auto TieMessageFields(ReadyEvent& payload) {
  return std::tie(payload.thread_count, payload.provenance);
}
auto TieMessageFields(FoldResultEvent& payload) {
  return std::tie(payload.request_id, payload.result);
}
auto TieMessageFields(RoundProgress& payload) {
  return std::tie(payload.round_id, payload.rows_read, payload.is_idle);
}

void WriteMessageField(Message& message, const auto& field) { message.Write(field); }
void WriteMessageField(Message& message, const std::string& text) { message.WriteString(text); }
void WriteMessageField(Message& message, const VariableHosts& hosts) {
  message.Write(hosts.size());
  for (const auto& [variable, task] : hosts) message.WriteString(variable).WriteString(task);
}

template <class T>
void ReadMessageField(Message& message, T& field) {
  field = message.Read<T>();
}
void ReadMessageField(Message& message, std::string& text) { text = message.ReadString(); }
void ReadMessageField(Message& message, VariableHosts& hosts) {
  for (auto count = message.Read<size_t>(); count > 0; --count) {
    std::string& task = hosts[message.ReadString()];
    task = message.ReadString();
  }
}

Message EncodeVariant(auto& variant) {
  Message message;
  message.Write(variant.index());
  const auto write_fields = [&](const auto&... fields) {
    (WriteMessageField(message, fields), ...);
  };
  std::visit([&](auto& payload) { std::apply(write_fields, TieMessageFields(payload)); }, variant);
  return message;
}

template <class... Kinds>
void DecodeVariant(Message& message, std::variant<Kinds...>& variant) {
  const auto index = message.Read<size_t>();
  Message::Validate(index < sizeof...(Kinds), "its type index is {}; expected less than {}", index,
                    sizeof...(Kinds));
  variant = std::array<std::variant<Kinds...>, sizeof...(Kinds)>{Kinds{}...}[index];
  const auto read_fields = [&](auto&... fields) { (ReadMessageField(message, fields), ...); };
  std::visit([&](auto& payload) { std::apply(read_fields, TieMessageFields(payload)); }, variant);
  Message::Validate(message.is_exhausted(), "data follows the last field of type {}", index);
}

}  // namespace

Handshake Handshake::FromJob(const Job& job) {
  return {GetVersion(), job.task(), fmt::format("{}", fmt::join(job.GetFollowerTasks(), ", "))};
}

Message EncodeMessage(ChiefCommand command) { return EncodeVariant(command); }
Message EncodeMessage(WorkerEvent event) { return EncodeVariant(event); }

ChiefCommand DecodeChiefCommand(Message& message) {
  ChiefCommand command;
  DecodeVariant(message, command);
  if (const auto* round = std::get_if<RoundCommand>(&command)) {
    Message::Validate(round->rank < round->world_size,
                      "rank is {}; expected less than the world size, {}", round->rank,
                      round->world_size);
    Message::Validate(round->table_partition_count > 0,
                      "table_partition_count is 0; expected at least 1");
  }
  return command;
}

WorkerEvent DecodeWorkerEvent(Message& message) {
  WorkerEvent event;
  DecodeVariant(message, event);
  return event;
}

}  // namespace adagrow
