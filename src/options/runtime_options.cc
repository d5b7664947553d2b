// Options for checkpoints, evaluation, early stopping and distributed training.
#include <tuple>

#include "options/option_schema.h"
#include "options/option_sections.h"
#include "options/option_table.h"

namespace adagrow::option_table {
namespace {

constexpr Range kUnboundedRange{-Range{}.max_value};
constexpr Range kSecondsRange{0.001, 1e9};

void ValidateDeadline(OptionValues& values) {
  if (values.size() == 1) std::ignore = ParseTime(values.front());
}

constexpr auto kCheckpointOptions = std::to_array<OptionDefinition>({
    {"run.save_checkpoints_steps", ADAGROW_FIELD(run.save_checkpoints_steps), kRun, "N",
     "Interval in steps between checkpoints; excludes --save-checkpoints-secs (default: none)",
     Range{1}},
    {"run.save_checkpoints_secs", ADAGROW_FIELD(run.save_checkpoints_secs), kRun, "SECONDS",
     "Interval in seconds between checkpoints (default: 600)", kSecondsRange},
    {"run.keep_checkpoint_max", ADAGROW_FIELD(run.keep_checkpoint_max), kRun, "N",
     "Number of most recent checkpoints to keep; 0 keeps all (default: 5)"},
    {"run.keep_checkpoint_every_n_hours", ADAGROW_FIELD(run.keep_checkpoint_every_n_hours), kRun,
     "HOURS",
     "Interval in hours at which one additional checkpoint is kept permanently (default: 10000)",
     Range{1e-6}},
    {"run.keep_best_checkpoints", ADAGROW_FIELD(run.keep_best_checkpoints), kRun, "N",
     "Number of additional checkpoints to keep, ranked by average_loss or --best-exporter-metric "
     "(default: 1)"},
    {"run.save_summary_steps", ADAGROW_FIELD(run.save_summary_steps), kRun, "N",
     "Interval in steps between TensorBoard training summaries; 0 disables them (default: 100; 1 "
     "with folds)"},
    {"run.log_step_count_steps", ADAGROW_FIELD(run.log_step_count_steps), kRun, "N",
     "Interval in steps between records of global_step/sec; if set, the loss is also printed, and "
     "0 disables both (default: 100; with folds, the fold count)"},
});

constexpr auto kEvaluationOptions = std::to_array<OptionDefinition>({
    {"eval.eval_dir", ADAGROW_FIELD(eval.eval_dir), kRun, "DIR",
     "Output directory of the evaluation event files (default: eval in the model directory)"},
    {"eval.eval_name", ADAGROW_FIELD(eval.eval_name), kRun, "NAME",
     "Name of the evaluation; its event files go to eval_NAME in the model directory (default: "
     "none)"},
    {"eval.eval_steps", ADAGROW_FIELD(eval.eval_steps), kRun, "N",
     "Maximum number of validation batches per evaluation (default: all)", Range{1}},
    {"eval.eval_every_steps", ADAGROW_FIELD(eval.eval_every_steps), kRun, "N",
     "Interval in steps between evaluations (default: after each checkpoint; with folds, after "
     "each iteration)",
     Range{1}},
    {"eval.eval_every_secs", ADAGROW_FIELD(eval.eval_every_secs), kRun, "SECONDS",
     "Interval in seconds between evaluations; excludes --eval-every-steps (default: none)",
     kSecondsRange},
    {"eval.throttle_secs", ADAGROW_FIELD(eval.throttle_secs), kRun, "SECONDS",
     "Minimum time in seconds between the starts of consecutive evaluations (default: 0)"},
    {"eval.start_delay_secs", ADAGROW_FIELD(eval.start_delay_secs), kRun, "SECONDS",
     "Delay in seconds before a cluster's evaluator task starts evaluating (default: 0)"},
    {"eval.exporters", ADAGROW_FIELD(eval.exporters), kRun, "A,B",
     "Exporters to run: after each evaluation, after each new best evaluation, or at the end of "
     "training (default: none)"},
    {"eval.exports_to_keep", ADAGROW_FIELD(eval.exports_to_keep), kRun, "N",
     "Number of exports that the latest and best exporters each keep; 0 keeps all (default: 5)"},
});

constexpr auto kStopOptions = std::to_array<OptionDefinition>({
    {"stop.stop_if_higher", ADAGROW_FIELD(stop.stop_if_higher), kRun, "METRIC",
     "Evaluation metric that stops training when it exceeds --higher-threshold"},
    {"stop.higher_threshold", ADAGROW_FIELD(stop.higher_threshold), kRun, "X",
     "Threshold of the --stop-if-higher metric", kUnboundedRange},
    {"stop.stop_if_lower", ADAGROW_FIELD(stop.stop_if_lower), kRun, "METRIC",
     "Evaluation metric that stops training when it falls below --lower-threshold"},
    {"stop.lower_threshold", ADAGROW_FIELD(stop.lower_threshold), kRun, "X",
     "Threshold of the --stop-if-lower metric", kUnboundedRange},
    {"stop.stop_if_no_increase", ADAGROW_FIELD(stop.stop_if_no_increase), kRun, "METRIC",
     "Evaluation metric that stops training when it has not increased for "
     "--max-steps-without-increase steps"},
    {"stop.max_steps_without_increase", ADAGROW_FIELD(stop.max_steps_without_increase), kRun, "N",
     "Patience of --stop-if-no-increase in training steps (default: 10000; with folds, the larger "
     "of 16 and the first iteration's steps plus 1)"},
    {"stop.stop_if_no_decrease", ADAGROW_FIELD(stop.stop_if_no_decrease), kRun, "METRIC",
     "Evaluation metric that stops training when it has not decreased for "
     "--max-steps-without-decrease steps"},
    {"stop.max_steps_without_decrease", ADAGROW_FIELD(stop.max_steps_without_decrease), kRun, "N",
     "Patience of --stop-if-no-decrease in training steps (default: 10000; with folds, the larger "
     "of 16 and the first iteration's steps plus 1)"},
    {"stop.min_delta", ADAGROW_FIELD(stop.min_delta), kRun, "X",
     "Absolute change of a metric that must be exceeded to count as an improvement (default: 0)"},
    {"stop.min_steps", ADAGROW_FIELD(stop.min_steps), kRun, "N",
     "Global step before which the stop rules ignore evaluations (default: 0)"},
    {"stop.run_every_secs", ADAGROW_FIELD(stop.run_every_secs), kRun, "SECONDS",
     "Interval in seconds between checks of the stop rules (default: 60, and after each "
     "evaluation)",
     kSecondsRange},
    {"stop.run_every_steps", ADAGROW_FIELD(stop.run_every_steps), kRun, "N",
     "Interval in steps between checks of the stop rules, instead of --run-every-secs (default: "
     "none)",
     Range{1}},
    {"stop.dead_line", ADAGROW_FIELD(stop.dead_line), kRun, "TIME",
     "Time after which training stops: 'YYYYMMDD HH:MM:SS' in local time, or a ten-digit Unix time "
     "(default: none)",
     Range{}, ValidateDeadline},
    {"stop.enable_early_stop", ADAGROW_FIELD(stop.enable_early_stop), kRun, "",
     "Enable EasyRec's early stopping, by --early-stop-func if set, otherwise by "
     "--best-exporter-metric and --max-check-steps (default: false)"},
    {"stop.best_exporter_metric", ADAGROW_FIELD(stop.best_exporter_metric), kRun, "METRIC",
     "Metric for EasyRec's early stopping, the best exporter and the best checkpoints (default: "
     "auc with --enable-early-stop, otherwise the loss)"},
    {"stop.metric_bigger", ADAGROW_FIELD(stop.metric_bigger), kRun, "true|false",
     "Whether higher values of --best-exporter-metric are better (default: true, unless the name "
     "contains loss, error, mse or mae)"},
    {"stop.max_check_steps", ADAGROW_FIELD(stop.max_check_steps), kRun, "N",
     "Patience of --enable-early-stop in training steps (default: as for "
     "--max-steps-without-increase)"},
    {"stop.early_stop_func", ADAGROW_FIELD(stop.early_stop_func), kRun, "NAME",
     "Name of a registered stop function for --enable-early-stop, such as targets_met (default: "
     "none)"},
    {"stop.early_stop_params", ADAGROW_FIELD(stop.early_stop_params), kRun, "TEXT",
     "Parameter string passed to --early-stop-func; JSON for targets_met (default: empty)"},
    {"stop.enable_oss_stop_signal", ADAGROW_FIELD(stop.enable_oss_stop_signal), kRun, "",
     "Stop when the model directory contains the file OSS_STOP_SIGNAL. Always enabled; accepted "
     "for EasyRec compatibility"},
});

constexpr auto kClusterOptions = std::to_array<OptionDefinition>({
    {"cluster.replication", ADAGROW_FIELD(cluster.replication), kRun, "HOW",
     "Distribution strategy of step-wise and streaming training (default: async with parameter "
     "servers or a device_fn, otherwise sync)"},
    {"cluster.ps_strategy", ADAGROW_FIELD(cluster.ps_strategy), kRun, "HOW",
     "Strategy that places variables on parameter servers (default: round_robin; hash with "
     "--replication round_robin)"},
    {"cluster.drop_remainder", ADAGROW_FIELD(cluster.drop_remainder), kRun, "",
     "With --replication round_robin, each worker of an incomplete last group trains only one "
     "subnetwork (default: false)"},
    {"cluster.dedicate_parameter_servers", ADAGROW_FIELD(cluster.dedicate_parameter_servers), kRun,
     "true|false",
     "With --replication round_robin, assign each subnetwork its own range of parameter servers "
     "(default: true)"},
    {"cluster.delay_secs_per_worker", ADAGROW_FIELD(cluster.delay_secs_per_worker), kRun, "SECONDS",
     "Start delay in seconds per asynchronous worker: worker i joins each iteration after i + 1 "
     "times this delay (default: 5; 0 with --stream)"},
    {"cluster.max_worker_delay_secs", ADAGROW_FIELD(cluster.max_worker_delay_secs), kRun, "SECONDS",
     "Maximum start delay of an asynchronous worker in seconds (default: 60)"},
    {"cluster.lost_after_secs", ADAGROW_FIELD(cluster.lost_after_secs), kRun, "SECONDS",
     "Heartbeat timeout in seconds, after which a task is considered lost (default: 30)",
     Range{0.1, 1e6}},
    {"cluster.join_timeout_secs", ADAGROW_FIELD(cluster.join_timeout_secs), kRun, "SECONDS",
     "Timeout in seconds for all tasks to join the job (default: 7200)", kSecondsRange},
    {"cluster.rendezvous_dir", ADAGROW_FIELD(cluster.rendezvous_dir), kRun, "DIR",
     "Shared directory in which the tasks of this job find each other. Required if the model "
     "directory is a URI (default: the model directory)"},
});

}  // namespace

void AddRuntimeOptions(std::vector<OptionSpec>& schema) {
  AddOptions(schema, "Checkpoints and summaries", kCheckpointOptions);
  AddOptions(schema, "Evaluation and export", kEvaluationOptions);
  AddOptions(schema, "Early stopping", kStopOptions);
  AddOptions(schema, "Distributed training", kClusterOptions);
}

}  // namespace adagrow::option_table
