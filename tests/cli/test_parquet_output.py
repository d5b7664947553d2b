"""Parquet output of `predict` and of out-of-fold predictions, and the types of its keys."""

import datetime
import decimal
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import (
    make_customers,
    run_adagrow,
    run_expecting_input_error,
    run_predict,
    run_train,
    write_csv,
)

TREE_OPTIONS = ("--preset", "fast", "--learners", "boosting", "--folds", 2, "--max-iterations", 1)
KEYS = {
    "int16": pa.array([1, None, -3], pa.int16()),
    "uint64": pa.array([2**64 - 1, 2**53 + 1, 0], pa.uint64()),
    "float32": pa.array([0.1, 2, None], pa.float32()),
    "string": pa.array([" =1+1 ", "", None]),
    "large_string": pa.array(["007", "NA", "é"], pa.large_string()),
    "dictionary": pa.array(["b", "a", "b"]).dictionary_encode(),
    "binary": pa.array([b"\xff\0", b"a", None]),
    "decimal": pa.array([decimal.Decimal("1" * 30 + ".25"), None, 0], pa.decimal128(38, 2)),
    "date": pa.array([datetime.date(9999, 12, 31), None, datetime.date(1, 1, 1)]),
    "timestamp": pa.array([1, 2, None], pa.timestamp("ns", "+01:00")),
    "duration": pa.array([1, 2, None], pa.duration("ms")),
    "uuid": pa.array([uuid.UUID(int=2**127 + i).bytes for i in range(3)], pa.uuid()),
    "list": pa.array([[1, 2], [], None]),
    "struct": pa.array([{"id": 1, "at": {"zip": "007"}}, {"id": 2}, None]),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("parquet_output_model")
    frame = pd.DataFrame({"x": range(80), "y": np.arange(80) * 1.5})
    return run_train(write_csv(frame, directory / "a.csv"), "y", directory / "model", *TREE_OPTIONS)


def predict_to_parquet(model, data, output, *options, **run_options):
    run_adagrow("predict", model, data, "--output", output, *options, **run_options)
    return pq.read_table(output, page_checksum_verification=True)


@pytest.mark.parametrize(
    ("label", "options", "prediction_type"),
    [
        ("spend", (), pa.float64()),
        ("tier", (), pa.string()),
        ("is_churned", (), pa.bool_()),
        ("churn_code", (), pa.int64()),
        ("spend", ("--quantiles", "0.1,0.9"), None),
    ],
)
def test_parquet_has_the_columns_and_values_of_csv(label, options, prediction_type, tmp_path):
    frame = make_customers(200, seed=0)
    frame = frame.assign(is_churned=frame.churn == "yes", churn_code=(frame.churn == "yes") * 7)
    data = write_csv(frame[["age", "income", "city", label]], tmp_path / "a.csv")
    model = run_train(data, label, tmp_path / "m", *TREE_OPTIONS, *options)
    flags = ("--explain", "--keys", "age,city")
    table = predict_to_parquet(model, data, tmp_path / "out.PQ", *flags)
    expected = run_predict(model, data, *flags)
    pd.testing.assert_frame_equal(table.to_pandas(), expected, check_dtype=False, rtol=1e-6)
    assert prediction_type is None or table["prediction"].type == prediction_type


def test_multilabel_prediction_is_a_list_of_classes(tmp_path):
    frame = pd.DataFrame({"x": range(120)}).assign(a=lambda f: f.x > 40, b=lambda f: f.x > 80)
    data = write_csv(frame, tmp_path / "a.csv")
    (config := tmp_path / "c.toml").write_text('[[head]]\nlabel = ["a", "b"]\ntask = "multilabel"')
    model = tmp_path / "m"
    run_adagrow("train", data, "--model-dir", model, "--config", config, *TREE_OPTIONS)
    lists = predict_to_parquet(model, data, tmp_path / "out.parquet")["prediction"].to_pylist()
    assert list(map("|".join, lists)) == run_predict(model, data).prediction.fillna("").tolist()
    assert lists[-1] == ["a", "b"]


@pytest.mark.parametrize("row_count", [0, 3])
def test_parquet_keys_keep_their_types_and_values(row_count, model, tmp_path):
    pq.write_table(pa.table({"x": [1, 2, 3], **KEYS})[:row_count], data := tmp_path / "a.parquet")
    keys = ",".join([*KEYS, "struct.at.zip"])
    table = predict_to_parquet(model, data, tmp_path / "out.parquet", "--keys", keys)
    assert table.select(KEYS).equals(pq.read_table(data, columns=list(KEYS)))
    assert table["struct.at.zip"].to_pylist() == ["007", None, None][:row_count]


def test_struct_key_is_a_csv_column_per_field(model, tmp_path):
    table = pa.table({"x": [1, 2, 3], "key": KEYS["struct"], "other": [[{"a": 1}], [], None]})
    pq.write_table(table, tmp_path / "a.parquet")
    table.to_pandas().to_json(tmp_path / "a.json", orient="records")
    for name in ("a.parquet", "a.json"):
        frame = run_predict(model, tmp_path / name, "--keys", "key")
        assert frame["key.id"].tolist()[:2] == [1, 2]
        assert frame["key.at.zip"].isna().tolist() == [False, True, True]
    message = run_expecting_input_error("predict", model, tmp_path / "a.parquet", "--keys", "other")
    assert "column 'other': --keys cannot print the type list" in message


def test_text_key_is_an_integer_only_if_no_row_loses_anything(model, tmp_path):
    row_count = 100_000
    frame = pd.DataFrame({"x": 1, "id": np.arange(row_count) + 2**60, "code": "7"})
    frame.loc[row_count - 1, "code"] = "007"
    data = write_csv(frame, tmp_path / "a.csv")
    output, keys = tmp_path / "out.parquet", ("--keys", "id,code")
    table = predict_to_parquet(model, data, output, *keys)
    assert table["id"].to_pylist() == frame.id.tolist()
    assert table["code"].to_pylist() == frame.code.tolist()
    piped = predict_to_parquet(model, "/dev/stdin", output, *keys, input=data.read_text())
    assert piped["id"].to_pylist() == frame.id.astype(str).tolist()


def test_key_types_of_shards_are_unified(model, tmp_path):
    shards = [
        {"id": pa.nulls(1), "code": [5]},
        {"id": pa.array([1], pa.int8()), "code": pa.array(["a"]).dictionary_encode()},
        {"id": [2**40], "code": ["b"]},
    ]
    for day, columns in enumerate(shards):
        (directory := tmp_path / "log" / f"day={day}").mkdir(parents=True)
        pq.write_table(pa.table({"x": [1], **columns}), directory / "part")
    table = predict_to_parquet(model, tmp_path / "log", tmp_path / "a.pq", "--keys", "day,ID,code")
    assert table.drop_columns("prediction").to_pydict() == {
        "day": [0, 1, 2],
        "id": [None, 1, 2**40],
        "code": ["5", "a", "b"],
    }


def test_long_output_has_bounded_row_groups(model, tmp_path):
    row_count = 1_100_000
    pq.write_table(pa.table({"x": np.arange(row_count)}), data := tmp_path / "a.parquet")
    table = predict_to_parquet(model, data, output := tmp_path / "out.parquet", "--keys", "x")
    np.testing.assert_array_equal(table["x"], np.arange(row_count))
    assert pq.read_metadata(output).num_row_groups > 1


def test_out_of_fold_predictions_join_back_by_key(tmp_path):
    frame = make_customers(200, seed=0)[["customer_id", "joined", "age", "city", "churn"]]
    frame = frame.astype({"customer_id": "int32"})
    frame.loc[::9, "churn"] = None
    frame.to_parquet(data := tmp_path / "customers", partition_cols=["city"])
    keys = ["customer_id", "joined", "city"]
    for name in ("oof.csv", "oof.parquet"):
        flags = ("--out-of-fold", tmp_path / name, "--out-of-fold-keys", ",".join(keys))
        run_train(data, "churn", tmp_path / "m", *TREE_OPTIONS, *flags)
    actual = pd.read_parquet(tmp_path / "oof.parquet")
    assert list(actual) == [*keys, "fold", "prediction", "probability_no", "probability_yes"]
    assert actual.dtypes[keys].equals(frame.dtypes[keys])
    joined = frame.merge(actual, on=keys, validate="1:1")
    assert len(joined) == len(frame)
    assert joined.prediction.isna().equals(joined.churn.isna())
    expected = pd.read_csv(tmp_path / "oof.csv", parse_dates=["joined"])
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False, rtol=1e-6)


def test_invalid_out_of_fold_keys_are_rejected_before_training(customers, tmp_path):
    data = write_csv(customers.assign(fold=1), tmp_path / "a.csv")
    command = ("train", data, "--label", "churn", "--model-dir", tmp_path / "m", *TREE_OPTIONS)
    output = ("--out-of-fold", tmp_path / "oof.parquet")
    for flags, expected_message in [
        (("age",), "requires --out-of-fold"),
        (("aeg", *output), "no column 'aeg' (named in --out-of-fold-keys)"),
        (("fold", *output), "two output columns named 'fold'"),
    ]:
        assert expected_message in run_expecting_input_error(*command, "--out-of-fold-keys", *flags)
    assert not (tmp_path / "m").exists()
