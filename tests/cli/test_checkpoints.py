"""Checkpoints, exports, and recovery from corruption, a full disk or a kill."""

import json
import re
import resource
import shutil
import signal
import sys

import pytest
from conftest import (
    BIN,
    ROOT,
    get_referenced_files,
    read_all_files,
    read_model_files,
    run_adagrow,
    run_expecting_input_error,
    run_inspect,
    run_process,
    run_train,
)
from training_helpers import (
    AUTOMATIC_OPTIONS,
    CLASSIC_OPTIONS,
    SIMPLE_DNN_OPTIONS,
    build_train_arguments,
    for_each_search,
    read_summary,
    read_summary_steps,
)


def read_checkpoint_steps(model):
    text = (model / "checkpoint").read_text()
    return [int(step) for step in re.findall(r'all_model_checkpoint_paths: "\D+(\d+)"', text)]


def read_export_steps(model, name):
    return [
        run_inspect(export)["global_step"] for export in sorted((model / "export" / name).iterdir())
    ]


def test_checkpoint_interval_and_retention(data, tmp_path):
    options = (*SIMPLE_DNN_OPTIONS, "--save-checkpoints-steps", 3, "--keep-checkpoint-max", 3)
    model = run_train(data, "churn", tmp_path / "m", *options, "--steps", 10)
    assert read_checkpoint_steps(model) == [6, 9, 10]
    step_10_predictions = run_adagrow("predict", model, data).stdout
    assert read_checkpoint_steps(run_train(data, "churn", model, *options, "--steps", 5)) == [
        10,
        13,
        15,
    ]
    assert run_adagrow("predict", model / "model.ckpt-10", data).stdout == step_10_predictions
    assert run_adagrow("predict", model, data).stdout != step_10_predictions
    referenced_files = set().union(*map(get_referenced_files, model.glob("model.ckpt-*")))
    assert {
        path for path in read_all_files(model) if path.suffix == ".safetensors"
    } == referenced_files


@pytest.mark.parametrize(("throttle", "steps"), [(0, [3, 6, 9, 10]), (600, [3, 10])])
def test_each_checkpoint_is_evaluated_and_exported_once(throttle, steps, data, tmp_path):
    options = (*CLASSIC_OPTIONS, "--save-checkpoints-steps", 3, "--max-steps", 10)
    options += ("--throttle-secs", throttle, "--exporters", "latest,final")
    model = run_train(data, "churn", tmp_path / "m", *options)
    assert read_summary_steps(model / "eval") == steps
    assert (read_export_steps(model, "latest"), read_export_steps(model, "final")) == (steps, [10])
    assert read_export_steps(run_train(data, "churn", model, *options), "latest") == steps
    final = next((model / "export" / "final").iterdir())
    assert run_adagrow("predict", final, data).stdout == run_adagrow("predict", model, data).stdout
    assert "is an export, which cannot be resumed" in run_expecting_input_error(
        *build_train_arguments(data, final, *options)
    )


def test_best_export_and_checkpoint_track_metric_within_run(data, tmp_path):
    best_export_options = (*CLASSIC_OPTIONS, "--eval-every-steps", 2, "--exporters", "best")
    best_export_options += ("--keep-checkpoint-max", 1, "--best-exporter-metric", "average_loss")
    options = (*best_export_options, "--max-steps", 12)
    model = run_train(data, "churn", tmp_path / "m", *options, "--metric-bigger", "true")
    losses = dict(read_summary(model / "eval", "average_loss"))
    worst_step = max(losses, key=losses.get)
    assert worst_step < 12
    assert (read_checkpoint_steps(model), read_export_steps(model, "best_exporter")[-1]) == (
        [worst_step, 12],
        worst_step,
    )

    run_train(data, "churn", model, *options, "--overwrite")
    best_step = min(losses, key=losses.get)
    assert (read_checkpoint_steps(model)[0], read_export_steps(model, "best_exporter")[-1]) == (
        best_step,
        best_step,
    )
    # The first model of a new run is its best, even if worse than the previous run's models.
    run_train(
        data,
        "churn",
        model,
        *best_export_options,
        "--overwrite",
        "--steps",
        1,
        "--exports-to-keep",
        0,
    )
    assert read_export_steps(model, "best_exporter")[-2:] == [best_step, 1]
    assert read_summary_steps(model / "eval") == [1]


@for_each_search
def test_corrupt_checkpoint_falls_back_to_previous_checkpoint(search, data, tmp_path):
    options = (*search, "--max-iterations", 3)
    model = run_train(data, "churn", tmp_path / "m", *options)
    uninterrupted, end_steps, steps = (
        read_model_files(model),
        read_checkpoint_steps(model)[1:],
        read_summary_steps(model),
    )
    (model / f"model.ckpt-{end_steps[2]}.json").write_text("{")
    assert (
        f"falls back to step {end_steps[2]}"
        in run_adagrow(*build_train_arguments(data, model, *options)).stderr
    )
    for name in (f"model.ckpt-{end_steps[2]}", "adagrow", f"model.ckpt-{end_steps[1]}"):
        (model / f"{name}.json").write_text("{")
    stderr = run_adagrow(*build_train_arguments(data, model, *options)).stderr
    assert re.search(
        rf"ckpt-{end_steps[2]}.json is corrupt .* falls back to step {end_steps[0]}\n", stderr
    )
    assert read_model_files(model) == uninterrupted
    assert read_summary_steps(model / "eval") == end_steps
    assert read_summary_steps(model) == sorted(set(read_summary_steps(model)))
    assert search is CLASSIC_OPTIONS or read_summary_steps(model) == steps


@for_each_search
def test_full_disk_is_reported_and_run_resumes(search, data, tmp_path):
    model = run_train(data, "churn", tmp_path / "m", *search, "--max-iterations", 1)
    expected = run_adagrow("predict", model, data).stdout
    max_file_size = (model / "adagrow.json").stat().st_size + 200

    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_size, max_file_size))

    two_iteration_options = (*search, "--max-iterations", 2)
    result = run_adagrow(
        *build_train_arguments(data, model, *two_iteration_options),
        expected_status=1,
        preexec_fn=limit_file_size,
    )
    assert f"cannot write {model}" in result.stderr
    assert run_adagrow("predict", model, data).stdout == expected
    uninterrupted = run_train(data, "churn", tmp_path / "uninterrupted", *two_iteration_options)
    assert read_model_files(
        run_train(data, "churn", model, *two_iteration_options)
    ) == read_model_files(uninterrupted)


@pytest.mark.parametrize("period", [(), ("--run-every-steps", 13)])
def test_kill_before_evaluation_does_not_change_stop_step(period, data, tmp_path):
    rule = (
        *CLASSIC_OPTIONS,
        "--stop-if-no-decrease",
        "label/mean",
        "--max-steps-without-decrease",
        20,
    )
    model = run_train(data, "churn", tmp_path / "m", *CLASSIC_OPTIONS, "--max-iterations", 1)
    shutil.copytree(model / "eval", tmp_path / "eval")
    shutil.rmtree(run_train(data, "churn", model, *CLASSIC_OPTIONS, "--max-iterations", 2) / "eval")
    (tmp_path / "eval").rename(model / "eval")
    for directory in (model, tmp_path / "uninterrupted"):
        assert run_inspect(run_train(data, "churn", directory, *rule, *period))["global_step"] == 40


def test_stop_within_k_fold_iteration_writes_no_evaluation(data, tmp_path):
    model = run_train(data, "churn", tmp_path / "m", *AUTOMATIC_OPTIONS, "--max-iterations", 1)
    run_train(data, "churn", model, *AUTOMATIC_OPTIONS, "--steps", 1)
    run_train(
        data,
        "churn",
        model,
        *AUTOMATIC_OPTIONS,
        "--max-iterations",
        2,
        "--save-checkpoints-steps",
        1,
    )
    end_steps = {iteration["global_step"] for iteration in run_inspect(model)["iterations"]}
    assert set(read_summary_steps(model / "eval")) == end_steps


def test_unsupported_uri_scheme_is_rejected(data, tmp_path):
    for arguments in (
        build_train_arguments(data, "hdfs://host/m"),
        build_train_arguments(data, tmp_path / "m", "--eval-dir", "hdfs://host/e"),
        ("predict", "hdfs://host/m", data),
    ):
        assert "is a URI with the scheme 'hdfs'" in run_expecting_input_error(*arguments)
    assert not (tmp_path / "m").exists()


def test_seeded_random_kills_do_not_change_model():
    script = [sys.executable, ROOT / "tests" / "kill_test.py", BIN, "8"]
    lines = run_process(*script).stdout.splitlines()
    assert sum(json.loads(line)["kills"] for line in lines) == 8
