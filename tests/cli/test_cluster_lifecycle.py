"""How a distributed job stops, evaluates, exports and resumes."""

import shutil
import signal

import cluster_helpers
import pandas as pd
import pytest
from cluster_helpers import (
    AUTOMATIC_OPTIONS,
    CLASSIC_OPTIONS,
    STREAM_OPTIONS,
    TASK_COUNTS_BY_REPLICATION,
    UNBOUNDED_OPTIONS,
    create_stop_file,
)
from cluster_job import wait_for_steps
from conftest import COMMAND_TIMEOUT_SECONDS, run_inspect, write_csv
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

data, model, click_log = cluster_helpers.data, cluster_helpers.model, cluster_helpers.click_log
make_job, train_single_process = cluster_helpers.make_job, cluster_helpers.train_single_process


UNREACHABLE_MIN_DELTA = ("--min-delta", 1)
DECREASE_WINDOW = ("--max-steps-without-decrease", 400)
INCREASE_WINDOW = ("--max-steps-without-increase", 400)
STOP_OPTIONS_BY_REASON = {
    "stop_at_step_hook": ("--max-steps", 300),
    "stop_if_lower_hook": ("--stop-if-lower", "average_loss", "--lower-threshold", 0.5),
    "stop_if_higher_hook": ("--stop-if-higher", "auc", "--higher-threshold", 0.6),
    "stop_if_no_decrease_hook": (
        "--stop-if-no-decrease",
        "loss",
        *UNREACHABLE_MIN_DELTA,
        *DECREASE_WINDOW,
    ),
    "stop_if_no_increase_hook": (
        "--stop-if-no-increase",
        "auc",
        *UNREACHABLE_MIN_DELTA,
        *INCREASE_WINDOW,
    ),
    "deadline_stop_hook": ("--dead-line", "20200101 00:00:00"),
    "time limit": ("--time-limit", 1),
    "oss_stop_hook": (),
    "signal_stop_hook": (),
}


@pytest.mark.parametrize(
    ("reason", "replication"),
    [
        (reason, list(TASK_COUNTS_BY_REPLICATION)[i % 3])
        for i, reason in enumerate(STOP_OPTIONS_BY_REASON)
    ],
)
def test_every_task_exits_with_status_0_for_each_stop_reason(make_job, model, reason, replication):
    options = (
        *UNBOUNDED_OPTIONS,
        "--replication",
        replication,
        "--exporters",
        "final",
        *STOP_OPTIONS_BY_REASON[reason],
    )
    with make_job(*options, **TASK_COUNTS_BY_REPLICATION[replication]) as cluster:
        cluster.start("evaluator-0").wait_for_log("waiting", "evaluator-0")
        cluster.start()
        if not STOP_OPTIONS_BY_REASON[reason]:
            cluster.wait_for_log("Evaluated step", "evaluator-0")
        if reason == "oss_stop_hook":
            create_stop_file(model)
        if reason == "signal_stop_hook":
            cluster.processes["chief-0"].terminate()
        cluster.wait_for_success()
        report = run_inspect(model)
        assert all(reason in cluster.read_log(task) for task in cluster.processes)
        assert f"Evaluated step {report['global_step']}:" in cluster.read_log("evaluator-0")
        assert "Exported" in cluster.read_log("evaluator-0")
        assert "Exported" not in cluster.read_log("chief-0")
    assert reason in report["stop_reason"]
    (export,) = (model / "export" / "final").iterdir()
    assert run_inspect(export)["global_step"] == report["global_step"]


def test_evaluator_task_metrics_equal_local_metrics(make_job, train_single_process, model):
    with make_job(*AUTOMATIC_OPTIONS, workers=1) as cluster:
        cluster.start("evaluator-0").wait_for_log("waiting", "evaluator-0")
        cluster.start().wait_for_success()
        assert "Evaluated step" in cluster.read_log("evaluator-0")

    def read_losses(directory):
        return {e.step: e.value for e in EventAccumulator(str(directory)).Reload().Scalars("loss")}

    evaluator_losses, local_losses = (
        read_losses(model / "eval"),
        read_losses(train_single_process(*AUTOMATIC_OPTIONS) / "eval"),
    )
    assert evaluator_losses.items() <= local_losses.items()
    assert max(evaluator_losses) == max(local_losses)


def test_continue_waits_for_final_evaluation_of_previous_run(make_job, click_log, model):
    unbounded_options = ("--max-iteration-steps", 10**9, "--save-checkpoints-steps", 200)
    with make_job(*STREAM_OPTIONS, "--epochs", 1, *unbounded_options) as cluster:
        cluster.start("evaluator-0", "chief-0").wait_for_log("Evaluated step", "evaluator-0")
        cluster.processes["evaluator-0"].send_signal(signal.SIGSTOP)  # Simulates a slow evaluation.
        cluster.processes["chief-0"].terminate()
        assert cluster.processes["chief-0"].wait(COMMAND_TIMEOUT_SECONDS) == 0
        first_report = run_inspect(model)
        cluster.command[2] = write_csv(pd.read_csv(click_log)[::2], click_log.with_name("next.csv"))
        cluster.start("chief-0", options=["--continue"]).wait_for_log("Waiting for the evaluator")
        cluster.processes["evaluator-0"].send_signal(signal.SIGCONT)
        assert cluster.processes["evaluator-0"].wait(COMMAND_TIMEOUT_SECONDS) == 0
        cluster.start("evaluator-0", options=["--continue"])
        cluster.wait_for_log("Evaluated step", "evaluator-0")
        create_stop_file(model)
        cluster.wait_for_success()
    eval_directories = (f"eval_until_{first_report['global_step']}", "eval")
    for directory, report in zip(eval_directories, (first_report, run_inspect(model)), strict=True):
        last_event = EventAccumulator(str(model / directory)).Reload().Scalars("average_loss")[-1]
        assert last_event.step == report["global_step"]
        assert last_event.value == pytest.approx(report["metrics"]["average_loss"], rel=1e-5)


def test_best_checkpoints_are_kept_by_evaluator_metrics(make_job, model):
    options = (*UNBOUNDED_OPTIONS, "--keep-checkpoint-max", 8, "--keep-best-checkpoints", 1)
    with make_job(*options, "--max-steps", 8000, "--learning-rate", 0.03, workers=1) as cluster:
        cluster.start("evaluator-0").wait_for_log("waiting", "evaluator-0")
        cluster.start().wait_for_success()
    steps = sorted(int(file.stem.split("-")[1]) for file in model.glob("model.ckpt-*.json"))
    assert steps[0] < steps[-8] - 200  # The model overfits, so the best checkpoint is early.


def test_warm_started_job_resumes_without_source_model(make_job, train_single_process, model):
    source = train_single_process(*CLASSIC_OPTIONS, "--max-steps", 10)
    for steps in (20, 40):
        with make_job(
            *CLASSIC_OPTIONS, "--warm-start-from", source, "--max-steps", steps, workers=1
        ) as cluster:
            assert cluster.start().wait_for_success().get_trained_count("worker-0") == 10
        shutil.rmtree(source, ignore_errors=True)


def test_master_evaluates_locally_and_start_delays_end_with_job(make_job, model):
    options = (*CLASSIC_OPTIONS, "--max-steps", 30, "--exporters", "final")
    delays = ("--delay-secs-per-worker", 3000, "--max-worker-delay-secs", 3000)
    with make_job(*options, *delays, workers=1, ps=1, chief_type="master") as cluster:
        cluster.start().wait_for_success()
        assert cluster.get_trained_count("worker-0") == 0
        assert "Exported" in cluster.read_log("master-0")
    with make_job(*options, "--start-delay-secs", 3000, "--overwrite", workers=1) as cluster:
        cluster.start("evaluator-0").wait_for_log("waiting", "evaluator-0")
        cluster.start().wait_for_success()
        assert cluster.read_log("evaluator-0").count("Evaluated step") == 1


def test_sigterm_to_non_chief_tasks_ends_job_with_checkpoint(make_job, model):
    with make_job(*UNBOUNDED_OPTIONS, **TASK_COUNTS_BY_REPLICATION["async"]) as cluster:
        cluster.start()
        wait_for_steps(model)
        for task in ("ps-0", "worker-0"):  # The parameter server notifies the chief.
            cluster.processes[task].terminate()
        cluster.wait_for_success()
    assert "SIGTERM was received (on ps-0" in run_inspect(model)["stop_reason"]
