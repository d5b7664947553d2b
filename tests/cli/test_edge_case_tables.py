"""Tables with unusual values, column names or sizes."""

import gzip
import json
import os
import pty
import resource

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from conftest import (
    BIN,
    COMMAND_TIMEOUT_SECONDS,
    QUICK_OPTIONS,
    read_all_files,
    read_until,
    run_adagrow,
    run_evaluate,
    run_expecting_input_error,
    run_inspect,
    run_predict,
    run_train,
    skip_if_sanitized,
    start_process,
    write_csv,
)


def test_long_codes_times_of_day_and_sentinels_are_inferred(tmp_path):
    row_indices = np.arange(300)
    degrees = np.random.default_rng(0).normal(15, 5, len(row_indices)).round(1)
    frame = pd.DataFrame(
        {
            "account": 4 * 10**17 + row_indices % 7,
            "serial": 4 * 10**17 + row_indices,
            "nanoseconds": 17 * 10**17 + (row_indices % 50) * 10**9,
            "area": [f"{i % 9:03}" for i in row_indices],
            "start": [f"{i % 24}:{i % 60:02}" for i in row_indices],
            "degrees": np.where(row_indices % 10 == 0, -999, degrees),
            "debt": np.where(row_indices % 10 == 0, -200, -np.abs(degrees) * 5),
            "y": np.where(row_indices % 50 == 0, -200, degrees + 10 + row_indices % 24),
        }
    )
    data = write_csv(frame, tmp_path / "a.csv")
    model = run_train(data, "y", tmp_path / "m", *QUICK_OPTIONS)
    report = run_inspect(model)
    kinds = [column["kind"] for column in report["columns"]]
    assert kinds == ["categorical", "ignored", "numeric", "categorical", *["numeric"] * 3]
    notes = {column["name"]: column["note"] for column in report["columns"]}
    assert "-999 in 30 rows may be a sentinel value" in notes["degrees"]
    assert "sentinel" not in notes["debt"]
    assert "-200 in 6 rows" in report["labels"][0]["note"]
    twelve_hour_times = pd.to_datetime(frame.start, format="%H:%M").dt.strftime("%I:%M:%S %p")
    twelve_hour_file = write_csv(frame.assign(start=twelve_hour_times), tmp_path / "b.csv")
    assert run_predict(model, twelve_hour_file).equals(run_predict(model, data))


def test_trailing_empty_rows_get_predictions(data, model, tmp_path):
    def count_extra_rows(suffix):
        (tmp_path / "b.csv").write_text(data.read_text() + suffix)
        return len(run_predict(model, tmp_path / "b.csv")) - 400

    empty_row, data_row = ",,,,,\n", "7,30,1.5,Oslo,2024-01-01,no\n"
    for row_count in (1, 2, 100_000):
        assert count_extra_rows(empty_row * row_count) == row_count
    assert count_extra_rows(empty_row + data_row + empty_row * 2) == 4


@skip_if_sanitized
def test_gzip_that_decompresses_beyond_available_memory_is_rejected(tmp_path):
    data = tmp_path / "a.gz"
    header = ",".join(f"c{i}" for i in range(100)) + "\n"
    data.write_bytes(
        gzip.compress(header.encode()) + gzip.compress((b"1," * 99 + b"1\n") * 10_000) * 999
    )

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))

    options = ("--label", "c0", "--model-dir", tmp_path / "m", "--threads", 1)
    message = run_adagrow(
        "train", data, *options, expected_status=2, preexec_fn=limit_memory
    ).stderr
    assert "cells for the available memory; set --stream" in message


@skip_if_sanitized
def test_gzip_beyond_size_limit_is_rejected_before_loading(tmp_path):
    rows = gzip.compress((b"1," + b"a" * 1021 + b"\n") * 65_536)  # 64 MiB
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"y,x\n") + rows * 65)

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    options = ("--label", "y", "--model-dir", tmp_path / "m", "--threads", 1)
    message = run_adagrow(
        "train", tmp_path / "a.gz", *options, expected_status=2, preexec_fn=limit_memory
    ).stderr
    assert "bytes of text, which exceeds the limit of 4 GiB" in message


def test_control_characters_are_escaped_on_terminal(tmp_path):
    frame = pd.DataFrame({"x": [0, 1] * 20, "y": ["\x1b[31mred", "\x9b2J\u202e"] * 20})
    data = write_csv(frame, tmp_path / "a.csv")
    model = run_train(data, "y", tmp_path / "m", *QUICK_OPTIONS)

    def run_on_terminal(*arguments):
        controller, terminal = pty.openpty()
        with start_process(BIN / "adagrow", *arguments, stdout=terminal) as process:
            os.close(terminal)
            output = read_until(controller)
            assert process.wait(COMMAND_TIMEOUT_SECONDS) == 0
        os.close(controller)
        return output.decode()

    renamed = write_csv(frame.rename(columns={"x": "x\x7f\x9b"}), tmp_path / "c.csv")
    renamed_model = run_train(renamed, "y", tmp_path / "n", *QUICK_OPTIONS)
    importance = json.loads(run_on_terminal("importance", renamed_model, renamed, "--json"))
    assert importance["columns"][0]["name"] == "x\x7f\x9b"
    terminal_output = run_on_terminal("predict", model, write_csv(frame[:1], tmp_path / "b.csv"))
    assert "probability_\\x1b[31mred,probability_\\u009b2J\\u202e" in terminal_output
    assert not set(terminal_output) & {"\x1b", "\x9b", "\u202e"}


@pytest.mark.parametrize("options", [QUICK_OPTIONS, ("--stream", "--max-iterations", 1)])
def test_declared_missing_values_equal_empty_cells(options, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(15, 5, 300).round(1)
    clean = pd.DataFrame({"x": x, "code": rng.choice(["a", "-9"], 300), "y": (2 * x).round(2)})
    clean.loc[::7, "x"] = clean.loc[::11, "y"] = np.nan
    empty_cells_file = write_csv(clean, tmp_path / "empty.csv")
    sentinel_file = write_csv(clean.fillna({"x": -200, "y": -9}), tmp_path / "sentinels.csv")
    reference_model = run_train(empty_cells_file, "y", tmp_path / "plain", *options)
    model = run_train(sentinel_file, "y", tmp_path / "m", *options, "--missing-values", "-200,-9")
    assert run_inspect(model)["unlabelled_rows"] == 28
    assert run_predict(model, sentinel_file).equals(run_predict(reference_model, empty_cells_file))
    assert run_evaluate(model, sentinel_file) == run_evaluate(reference_model, empty_cells_file)
    if "--stream" in options:
        return
    run_adagrow("export", model, "--output", tmp_path / "m.onnx")
    feed = {"x": clean[["x"]].fillna(-200).to_numpy(), "code": clean[["code"]].to_numpy(object)}
    (values,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, feed)
    assert values.ravel() == pytest.approx(
        run_predict(model, empty_cells_file).prediction, abs=1e-3
    )


def test_declared_missing_value_is_not_a_class(tmp_path):
    frame = pd.DataFrame({"x": range(90), "y": [0, 1, -1] * 30})
    data = write_csv(frame, tmp_path / "a.csv")
    report = run_inspect(
        run_train(data, "y", tmp_path / "m", *QUICK_OPTIONS, "--missing-values", -1)
    )
    assert (report["labels"][0]["classes"], report["unlabelled_rows"]) == (["0", "1"], 30)


@pytest.mark.parametrize(
    "codes", [[f"{97 * i:05}" for i in range(40)], [str(2**60 + i) for i in range(2)]]
)
def test_label_of_numeric_codes_is_categorical(codes, tmp_path):
    data = write_csv(
        pd.DataFrame({"x": range(len(codes) * 20), "y": codes * 20}), tmp_path / "a.csv"
    )
    assert (
        run_inspect(run_train(data, "y", tmp_path / "m", *QUICK_OPTIONS))["labels"][0]["classes"]
        == codes
    )


@pytest.mark.parametrize("unit", [1e300, 1e-300])
def test_error_metrics_scale_with_label_unit(unit, tmp_path):
    frame = pd.DataFrame({"x": range(100), "y": np.sin(np.arange(100) / 9)})

    def train_and_evaluate(name, rows):
        data = write_csv(rows, tmp_path / f"{name}.csv")
        return run_evaluate(
            run_train(data, "y", tmp_path / name, *QUICK_OPTIONS, "--learners", "networks"), data
        )

    plain, scaled = (
        train_and_evaluate("a", frame),
        train_and_evaluate("b", frame.assign(y=frame.y * unit)),
    )
    assert scaled["rmse"] / unit == pytest.approx(plain["rmse"], rel=1e-3)
    assert scaled["r2"] == pytest.approx(plain["r2"], abs=1e-3)


def test_mixed_unit_symbols_are_reported_and_explicit_column_names_are_kept(tmp_path):
    rows = [f"{'$¥'[i % 2]}{i + 1},{i + 1}{'%' * (i % 2)},${i},{i}%,{i % 2}\n" for i in range(40)]
    (tmp_path / "a.csv").write_text("x,x,x.1,share,y\n" + "".join(rows))
    columns = run_inspect(run_train(tmp_path / "a.csv", "y", tmp_path / "m", *QUICK_OPTIONS))[
        "columns"
    ]
    has_note = {column["name"]: "mixed units" in column["note"] for column in columns}
    assert has_note == {"x": True, "x.2": True, "x.1": False, "share": False}


def test_conflicting_duplicate_columns_are_reported(customers, data, model, tmp_path):
    def write_with_duplicate_column(name, cells):
        return write_csv(pd.concat([customers, cells.rename(name)], axis=1), tmp_path / "b.csv")

    expected = run_predict(model, data)
    assert run_predict(model, write_with_duplicate_column("age", customers.age)).equals(expected)
    assert run_predict(model, write_with_duplicate_column("customer_id", customers.age)).equals(
        expected
    )
    message = run_expecting_input_error(
        "predict",
        model,
        write_with_duplicate_column("age", customers.age.where(customers.index != 6, 5)),
    )
    assert "row 7, column 'age': two columns have this name" in message
    duplicate_column_model = run_train(tmp_path / "b.csv", "churn", tmp_path / "m", *QUICK_OPTIONS)
    assert (
        "renamed from the duplicate column name 'age'"
        in run_inspect(duplicate_column_model)["columns"][-1]["note"]
    )
    assert len(run_predict(duplicate_column_model, tmp_path / "b.csv")) == len(customers)


def test_out_of_range_numbers_and_dates_without_separators_are_parsed(customers, model, tmp_path):
    formatted = customers[:3].assign(age=["1e999", "-1e999", "1e-999"])
    formatted["joined"] = formatted.joined.dt.strftime("%Y%m%d")
    plain = customers[:3].assign(age=[np.inf, -np.inf, 0])
    expected = run_predict(model, write_csv(plain, tmp_path / "b.csv"))
    assert run_predict(model, write_csv(formatted, tmp_path / "c.csv")).equals(expected)
    day_first = write_csv(plain.assign(joined="20122023"), tmp_path / "d.csv")
    assert "'20122023' is not a date" in run_expecting_input_error("predict", model, day_first)


def test_column_drift_is_reported(customers, data, model, tmp_path):
    assert run_adagrow("predict", model, data).stderr == ""
    shifted = customers.assign(age=customers.age / 100, income=np.nan, city="Rome")
    for command in ("predict", "evaluate"):
        warnings = run_adagrow(
            command, model, write_csv(shifted, tmp_path / "b.csv")
        ).stderr.splitlines()
        assert [line.partition("b.csv, column ")[2] for line in warnings] == [
            "'age': every value in 400 rows is outside the training range of 18 to 79",
            "'income': every value in 400 rows is missing",
            "'city': every value in 400 rows is an unseen category",
        ]
    assert run_adagrow("predict", model, write_csv(shifted[:5], tmp_path / "b.csv")).stderr == ""


@pytest.mark.parametrize("column", ["age", "city"])
def test_list_of_structs_is_rejected_instead_of_read_as_missing(column, customers, model, tmp_path):
    customers[column] = [[{"value": cell}] for cell in customers[column]]
    customers.to_parquet(tmp_path / "b.parquet")
    assert f"column '{column}' holds struct or binary values" in run_expecting_input_error(
        "predict", model, tmp_path / "b.parquet"
    )


def test_tensorflow_model_directory_is_rejected_and_unchanged(data, tmp_path):
    (old := tmp_path / "old").mkdir()
    (old / "checkpoint").write_text('model_checkpoint_path: "model.ckpt-9"\n')
    before = read_all_files(old)
    assert "TensorFlow" in run_expecting_input_error(
        "train", data, "--label", "churn", "--model-dir", old, *QUICK_OPTIONS
    )
    assert read_all_files(old) == before
