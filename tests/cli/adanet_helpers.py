"""Synthetic data and a TOML-driven runner for the tests of classic AdaNet."""

import json

import numpy as np
import pandas as pd
import pytest
from conftest import (
    run_adagrow,
    run_evaluate,
    run_expecting_input_error,
    run_inspect,
    run_predict,
    write_csv,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

DNN_CONFIG = {"search_space": "simple_dnn", "max_iteration_steps": 100}
LEARNED_WEIGHTS_CONFIG = DNN_CONFIG | {"learn_mixture_weights": True}
CANDIDATE_POOL = [{"name": "wide", "hidden_units": [32]}, {"name": "line"}]
TRAINED_ENSEMBLERS = [{"optimizer": "adam", "learning_rate": 0.02}]


def make_frame(row_count, seed):
    """Return three inputs, a nonlinear numeric label `y`, and its class `k`."""
    rng = np.random.default_rng(seed)
    a, b, c = rng.uniform(-1, 1, (3, row_count))
    y = np.sin(3 * a) * b + np.abs(c) + a + rng.normal(0, 0.05, row_count)
    k = np.array(["low", "mid", "high"])[np.digitize(y, [0.2, 0.8])]
    return pd.DataFrame({"a": a, "b": b, "c": c, "y": 1000 + 100 * y, "k": k})


TRAIN_FRAME, TEST_FRAME = make_frame(640, 0), make_frame(640, 1)


def format_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {format_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(format_toml, value)) + "]"
    return json.dumps(value, default=str)


class ConfigRunner:
    """Trains models in one directory. Keyword arguments are the keys of the TOML file."""

    def __init__(self, directory):
        self.directory = directory
        self.test_file = write_csv(TEST_FRAME, directory / "test.csv")

    def build_command(self, name, frame=TRAIN_FRAME, **config):
        if "head" not in config:
            label = config.setdefault("label", "y")
            config["ignore"] = [other for other in "yk" if other != label]
        file = self.directory / f"{name}.toml"
        file.write_text("".join(f"{key} = {format_toml(value)}\n" for key, value in config.items()))
        data = write_csv(frame, self.directory / f"{name}.csv")
        return "train", data, "--config", file, "--model-dir", self.directory / name

    def train(self, name="model", **config):
        self.stderr = run_adagrow(*self.build_command(name, **config)).stderr
        return run_inspect(self.directory / name)

    def train_expecting_input_error(self, **config):
        message = run_expecting_input_error(*self.build_command("rejected", **config))
        assert not (self.directory / "rejected" / "adagrow.json").exists()
        return message

    def get_metric(self, metric, name="model"):
        return run_evaluate(self.directory / name, self.test_file)[metric]

    def predict(self, name="model"):
        return run_predict(self.directory / name, self.test_file)

    def read_json(self, file):
        return json.loads((self.directory / "model" / file).read_text())

    def read_scalars(self, subdirectory, tag, name="model"):
        events = EventAccumulator(str(self.directory / name / subdirectory)).Reload()
        return np.array([event.value for event in events.Scalars(tag)])


@pytest.fixture
def runner(tmp_path):
    return ConfigRunner(tmp_path)


def get_names(entries):
    return [entry["name"] for entry in entries]


def get_best_candidate(iteration):
    return iteration["candidates"][iteration["best_candidate_index"]]


def get_best_indices(report):
    return [iteration["best_candidate_index"] for iteration in report["iterations"]]


def get_step_counts(iteration):
    return [subnetwork["steps"] for subnetwork in iteration["subnetworks"]]
