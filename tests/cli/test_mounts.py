"""Mounts on which chmod, fsync, flock or close fail, and the lease that replaces flock."""

import contextlib
import json
import os
import stat
import subprocess
from pathlib import Path

import pytest
from conftest import (
    BIN,
    COMMAND_TIMEOUT_SECONDS,
    QUICK_OPTIONS,
    get_saved_step,
    read_all_files,
    read_model_files,
    read_until,
    run_adagrow,
    run_process,
    start_process,
    wait_until,
)
from training_helpers import build_train_arguments

pytestmark = pytest.mark.skipif(
    "ADAGROW_SANITIZED" in os.environ, reason="a sanitizer must be the first library to load"
)
UNBOUNDED_OPTIONS = ("--search-space", "simple_dnn", "--max-iteration-steps", 10**9)
UNBOUNDED_OPTIONS += ("--save-checkpoints-steps", 500, "--threads", 1)


@pytest.fixture(scope="module")
def start_on_mount(tmp_path_factory):
    """Return a function that starts adagrow, with the system calls `failing_calls` failing."""
    library = tmp_path_factory.mktemp("preload") / "failing_mount.so"
    run_process(
        "c++", "-shared", "-fPIC", Path(__file__).with_name("failing_mount.cc"), "-o", library
    )

    def start_adagrow(failing_calls, *arguments, stdout=subprocess.DEVNULL, **variables):
        environment = {"LD_PRELOAD": str(library), "FAILING_CALLS": failing_calls, **variables}
        options = {"env": environment, "stdout": stdout, "stderr": subprocess.PIPE, "text": True}
        return start_process(BIN / "adagrow", *arguments, **options)

    return start_adagrow


def wait_for_exit(process, expected_status):
    """Return the rest of the standard error of `process`."""
    stderr = process.communicate(timeout=COMMAND_TIMEOUT_SECONDS)[1]
    assert process.returncode == expected_status, stderr
    return stderr


@pytest.fixture
def run_on_mount(start_on_mount):
    def run(*arguments, expected_status=0, **options):
        with start_on_mount(*arguments, **options) as process:
            return wait_for_exit(process, expected_status)

    return run


def test_training_works_without_chmod_directory_fsync_and_flock(
    run_on_mount, data, model, tmp_path
):
    calls, mounted = "chmod fsync_directory flock", tmp_path / "mounted"
    for options in (("--seed", 1, "--exporters", "latest"), ("--overwrite",)):
        run_on_mount(calls, *build_train_arguments(data, mounted, *QUICK_OPTIONS, *options))
    assert read_model_files(mounted) == read_model_files(model)
    assert not any((mounted / "adagrow.lease").iterdir())

    output = tmp_path / "private.csv"
    output.touch(0o600)
    run_on_mount(calls, "predict", mounted, data, "--output", output)
    assert output.read_text() == run_adagrow("predict", model, data).stdout
    assert stat.S_IMODE(output.stat().st_mode) == 0o600


def test_failed_close_is_reported_and_replaces_nothing(run_on_mount, data, model, tmp_path):
    output = tmp_path / "predictions.csv"
    output.write_text("earlier predictions")
    before = read_all_files(tmp_path)
    for arguments in (
        ("predict", model, data, "--output", output),
        build_train_arguments(data, model, *QUICK_OPTIONS, "--overwrite", "--seed", 1),
    ):
        assert "Disk quota exceeded" in run_on_mount("close", *arguments, expected_status=1)
    assert read_all_files(tmp_path) == before
    with output.open("w") as stdout:
        stderr = run_on_mount("close", "predict", model, data, stdout=stdout, expected_status=1)
    assert "cannot write to standard output" in stderr


def test_cluster_without_locks_names_the_mount_option(run_on_mount, data, tmp_path):
    cluster = {"chief": ["127.0.0.1:2222"], "worker": ["127.0.0.1:2222"]}
    config = json.dumps({"cluster": cluster, "task": {"type": "chief", "index": 0}})
    arguments = build_train_arguments(data, tmp_path / "m")
    assert "-o flock" in run_on_mount("fcntl_lock", *arguments, TF_CONFIG=config, expected_status=2)


def test_lease_of_another_host_excludes_trainer_until_it_expires(start_on_mount, data, model):
    arguments = build_train_arguments(data, model, *QUICK_OPTIONS)
    (model / "adagrow.lease").mkdir()
    entry = model / "adagrow.lease" / "otherhost-1-1-1.1"
    entry.touch()
    with start_on_mount("flock", *arguments) as process:
        assert b"waiting up to 60 s" in read_until(process.stderr.fileno(), b"expire")
        renewed_entry = entry.rename(entry.with_suffix(".2"))
        assert "another adagrow is training" in wait_for_exit(process, 2)
    with start_on_mount("flock", *arguments) as process:
        read_until(process.stderr.fileno(), b"expire")
        os.utime(renewed_entry, (0, 0))
        wait_for_exit(process, 0)
    assert not renewed_entry.exists()


def test_trainer_stops_saving_after_its_lease_is_taken(start_on_mount, data, tmp_path):
    model = tmp_path / "m"
    with start_on_mount(
        "flock", *build_train_arguments(data, model, *UNBOUNDED_OPTIONS)
    ) as process:
        wait_until(lambda: get_saved_step(model) > 0, "a checkpoint is saved")

        def remove_entries_and_check_exit():
            for entry in (model / "adagrow.lease").iterdir():
                with contextlib.suppress(FileNotFoundError):
                    entry.unlink()
            return process.poll() is not None

        wait_until(remove_entries_and_check_exit, "the trainer exits", interval_seconds=0.2)
        assert "another adagrow has taken it" in wait_for_exit(process, 1)
