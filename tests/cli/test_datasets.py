"""Directories, glob patterns, Hive partitions, empty shards and compression codecs."""

import bz2
import gzip
import io
import zlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from conftest import (
    run_adagrow,
    run_evaluate,
    run_expecting_input_error,
    run_inspect,
    run_predict,
    run_train,
    write_csv,
)
from stream_helpers import DEEPFM_OPTIONS, make_click_log

TREE_OPTIONS = ("--preset", "fast", "--learners", "boosting", "--folds", 2, "--max-iterations", 1)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dataset_model")
    frame = pd.DataFrame({"x": range(80), "y": np.arange(80) * 1.5})
    return run_train(write_csv(frame, directory / "a.csv"), "y", directory / "model", *TREE_OPTIONS)


def read_cells(model, keys, *paths, **run_options):
    """Return the rows of the columns `keys`, as adagrow reads them from `paths`."""
    text = run_adagrow("predict", model, *paths, "--keys", keys, **run_options).stdout
    frame = pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)
    return frame.drop(columns="prediction").to_numpy().tolist()


def read_x(model, *paths, **run_options):
    return [int(x) for (x,) in read_cells(model, "x", *paths, **run_options)]


def write_files(directory, contents):
    """Write each of `contents`: bytes as they are, and an integer as a CSV row of the column x."""
    for name, content in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        is_row = isinstance(content, int)
        (directory / name).write_bytes(f"x\n{content}\n".encode() if is_row else content)
    return directory


@pytest.mark.parametrize("options", [TREE_OPTIONS, DEEPFM_OPTIONS], ids=["in memory", "streamed"])
def test_partitioned_directory_trains_like_one_file(options, tmp_path):
    frame = make_click_log(900, 0).assign(shop=np.repeat(["a b", "c/d", "e"], 300))
    frame["click"] |= frame.shop == "e"
    frame.to_parquet(tmp_path / "log", partition_cols=["shop"])
    (tmp_path / "log" / "_SUCCESS").touch()
    frame.to_parquet(file := tmp_path / "log.parquet")
    model = run_train(tmp_path / "log", "click", tmp_path / "m", *options)
    report = run_inspect(model)
    assert report["rows"] == len(frame)
    assert report["columns"][-1]["name"] == "shop"
    assert report["columns"][-1]["kind"] == "categorical"
    for data in (tmp_path / "log", tmp_path / "log/*/*.parquet"):
        pd.testing.assert_frame_equal(run_predict(model, data), run_predict(model, file))
        assert run_evaluate(model, data) == run_evaluate(model, file)


@pytest.mark.parametrize("seed", range(3))
def test_partition_values_match_pyarrow(seed, model, tmp_path):
    rng = np.random.default_rng(seed)
    cities = [None, *("a" + "".join(rng.choice(list("é/%=+*[ :#"), 4)) + "z" for _ in range(4))]
    table = pa.table(
        {"x": range(30), "city": rng.choice(cities, 30), "_year": rng.integers(2020, 2023, 30)}
    )
    root = tmp_path / "sales"
    file_format = ["parquet", "csv"][seed % 2]
    ds.write_dataset(
        table, root, format=file_format, partitioning=["city", "_year"], partitioning_flavor="hive"
    )
    expected = sorted([str(r["x"]), r["city"] or "", str(r["_year"])] for r in table.to_pylist())
    for paths in (
        [root],
        [f"{root}/"],
        [root / "**/part-*"],
        [root / "city=*/*/*"],
        sorted(root.iterdir()),  # As a shell expands sales/*.
        sorted(root.glob("*/*/*")),
    ):
        assert sorted(read_cells(model, "x,city,_year", *paths)) == expected, paths


def test_partitions_may_be_absent_or_stored_in_the_file(model, tmp_path):
    root = write_files(
        tmp_path / "run=1" / "logs",
        {"a=1/b=2/f.csv": 0, "a=3/f.csv": 1, "b=9/f.csv": b"x,b\n2,stored\n"},
    )
    assert read_cells(model, "a,b", root) == [["1", "2"], ["3", ""], ["", "stored"]]
    assert read_cells(model, "a,b", root / "a=1/b=2/f.csv") == [["1", "2"]]
    assert "no column 'run'" in run_expecting_input_error("predict", model, root, "--keys", "run")
    other = write_files(tmp_path, {"other.csv": 5}) / "other.csv"
    report = run_adagrow("predict", model, root / "a=3/f.csv", other, "--keys", "x").stdout
    assert len(report.splitlines()) == 3


def test_run_resumes_without_partitions_and_fields_that_it_began_without(tmp_path):
    frame = make_click_log(300, 0)
    frame.assign(device="same").to_parquet(file := tmp_path / "log.parquet")
    expected = run_predict(run_train(file, "click", tmp_path / "whole", *TREE_OPTIONS), file)
    model = run_train(file, "click", tmp_path / "m", *TREE_OPTIONS, "--max-steps", 1)
    frame["device"] = [{"width": index} for index in range(len(frame))]
    frame.assign(day=frame.index // 100).to_parquet(tmp_path / "log", partition_cols=["day"])
    command = ("train", tmp_path / "log", "--label", "click", "--model-dir", model, *TREE_OPTIONS)
    assert "ignoring the partitions 'day'" in run_adagrow(*command).stderr
    pd.testing.assert_frame_equal(run_predict(model, file), expected)


def test_glob_patterns_match_in_sorted_order(model, tmp_path):
    names = ["logs/1/2/c.csv", "logs/1/b.csv", "logs/_a.csv", "logs/a.csv", "logs/d.csv/part"]
    write_files(tmp_path, {name: x for x, name in enumerate([*names, "log-10:00.csv", "[a].csv"])})
    for pattern, expected in {
        "logs/**/*.csv": [0, 1, 2, 3, 4],
        "logs/**/**/?.csv": [0, 1, 3, 4],
        "logs/**": [0, 1, 3, 4],
        "logs/*/*.csv": [1],
        "l*s/1/../[a-b].csv": [3],
        "log-10:00.csv": [5],
        "log-*": [5],
        "[a].csv": [6],
    }.items():
        assert read_x(model, pattern, cwd=tmp_path) == expected, pattern
    assert "*.tsv: No such file" in run_expecting_input_error("predict", model, tmp_path / "*.tsv")


def test_markers_and_hidden_files_are_skipped(model, tmp_path):
    junk = [
        *("_SUCCESS", "_committed_1", "_common_metadata", "_temporary/0/part-9.csv"),
        *(".part-0.csv.crc", "part-0.csv.crc", ".ipynb_checkpoints/part-0.csv", "~$book.xlsx"),
    ]
    root = write_files(tmp_path, {"part-0.csv": 0, "part-1.csv": 1} | dict.fromkeys(junk, b"\0"))
    for paths in ([root], [root / "*"], [root / "**/*"], sorted(root.glob("[_p]*"))):
        assert read_x(model, *paths) == [0, 1]
    for file in root.glob("part-?.csv"):
        file.unlink()
    assert "holds no data files" in run_expecting_input_error("predict", model, root)


def test_cycle_of_links_is_rejected(model, tmp_path):
    (write_files(tmp_path, {"a.csv": 0}) / "loop").symlink_to(".")
    assert "cycle of links" in run_expecting_input_error("predict", model, tmp_path)


@pytest.mark.parametrize("options", [TREE_OPTIONS, DEEPFM_OPTIONS], ids=["in memory", "streamed"])
def test_empty_and_differently_typed_shards_are_combined(options, tmp_path):
    frame = make_click_log(600, 0)
    frame.loc[400:, "price"] = np.nan
    empty_files = {"0": b"", "2": gzip.compress(b""), "4": b"[]\n", "5": bz2.compress(b"\n")}
    root = write_files(tmp_path / "parts", empty_files)
    pd.DataFrame().to_parquet(root / "1")
    frame[:200].astype({"user_id": "int8", "item": "category"}).to_parquet(root / "3")
    write_csv(frame[200:400].iloc[:, ::-1], root / "6")
    write_csv(frame[:0], root / "7")
    frame[400:].astype({"user_id": float}).assign(price=None).to_parquet(root / "8", index=False)
    model = run_train(root / "*", "click", tmp_path / "m", *options)
    assert run_inspect(model)["rows"] == len(frame)
    file = write_csv(frame, tmp_path / "log.csv")
    pd.testing.assert_frame_equal(run_predict(model, root), run_predict(model, file))


def test_data_set_of_only_empty_shards_is_read_like_its_first(model, tmp_path):
    for name in "ab":
        pq.write_table(pa.table({"x": pa.array([], pa.int64())}), tmp_path / f"{name}.parquet")
        (tmp_path / f"{name}.gz").write_bytes(gzip.compress(b""))
    assert run_adagrow("predict", model, tmp_path / "*.parquet").stdout == "prediction\n"
    assert "a.gz is empty" in run_expecting_input_error("predict", model, tmp_path / "*.gz")


@pytest.mark.parametrize(
    ("log_file", "format_name"),
    [
        ("_delta_log/0.json", "Delta Lake"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
    ],
)
def test_table_with_a_transaction_log_is_rejected(log_file, format_name, model, tmp_path):
    root = write_files(tmp_path / "t", {log_file: b"{}", "data/d=1/old": 0, "data/d=1/new": 1})
    files = sorted(root.glob("data/*/*"))
    for paths in ([root], [tmp_path], [root / "data/d=1"], [root / "**/new"], files):
        message = run_expecting_input_error("predict", model, *paths)
        assert f"{root}/ is a table in the {format_name} format" in message
    assert read_x(model, files[0]) == [1]


COMPRESSORS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "zstd": lambda content: pa.compress(content, "zstd", asbytes=True),
    "lz4": lambda content: pa.compress(content, "lz4", asbytes=True),
    **{f"zlib {n}": lambda content, n=n: zlib.compress(content, n) for n in (1, 3, 6, 9)},
}


@pytest.mark.parametrize("codec", COMPRESSORS)
def test_compressed_file_is_read_completely_or_rejected(codec, model, tmp_path):
    compress = COMPRESSORS[codec]
    frame = pd.DataFrame({"x": range(60_000)})
    text = frame.to_csv(index=False).encode()
    write_files(
        tmp_path,
        {
            "csv": compress(text[:1000]) + compress(text[1000:]),
            "json": compress(b'{"x": 7}'),
            "parquet": compress(frame[:2].to_parquet()),
            "truncated": compress(text)[:-100],
        },
    )
    assert read_x(model, tmp_path / "[cjp]*") == [*frame.x, 7, 0, 1]
    result = run_adagrow("predict", model, tmp_path / "truncated", expected_status=2)
    assert "cannot read" in result.stderr


def test_text_that_starts_like_a_zlib_header_is_csv(model, tmp_path):
    assert read_x(model, write_files(tmp_path, {"a.csv": b"x^2,x\n9,3\n"})) == [3]


def test_output_may_not_replace_a_file_of_the_data_set(model, tmp_path):
    output = write_files(tmp_path, {"a.csv": 0, "b.csv": 1}) / "b.csv"
    for data in (tmp_path, tmp_path / "*.csv"):
        message = run_expecting_input_error("predict", model, data, "--output", output)
        assert "would overwrite an input file" in message
