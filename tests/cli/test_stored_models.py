"""Model directories of every format open whole. tests/stored/make.py wrote them."""

import json
import shutil

import pandas as pd
import pytest
from conftest import (
    QUICK_OPTIONS,
    ROOT,
    read_all_files,
    run_adagrow,
    run_evaluate,
    run_expecting_input_error,
    run_inspect,
    run_predict,
)

CURRENT_VERSION = 2
FORMATS = sorted((ROOT / "tests" / "stored").glob("format_*"))
COMMANDS = {
    suite.parent / name: command.split()
    for directory in FORMATS
    for suite in directory.rglob("commands.json")
    for name, command in json.loads(suite.read_text()).items()
}
UNFINISHED = [model for model, command in COMMANDS.items() if "--max-steps" in command]
FINISHED = [m for m, command in COMMANDS.items() if command[0] == "train" and m not in UNFINISHED]


def parametrize_stored(models):
    models = sorted(models)
    assert models
    names = [str(model.relative_to(FORMATS[0].parent)) for model in models]
    return pytest.mark.parametrize("stored", models, ids=names)


def assert_stored_predictions(model, stored):
    expected = pd.read_csv(stored.with_suffix(".csv"))
    actual = run_predict(model, stored.parent / "new.csv")
    # Processors with other vector widths round differently.
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-4, atol=1e-5)


def read_manifest(model):
    return json.loads((model / "adagrow.json").read_text())


@pytest.fixture
def copy(stored, tmp_path):
    """A copy of `stored`, beside its inputs and the model that a pool reads."""
    for path in stored.parent.iterdir():
        if path.is_file():
            shutil.copy(path, tmp_path)
        elif path.name in (stored.name, "distilled"):
            shutil.copytree(path, tmp_path / path.name)
    return tmp_path / stored.name


def test_every_earlier_format_has_stored_models(model):
    assert read_manifest(model)["version"] == CURRENT_VERSION
    stored_names = {directory.name for directory in FORMATS}
    assert stored_names >= {f"format_{version}" for version in range(1, CURRENT_VERSION)}


@parametrize_stored(COMMANDS)
def test_predictions_are_unchanged_and_reading_modifies_nothing(stored, copy):
    rows = stored.parent / "new.csv"
    assert_stored_predictions(copy, stored)
    (checkpoint,) = copy.glob("model.ckpt-*")
    assert_stored_predictions(checkpoint, stored)
    assert run_inspect(copy)["members"]
    assert json.loads(run_adagrow("evaluate", copy, rows, "--json").stdout)["average_loss"] > 0
    assert len(run_predict(copy, rows, "--explain")) == 12
    assert read_all_files(copy) == read_all_files(stored)


@parametrize_stored(FINISHED)
def test_finished_run_resumes_at_its_end_in_the_current_format(stored, copy):
    for _ in range(2):  # The second run resumes what the first one wrote.
        result = run_adagrow(*COMMANDS[stored], "--model-dir", copy, cwd=copy.parent)
        assert "Resuming" in result.stderr
        assert_stored_predictions(copy, stored)
        assert read_manifest(copy)["version"] == CURRENT_VERSION


@parametrize_stored(UNFINISHED)
def test_unfinished_run_ends_as_well_as_an_uninterrupted_one(stored, copy):
    unlimited = COMMANDS[stored][:-2]
    assert "Resuming" in run_adagrow(*unlimited, "--model-dir", copy, cwd=copy.parent).stderr
    uninterrupted = copy.parent / "uninterrupted"
    run_adagrow(*unlimited, "--model-dir", uninterrupted, cwd=copy.parent)
    assert run_inspect(copy)["global_step"] > run_inspect(stored)["global_step"]
    # A later release fits its transforms and trains differently, so the models are not equal.
    data = copy.parent / unlimited[1]
    resumed_loss, new_loss = (run_evaluate(m, data)["average_loss"] for m in (copy, uninterrupted))
    assert resumed_loss == pytest.approx(new_loss, rel=0.2)

    def list_subnetworks(model):
        iterations = run_inspect(model)["iterations"]
        subnetworks = [s for iteration in iterations for s in iteration["subnetworks"]]
        return [(s["name"], s["family"], sorted(s["hparams"])) for s in subnetworks]

    assert list_subnetworks(copy) == list_subnetworks(uninterrupted)


@parametrize_stored(m for m in UNFINISHED if m.name in ("group_checkpoint", "holdout_checkpoint"))
def test_other_data_or_settings_do_not_resume(stored, copy):
    command = (*COMMANDS[stored], "--model-dir", copy)
    options = {"cwd": copy.parent, "expected_status": 2}
    assert "--seed was '0' and is now '1'" in run_adagrow(*command, "--seed", 1, **options).stderr
    rows = pd.read_csv(copy.parent / "rows.csv", dtype=str)
    # Swapping two values leaves every fitted transform unchanged.
    rows.loc[[0, 1], "income"] = rows.income[[1, 0]].to_numpy()
    rows.to_csv(copy.parent / "rows.csv", index=False)
    assert "other data" in run_adagrow(*command, **options).stderr
    assert read_all_files(copy) == read_all_files(stored)


@parametrize_stored(m for m in COMMANDS if m.name == "streaming")
def test_streamed_model_continues_on_more_rows(stored, copy):
    rows = pd.read_csv(stored.parent / "rows.csv")
    rows[::-1].to_csv(copy.parent / "more.csv", index=False)
    options = (*COMMANDS[stored][2:], "--continue", "--model-dir", copy)
    run_adagrow("train", "more.csv", *options, cwd=copy.parent)
    assert run_inspect(copy)["global_step"] > run_inspect(stored)["global_step"]


@parametrize_stored(m for m in COMMANDS if m.parent in FORMATS)
def test_corruption_and_a_newer_format_are_reported(stored, copy):
    rows = stored.parent / "new.csv"
    for weights in (copy / "members").iterdir():
        weights.write_bytes(weights.read_bytes() + b"\0")
    assert "fails its checksum" in run_expecting_input_error("predict", copy, rows)
    manifest = read_manifest(copy) | {"version": CURRENT_VERSION + 1}
    (copy / "adagrow.json").write_text(json.dumps(manifest))
    assert "upgrade adagrow" in run_expecting_input_error("predict", copy, rows)


@pytest.mark.parametrize(
    "options",
    [
        "--label spend --metric mae",
        "--label spend --quantiles 0.2,0.8",
        "--label spend --task poisson",
        "--label churn --metric accuracy --class-weight balanced",
        "--label churn --decision-threshold 0.3",
        "--label tier --metric f1",
        "--label tags --task multilabel --metric f1",
        "--label churn,spend,tier",
    ],
)
def test_every_kind_of_head_resumes(options, tmp_path):
    """Training changes some fields of a head, and none of those may look like other data."""
    command = ("train", FORMATS[0] / "rows.csv", *options.split(), "--ignore", "remark")
    command += (*QUICK_OPTIONS, "--learners", "networks", "--model-dir", tmp_path / "model")
    run_adagrow(*command)
    assert "Resuming" in run_adagrow(*command).stderr
