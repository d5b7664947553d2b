"""Training with --stream, on synthetic data."""

import re
import resource
import signal
import sys

import numpy as np
import pandas as pd
import pytest
import stream_helpers
from conftest import (
    BIN,
    ROOT,
    get_saved_step,
    read_model_files,
    run_adagrow,
    run_evaluate,
    run_expecting_input_error,
    run_inspect,
    run_predict,
    run_train,
    skip_if_sanitized,
    start_with_stderr_limit,
    wait_until,
    write_csv,
)
from stream_helpers import DEEPFM_OPTIONS, SMALL_OPTIONS, make_click_log

sys.path.append(str(ROOT / "bench"))
from clicks import make_clicks

click_log = stream_helpers.click_log


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "parquet"])
def test_epoch_reads_each_training_row_once(tmp_path, suffix):
    """With a learning rate near 0 the model is constant, so batch losses identify the rows."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.random(90_000), "y": rng.random(90_000) * 9})
    frame.loc[::9, "y"] = np.nan
    for i, part in enumerate([frame[:70_000], frame[70_000:]]):
        path = tmp_path / f"part{i}.{suffix}"
        part.to_parquet(path, row_group_size=9000) if suffix == "parquet" else write_csv(part, path)
    valid = write_csv(frame[:100], tmp_path / "valid.csv")
    config = tmp_path / "sum.toml"
    config.write_text('[[head]]\nlabel = "y"\nstandardize = false\n[[candidate]]\nname = "zero"')
    options = "--stream --batch-size 1000 --max-iteration-steps 160 --max-iterations 1 --optimizer "
    options += "sgd --learning-rate 1e-6 --shuffle-buffer 7000 --log-step-count-steps 1"
    arguments = ("--config", config, "--valid", valid, "--model-dir", tmp_path / "m")
    stderr = run_adagrow("train", tmp_path / f"part*.{suffix}", *arguments, *options.split()).stderr
    report = run_inspect(tmp_path / "m")
    assert (report["rows"], report["unlabelled_rows"]) == (90_100, 10_000)
    losses = [float(loss) for loss in re.findall(r"Step \d+: loss (.*)", stderr)]
    predictions = run_predict(tmp_path / "m", tmp_path / f"part*.{suffix}")["prediction"]
    assert len(losses) == 160
    assert np.mean(losses) == pytest.approx(((predictions - frame["y"]) ** 2).mean(), rel=1e-3)
    assert not np.allclose(losses[:80], losses[80:], rtol=1e-2)


def test_search_selects_builder_on_holdout_rows(tmp_path):
    frame = make_clicks(30_000, 0).to_pandas().iloc[:, [0, 1, 2, 3, 4, 18, 19, 22, 26, 27, 33]]
    data = write_csv(frame, tmp_path / "clicks.csv")
    model = run_train(
        data, "click", tmp_path / "m", *SMALL_OPTIONS, "--epochs", 1, "--preset", "default"
    )
    report = run_inspect(model)
    (iteration,) = report["iterations"]
    names = [subnetwork["name"] for subnetwork in iteration["subnetworks"]]
    assert names == ["t0_wide_deep", "t0_deepfm", "t0_dcnv2"]
    scores = [candidate["score"] for candidate in iteration["candidates"]]
    assert iteration["best_candidate_index"] == np.argmin(scores)
    positive_rate = report["metrics"]["label/mean"]
    assert max(scores) < -positive_rate * np.log(positive_rate) - (1 - positive_rate) * np.log(
        1 - positive_rate
    )


@pytest.mark.parametrize("optimizer", ["adagrad", "adam", "ftrl"])
def test_mmoe_trains_on_two_labels(tmp_path, optimizer):
    frame = make_click_log(3000, 0)
    frame["spend"] = frame["user_id"] % 3 + frame["price"]
    data = write_csv(frame, tmp_path / "log.csv")
    options = (*SMALL_OPTIONS, "--builders", "mmoe", "--epochs", 12, "--table-optimizer", optimizer)
    scores = run_inspect(run_train(data, "click,spend", tmp_path / "m", *options))["metrics"]
    assert scores["auc/click"] > 0.83
    assert scores["r2/spend"] > 0.9


def test_holdout_is_split_by_time_or_group(tmp_path):
    frame = make_click_log(3000, 0).assign(day=np.arange(3000) // 600)
    frame.loc[frame["day"] == 4, "click"] = 1
    data = write_csv(frame, tmp_path / "log.csv")
    report = run_inspect(run_train(data, "click", tmp_path / "t", *DEEPFM_OPTIONS, "--time", "day"))
    assert (report["validation_rows"], report["metrics"]["label/mean"]) == (600, 1)
    report = run_inspect(
        run_train(
            data, "click", tmp_path / "g", *DEEPFM_OPTIONS, "--group", "day", "--holdout", 0.3
        )
    )
    assert report["validation_rows"] == 1200


def test_label_sorted_file_is_shuffled_and_rare_class_is_detected(tmp_path):
    frame = make_click_log(130_000, 0).sort_values("click", kind="stable")
    frame.iloc[77_777, -1] = 2
    data = write_csv(frame, tmp_path / "sorted.csv")
    options = (
        *DEEPFM_OPTIONS[:-2],
        "--epochs",
        1,
        "--shuffle-buffer",
        5000,
        "--task",
        "multiclass",
    )
    report = run_inspect(run_train(data, "click", tmp_path / "m", *options))
    assert report["labels"][0]["classes"] == ["0", "1", "2"]
    assert report["metrics"]["average_loss"] < 0.47


def test_killed_run_resumes_to_same_model(tmp_path):
    data = write_csv(make_click_log(40_000, 0), tmp_path / "log.csv")
    options = (
        *SMALL_OPTIONS[:-2],
        "--epochs",
        3,
        "--shuffle-buffer",
        9000,
        "--save-checkpoints-steps",
        70,
    )
    uninterrupted = run_train(data, "click", tmp_path / "uninterrupted", *options, "--threads", 1)
    model = tmp_path / "killed"
    command = [BIN / "adagrow", "train", data, "--label", "click", "--model-dir", model, *options]
    # Logging every step exceeds 4096 bytes after the checkpoint at step 70, and before step 555.
    with start_with_stderr_limit(4096, *command, "--log-step-count-steps", 1) as process:
        wait_until(lambda: get_saved_step(model) > 0, "a checkpoint is saved")
    assert process.returncode == -signal.SIGKILL
    assert get_saved_step(model) < 555
    run_train(data, "click", model, *options, "--max-steps", 555)
    assert run_inspect(model)["global_step"] == 555
    assert read_model_files(
        run_train(data, "click", model, *options, "--threads", 2)
    ) == read_model_files(uninterrupted)


def test_early_stopping_rules_apply(click_log, tmp_path):
    rule = "--user user_id --stop-if-higher gauc --higher-threshold 0.8 --eval-every-steps 20"
    report = run_inspect(
        run_train(click_log, "click", tmp_path / "m", *SMALL_OPTIONS, *rule.split())
    )
    assert "gauc" in report["stop_reason"]
    assert report["metrics"]["gauc"] > 0.8


@skip_if_sanitized
def test_table_larger_than_memory_is_rejected_before_loading(tmp_path):
    with (data := tmp_path / "huge.csv").open("w") as file:
        file.write("a,b\n" + "1,2\n" * 100)
        file.truncate(3 << 30)
    command = ("train", data, "--label", "a", "--model-dir", tmp_path / "m")
    result = run_adagrow(
        *command,
        expected_status=2,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (4 << 30,) * 2),
    )
    assert "set --stream" in result.stderr


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("--continue", "--continue requires --stream"),
        ("--builders deepfm", "--builders requires --stream"),
        ("--stream --folds 3", "--folds conflicts with --stream"),
        ("--stream --debug", "--debug conflicts with --stream"),
        ("--stream --continue", "holds no streamed model"),
        ("--stream --user nobody", "has no column 'nobody'"),
    ],
)
def test_invalid_stream_options_are_rejected(click_log, tmp_path, options, expected_message):
    command = ("train", click_log, "--label", "click", "--model-dir", tmp_path / "m")
    assert expected_message in run_expecting_input_error(*command, *options.split())


@pytest.mark.parametrize(
    "search", [SMALL_OPTIONS, ("--search-space", "simple_dnn", "--max-iterations", 1)]
)
def test_declared_feature_cross_is_used_by_model(tmp_path, search):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.integers(0, 9, 2000), "b": rng.choice([*"pqrstuv"], 2000)})
    frame["y"] = (frame["a"] + frame["b"].map(ord)) % 2
    data = write_csv(frame, tmp_path / "a.csv")
    (config := tmp_path / "cross.toml").write_text(
        '[[feature]]\nkind = "crossed"\nkeys = ["a", "b"]\nhash_bucket_size = 99991\ndimension = 2'
    )
    model = run_train(data, "y", tmp_path / "m", "--config", config, "--ignore", "a,b", *search)
    frame.to_parquet(tmp_path / "a.parquet")
    assert run_evaluate(model, tmp_path / "a.parquet")["accuracy"] == 1
    assert [column["kind"] for column in run_inspect(model)["columns"]] == ["categorical"] * 2
