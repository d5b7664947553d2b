"""Fixtures and helpers that the command-line and Python tests share."""

import contextlib
import fcntl
import io
import json
import os
import re
import select
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
BIN = Path(os.environ.get("ADAGROW_BIN", ROOT / "build" / "bin"))
QUICK_OPTIONS = ("--preset", "fast", "--max-iterations", 1, "--epochs", 8, "--folds", 2)
COMMAND_TIMEOUT_SECONDS = 1800 if "ADAGROW_SANITIZED" in os.environ else 300
skip_if_sanitized = pytest.mark.skipif(
    "ADAGROW_SANITIZED" in os.environ,
    reason="a sanitizer reserves terabytes of address space, which a memory limit forbids",
)

# A shell's background job ignores SIGINT, which the tests of Ctrl-C would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def wait_until(condition, description, interval_seconds=0.01):
    """Poll `condition()` until it is true. Fail after COMMAND_TIMEOUT_SECONDS."""
    deadline = time.monotonic() + COMMAND_TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, (
            f"timed out after {COMMAND_TIMEOUT_SECONDS} s waiting until {description}"
        )
        time.sleep(interval_seconds)


def read_until(descriptor, marker=None):
    """Read from a pipe or pseudoterminal until the bytes `marker` or the end of input arrive."""
    output = bytearray()

    def read_available():
        if not select.select([descriptor], [], [], 0.1)[0]:
            return False
        block = b""
        with contextlib.suppress(OSError):  # A pseudoterminal reports the end of input as EIO.
            block = os.read(descriptor, 4096)
        output.extend(block)
        return not block or (marker is not None and marker in output)

    wait_until(read_available, f"the output ends or contains {marker!r}", interval_seconds=0)
    return bytes(output)


@contextlib.contextmanager
def start_process(*command, **popen_options):
    """Yield a running process, and kill it when the block exits."""
    with subprocess.Popen(list(map(str, command)), **popen_options) as process:
        try:
            yield process
        finally:
            process.kill()
            process.wait(COMMAND_TIMEOUT_SECONDS)


@contextlib.contextmanager
def start_with_stderr_limit(byte_count, *command):
    """Yield a process that blocks on the write that takes its stderr past `byte_count` bytes.

    The process cannot advance past that message, so a test can kill it there without a race.
    `byte_count` must not exceed the page size.
    """
    read_end, write_end = os.pipe()
    try:
        capacity = fcntl.fcntl(write_end, fcntl.F_SETPIPE_SZ, byte_count)
        os.write(write_end, bytes(capacity - byte_count))
        with start_process(*command, stdout=subprocess.DEVNULL, stderr=write_end) as process:
            yield process
    finally:
        os.close(read_end)
        os.close(write_end)


def run_process(*command, expected_status=0, **run_options):
    """Run `command` with a timeout and capture its text. Check its exit status, unless None."""
    result = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        text=True,
        timeout=COMMAND_TIMEOUT_SECONDS,
        **run_options,
    )
    assert expected_status in (None, result.returncode), result.stderr
    return result


def run_adagrow(*arguments, **run_options):
    """Run adagrow with no environment variables. `run_options` are those of run_process."""
    return run_process(BIN / "adagrow", *arguments, env={}, **run_options)


def run_expecting_input_error(*arguments):
    """Run a command that must exit with status 2, and return the last line of its stderr."""
    result = run_adagrow(*arguments, expected_status=2)
    assert result.stdout == ""
    return result.stderr.splitlines()[-1]


def write_csv(frame, path, **csv_options):
    frame.to_csv(path, index=False, **csv_options)
    return path


def run_train(data, label, model, *options):
    run_adagrow("train", data, "--label", label, "--model-dir", model, *options)
    return model


def run_predict(model, data, *options):
    return pd.read_csv(io.StringIO(run_adagrow("predict", model, data, *options).stdout))


def run_evaluate(model, data):
    """Return the metrics of `model` on `data`, without the training progress counters."""
    progress_keys = ("global_step", "iteration", "best_ensemble_index_")
    metrics = json.loads(run_adagrow("evaluate", model, data, "--json").stdout)
    return {name: value for name, value in metrics.items() if not name.startswith(progress_keys)}


def run_inspect(model):
    return json.loads(run_adagrow("inspect", model, "--json").stdout)


def get_saved_step(model):
    """Return the global step in the manifest of `model`, or 0 if there is no manifest yet."""
    manifest = model / "adagrow.json"
    return json.loads(manifest.read_text())["model"]["global_step"] if manifest.exists() else 0


def read_all_files(directory):
    """Map the relative path of each file under `directory` to its contents."""
    return {f.relative_to(directory): f.read_bytes() for f in directory.rglob("*") if f.is_file()}


def get_referenced_files(manifest):
    """Return the relative paths of the tensor files that `manifest` references."""
    paths = set(map(Path, re.findall(r'"((?:members|resume)/[^"]+)"', manifest.read_text())))
    assert paths, f"{manifest} references no tensor file"
    return paths


def read_model_files(directory):
    """Read the files that define the model. Events and checkpoints depend on the run's history."""
    paths = {Path("adagrow.json"), *get_referenced_files(directory / "adagrow.json")}
    paths |= {Path(file.name) for file in directory.glob("architecture-*")}
    return {path: (directory / path).read_bytes() for path in paths}


def make_customers(row_count, seed):
    """Return a synthetic table with a column of each type, and a label for each task."""
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 80, row_count)
    income = rng.lognormal(8, 0.6, row_count).round(2)
    city = rng.choice(["Lima", "Oslo", "Pune", "Zürich"], row_count)
    day = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 700, row_count), "D")
    signal = np.sin(age / 8) + np.log(income / 3000) * np.where(city == "Oslo", -1, 1)
    noisy_signal = signal + (day.dayofweek >= 5) + rng.normal(0, 0.3, row_count)
    return pd.DataFrame(
        {
            "customer_id": np.arange(row_count) + 1000,
            "age": age,
            "income": np.where(rng.random(row_count) < 0.03, np.nan, income),
            "city": city,
            "joined": day,
            "spend": (500 + 100 * noisy_signal).round(2),
            "churn": np.where(noisy_signal > 0.6, "yes", "no"),
            "tier": np.array(["bronze", "silver", "gold"])[np.digitize(noisy_signal, [-0.2, 0.8])],
        }
    )


def select_label(frame, label):
    return frame.drop(columns=[c for c in ("spend", "churn", "tier") if c != label])


@pytest.fixture
def customers():
    return select_label(make_customers(400, seed=0), "churn")


@pytest.fixture
def data(customers, tmp_path):
    return write_csv(customers, tmp_path / "customers.csv")


@pytest.fixture
def model(data, tmp_path):
    return run_train(data, "churn", tmp_path / "model", *QUICK_OPTIONS)
