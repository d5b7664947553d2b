"""List-valued columns: every Python container gives the same result as a Parquet file."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from python_helpers import QUICK_OPTIONS

import adagrow
from adagrow import feature_column

RNG = np.random.default_rng(0)
TAGS = [sorted(RNG.choice(list("abcde"), n % 4, replace=False).tolist()) for n in range(200)]
POINTS = RNG.normal(size=(200, 3)).astype(np.float32)
Y = POINTS @ [1, -2, 0.5] + [3 * ("a" in tags) for tags in TAGS]
TABLE = pa.table({"tags": TAGS, "x": list(POINTS), "y": Y})
ROWS = TABLE.to_pandas().to_dict("records")
CONTAINER_FACTORIES = {
    "pandas": TABLE.to_pandas,
    "polars": lambda: pl.from_arrow(TABLE),
    "rows": lambda: ROWS,
    "lists": lambda: {"tags": TAGS, "x": POINTS.astype(str).astype(float).tolist(), "y": Y},
    "tuples": lambda: {"tags": list(map(tuple, TAGS)), "x": list(map(tuple, POINTS)), "y": Y},
    "sets and a matrix": lambda: {"x": POINTS, "tags": list(map(set, TAGS)), "y": Y},
    "a tensor": lambda: {"x": POINTS[:, :, None], "tags": TAGS, "y": Y},
}


def train_estimator(data, directory):
    tags = feature_column.categorical_column_with_vocabulary_list("tags", list("abcde"))
    points = feature_column.numeric_column("x", shape=[3, 1])
    columns = [feature_column.indicator_column(tags), points]
    generator = adagrow.simple_dnn.Generator(columns, adagrow.optimizers.Adam(0.05))
    estimator = adagrow.Estimator(adagrow.RegressionHead(label="y"), generator, model_dir=directory)
    return estimator.train(data, steps=200)


@pytest.fixture(scope="module")
def parquet_reference(tmp_path_factory):
    directory = tmp_path_factory.mktemp("lists")
    pq.write_table(TABLE, directory / "lists.parquet")
    model = train_estimator(directory / "lists.parquet", directory / "model").load_model()
    expected = model.predict(directory / "lists.parquet")
    assert np.std(expected - Y) < 0.3  # Without `tags` the deviation would be 1.4.
    return model, expected


@pytest.mark.parametrize("make_container", CONTAINER_FACTORIES.values(), ids=CONTAINER_FACTORIES)
def test_each_container_predicts_like_parquet(parquet_reference, make_container):
    model, expected = parquet_reference
    np.testing.assert_array_equal(model.predict(make_container()), expected)


@pytest.mark.parametrize("make_container", CONTAINER_FACTORIES.values(), ids=CONTAINER_FACTORIES)
def test_each_container_trains_like_parquet(parquet_reference, make_container, tmp_path):
    predictions = [
        row["predictions"][0]
        for row in train_estimator(make_container(), tmp_path).predict(make_container())
    ]
    np.testing.assert_allclose(predictions, parquet_reference[1], atol=1e-5)


def test_single_row_may_contain_lists(parquet_reference):
    model, expected = parquet_reference
    for row in (TABLE.to_pandas().iloc[3], [ROWS[3]]):
        np.testing.assert_allclose(model.predict(row), expected[3:4], atol=1e-5)


def test_undeclared_list_columns_are_ignored_and_matrices_are_split():
    data = {"tags": TAGS, "x": POINTS, "extra": [{"a": n % 2} for n in range(200)]}
    columns = adagrow.Regressor(**QUICK_OPTIONS).fit(data, Y).model_.report["columns"]
    kinds = {column["name"]: column["kind"] for column in columns}
    numeric_kinds = dict.fromkeys(("x_0", "x_1", "x_2"), "numeric")
    assert kinds == {"tags": "ignored", "extra.a": "numeric", **numeric_kinds}


def test_recursive_list_is_rejected(parquet_reference):
    recursive_list = []
    recursive_list.append(recursive_list)
    with pytest.raises(adagrow.InputError, match="'tags' has lists that nest more than 32"):
        parquet_reference[0].predict(
            pd.DataFrame([ROWS[0]]).assign(tags=pd.Series([recursive_list]))
        )


def test_unnamed_3d_array_is_rejected(parquet_reference):
    with pytest.raises(adagrow.InputError, match="an array has 3 dimensions"):
        parquet_reference[0].predict(POINTS[:, :, None])
