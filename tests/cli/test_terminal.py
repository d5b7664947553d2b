"""Console output: progress, the training summary and --help."""

import os
import pty
import re
import shlex
import shutil
import subprocess

import pytest
from conftest import (
    BIN,
    QUICK_OPTIONS,
    ROOT,
    read_until,
    run_adagrow,
    run_inspect,
    run_process,
    start_process,
)


def test_piped_output_is_plain_and_summary_prints_runnable_command(data, tmp_path):
    model = tmp_path / "it's a $model"
    result = run_adagrow("train", data, "--label", "churn", "--model-dir", model, *QUICK_OPTIONS)
    assert "2 numeric: 'age', 'income'" in result.stderr
    assert "Label 'churn': binary" in result.stderr
    assert not re.search("[\r\x1b]", result.stderr)
    report = run_inspect(model)
    assert report["members"]
    for member in report["members"]:
        assert re.search(rf"{member['name']} +{member['weight']:.3f}", result.stdout)
    score = float(re.search(r"Out-of-fold log loss ([\d.]+)", result.stdout)[1])
    assert score == pytest.approx(report["metrics"]["average_loss"], rel=1e-3)
    command = shlex.split(result.stdout.splitlines()[-1].replace("DATA", data.name))
    run_adagrow(*command[1:], cwd=tmp_path)
    assert len((tmp_path / "predictions.csv").read_text().splitlines()) == 401


def test_terminal_shows_progress_bar_with_score_and_time(data, tmp_path):
    controller, terminal = pty.openpty()
    command = [BIN / "adagrow", "train", data, "--label", "churn", "--model-dir", tmp_path / "m"]
    with start_process(*command, stdout=subprocess.DEVNULL, stderr=terminal, env={}):
        os.close(terminal)
        output = read_until(controller)
    os.close(controller)
    assert re.search(rb"Iteration 1 \[[=> ]+\] +\d+% +[\d.]+ s +log loss 0\.\d+ *\r", output)


@pytest.mark.parametrize(
    "subcommand",
    [
        "train",
        "predict",
        "evaluate",
        "inspect",
        "importance",
        "distill",
        "export",
        "serve",
        "watch",
        "cluster",
    ],
)
def test_help_has_example_and_manual_documents_every_option(subcommand):
    text = run_adagrow(subcommand, "--help").stdout
    assert f"  adagrow {subcommand} " in text.split("Example:")[1]
    assert f"  adagrow {subcommand} " in run_adagrow("--help").stdout
    manual = "".join(page.read_text() for page in (ROOT / "docs").rglob("*.md"))
    if subcommand == "train":
        text = run_adagrow(subcommand, "--help-all").stdout
    flags = re.findall(r"--[a-z-]+", text)
    assert "--help" in flags
    assert [flag for flag in flags if not re.search(rf"{flag}(?![\w-])", manual)] == []


def test_train_help_lists_only_common_options():
    text = run_adagrow("train", "--help").stdout
    flags = re.findall(r"(?m)^ {1,12}(--[a-z0-9-]+)", text)
    assert 15 <= len(flags) <= 25
    assert {"--label", "--model-dir", "--preset", "--time-limit"} <= set(flags)
    assert "--adanet-lambda" not in text
    assert "adagrow train --help-all" in text


def test_dev_script_reports_missing_conda_client_in_one_line(tmp_path):
    for name in ("dev", "environment.yml"):
        (tmp_path / name).write_bytes((ROOT / name).read_bytes())
    for tool in ("cmp", "dirname"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    command = [shutil.which("bash"), tmp_path / "dev", "build"]
    result = run_process(*command, env={"PATH": str(tmp_path)}, expected_status=1)
    assert len(result.stderr.splitlines()) == 1
    assert "install micromamba" in result.stderr
