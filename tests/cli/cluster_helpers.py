"""Options and fixtures for the tests that run a cluster of processes."""

import numpy as np
import pandas as pd
import pytest
from cluster_job import ClusterJob
from conftest import make_customers, run_predict, run_train, select_label, write_csv

AUTOMATIC_OPTIONS = ("--preset", "fast", "--folds", 4, "--max-iterations", 4, "--threads", 1)
CLASSIC_OPTIONS = ("--search-space", "simple_dnn", "--holdout", 0.25, "--threads", 1)
NO_DELAY_OPTIONS = ("--delay-secs-per-worker", 0)
UNBOUNDED_OPTIONS = (
    *CLASSIC_OPTIONS,
    *NO_DELAY_OPTIONS,
    "--max-iteration-steps",
    10**9,
    "--save-checkpoints-steps",
    200,
)
TASK_COUNTS_BY_REPLICATION = {
    "sync": {"workers": 1},
    "async": {"workers": 1, "ps": 1},
    "round_robin": {"workers": 2, "ps": 1},
}


@pytest.fixture
def data(tmp_path):
    return write_csv(
        select_label(make_customers(2000, seed=0), "churn"), tmp_path / "customers.csv"
    )


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model"


@pytest.fixture
def make_job(data, model, tmp_path):
    def create_job(*options, **job_options):
        command = ("train", data, "--label", "churn", "--model-dir", model, *options)
        return ClusterJob(tmp_path, command, **job_options)

    return create_job


@pytest.fixture
def train_single_process(data, tmp_path):
    return lambda *options: run_train(data, "churn", tmp_path / "single_process", *options)


def predict_probabilities(model, data):
    return run_predict(model, data)["probability_yes"]


def create_stop_file(model):
    (model / "OSS_STOP_SIGNAL").touch()


STREAM_OPTIONS = ("--stream", "--builders", "deepfm", "--hidden-units", 16, "--embedding-width", 4)
STREAM_OPTIONS += ("--threads", 1, "--max-iterations", 1, "--batch-size", 64)


@pytest.fixture
def click_log(data):
    """Most of the signal is in `item`, whose embedding rows only sparse updates can train."""
    rng = np.random.default_rng(0)
    item, price = rng.integers(0, 300, 20_000), rng.normal(size=20_000).round(2)
    churn = np.where(rng.logistic(size=20_000) < 3 * np.sin(item * 12.9) - price, "yes", "no")
    return write_csv(
        pd.DataFrame({"item": [f"i{i}" for i in item], "price": price, "churn": churn}), data
    )
