"""--overwrite keeps the previous model until the new run has ended."""

import signal
import subprocess
from contextlib import contextmanager

import pytest
from conftest import (
    BIN,
    COMMAND_TIMEOUT_SECONDS,
    QUICK_OPTIONS,
    read_all_files,
    read_model_files,
    run_adagrow,
    run_expecting_input_error,
    run_inspect,
    run_train,
    start_process,
    wait_until,
    write_csv,
)
from stream_helpers import DEEPFM_OPTIONS, make_click_log
from training_helpers import (
    AUTOMATIC_OPTIONS,
    CLASSIC_OPTIONS,
    build_train_arguments,
    for_each_search,
)

PENDING_MANIFEST = "adagrow.pending.json"
SEARCH_OPTIONS = {
    "classic": CLASSIC_OPTIONS,
    "automatic": AUTOMATIC_OPTIONS,
    "streamed": DEEPFM_OPTIONS,
}
UNBOUNDED_OPTIONS = ("--search-space", "simple_dnn", "--max-iteration-steps", 10**9)


@contextmanager
def start_pending_run(data, model, *options):
    """Yield an --overwrite run that has saved a checkpoint."""
    command = build_train_arguments(data, model, "--overwrite", *options)
    with start_process(BIN / "adagrow", *command, stdout=subprocess.PIPE, text=True) as process:
        wait_until((model / PENDING_MANIFEST).exists, "the new run has saved a checkpoint")
        yield process


def fail_overwrite(data, model, *options):
    """Run an --overwrite that fails after a checkpoint, as it cannot create its export."""
    (model / "export").touch()
    arguments = build_train_arguments(data, model, *options, "--overwrite", "--exporters", "latest")
    run_adagrow(*arguments, expected_status=1)
    (model / "export").unlink()
    assert (model / PENDING_MANIFEST).exists()


@pytest.mark.parametrize("search", SEARCH_OPTIONS)
def test_failed_overwrite_keeps_finished_model_and_resumes(search, data, model, tmp_path):
    options = (*SEARCH_OPTIONS[search], "--max-iterations", 2)
    expected, report = run_adagrow("predict", model, data).stdout, run_inspect(model)
    fail_overwrite(data, model, *options)

    result = run_adagrow("predict", model, data)
    assert (result.stdout, run_inspect(model)) == (expected, report)
    assert "the previous model is still in use" in result.stderr
    assert run_adagrow("predict", model / PENDING_MANIFEST, data).stdout != expected
    assert "an unfinished --overwrite run on other settings" in run_expecting_input_error(
        *build_train_arguments(data, model, *options, "--seed", 9)
    )

    assert "Resuming" in run_adagrow(*build_train_arguments(data, model, *options)).stderr
    fresh = run_train(data, "churn", tmp_path / "fresh", *options)
    assert read_model_files(model) == read_model_files(fresh)
    assert not (model / PENDING_MANIFEST).exists()
    assert read_all_files(model / "members").keys() <= read_all_files(fresh / "members").keys()


@pytest.mark.parametrize("stop_signal", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_killed_overwrite_keeps_finished_model(stop_signal, data, model):
    expected = run_adagrow("predict", model, data).stdout
    options = (*UNBOUNDED_OPTIONS, "--save-checkpoints-steps", 500)
    with start_pending_run(data, model, *options) as process:
        assert run_adagrow("predict", model, data).stdout == expected
        process.send_signal(stop_signal)
        stdout = process.communicate(timeout=COMMAND_TIMEOUT_SECONDS)[0]
    assert stop_signal == signal.SIGKILL or "keeps its previous model" in stdout
    assert run_adagrow("predict", model, data).stdout == expected

    run_train(data, "churn", model, *options, "--steps", 1)
    assert run_inspect(model)["global_step"] > 500


def test_stop_file_ends_overwrite_and_publishes_its_model(data, model):
    options = (*UNBOUNDED_OPTIONS, "--save-checkpoints-steps", 500)
    with start_pending_run(data, model, *options) as process:
        (model / "OSS_STOP_SIGNAL").touch()
        assert process.wait(COMMAND_TIMEOUT_SECONDS) == 0
    assert run_inspect(model)["stop_reason"].startswith("oss_stop_hook")


def test_previous_command_discards_pending_run(data, model):
    manifest = (model / "adagrow.json").read_bytes()
    expected = run_adagrow("predict", model, data).stdout
    for seed in (1, 2):  # The second run replaces the first pending run, but not the model.
        fail_overwrite(data, model, *CLASSIC_OPTIONS, "--seed", seed)
    result = run_adagrow(*build_train_arguments(data, model, *QUICK_OPTIONS))
    assert "discarding the unfinished --overwrite run" in result.stderr
    assert (model / "adagrow.json").read_bytes() == manifest
    result = run_adagrow("predict", model, data)
    assert (result.stdout, result.stderr) == (expected, "")


def test_continue_extends_finished_model_after_failed_overwrite(data, tmp_path):
    days = [
        write_csv(make_click_log(600, day).rename(columns={"click": "churn"}), tmp_path / f"{day}")
        for day in range(2)
    ]
    models = [run_train(days[0], "churn", tmp_path / name, *DEEPFM_OPTIONS) for name in "ab"]
    fail_overwrite(data, models[0], *DEEPFM_OPTIONS)
    for model in models:
        run_train(days[1], "churn", model, *DEEPFM_OPTIONS, "--continue")
    assert len({(model / "adagrow.json").read_text() for model in models}) == 1


@for_each_search
def test_overwrite_removes_stale_stop_file(search, data, model, tmp_path):
    (model / "OSS_STOP_SIGNAL").touch()
    options = (*search, "--max-iterations", 1)
    result = run_adagrow(*build_train_arguments(data, model, *options, "--overwrite"))
    assert "Warning: removed" in result.stderr
    assert not (model / "OSS_STOP_SIGNAL").exists()
    fresh = run_train(data, "churn", tmp_path / "fresh", *options)
    assert read_model_files(model) == read_model_files(fresh)
