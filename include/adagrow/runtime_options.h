// Options for checkpoints, evaluation, early stopping and clusters. See docs/reference/runtime.md.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "adagrow/early_stopping.h"
#include "adagrow/exporters.h"
#include "adagrow/run_config.h"

namespace adagrow {

struct RunOptions {
  std::optional<int64_t> save_checkpoints_steps;
  std::optional<double> save_checkpoints_secs;
  std::optional<int64_t> keep_checkpoint_max;
  std::optional<double> keep_checkpoint_every_n_hours;
  std::optional<size_t> keep_best_checkpoints;
  std::optional<int64_t> save_summary_steps;
  std::optional<int64_t> log_step_count_steps;  ///< 0 disables step logging.
};

enum class ExporterKind : uint8_t { kLatest, kBest, kFinal };
constexpr auto GetEnumNames(ExporterKind /*any*/) {
  return std::to_array<std::string_view>({"latest", "best", "final"});
}

struct EvalOptions {
  std::optional<std::filesystem::path> eval_dir;
  std::optional<std::string> eval_name;
  std::optional<int64_t> eval_steps;
  std::optional<int64_t> eval_every_steps;
  std::optional<double> eval_every_secs;
  std::optional<double> throttle_secs;
  std::optional<double> start_delay_secs;
  std::vector<ExporterKind> exporters;
  std::optional<size_t> exports_to_keep;
};

struct StopOptions {
  // Setting a metric name enables the corresponding one of these four rules.
  std::optional<std::string> stop_if_higher;
  std::optional<double> higher_threshold;
  std::optional<std::string> stop_if_lower;
  std::optional<double> lower_threshold;
  std::optional<std::string> stop_if_no_increase;
  std::optional<int64_t> max_steps_without_increase;
  std::optional<std::string> stop_if_no_decrease;
  std::optional<int64_t> max_steps_without_decrease;
  std::optional<int64_t> min_steps;
  std::optional<double> min_delta;
  std::optional<double> run_every_secs;
  std::optional<int64_t> run_every_steps;

  // EasyRec's settings.
  std::optional<std::string> dead_line;
  std::optional<bool> enable_early_stop;
  std::optional<std::string> best_exporter_metric;
  std::optional<bool> metric_bigger;
  std::optional<int64_t> max_check_steps;
  std::optional<std::string> early_stop_func;
  std::optional<std::string> early_stop_params;
  std::optional<bool> enable_oss_stop_signal;
  StopFunctions functions;  ///< Functions that `early_stop_func` may name, besides the built-ins.
};

enum class Replication : uint8_t { kSync, kAsync, kRoundRobin };
constexpr auto GetEnumNames(Replication /*any*/) {
  return std::to_array<std::string_view>({"sync", "async", "round_robin"});
}

enum class PsStrategyKind : uint8_t { kRoundRobin, kGreedy, kHash };
constexpr auto GetEnumNames(PsStrategyKind /*any*/) {
  return std::to_array<std::string_view>({"round_robin", "greedy", "hash"});
}

/// See docs/reference/clusters.md. These options have no effect in a single process.
struct ClusterOptions {
  std::optional<Replication> replication;
  std::optional<PsStrategyKind> ps_strategy;
  std::optional<bool> drop_remainder;
  std::optional<bool> dedicate_parameter_servers;
  std::optional<double> delay_secs_per_worker;
  std::optional<double> max_worker_delay_secs;
  std::optional<double> lost_after_secs;
  std::optional<double> join_timeout_secs;
  std::optional<std::filesystem::path> rendezvous_dir;  ///< Defaults to the model directory.
};

}  // namespace adagrow
