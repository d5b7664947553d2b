"""Distributed training, compared with single-process training."""

import hashlib
import signal

import cluster_helpers
import numpy as np
import pytest
from cluster_helpers import (
    AUTOMATIC_OPTIONS,
    CLASSIC_OPTIONS,
    NO_DELAY_OPTIONS,
    STREAM_OPTIONS,
    UNBOUNDED_OPTIONS,
    predict_probabilities,
)
from cluster_job import wait_for_steps
from conftest import (
    get_saved_step,
    make_customers,
    read_model_files,
    run_adagrow,
    run_evaluate,
    run_inspect,
    run_train,
    select_label,
    wait_until,
    write_csv,
)

data, model, click_log = cluster_helpers.data, cluster_helpers.model, cluster_helpers.click_log
make_job, train_single_process = cluster_helpers.make_job, cluster_helpers.train_single_process


def test_distributed_search_equals_single_process_search(make_job, train_single_process, model):
    with make_job(*AUTOMATIC_OPTIONS, workers=2) as cluster:
        cluster.start().wait_for_success()
        assert min(cluster.get_trained_count("worker-0"), cluster.get_trained_count("worker-1")) > 0
        assert "To predict" not in cluster.read_log("worker-0")
    assert read_model_files(model) == read_model_files(train_single_process(*AUTOMATIC_OPTIONS))
    assert not (model / ".cluster" / "iterations").exists()


def test_search_is_unchanged_when_worker_is_killed_and_rejoins(
    make_job, train_single_process, data, model
):
    # The search runs until the test stops it, so it cannot end before the worker has rejoined.
    options = ("--search-space", "simple_dnn", "--folds", 4, "--epochs", 3, "--threads", 1)
    steps_per_iteration = 8
    with make_job(*options, "--max-iterations", 10**6, workers=1) as cluster:
        cluster.start().wait_for_log("Iteration 0")
        cluster.kill("worker-0")
        cluster.wait_for_log("worker-0 was lost")
        cluster.start("worker-0").wait_for_log("worker-0 has joined")
        wait_for_steps(model, 3 * steps_per_iteration)
        cluster_helpers.create_stop_file(model)
        assert cluster.wait_for_success().get_trained_count("worker-0") > 0
    (model / "OSS_STOP_SIGNAL").unlink()
    options += ("--max-iterations", len(run_inspect(model)["iterations"]) + 1)
    run_train(data, "churn", model, *options)
    assert read_model_files(model) == read_model_files(train_single_process(*options))


def test_synchronous_workers_equal_single_process_with_combined_batch(
    make_job, train_single_process, data, model
):
    common_options = (*CLASSIC_OPTIONS, "--max-iterations", 2)
    with make_job(
        *common_options, "--batch-size", 32, "--max-iteration-steps", 120, workers=2
    ) as cluster:
        cluster.start().wait_for_success()
        assert cluster.get_trained_count("worker-1") == 80
    single_process = train_single_process(
        *common_options, "--batch-size", 96, "--max-iteration-steps", 40
    )
    np.testing.assert_allclose(
        predict_probabilities(model, data), predict_probabilities(single_process, data), atol=2e-4
    )
    assert run_inspect(model)["global_step"] == 240


@pytest.mark.parametrize("optimizer", ["adam", "adagrad", "ftrl", "momentum"])
def test_parameter_servers_apply_gradients_like_single_process(
    make_job, train_single_process, data, model, optimizer
):
    options = (*CLASSIC_OPTIONS, "--max-iterations", 2, "--optimizer", optimizer)
    options += ("--max-iteration-steps", 40)
    for steps in (25, 80):  # The optimizer state is saved to a checkpoint and restored.
        with make_job(*options, "--max-steps", steps, ps=2) as cluster:
            cluster.start().wait_for_success()
    np.testing.assert_allclose(
        predict_probabilities(model, data),
        predict_probabilities(train_single_process(*options), data),
        atol=1e-6,
    )


@pytest.mark.parametrize("replication", ["async", "round_robin"])
def test_asynchronous_workers_match_single_process_loss(
    make_job, train_single_process, data, model, replication
):
    """The update order is nondeterministic. With a decaying learning rate it changes the test loss
    by about 2%, whereas half the steps would raise the test loss by 12%."""
    options = (*CLASSIC_OPTIONS, "--max-iterations", 2, "--max-iteration-steps", 1500)
    options += ("--schedule", "cosine", "--learning-rate", 0.006)
    with make_job(
        *options, *NO_DELAY_OPTIONS, "--replication", replication, workers=2, ps=2
    ) as cluster:
        cluster.start().wait_for_success()
        steps = [cluster.get_trained_count(task) for task in ("worker-0", "worker-1")]
    assert min(steps) >= (3000 if replication == "round_robin" else 1)
    assert run_inspect(model)["global_step"] == 3000
    test_file = write_csv(
        select_label(make_customers(4000, seed=1), "churn"), data.with_name("new.csv")
    )
    single_process = run_evaluate(train_single_process(*options), test_file)["average_loss"]
    assert run_evaluate(model, test_file)["average_loss"] < 1.1 * single_process


def test_round_robin_trains_every_subnetwork_with_fewer_workers_than_subnetworks(make_job, model):
    options = (
        *CLASSIC_OPTIONS,
        *NO_DELAY_OPTIONS,
        "--max-iterations",
        1,
        "--max-iteration-steps",
        50,
    )
    with make_job(
        *options, "--replication", "round_robin", "--drop-remainder", workers=1
    ) as cluster:
        cluster.start().wait_for_success()
    assert [s["steps"] for s in run_inspect(model)["iterations"][0]["subnetworks"]] == [50, 50]


@pytest.mark.parametrize(("replication", "delay"), [("sync", 0), ("async", 0), ("async", 3000)])
def test_sharding_reads_each_row_once_per_epoch(make_job, model, replication, delay):
    options = (*CLASSIC_OPTIONS, "--epochs", 4, "--batch-size", 50, "--replication", replication)
    options += ("--delay-secs-per-worker", delay)
    with make_job(*options, "--max-iteration-steps", 10**6, workers=2) as cluster:
        cluster.start().wait_for_success()
    report = run_inspect(model)
    assert report["stop_reason"].startswith("the input ended")
    assert report["global_step"] == -(-4 * (report["rows"] - report["validation_rows"]) // 50)


def test_unread_rows_of_lost_worker_are_reassigned(make_job, model):
    options = (*UNBOUNDED_OPTIONS, "--epochs", 100, "--batch-size", 50, "--replication", "async")
    with make_job(*options, workers=1) as cluster:
        cluster.start()
        wait_for_steps(model, 200)
        cluster.processes["worker-0"].send_signal(signal.SIGSTOP)
        wait_until(lambda: get_saved_step(model) >= 1400, "the chief is near the end of its shard")
        cluster.kill("worker-0")
        cluster.wait_for_success()
    assert run_inspect(model)["global_step"] >= 100 * 1500 // 50


@pytest.mark.parametrize("epochs", [1, 3])
@pytest.mark.parametrize("replication", ["sync", "async"])
def test_distributed_streaming_matches_single_process_auc(
    make_job, train_single_process, click_log, model, replication, epochs
):
    options = (*STREAM_OPTIONS, "--epochs", epochs)
    with make_job(*options, workers=1, ps=2 if replication == "async" else 0) as cluster:
        assert cluster.start().wait_for_success().get_trained_count("worker-0") > 0
    single_process = run_evaluate(train_single_process(*options), click_log)
    assert single_process["auc"] > 0.85
    assert run_evaluate(model, click_log)["auc"] > single_process["auc"] - 0.02


def test_partitioned_embedding_table_equals_unpartitioned_table(
    make_job, train_single_process, click_log, model
):
    options = (*STREAM_OPTIONS, "--epochs", 1, "--max-steps", 100)
    with make_job(*options, ps=3) as cluster:
        cluster.start().wait_for_success()
    np.testing.assert_allclose(
        predict_probabilities(model, click_log),
        predict_probabilities(train_single_process(*options), click_log),
        atol=1e-6,
    )
    parts = [v for v in run_inspect(model)["placement"] if "/part_" in v["name"]][:3]
    assert len({part["device"] for part in parts}) == 3


def train_and_get_placement(make_job, model, *options, ps=3):
    steps = ("--max-iterations", 1, "--max-iteration-steps", 2, "--overwrite")
    with make_job(*CLASSIC_OPTIONS, *steps, *options, ps=ps) as cluster:
        cluster.start().wait_for_success()
    variables = run_inspect(model)["placement"]
    assert len(variables) > 2 * ps
    return variables, [int(v["device"].removeprefix("/job:ps/task:")) for v in variables]


def test_ps_strategies_place_variables_as_specified(make_job, model, tmp_path):
    variables, servers = train_and_get_placement(make_job, model)
    assert servers == [(i + 1) % 3 for i in range(len(variables))]  # global_step is on ps-0.

    (tmp_path / "job.toml").write_text('[cluster]\nps_strategy = "hash"\n')
    variables, servers = train_and_get_placement(make_job, model, "--config", tmp_path / "job.toml")
    digests = (hashlib.sha256(v["name"].encode()).hexdigest() for v in variables)
    assert servers == [int(digest, 16) % 3 for digest in digests]

    variables, servers = train_and_get_placement(make_job, model, "--ps-strategy", "greedy")
    loads = [8, 0, 0]
    for variable, server in zip(variables, servers, strict=True):
        assert server == np.argmin(loads)
        loads[server] += variable["bytes"]
    stdout = run_adagrow("inspect", model).stdout
    assert f"On /job:ps/task:2: {loads[2]} bytes" in stdout

    variables, servers = train_and_get_placement(
        make_job, model, "--replication", "round_robin", ps=2
    )
    owners = [v["name"].split("/")[0] for v in variables]
    for server, subnetwork in enumerate(run_inspect(model)["iterations"][0]["subnetworks"]):
        subnetwork_servers = {
            s for s, owner in zip(servers, owners, strict=True) if owner == subnetwork["name"]
        }
        assert subnetwork_servers == {server}
