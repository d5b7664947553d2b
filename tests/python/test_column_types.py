"""A value gives the same prediction in every container, whatever its type."""

import datetime as dt
import json
import urllib.request
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from conftest import COMMAND_TIMEOUT_SECONDS, run_adagrow, skip_if_sanitized
from python_helpers import run_python

import adagrow

# The labels are functions of one column, which looks like target leakage.
pytestmark = pytest.mark.filterwarnings("ignore::adagrow.AdagrowWarning")

OPTIONS = {"preset": "fast", "n_jobs": 1, "learners": ["boosting"], "folds": 2, "max_iterations": 1}
ROW_COUNT = 240
CODES = np.arange(ROW_COUNT) % 4
FEATURE, NOISE = np.random.default_rng(0).normal(size=(2, ROW_COUNT))
LABELS = 100.0 * CODES + NOISE
LONG_IDS = 1_234_567_890_123_456_701 + CODES  # All four round to the same double.


def fit_regressor(features, labels=LABELS, **options):
    return adagrow.Regressor(**OPTIONS, **options).fit(features, labels)


def make_datetime(rng, zone=None):
    seconds = int(rng.integers(0, 10**8))
    instant = dt.datetime(2021, 1, 1, tzinfo=dt.UTC) + dt.timedelta(seconds=seconds)
    return pd.Timestamp(instant).tz_convert(zone).to_pydatetime()


# For each type: its Arrow type, and a function that draws one Python value.
TYPES = {
    "float64": (pa.float64(), lambda rng: round(rng.normal(), 9)),
    "float32": (pa.float32(), lambda rng: round(rng.normal(), 4)),
    "int16": (pa.int16(), lambda rng: int(rng.integers(-999, 999))),
    "long_id": (pa.int64(), lambda rng: 2**60 + 1 + int(rng.integers(0, 99))),
    "decimal": (pa.decimal128(9, 2), lambda rng: Decimal(int(rng.integers(-9999, 9999))) / 100),
    "wide_decimal": (pa.decimal128(38, 18), lambda rng: Decimal(int(rng.integers(9999))) / 100),
    "decimal_id": (pa.decimal128(38, 0), lambda rng: Decimal(10**24 + int(rng.integers(1, 99)))),
    "boolean": (pa.bool_(), lambda rng: bool(rng.integers(2))),
    "text": (pa.string(), lambda rng: f"Zürich {rng.integers(99)}x"),
    "dictionary": (pa.dictionary(pa.int8(), pa.string()), lambda rng: f"shop{rng.integers(99)}"),
    "date": (pa.date32(), lambda rng: make_datetime(rng).date()),
    "time": (pa.time64("us"), lambda rng: make_datetime(rng).time()),
    "timestamp": (pa.timestamp("ms"), make_datetime),
    "zoned": (pa.timestamp("us", "Europe/Oslo"), lambda rng: make_datetime(rng, "Europe/Oslo")),
}


def make_containers(values, arrow_type, directory):
    """Returns the column v of `values`, beside a column x, in each container."""
    directory.mkdir()
    table = pa.table({"v": pa.array(values, arrow_type), "x": FEATURE.round(6)})
    rows = [{"v": value, "x": x} for value, x in zip(values, table["x"].to_pylist(), strict=True)]
    pq.write_table(table, directory / "a.parquet", row_group_size=100)
    pd.DataFrame(rows, dtype=object).to_csv(directory / "a.csv", index=False)
    (directory / "a.jsonl").write_text("\n".join(json.dumps(row, default=str) for row in rows))
    with xlsxwriter.Workbook(directory / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["v", "x"])
        for index, (value, x) in enumerate(map(dict.values, rows), 1):
            is_native = value is None or isinstance(value, bool | float)
            sheet.write_row(index, 0, [value if is_native else str(value), x])
    frame = table.to_pandas(integer_object_nulls=True)
    return {
        "arrow": pa.concat_tables([table[:7], table[7:]]),
        "polars": pl.from_arrow(table),
        "pandas": frame,
        "pandas_arrow": table.to_pandas(types_mapper=pd.ArrowDtype),
        "pandas_category": frame.astype({"v": "category"}),
        "numpy": {name: frame[name].to_numpy() for name in frame},
        "rows": rows,
        **{path.suffix: path for path in sorted(directory.iterdir())},
    }


def train_in_container(container, labels, directory, is_categorical):
    categorical = ["v"] if is_categorical else []
    if not isinstance(container, Path):
        fit_regressor(container, labels, categorical=categorical).save(directory)
        return
    path = directory.with_suffix(container.suffix)
    if container.suffix == ".csv":
        pd.read_csv(container, dtype=str).assign(y=labels).to_csv(path, index=False)
    else:
        pq.write_table(pq.read_table(container).append_column("y", [labels]), path)
    flags = "--label=y --task=regression --preset=fast --learners=boosting --folds=2 --threads=1"
    flags += " --max-iterations=1" + " --categorical=v" * is_categorical
    run_adagrow("train", path, "--model-dir", directory, *flags.split())


def request_predictions(model_directory, rows):
    with adagrow.Server(model_directory, port=0, host="127.0.0.1", threads=1) as server:
        url = f"http://127.0.0.1:{server.port}/v1/models/{model_directory.name}:predict"
        body = json.dumps({"instances": rows}, default=str).encode()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(url, body, COMMAND_TIMEOUT_SECONDS) as response:
            return np.ravel(json.load(response)["predictions"])


@pytest.mark.parametrize("is_categorical", [False, True], ids=["inferred", "categorical"])
@pytest.mark.parametrize("type_name", TYPES)
def test_every_container_predicts_the_same(type_name, is_categorical, tmp_path):
    arrow_type, draw_value = TYPES[type_name]
    rng = np.random.default_rng([list(TYPES).index(type_name), is_categorical])
    pool = [None, *(draw_value(rng) for _ in range(6 if is_categorical else 30))]
    values = [pool[index] for index in rng.integers(0, len(pool), ROW_COUNT)]
    order = [None, *sorted(set(pool[1:]))]
    labels = 100.0 * np.array([order.index(value) for value in values]) / len(order)
    containers = make_containers(values, arrow_type, tmp_path / "data")
    for name in (".csv", "pandas") if is_categorical else (".parquet", "rows"):
        directory = tmp_path / f"model_{name.lstrip('.')}"
        train_in_container(containers[name], labels, directory, is_categorical)
        model = adagrow.load(directory, threads=1)
        expected = model.predict(containers[name])
        assert np.corrcoef(expected, labels)[0, 1] > 0.9, name
        for other_name, other in containers.items():
            np.testing.assert_array_equal(model.predict(other), expected, f"{name}, {other_name}")
    np.testing.assert_allclose(request_predictions(directory, containers["rows"]), expected)


def test_float32_equals_its_shortest_decimal():
    values = np.random.default_rng(0).normal(size=ROW_COUNT).astype(np.float32)[CODES]
    model = fit_regressor({"v": [str(value) for value in values]}, categorical=["v"])
    np.testing.assert_allclose(model.predict({"v": values}), LABELS, atol=10)


def test_decimal_matches_a_missing_value_sentinel():
    column = pa.array([Decimal("-99.99") if c == 0 else Decimal(int(c)) for c in CODES])
    model = fit_regressor(pa.table({"v": column}), missing_values=[-99.99])
    predictions = model.predict(pa.table({"v": pa.array([None, Decimal("-99.99")])}))
    assert predictions[0] == predictions[1]


@pytest.mark.parametrize("frequency", ["Y", "Q", "M", "D", "h"])
def test_period_matches_after_to_parquet(frequency, tmp_path):
    frame = pd.DataFrame({"v": pd.period_range("1969-12-30", periods=4, freq=frequency)[CODES]})
    frame.to_parquet(tmp_path / "a.parquet")
    estimator = fit_regressor(frame)
    assert estimator.score(frame, LABELS) > 0.9
    estimator.save(tmp_path / "model")
    output = run_adagrow("predict", tmp_path / "model", tmp_path / "a.parquet").stdout
    np.testing.assert_allclose(np.array(output.split()[1:], float), estimator.predict(frame))
    np.testing.assert_array_equal(
        estimator.model_.predict(pa.table(frame)), estimator.predict(frame)
    )


def test_uuid_equals_its_canonical_text():
    values = [uuid.uuid5(uuid.NAMESPACE_OID, str(code)) for code in CODES]
    estimator = fit_regressor({"v": list(map(str, values))})
    table = pa.table({"v": pa.array([value.bytes for value in values], pa.uuid())})
    assert estimator.score(table, LABELS) > 0.9
    assert estimator.score({"v": values}, LABELS) > 0.9


def test_invalid_utf8_affects_only_its_cell():
    cities = np.array([b"Oslo", b"Rome", b"Bern", "Zürich".encode("latin-1")])[CODES].tolist()
    estimator = fit_regressor({"v": [city.decode("latin-1") for city in cities]})
    expected = estimator.predict({"v": cities})
    assert np.abs(expected - LABELS).max() < 10
    table = pa.table({"v": [b"\x00\xff\xfe", *cities[1:]]})
    np.testing.assert_array_equal(estimator.predict(table)[1:], expected[1:])


def test_binary_data_is_ignored():
    blobs = [bytes([0, 255, code]) for code in CODES]
    report = fit_regressor(pa.table({"v": blobs, "x": FEATURE})).model_.report
    assert report["columns"][0]["kind"] == "ignored"


@pytest.mark.parametrize(
    ("zone", "hours"), [("Z", 0), ("GMT+01:00", 1), ("-05:30", -5.5), ("Asia/Tokyo", 9)]
)
def test_time_zone_gives_the_local_time(zone, hours):
    local_times = pd.date_range("2024-01-01", periods=ROW_COUNT, freq="7h", unit="ms")
    estimator = fit_regressor(pd.DataFrame({"v": local_times}), local_times.hour)
    instants = pa.array(local_times - pd.Timedelta(hours=hours)).cast(pa.timestamp("ms", zone))
    np.testing.assert_array_equal(
        estimator.predict(pa.table({"v": instants})), estimator.predict({"v": local_times})
    )


def test_unknown_time_zone_names_the_column():
    table = pa.table({"when": pa.array(CODES, pa.timestamp("s", "Mars/Olympus"))})
    with pytest.raises(adagrow.InputError, match="'when' has the unknown time zone 'Mars/Olympus'"):
        fit_regressor(table)


@pytest.mark.parametrize("index", [pd.date_range("2020", periods=ROW_COUNT), NOISE], ids=["M", "f"])
def test_unnamed_pandas_index_is_not_a_feature(index):
    frame = pd.DataFrame({"x": CODES}, index=index)
    assert fit_regressor(pa.Table.from_pandas(frame)).score(frame, LABELS) > 0.9


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
def test_masked_cells_are_missing(dtype):
    estimator = fit_regressor({"v": np.where(CODES == 0, np.nan, CODES)})
    column = np.ma.array([3, 1], dtype, mask=[True, False])
    expected = estimator.predict({"v": [None, 1]})
    for data in ({"v": column}, column.view([("v", dtype)]), column[:, None], {"v": list(column)}):
        np.testing.assert_array_equal(estimator.predict(data), expected)


@pytest.mark.parametrize(
    "columns",
    [
        pd.MultiIndex.from_tuples([("price", "min"), ("price", "max"), ("count", "sum")]),
        [2021, 2022, 2023],
        [0, 1, 2],
        [2, 0, 1],
        ["price", "count", "price "],
    ],
    ids=["multi_index", "integers", "positions", "permutation", "trailing_space"],
)
def test_reordered_columns_are_matched_by_label(columns):
    frame = pd.DataFrame(np.c_[CODES, FEATURE, NOISE], columns=columns)
    estimator = fit_regressor(frame)
    assert estimator.score(frame.iloc[:, ::-1], LABELS) > 0.9


def test_integer_labels_match_names_or_else_positions():
    model = fit_regressor({"0": CODES, "1": FEATURE}).model_
    frame = pd.DataFrame({1: FEATURE, 0: CODES})
    assert np.abs(model.predict(frame) - LABELS).max() < 20
    assert fit_regressor({"a": FEATURE, "b": CODES}).score(frame, LABELS) > 0.9


@pytest.mark.parametrize(
    "make_data",
    [
        lambda: pd.DataFrame({0: LONG_IDS, 1: FEATURE}),
        lambda: pd.DataFrame({"v": pd.Categorical.from_codes(CODES - 1, LONG_IDS[:3])}),
        lambda: pd.DataFrame({"v": pd.array([*LONG_IDS[:-1], None], "Int64")}),
        lambda: pl.DataFrame({"v": pl.Series([10**30 + int(c) for c in CODES], dtype=pl.Int128)}),
        lambda: {"v": np.datetime64("2024-01-01T00") + 1000 * CODES + np.arange(ROW_COUNT)},
    ],
    ids=["beside_floats", "categorical_with_nan", "nullable", "int128", "hours"],
)
def test_values_keep_their_precision(make_data):
    assert fit_regressor(make_data()).score(make_data(), LABELS) > 0.9


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pl.DataFrame, pa.table, dict, lambda x: pd.DataFrame(x).to_numpy()]
)
def test_blocks_give_the_predictions_and_row_numbers_of_the_whole(convert, monkeypatch):
    days = pd.date_range("2024-01-01", periods=ROW_COUNT)
    columns = {"day": days.strftime("%Y-%m-%d").to_numpy(str), "x": CODES.astype(str)}
    model = adagrow.Classifier(**OPTIONS).fit(columns, days.month % 3).model_
    expected = model.predict_proba(columns)
    monkeypatch.setattr(adagrow.model, "_MAX_BLOCK_CELLS", 0)
    monkeypatch.setattr(adagrow.model, "_MIN_BLOCK_ROWS", 7)
    np.testing.assert_array_equal(model.predict_proba(convert(columns)), expected)
    # The first block does not show that the month comes first.
    ambiguous = columns | {"day": days.strftime("%m/%d/%Y").to_numpy(str)}
    np.testing.assert_array_equal(model.predict_proba(convert(ambiguous)), expected)
    columns["x"][100] = "ten"
    with pytest.raises(adagrow.InputError, match="row 101, column 'x'"):
        model.predict(convert(columns))


PEAK_MEMORY_SCRIPT = """
import re, sys
import numpy as np
import pandas as pd
import adagrow

def get_peak_mib():
    return int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024

model = adagrow.load(sys.argv[1], threads=1)
frame = pd.DataFrame(np.ones((400_000, 40)), copy=False)
for row_count in (50_000, 400_000):
    model.predict(frame[:row_count])
    print(get_peak_mib())
"""


@skip_if_sanitized
def test_memory_of_predict_does_not_grow_with_the_rows(tmp_path):
    fit_regressor(np.random.default_rng(0).normal(size=(ROW_COUNT, 40))).save(tmp_path / "model")
    output = run_python("-c", PEAK_MEMORY_SCRIPT, tmp_path / "model")
    small_peak_mib, large_peak_mib = map(float, output.split())
    assert large_peak_mib - small_peak_mib < 30  # One copy of the rows has 107 MiB more.


def test_out_of_fold_keys_of_a_frame_keep_their_type(tmp_path):
    times = pd.date_range("2024-03-30", periods=ROW_COUNT, freq="1001s", tz="Europe/Oslo")
    keys = pa.table({"time": times, "day": times.date, "flag": CODES > 1})
    path = tmp_path / "out.parquet"
    table = keys.append_column("x", [CODES])
    fit_regressor(table, out_of_fold=path, out_of_fold_keys=keys.column_names)
    assert pq.read_table(path, columns=keys.column_names).to_pylist() == keys.to_pylist()
