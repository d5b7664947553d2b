"""The model directory: its file format, resuming, locking and corruption checks."""

import fcntl
import json
import re
import resource
import signal

import numpy as np
import pytest
from conftest import (
    BIN,
    QUICK_OPTIONS,
    get_saved_step,
    read_all_files,
    read_model_files,
    run_adagrow,
    run_expecting_input_error,
    run_inspect,
    run_predict,
    run_train,
    start_with_stderr_limit,
    wait_until,
    write_csv,
)
from safetensors.numpy import load_file


def test_model_is_relocatable_and_predicts_without_resume_files(data, model, tmp_path):
    expected = run_adagrow("predict", model, data).stdout
    moved = model.rename(tmp_path / "moved")
    for file in (moved / "resume").iterdir():
        file.unlink()
    assert run_adagrow("predict", moved, data).stdout == expected


def test_numpy_reproduces_predictions_from_stored_files(customers, tmp_path):
    data = write_csv(customers[["age", "churn"]], tmp_path / "a.csv")
    options = ("--search-space", "simple_dnn", "--initial-num-layers", 1, "--folds", 2)
    model = run_train(
        data, "churn", tmp_path / "m", *options, "--max-iterations", 1, "--epochs", 40
    )
    stored = json.loads((model / "adagrow.json").read_text())["model"]
    networks = {network["name"]: network for network in stored["networks"]}
    scaler, ensemble = stored["columns"]["inferred"][0]["scalers"][0], stored["ensemble"]
    z = (customers[["age"]].to_numpy() - scaler["median"]) / scaler["scale"]

    def compute_logits(network, fold):
        tensors, x = load_file(model / network["weights"]), z / np.sqrt(1 + (z / 6) ** 2)
        for layer in network["layers"][1:]:
            name = f"fold_{fold}/{layer['name']}"
            x = x @ tensors[f"{name}/kernel"] + tensors[f"{name}/bias"]
            x = x.clip(0) if layer["settings"]["activation"] == "relu" else x
        return x

    mixture = load_file(model / networks[ensemble["name"]]["weights"])
    logit = mixture.get("mixture/bias", 0)
    assert ensemble["members"]
    for j, name in enumerate(ensemble["members"]):
        mean_logits = np.mean([compute_logits(networks[name], fold) for fold in range(2)], axis=0)
        logit = logit + mixture[f"mixture/weight_{j}/0"] * mean_logits
    expected = 1 / (1 + np.exp(-logit[:, 0]))
    assert run_predict(model, data).probability_yes.to_numpy() == pytest.approx(expected, abs=1e-5)


def test_resumed_run_equals_uninterrupted_run(data, tmp_path):
    uninterrupted = run_train(data, "churn", tmp_path / "uninterrupted", "--max-iterations", 3)
    assert len(run_inspect(uninterrupted)["iterations"]) > 1
    resumed = run_train(data, "churn", tmp_path / "resumed", "--max-iterations", 1, "--threads", 1)
    for _ in range(2):
        result = run_adagrow(
            "train", data, "--label", "churn", "--model-dir", resumed, "--max-iterations", 3
        )
        assert "Resuming" in result.stderr
        assert read_model_files(resumed) == read_model_files(uninterrupted)


def test_killed_run_leaves_usable_model_and_resumes(data, tmp_path):
    reference = run_adagrow("train", data, "--label", "churn", "--model-dir", tmp_path / "n")
    first_iteration_log = re.match(r"(?s).*?\nIteration 0: out-of-fold[^\n]*\n", reference.stderr)[
        0
    ]
    byte_count = len(first_iteration_log.encode()) + 10  # Elapsed times vary in length.
    model = tmp_path / "m"
    command = [BIN / "adagrow", "train", data, "--label", "churn", "--model-dir", model]
    with start_with_stderr_limit(byte_count, *command) as process:
        wait_until(lambda: get_saved_step(model) > 0, "the first iteration is saved")
    assert process.returncode == -signal.SIGKILL
    assert get_saved_step(model) < get_saved_step(tmp_path / "n")
    assert len(run_predict(model, data)) == 400
    assert read_model_files(run_train(data, "churn", model)) == read_model_files(tmp_path / "n")


def test_different_data_or_settings_require_overwrite(customers, data, model, tmp_path):
    (model / "members" / "notes.txt").write_text("mine")
    before = read_all_files(model)
    arguments = ("--label", "churn", "--model-dir", model, *QUICK_OPTIONS)
    message = run_expecting_input_error("train", data, *arguments, "--seed", 5)
    assert "--seed was '0' and is now '5'" in message
    assert "--overwrite" in message
    assert "400 rows, where this run has 399" in run_expecting_input_error(
        "train", write_csv(customers[1:], tmp_path / "b.csv"), *arguments
    )
    customers.loc[7, "age"] += 1
    changed = write_csv(customers, tmp_path / "c.csv")
    assert "other data" in run_expecting_input_error("train", changed, *arguments)
    for rows, expected in [
        (customers.assign(extra=1), "other data (without the column 'extra')"),
        (customers.drop(columns="age"), "other data (with a column 'age')"),
        (customers.assign(age="old"), "'old' is not a number"),
        (customers.assign(churn="maybe"), "unknown class 'maybe'"),
    ]:
        other = write_csv(rows, tmp_path / "d.csv")
        message = run_expecting_input_error("train", other, *arguments)
        assert expected in message
        assert "--overwrite" in message
    assert read_all_files(model) == before

    run_adagrow("train", changed, *arguments, "--overwrite")
    (model / "members" / "notes.txt").unlink()
    assert read_model_files(model) == read_model_files(
        run_train(changed, "churn", tmp_path / "fresh", *QUICK_OPTIONS)
    )


def test_lock_excludes_second_trainer_but_not_predict(data, model):
    with (model / "adagrow.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        arguments = ("--label", "churn", "--model-dir", model, "--overwrite")
        assert "another adagrow is training" in run_expecting_input_error("train", data, *arguments)
        assert len(run_predict(model, data)) == 400


def test_failed_write_preserves_existing_model(data, model):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    before = read_all_files(model)
    arguments = (
        "--label",
        "churn",
        "--model-dir",
        model,
        "--overwrite",
        "--seed",
        1,
        *QUICK_OPTIONS,
    )
    assert (
        "cannot write"
        in run_adagrow(
            "train", data, *arguments, expected_status=1, preexec_fn=limit_file_size
        ).stderr
    )
    assert read_all_files(model) == before


@pytest.mark.parametrize(
    ("pattern", "corrupt", "expected_message"),
    [
        ("members/*", lambda b: b[:-1] + bytes([b[-1] ^ 1]), "safetensors fails its checksum"),
        ("members/*", lambda b: b[:100], "fails its checksum"),
        ("adagrow.json", lambda b: b.replace(b'"Oslo"', b'"Bonn"'), "manifest fails its checksum"),
        ("adagrow.json", lambda b: b[:-50], "is corrupt: [json.exception.parse_error"),
        ("adagrow.json", lambda b: b"[" * 100_000, "nested"),
        ("adagrow.json", lambda b: b.replace(b'"version": 2', b'"version": 3'), "upgrade adagrow"),
    ],
)
def test_corruption_is_detected(pattern, corrupt, expected_message, data, model):
    file = next(model.glob(pattern))
    file.write_bytes(corrupt(file.read_bytes()))
    assert expected_message in run_expecting_input_error("predict", model, data)
