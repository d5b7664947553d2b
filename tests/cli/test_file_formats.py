"""Every file format and CSV dialect gives the same result as the plain CSV file."""

import gzip
import lzma
import struct

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import (
    QUICK_OPTIONS,
    run_adagrow,
    run_expecting_input_error,
    run_inspect,
    run_predict,
    run_train,
    write_csv,
)


def write_with_title_rows(frame, path):
    path.write_text("Customers in 2024;;;;;\n;;;;;\n" + frame.to_csv(index=False, sep=";"))


def write_with_currency(frame, path):
    write_csv(frame.assign(income=frame.income.map("${:,.2f}".format, na_action="ignore")), path)


def write_upper_case(frame, path):
    write_csv(frame.assign(city=frame.city.str.upper()).rename(columns=str.upper), path)


def write_xlsx(frame, path):
    with path.open("wb") as file:
        frame.to_excel(file, index=False, engine="xlsxwriter")


WRITERS_BY_FORMAT = {
    "xlsx": write_xlsx,
    "json lines": lambda frame, path: frame.to_json(
        path, orient="records", lines=True, date_format="iso", compression="gzip"
    ),
    "parquet": lambda frame, path: frame.to_parquet(path, row_group_size=150),
    "typed parquet": lambda frame, path: (
        frame.astype({"city": "category", "age": "Int16"})
        .assign(joined=frame.joined.dt.date)
        .to_parquet(path)
    ),
    "gzip": lambda frame, path: write_csv(frame, path, compression="gzip"),
    "tabs": lambda frame, path: write_csv(frame, path, sep="\t", na_rep="NA"),
    "german": lambda frame, path: write_csv(
        frame, path, sep=";", decimal=",", date_format="%d.%m.%Y", encoding="cp1252"
    ),
    "american": lambda frame, path: write_csv(
        frame, path, date_format="%m/%d/%y", lineterminator="\r\n", encoding="utf-8-sig"
    ),
    "utf-16": lambda frame, path: write_csv(frame, path, sep="\t", encoding="utf-16"),
    "index": lambda frame, path: frame.to_csv(path, quoting=1),
    "repeated index": lambda frame, path: frame.set_axis(frame.index % 150).to_csv(path),
    "row names": lambda frame, path: frame.to_csv(path, sep="\t", index_label=False),
    "excel errors": lambda frame, path: write_csv(frame, path, na_rep="#DIV/0!"),
    "title": write_with_title_rows,
    "dollars": write_with_currency,
    "upper case": write_upper_case,
}


@pytest.mark.parametrize("file_format", WRITERS_BY_FORMAT)
def test_each_format_trains_and_predicts_like_plain_csv(
    file_format, customers, data, model, tmp_path
):
    variant_file = tmp_path / "other"
    WRITERS_BY_FORMAT[file_format](customers, variant_file)
    expected = run_adagrow("predict", model, data).stdout
    assert run_adagrow("predict", model, variant_file).stdout == expected
    assert (
        run_adagrow(
            "predict", run_train(variant_file, "churn", tmp_path / "m", *QUICK_OPTIONS), data
        ).stdout
        == expected
    )


def test_multiple_files_are_concatenated(customers, data, model, tmp_path):
    first, second = write_csv(customers[:150], tmp_path / "1.csv"), tmp_path / "2.parquet"
    customers[150:].iloc[:, ::-1].to_parquet(second)
    run_adagrow(
        "train", first, second, "--label", "churn", "--model-dir", tmp_path / "m", *QUICK_OPTIONS
    )
    assert (
        run_adagrow("predict", tmp_path / "m", data).stdout
        == run_adagrow("predict", model, data).stdout
    )


def test_multi_member_gzip_files_and_pipes_are_read_completely(data, model, tmp_path):
    text = data.read_bytes()
    (tmp_path / "two.gz").write_bytes(gzip.compress(text[:5000]) + gzip.compress(text[5000:]))
    expected = run_adagrow("predict", model, data).stdout
    assert run_adagrow("predict", model, tmp_path / "two.gz").stdout == expected
    assert run_adagrow("predict", model, "/dev/stdin", input=text.decode()).stdout == expected


def test_unlabeled_rows_are_skipped_and_counted(data, model, tmp_path):
    unlabeled_rows_file = tmp_path / "unlabeled.csv"
    unlabeled_rows_file.write_text(data.read_text() + ",,,,,\n7,30,1.5,Oslo,2024-01-01,NA\n")
    result = run_adagrow(
        "train",
        unlabeled_rows_file,
        "--label",
        "churn",
        "--model-dir",
        tmp_path / "m",
        *QUICK_OPTIONS,
    )
    assert "402 rows (2 skipped because the label is missing)" in result.stderr
    assert (
        run_adagrow("predict", tmp_path / "m", data).stdout
        == run_adagrow("predict", model, data).stdout
    )
    evaluated = run_adagrow("evaluate", model, unlabeled_rows_file)
    assert "2 rows skipped because the label is missing" in evaluated.stderr
    assert evaluated.stdout == run_adagrow("evaluate", model, data).stdout


def test_parquet_preserves_large_integer_ids_and_ignores_nested_columns(tmp_path):
    frame = pd.DataFrame(
        {"shop": [2**60, 2**60 + 1] * 100, "tags": [[1, 2]] * 200, "y": [True, False] * 100}
    )
    data = tmp_path / "a.parquet"
    frame.to_parquet(data)
    model = run_train(data, "y", tmp_path / "m", "--categorical", "shop", "--preset", "fast")
    assert [column["kind"] for column in run_inspect(model)["columns"]] == [
        "categorical",
        "ignored",
    ]
    assert run_predict(model, data).prediction.tolist() == frame.y.tolist()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_multi_block_file_is_read_completely(encoding, customers, model, tmp_path):
    long_frame = pd.concat([customers] * 40).assign(remark='née "A",\r\nB')
    data = write_csv(long_frame, tmp_path / "long.csv", encoding=encoding, lineterminator="\r\n")
    long_frame.to_parquet(tmp_path / "long.parquet")
    assert run_predict(model, data).equals(run_predict(model, tmp_path / "long.parquet"))


def test_parquet_types_equal_their_csv_representation(tmp_path):
    plain = pd.DataFrame(
        {
            "flag": [0, 1] * 60,
            "seconds": [1.5, 60, 3600] * 40,
            "dose": [0.1, 0.2, 0.7, 1.1] * 30,
            "city": ["Zürich", "Oslo", "Lima"] * 40,
            "y": range(120),
        }
    )
    typed = {
        "flag": plain.flag.astype(bool),
        "seconds": pa.array((plain.seconds * 1000).astype(int).tolist(), pa.duration("ms")),
        "dose": plain.dose.astype("float32"),
        "city": pa.array([city.encode("cp1252") for city in plain.city]).view(pa.string()),
        "y": plain.y,
    }
    files = write_csv(plain, tmp_path / "a.csv"), tmp_path / "a.parquet"
    pq.write_table(pa.table(typed), files[1])
    for data in files:
        model = run_train(
            data, "y", tmp_path / data.suffix, "--categorical", "dose", *QUICK_OPTIONS
        )
        assert run_predict(model, files[0]).equals(run_predict(model, files[1]))


def test_single_windows_1252_row_matches_its_category(customers, model, tmp_path):
    row = customers[customers.city == "Zürich"][:1]
    cp1252_file = write_csv(row, tmp_path / "old.csv", encoding="cp1252")
    assert run_predict(model, cp1252_file).equals(
        run_predict(model, write_csv(row, tmp_path / "new.csv"))
    )


def test_unsupported_formats_are_identified(customers, data, tmp_path):
    (tmp_path / "a.xz").write_bytes(lzma.compress(data.read_bytes()))
    (tmp_path / "a.json").write_text('["age", "churn"]')
    write_csv(customers, tmp_path / "headerless.csv", header=False)
    for name, expected_message in {
        "a.xz": "decompress it",
        "a.json": "is JSON",
        "headerless.csv": "add a header",
    }.items():
        options = ("--label", "churn", "--model-dir", tmp_path / "m")
        assert expected_message in run_expecting_input_error("train", tmp_path / name, *options)


def test_file_without_header_is_read(customers, data, model, tmp_path):
    headerless_file = write_csv(
        customers.drop(columns="customer_id"), tmp_path / "headerless.csv", header=False
    )
    headerless_model = run_train(
        headerless_file, "column_5", tmp_path / "m", "--header-row", 0, *QUICK_OPTIONS
    )
    assert run_predict(headerless_model, headerless_file, "--header-row", 0).equals(
        run_predict(model, data)
    )


def test_class_names_are_escaped_in_output(tmp_path):
    names = ["=1+1", 'a,"b"', "-1", "\x1b[31mred"]
    data = write_csv(
        pd.DataFrame({"x\x07": [0, 1, 2, 3] * 50, "y": names * 50}), tmp_path / "a.csv"
    )
    result = run_adagrow(
        "train", data, "--label", "y", "--model-dir", tmp_path / "m", "--preset", "fast"
    )
    console_output = result.stdout + result.stderr + run_adagrow("inspect", tmp_path / "m").stdout
    assert "\x1b" not in console_output
    assert "\x07" not in console_output
    output = run_predict(tmp_path / "m", data)
    assert output.prediction[:4].tolist() == ["'=1+1", *names[1:]]
    assert set(output) == {"prediction", *(f"probability_{name}" for name in names)}


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("shift_jis", "表ソ"), ("gbk", "北京"), ("cp1251", "Москва"), ("utf-16-le", "😀é")],
)
def test_encoding_option_decodes_text_files(encoding, word, customers, model, tmp_path):
    frame = pd.concat([customers.drop(columns="city")] * 30).assign(city="Oslo")
    frame[word] = [word * (1 + row % 7) for row in range(len(frame))]
    write_csv(frame, tmp_path / "1.csv", encoding=encoding)
    text = frame[:9].to_json(orient="records", date_format="iso", force_ascii=False)
    (tmp_path / "2.json").write_bytes(gzip.compress(text.encode(encoding)))
    write_csv(frame[:9], tmp_path / "3.csv", encoding="utf-8-sig")
    options = (tmp_path / "?.*", "--encoding", encoding)
    actual = run_predict(model, *options, "--keys", word)[word]
    assert actual.tolist() == [*frame[word], *frame[word][:9], *frame[word][:9]]
    run_adagrow("evaluate", model, *options)
    run_adagrow("importance", model, *options, "--rows", 20)


def test_unknown_encoding_and_invalid_bytes_are_rejected(data, tmp_path):
    command = ("train", data, "--label", "churn", "--model-dir", tmp_path / "m", "--encoding")
    assert "--encoding: unknown encoding 'utf-9'" in run_expecting_input_error(*command, "utf-9")
    for ending in (b"\xff\n5,6\n", b"\xc3"):
        data.write_bytes(b"a,churn\n1,2\n3," + ending)
        assert "line 3 is not valid utf-8" in run_expecting_input_error(*command, "utf-8")


@pytest.mark.parametrize(("old", "new"), [(struct.pack("<q", 77), bytes(8)), (b"Oslo", b"Lima")])
def test_parquet_page_with_a_wrong_checksum_is_rejected(old, new, customers, model, tmp_path):
    file = tmp_path / "a.parquet"
    options = {"compression": None, "write_statistics": False, "write_page_checksum": True}
    customers.assign(age=77).to_parquet(file, **options)
    run_adagrow("predict", model, file)
    file.write_bytes(file.read_bytes().replace(old, new))
    for command in ("predict", "evaluate"):
        assert "CRC" in run_expecting_input_error(command, model, file)
