"""Nested values are the same columns in every container, and a path may be a data set."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import adagrow

TREE_OPTIONS = {"preset": "fast", "learners": ["boosting"], "folds": 2, "max_iterations": 1}
FEATURE_NAMES = ["user.age", "user.home.city", "x"]


def make_nested_rows(seed):
    """Return rows in which each level is sometimes null, and their labels."""
    rng = np.random.default_rng(seed)
    rows, labels = [], []
    for age, code, x in zip(*rng.integers(0, [[90], [4], [9]], (3, 200)).tolist(), strict=True):
        home = None if code == 0 else {"city": "abc"[code - 1]}
        rows.append({"user": None if age < 5 else {"age": age, "home": home}, "x": x})
        labels.append(age + 50.5 * code + 10 * x)
    return rows, labels


@pytest.mark.parametrize("seed", range(2))
def test_nested_rows_predict_the_same_in_every_container(seed, tmp_path):
    rows, labels = make_nested_rows(seed)
    model = adagrow.Regressor(**TREE_OPTIONS).fit(rows, labels).model_
    assert sorted(model.feature_names) == FEATURE_NAMES
    expected = model.predict(pd.json_normalize(rows)[FEATURE_NAMES])
    table = pa.Table.from_pylist(rows)
    pq.write_table(table, tmp_path / "a.parquet")
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for data in (
        rows,
        table,
        table.to_pydict(),
        table.to_pandas(),
        table.to_pandas(types_mapper=pd.ArrowDtype),
        pl.from_arrow(table),
        tmp_path / "a.parquet",
        tmp_path / "a.jsonl",
    ):
        np.testing.assert_array_equal(model.predict(data), expected)
    index = next(i for i, row in enumerate(rows) if row["user"] and row["user"]["home"])
    assert model.predict(rows[index]) == pytest.approx(expected[index])


def test_category_dtype_after_a_nested_column_is_categorical():
    rows, labels = make_nested_rows(0)
    frame = pd.DataFrame(rows).astype({"x": "category"})
    for data in (frame, pa.Table.from_pandas(frame)):
        report = adagrow.Regressor(**TREE_OPTIONS).fit(data, labels).model_.report
        kinds = {column["name"]: column["kind"] for column in report["columns"]}
        assert (kinds["user.age"], kinds["x"]) == ("numeric", "categorical")


def test_dict_that_contains_itself_is_rejected():
    row = {}
    row["a"] = row
    with pytest.raises(adagrow.InputError, match="nest more than 32 levels"):
        adagrow.Regressor(**TREE_OPTIONS).fit([row, row], [0, 1])


def test_partitioned_directory_and_encoding_are_read(tmp_path):
    frame = pd.DataFrame({"name": ["東京", "大阪"] * 40, "shop": np.repeat(["a", "b"], 40)})
    labels = (frame.name == "東京") + 2.5 * (frame.shop == "a")
    adagrow.Regressor(**TREE_OPTIONS).fit(frame, labels).model_.save(tmp_path / "m")
    for shop, part in frame.groupby("shop"):
        (directory := tmp_path / "sales" / f"shop={shop}").mkdir(parents=True)
        part[["name"]].to_csv(directory / "part.csv", index=False, encoding="shift_jis")
    model = adagrow.load(tmp_path / "m", encoding="shift_jis")
    for data in (tmp_path / "sales", f"{tmp_path}/**/*.csv"):
        np.testing.assert_array_equal(model.predict(data), model.predict(frame))
