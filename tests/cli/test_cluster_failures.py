"""Distributed jobs with lost, unresponsive or mismatched tasks."""

import contextlib
import shutil
import signal
from pathlib import Path

import cluster_helpers
import pytest
from cluster_helpers import (
    CLASSIC_OPTIONS,
    TASK_COUNTS_BY_REPLICATION,
    UNBOUNDED_OPTIONS,
    create_stop_file,
)
from cluster_job import wait_for_steps
from conftest import (
    BIN,
    COMMAND_TIMEOUT_SECONDS,
    get_saved_step,
    make_customers,
    run_adagrow,
    run_inspect,
    select_label,
    wait_until,
    write_csv,
)

data, model, make_job = cluster_helpers.data, cluster_helpers.model, cluster_helpers.make_job


@pytest.mark.parametrize("replication", TASK_COUNTS_BY_REPLICATION)
def test_stepwise_training_continues_without_lost_worker_and_lets_it_rejoin(
    make_job, model, replication
):
    with make_job(
        *UNBOUNDED_OPTIONS, "--replication", replication, **TASK_COUNTS_BY_REPLICATION[replication]
    ) as cluster:
        cluster.start()
        wait_for_steps(model)
        cluster.kill("worker-0")
        cluster.wait_for_log("worker-0 was lost")
        wait_for_steps(model)
        cluster.start("worker-0").wait_for_log("worker-0 has joined")
        wait_for_steps(model, 3000)
        create_stop_file(model)
        assert cluster.wait_for_success().get_trained_count("worker-0") > 0


def test_task_started_after_job_end_exits_and_does_not_affect_next_job(make_job, model):
    with make_job(*UNBOUNDED_OPTIONS, workers=2) as cluster:
        cluster.start()
        wait_for_steps(model)
        cluster.kill("worker-0")
        cluster.kill("worker-1")
        cluster.processes["chief-0"].terminate()
        cluster.wait_for_success().start(
            "worker-0", "evaluator-0", options=("--lost-after-secs", 0.1)
        )
        assert "The job has ended" in cluster.wait_for_success().read_log("worker-0")
        cluster.start("worker-1").wait_for_log("waiting", "worker-1")
        cluster.start("chief-0", "worker-0", options=("--steps", 30)).wait_for_success()
        assert cluster.get_trained_count("worker-1") == 10


def test_unresponsive_worker_times_out(make_job, model):
    with make_job(*UNBOUNDED_OPTIONS, "--lost-after-secs", 2, workers=1) as cluster:
        cluster.start()
        wait_for_steps(model)
        cluster.processes["worker-0"].send_signal(signal.SIGSTOP)
        cluster.wait_for_log("worker-0 was lost")
        wait_for_steps(model)
        create_stop_file(model)
        assert cluster.processes["chief-0"].wait(COMMAND_TIMEOUT_SECONDS) == 0
        cluster.processes["worker-0"].send_signal(signal.SIGCONT)
        cluster.wait_for_success()


@pytest.mark.parametrize(
    ("killed_task", "message"), [("chief-0", "has lost the chief"), ("ps-0", "ps-0, which holds")]
)
def test_lost_chief_or_parameter_server_fails_job_and_restart_resumes(
    make_job, model, killed_task, message
):
    with make_job(*UNBOUNDED_OPTIONS, **TASK_COUNTS_BY_REPLICATION["async"]) as cluster:
        cluster.start().start("evaluator-0").wait_for_log("Evaluated step", "evaluator-0")
        cluster.kill(killed_task)
        assert cluster.wait_for_exit_statuses() == dict.fromkeys(cluster.processes, 1)
        assert all(message in cluster.read_log(task) for task in cluster.processes)
        resumed_step = get_saved_step(model)
        del cluster.processes["evaluator-0"]
        cluster.start(options=("--steps", 50)).wait_for_success()
    assert 0 < resumed_step < resumed_step + 50 <= run_inspect(model)["global_step"]


def test_tasks_with_mismatched_settings_or_data_are_rejected(make_job, model, tmp_path):
    def get_chief_error(modify_worker):
        with make_job(*CLASSIC_OPTIONS, workers=1, ps=1) as cluster:
            cluster.start("chief-0", "ps-0").wait_for_log("rows")
            wait_until(lambda: any(model.glob(".cluster/listeners/chief/*")), "ps-0 connects")
            cluster.start("worker-0", options=modify_worker(cluster) or ())
            assert set(cluster.wait_for_exit_statuses().values()) == {2}
            assert "the chief has failed: worker-0" in cluster.read_log("ps-0")
            return cluster.read_log("chief-0").splitlines()[-1]

    def use_other_data(cluster):
        cluster.command[2] = write_csv(
            select_label(make_customers(2000, 1), "churn"), tmp_path / "other.csv"
        )

    def use_missing_data(cluster):
        cluster.command[2] = tmp_path / "absent.csv"

    assert "--seed was" in get_chief_error(lambda cluster: ("--seed", 5))
    assert "the step limit per iteration" in get_chief_error(
        lambda cluster: ("--max-iteration-steps", 7)
    )
    assert "other data" in get_chief_error(use_other_data)
    assert "absent.csv" in get_chief_error(use_missing_data)
    assert "expects the tasks" in get_chief_error(
        lambda cluster: cluster.cluster_spec["ps"].append("a:1")
    )


def test_task_with_different_version_is_rejected(make_job, tmp_path):
    version = run_adagrow("--version").stdout.encode().split()[-1]
    other_version = version[:-1] + b"x"
    program = tmp_path / "adagrow"
    program.write_bytes(
        (BIN / "adagrow").read_bytes().replace(version + b"\0", other_version + b"\0")
    )
    program.chmod(0o755)
    with make_job(*CLASSIC_OPTIONS, workers=1) as cluster:
        cluster.command[0] = program
        assert cluster.start("worker-0").wait_for_exit_statuses() == {"worker-0": 2}
        assert "needs Gloo" in cluster.read_log("worker-0")
        shutil.copy(BIN / "libadagrow_gloo.so", tmp_path)
        cluster.start("worker-0").command[0] = BIN / "adagrow"
        assert set(cluster.start("chief-0").wait_for_exit_statuses().values()) == {2}
        assert f"is adagrow '{other_version.decode()}'" in cluster.read_log("chief-0")


@pytest.mark.parametrize("task", ["chief-0", "worker-0", "ps-0", "evaluator-0"])
def test_join_timeout_applies_to_every_task_type(make_job, task):
    with make_job(*CLASSIC_OPTIONS, "--join-timeout-secs", 0.1, workers=1, ps=1) as cluster:
        assert cluster.start(task).wait_for_exit_statuses() == {task: 1}
        assert "within 0.1 s" in cluster.read_log(task)


def test_task_uses_only_its_configured_address(make_job, model):
    with make_job(
        *UNBOUNDED_OPTIONS, host="127.0.0.7", **TASK_COUNTS_BY_REPLICATION["async"]
    ) as cluster:
        cluster.start()
        wait_for_steps(model)
        process_directory = Path("/proc", str(cluster.processes["ps-0"].pid))
        open_files = set()
        for descriptor in (process_directory / "fd").iterdir():
            with contextlib.suppress(FileNotFoundError):  # The task closed the file meanwhile.
                open_files.add(str(descriptor.readlink()))
        tcp_table = map(str.split, (process_directory / "net" / "tcp").read_text().splitlines())
        sockets = [entry for entry in tcp_table if f"socket:[{entry[9]}]" in open_files]
        assert len(sockets) == sum(name.startswith("socket") for name in open_files) >= 2
        assert all("0700007F" in local + remote for _, local, remote, *_ in sockets)
    with make_job(
        *CLASSIC_OPTIONS, "--lost-after-secs", 0.1, host="192.0.2.1", workers=1
    ) as cluster:
        assert cluster.start("chief-0").wait_for_exit_statuses() == {"chief-0": 2}
        assert "cannot listen on '192.0.2.1'" in cluster.read_log("chief-0")
