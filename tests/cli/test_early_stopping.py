"""Early stopping rules, signals and the stop file."""

import contextlib
import os
import re
import signal
import subprocess

import pytest
from conftest import (
    BIN,
    COMMAND_TIMEOUT_SECONDS,
    run_adagrow,
    run_expecting_input_error,
    run_inspect,
    run_predict,
    run_train,
    start_process,
    wait_until,
)
from training_helpers import (
    AUTOMATIC_OPTIONS,
    CLASSIC_OPTIONS,
    SIMPLE_DNN_OPTIONS,
    build_train_arguments,
    for_each_search,
)

UNBOUNDED_OPTIONS = {
    "classic": (*SIMPLE_DNN_OPTIONS, "--holdout", 0.25, "--max-iteration-steps", 10**9),
    "automatic": ("--epochs", 10**6, "--patience-candidate", 10**6),
}


@contextlib.contextmanager
def start_training(data, model, *options):
    """Yield a training process that has written its first checkpoint."""
    arguments = build_train_arguments(data, model, *options)
    with start_process(BIN / "adagrow", *arguments, stdout=subprocess.PIPE, text=True) as process:
        wait_until(
            lambda: (model / "checkpoint").exists() or process.poll() is not None,
            "the first checkpoint is written",
        )
        assert process.poll() is None
        yield process


TARGETS_MET_OPTIONS = (
    "--early-stop-func",
    "targets_met",
    "--early-stop-params",
    '{"higher": {"auc": 0}}',
)
STOPPING_RULES = {  # (expected iteration count, *options). label/mean is constant.
    "stop_if_higher_hook": (1, "--stop-if-higher", "auc", "--higher-threshold", 0),
    "stop_if_lower_hook": (1, "--stop-if-lower", "loss", "--lower-threshold", 9),
    "stop_if_no_increase_hook": (
        *(2, "--enable-early-stop", "--best-exporter-metric", "label/mean"),
        *("--max-check-steps", 1),
    ),
    "stop_if_no_decrease_hook": (
        *(2, "--stop-if-no-decrease", "label/mean", "--max-steps-without-decrease", 1),
    ),
    "custom_early_stop_hook": (1, "--enable-early-stop", *TARGETS_MET_OPTIONS),
    "deadline_stop_hook": (0, "--dead-line", "20200101 00:00:00"),
}


@for_each_search
@pytest.mark.parametrize("hook", STOPPING_RULES)
def test_each_stopping_rule_ends_run_and_sets_stop_reason(hook, search, data, tmp_path):
    iteration_count, *rule = STOPPING_RULES[hook]
    report = run_inspect(run_train(data, "churn", tmp_path / "m", *search, *rule))
    assert report["stop_reason"].startswith(hook)
    assert len(report["iterations"]) == iteration_count


@pytest.mark.parametrize("search", UNBOUNDED_OPTIONS)
@pytest.mark.parametrize("stop_method", ["OSS_STOP_SIGNAL", "SIGINT", "SIGTERM"])
def test_external_stop_leaves_usable_model_and_reports_reason(stop_method, search, data, tmp_path):
    model = tmp_path / "m"
    with start_training(data, model, *UNBOUNDED_OPTIONS[search]) as process:
        if stop_method in signal.Signals.__members__:
            process.send_signal(signal.Signals[stop_method])
        else:
            (model / stop_method).touch()
        stdout = process.communicate(timeout=COMMAND_TIMEOUT_SECONDS)[0]
    assert process.returncode == 0
    reason = run_inspect(model)["stop_reason"]
    assert re.fullmatch(rf"(oss|signal)_stop_hook: .*{stop_method}.*, so the model is .*", reason)
    assert reason in stdout
    assert len(run_predict(model, data)) == 400


@pytest.mark.skipif(
    os.environ.get("ADAGROW_SANITIZED") == "thread",
    reason="ThreadSanitizer defers signal handlers, so the process never exits",
)
def test_second_signal_terminates_immediately(data, tmp_path):
    with start_training(data, tmp_path / "m", *UNBOUNDED_OPTIONS["classic"]) as process:
        os.mkfifo(tmp_path / "m" / "adagrow.json")  # Saving now blocks, as on a stalled disk.

        def send_sigterm_and_check_exit():
            process.terminate()
            return process.poll() is not None

        wait_until(send_sigterm_and_check_exit, "the process exits", interval_seconds=0.2)
    assert process.returncode == -signal.SIGTERM


def test_watch_stops_adagrow_run_and_second_trainer_is_rejected(data, tmp_path):
    model, options = tmp_path / "m", (*UNBOUNDED_OPTIONS["classic"], "--eval-every-steps", 2000)
    with start_training(data, model, *options) as process:
        assert "another adagrow is training" in run_expecting_input_error(
            *build_train_arguments(data, model, *options)
        )
        result = run_adagrow("watch", model, "--stop-if-lower", "loss", "--lower-threshold", 9)
        assert process.wait(COMMAND_TIMEOUT_SECONDS) == 0
    assert "at step 2000, below 9" in result.stdout
    assert run_inspect(model)["stop_reason"].startswith("oss_stop_hook")


@for_each_search
def test_stale_stop_file_is_reported_and_preserves_model(search, data, tmp_path):
    model = run_train(data, "churn", tmp_path / "m", *search, "--max-iterations", 1)
    (model / "OSS_STOP_SIGNAL").touch()
    expected = run_predict(model, data)
    result = run_adagrow(*build_train_arguments(data, model, *search, "--max-iterations", 2))
    assert "Warning: nothing is trained" in result.stderr
    assert "was created before this run began; delete it" in result.stdout
    assert run_predict(model, data).equals(expected)


def test_rule_that_cannot_trigger_warns(data, tmp_path):
    def get_warnings(name, *options):
        return run_adagrow(
            *build_train_arguments(data, tmp_path / name, "--max-steps", 1, *options)
        ).stderr

    assert "cannot trigger: this run has no evaluations" in get_warnings(
        "a", *SIMPLE_DNN_OPTIONS, "--stop-if-no-decrease", "loss"
    )
    assert "Available metrics: 'accuracy'" in get_warnings(
        "b", *CLASSIC_OPTIONS, "--stop-if-no-increase", "aucc"
    )
    short_window = ("--stop-if-no-decrease", "loss", "--max-steps-without-decrease", 1)
    assert "evaluations are 20 steps apart" in get_warnings("c", *CLASSIC_OPTIONS, *short_window)
    stderr = run_adagrow(
        *build_train_arguments(data, tmp_path / "d", *AUTOMATIC_OPTIONS, *short_window)
    ).stderr
    assert (
        f"are {run_inspect(tmp_path / 'd')['iterations'][0]['global_step']} steps apart" in stderr
    )
    assert "cannot trigger" not in get_warnings(
        "e", "--epochs", 1, "--folds", 20, *short_window[:2]
    )
