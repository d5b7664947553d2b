"""`adagrow watch`: early stopping for another program, from its event files."""

import signal
import sys

import pytest
from conftest import COMMAND_TIMEOUT_SECONDS, run_adagrow, run_expecting_input_error, start_process
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary import Writer
from tensorboard.summary.writer.event_file_writer import EventFileWriter

NO_DECREASE_RULE = ("--stop-if-no-decrease", "loss", "--max-steps-without-decrease", 3)
LOWER_THRESHOLD_RULE = ("--stop-if-lower", "loss", "--lower-threshold", 1)

# Logs a loss that is lowest at step 5, until its stop file appears.
EXTERNAL_TRAINER_SCRIPT = """
import itertools, pathlib, sys, time
from tensorboard.summary import Writer
logs = pathlib.Path(sys.argv[1])
writer = Writer(str(logs / "validation"))
for step in itertools.count():
    if (logs / "OSS_STOP_SIGNAL").exists():
        break
    writer.add_scalar("loss", abs(step - 5), step)
    writer.flush()
    time.sleep(0.02)
"""


def write_scalars(directory, losses, tag="loss"):
    """Write simple_value scalars with TensorBoard's writer, as PyTorch does."""
    writer = EventFileWriter(str(directory))
    for step, loss in enumerate(losses):
        value = Summary.Value(tag=tag, simple_value=loss)
        writer.add_event(Event(step=step, summary=Summary(value=[value])))
    writer.close()


def test_watch_stops_external_trainer_with_stop_file(tmp_path):
    log_directory = tmp_path / "logs"
    with start_process(sys.executable, "-c", EXTERNAL_TRAINER_SCRIPT, log_directory) as trainer:
        result = run_adagrow("watch", log_directory, *NO_DECREASE_RULE)
        assert trainer.wait(COMMAND_TIMEOUT_SECONDS) == 0
    assert result.stdout.startswith(
        "stop_if_no_decrease_hook: 'loss' did not decrease for 3 steps from 0 at step 5"
    )
    assert (log_directory / "OSS_STOP_SIGNAL").read_text() == result.stdout


def test_watch_stops_external_trainer_with_command(tmp_path):
    with start_process(sys.executable, "-c", EXTERNAL_TRAINER_SCRIPT, tmp_path) as trainer:
        kill = f"import os; os.kill({trainer.pid}, {signal.SIGTERM})"
        run_adagrow("watch", tmp_path, *NO_DECREASE_RULE, "--", sys.executable, "-c", kill)
        assert trainer.wait(COMMAND_TIMEOUT_SECONDS) == -signal.SIGTERM
    assert not (tmp_path / "OSS_STOP_SIGNAL").exists()


def test_watch_passes_arguments_unchanged_without_shell(tmp_path):
    tag = "$(touch pwned)\x1b[2J"
    write_scalars(tmp_path / "a; touch pwned", [0], tag)
    arguments = ["$(touch pwned)", "a b", "[x,y]", "--once", "", "train"]
    echo = (sys.executable, "-c", "import sys; print(sys.argv[1:])", *arguments)
    rule = ("--stop-if-lower", tag, "--lower-threshold", 1)
    result = run_adagrow("watch", tmp_path, *rule, "--", *echo, cwd=tmp_path)
    assert result.stdout.splitlines()[-1] == str(arguments)
    assert "\x1b" not in result.stdout + result.stderr
    assert not (tmp_path / "pwned").exists()


def test_watch_reports_failed_command(tmp_path):
    write_scalars(tmp_path, [0])
    result = run_adagrow(
        "watch",
        tmp_path,
        *LOWER_THRESHOLD_RULE,
        "--",
        sys.executable,
        "-c",
        "exit(7)",
        expected_status=1,
    )
    assert "failed with status 7" in result.stderr
    assert "before watching began" in result.stdout


def test_watch_reads_tensor_values_and_ignores_training_directory(tmp_path):
    write_scalars(tmp_path / "train", [0.5])
    result = run_adagrow("watch", tmp_path, *LOWER_THRESHOLD_RULE, "--once")
    assert result.stdout == ""
    assert f"{tmp_path}/train: 'loss'" in result.stderr
    writer = Writer(str(tmp_path / "validation"))
    writer.add_scalar("loss", 0.25, 2**33)
    writer.close()
    assert (
        "0.25 at step 8589934592"
        in run_adagrow("watch", tmp_path, *LOWER_THRESHOLD_RULE, "--once").stdout
    )


def test_watch_waits_for_estimator_evaluation_and_accepts_easyrec_options(tmp_path):
    (tmp_path / "checkpoint").touch()
    write_scalars(tmp_path, [0.9, 0.1, 0.1], "auc")
    rule = ("--enable-early-stop", "--max-check-steps", 2, "--once")
    assert run_adagrow("watch", tmp_path, *rule).stdout == ""
    write_scalars(tmp_path / "eval_val", [0.6, 0.7, 0.7, 0.65], "auc")
    assert "from 0.69999999 at step 1" in run_adagrow("watch", tmp_path, *rule).stdout


def test_watch_requires_eval_dir_for_multiple_runs(tmp_path):
    write_scalars(tmp_path / "version_0", [0.5])
    write_scalars(tmp_path / "version_1", [2])
    assert "select one with --eval-dir" in run_expecting_input_error(
        "watch", tmp_path, *LOWER_THRESHOLD_RULE
    )
    eval_options = ("--eval-dir", tmp_path / "version_1", "--once")
    assert run_adagrow("watch", tmp_path, *LOWER_THRESHOLD_RULE, *eval_options).stdout == ""
    result = run_adagrow("watch", tmp_path, "--stop-if-no-decrease", "los", *eval_options)
    assert "Available metrics: 'loss'" in result.stderr


def test_watch_enforces_deadline_without_events(tmp_path):
    result = run_adagrow("watch", tmp_path, "--dead-line", "1652054399", *LOWER_THRESHOLD_RULE)
    assert "deadline_stop_hook: the deadline of 2022-05-08 23:59:59 UTC" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "no stop rule is set"),
        (("--stop-if-higher", "auc"), "--stop-if-higher requires --higher-threshold"),
        (("--dead-line", "2022-05-08"), "--dead-line: '2022-05-08' is not a valid time"),
        (
            (*LOWER_THRESHOLD_RULE, "--", "no such program"),
            "executable 'no such program' was not found",
        ),
        ((*LOWER_THRESHOLD_RULE, "true"), "unknown argument 'true'"),
        ((*LOWER_THRESHOLD_RULE, "--onse", "--", "true"), "did you mean '--once'"),
        (("--enable-early-stop", "--early-stop-func", "os.system"), "['targets_met']"),
    ],
)
def test_watch_rejects_invalid_options_immediately(tmp_path, arguments, message):
    assert message in run_expecting_input_error("watch", tmp_path, *arguments)


def test_watch_rejects_unsupported_uri_and_missing_directory(tmp_path):
    assert "the scheme 'hdfs'" in run_expecting_input_error(
        "watch", "hdfs://host/logs", *LOWER_THRESHOLD_RULE
    )
    assert "is not a directory" in run_expecting_input_error(
        "watch", tmp_path / "none", *LOWER_THRESHOLD_RULE, "--once"
    )
