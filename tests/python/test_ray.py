"""Distributed jobs that Ray launches, with tasks that run Python functions."""

import os
import signal
import sys
from pathlib import Path

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # On any system, it keeps Ray on loopback.

import numpy as np
import pandas as pd
import pytest
import ray
from conftest import COMMAND_TIMEOUT_SECONDS

import adagrow
import adagrow.ray

ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])


@pytest.fixture(scope="module", autouse=True)
def _local_ray():
    ray.init("local", num_cpus=2, num_gpus=0, include_dashboard=False, object_store_memory=10**8)
    yield
    ray.shutdown()


@pytest.fixture(autouse=True)
def _timeout():
    """adagrow.ray.run has no timeout parameter, so SIGALRM interrupts a job that hangs."""

    def raise_timeout(*_):
        raise TimeoutError(f"the Ray job did not finish within {COMMAND_TIMEOUT_SECONDS} s")

    previous_handler = signal.signal(signal.SIGALRM, raise_timeout)
    signal.alarm(COMMAND_TIMEOUT_SECONDS)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, previous_handler)


@pytest.fixture
def click_log(tmp_path):
    rng = np.random.default_rng(0)
    item, price = rng.integers(0, 50, 3000), rng.normal(size=3000).round(2)
    click = (rng.logistic(size=3000) < 3 * np.sin(item * 12.9) - price).astype(int)
    frame = pd.DataFrame({"item": [f"i{i}" for i in item], "price": price, "click": click})
    frame.to_csv(tmp_path / "log.csv", index=False)
    return tmp_path / "log.csv"


def train_stream(click_log, device_fn):
    adagrow.Estimator(
        adagrow.BinaryClassHead(label="click"),
        "automatic",
        config=adagrow.RunConfig(model_dir=click_log.parent / "model", device_fn=device_fn),
        stream=True,
        builders=["deepfm"],
        hidden_units=[8],
        max_iterations=1,
        epochs=1,
        threads=1,
    ).train(click_log)


def test_search_on_ray_equals_single_process_search(click_log):
    def train(name="model"):
        options = {"preset": "fast", "max_iterations": 2, "threads": 1}
        head = adagrow.BinaryClassHead(label="click")
        estimator = adagrow.Estimator(
            head, "automatic", model_dir=click_log.parent / name, **options
        )
        (click_log.parent / f"{name}-{estimator.train(click_log).config.task_type}").touch()
        return os.getpid()

    assert adagrow.ray.run(train, workers=1) != train("single_process")
    assert {file.name for file in click_log.parent.glob("model-*")} == {
        "model-chief",
        "model-worker",
    }
    model, single_process_model = (
        adagrow.load(click_log.parent / name) for name in ("model", "single_process")
    )
    np.testing.assert_array_equal(
        model.predict_proba(click_log), single_process_model.predict_proba(click_log)
    )


def test_device_fn_places_embedding_table_on_selected_server(click_log):
    def device_fn(op):
        return "/job:ps/task:1" if "/part_" in op.name else "/job:ps/task:0"

    def train():
        def get_written_bytes():
            return int(Path("/proc/self/io").read_text().split("wchar:")[1].split()[0])

        before = get_written_bytes()
        train_stream(click_log, device_fn)
        config = adagrow.RunConfig()
        (click_log.parent / f"{config.task_type}-{config.task_id}").write_text(
            str(get_written_bytes() - before)
        )

    adagrow.ray.run(train, workers=0, ps=3, cpus_per_task=0.5)
    placement = adagrow.inspect(click_log.parent / "model")["placement"]
    tables = [variable for variable in placement if variable["device"] == "/job:ps/task:1"]
    assert len(tables) >= 3
    assert tables == [variable for variable in placement if "/part_" in variable["name"]]
    # A server sends its variables for each checkpoint. One without variables only sends heartbeats.
    sent_bytes = [int((click_log.parent / f"ps-{index}").read_text()) for index in range(3)]
    assert sent_bytes[1] > sum(table["bytes"] for table in tables) > sent_bytes[2]


def test_unknown_device_is_rejected_before_training(click_log):
    with pytest.raises(ray.exceptions.RayTaskError, match=r"on /job:ps/task:1, but this cluster"):
        adagrow.ray.run(
            lambda: train_stream(click_log, lambda op: "/job:ps/task:1"), workers=0, ps=1
        )
    assert not (click_log.parent / "model" / "checkpoint").exists()
