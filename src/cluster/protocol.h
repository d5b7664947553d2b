// The messages between the chief and the other tasks, and their serialization.
#pragma once

#include <cmath>
#include <map>
#include <string>
#include <variant>

#include "cluster/job.h"
#include "cluster/message.h"

namespace adagrow {

inline constexpr const char* kChiefEndpoint = "chief";

/// Trains one fold of one subnetwork.
struct TrainFoldCommand {
  size_t request_id = 0;
  size_t snapshot_id = 0;  ///< Identifies the iteration snapshot, which holds the current ensemble.
  size_t builder_index = 0;
  size_t fold_index = 0;
  std::string subnetwork_name;  ///< Checks that the chief's and the worker's generators agree.
  double time_limit_seconds = HUGE_VAL;  ///< The time limit for the fold.
};

struct CancelFoldCommand {
  size_t request_id = 0;
};

/// Maps each variable's name to the name of the task that serves it.
using VariableHosts = std::map<std::string, std::string>;

/// Trains step by step with a fixed group of workers, until the next command.
struct RoundCommand {
  size_t round_id = 0;  ///< Also identifies the round's iteration snapshot.
  size_t iteration = 0;
  size_t rank = 0;  ///< The chief has rank 0.
  size_t world_size = 1;
  Replication replication = Replication::kSync;
  bool drop_remainder = false;
  size_t table_partition_count = 1;
  VariableHosts variable_hosts;
};

/// Starts a parameter server in the receiving task.
struct StartServerCommand {};

using ChiefCommand =
    std::variant<JobStatus, TrainFoldCommand, CancelFoldCommand, RoundCommand, StartServerCommand>;

/// A task's first message. Its layout must be the same in every adagrow version.
struct Handshake {
  std::string version;
  std::string task;
  std::string
      expected_tasks;  ///< The workers and servers in the sender's cluster, comma-separated.

  [[nodiscard]] static Handshake FromJob(const Job& job);
};

/// The task has loaded its data.
struct ReadyEvent {
  size_t thread_count = 0;
  std::string provenance;
};

struct FoldResultEvent {
  size_t request_id = 0;
  std::string result;
};

/// A worker's input position in a round, and whether it has finished the round.
struct RoundProgress {
  size_t round_id = 0;
  uint64_t rows_read = 0;
  bool is_idle = false;
};

/// A JobStatus event is the sender's status: it has failed, or has been asked to stop.
using WorkerEvent = std::variant<Handshake, ReadyEvent, FoldResultEvent, RoundProgress, JobStatus>;

[[nodiscard]] Message EncodeMessage(ChiefCommand command);
[[nodiscard]] Message EncodeMessage(WorkerEvent event);
/// Both throw a std::runtime_error if `message` is malformed.
[[nodiscard]] ChiefCommand DecodeChiefCommand(Message& message);
[[nodiscard]] WorkerEvent DecodeWorkerEvent(Message& message);

}  // namespace adagrow
