"""Behavior specific to xlsx and JSON input. test_file_formats.py trains and predicts on both."""

import datetime
import io
import json
import zipfile

import pandas as pd
import pytest
import xlsxwriter
from conftest import QUICK_OPTIONS, run_adagrow, run_expecting_input_error, run_train, write_csv


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("key_column_model")
    frame = pd.DataFrame({"x": [0, 1, 2, 3] * 20, "y": ["a", "b"] * 40})
    return run_train(
        write_csv(frame, directory / "a.csv"), "y", directory / "model", *QUICK_OPTIONS
    )


def read_column(model, data, column, *options):
    """Return the cells of `column` as adagrow parses them."""
    text = run_adagrow("predict", model, data, "--keys", column, *options).stdout
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)[column].tolist()


TIMESTAMP = datetime.datetime(2024, 2, 29, 13, 5, 9)
CELL_CASES = [
    (0.1, "0", "0.1"),
    (12345678901234, "#,##0", "12345678901234"),
    (-1250.5, '#,##0.00 "days";[Red]-0.00', "-1250.5"),
    (7, "[$CHF-807] 0.00", "7"),
    (0.073, "0.0%", "7.3%"),
    (213, "00000", "00213"),
    (TIMESTAMP.date(), 14, "2024-02-29"),
    (TIMESTAMP, "d mmm yyyy", "2024-02-29 13:05:09"),
    (TIMESTAMP.date(), "[$-409]mmmm\\ d;@", "2024-02-29"),
    (TIMESTAMP.time(), "h:mm AM/PM", "13:05:09"),
    (1.5, "[h]:mm", "36:00:00"),
    (-0.25, "[h]:mm", "'-06:00:00"),  # Escaped in the output.
    (4000, 46, "96000:00:00"),
    (1.25, "h:mm", "30:00:00"),
    (TIMESTAMP, "h:mm", "2024-02-29 13:05:09"),
    (True, "General", "true"),
    ('a,"b"\n<c> & Zürich', "@", 'a,"b"\n<c> & Zürich'),
    ("_x0041_", "@", "_x0041_"),
]


@pytest.mark.parametrize("settings", [{}, {"constant_memory": True, "date_1904": True}])
def test_cells_are_converted_by_number_format(model, tmp_path, settings):
    file = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(file, settings) as book:
        sheet = book.add_worksheet()
        sheet.write("C2", "Sales, by day")
        sheet.write_row("C4", ["x", "cell"])
        for row, (value, number_format, _) in enumerate(CELL_CASES, 4):
            sheet.write(row, 2, 1)
            sheet.write(row, 3, value, book.add_format({"num_format": number_format}))
        sheet.write_rich_string(row + 1, 3, "ri", book.add_format({"bold": True}), "ch")
        sheet.write_formula(row + 2, 3, '="a"&"b"', None, "ab")
        sheet.write_formula(row + 4, 2, "=1/0", None, "#DIV/0!")
        sheet.write_formula(row + 4, 3, "=1+1", None, 2)
        sheet.write_blank(900, 30, None, book.add_format({"bold": True}))
    expected = [*(expected_text for _, _, expected_text in CELL_CASES), "rich", "ab", "", "2"]
    assert (
        read_column(model, file, "cell")
        == read_column(model, file, "cell", "--header-row", 4)
        == expected
    )


def write_workbook(file, **sheets):
    with xlsxwriter.Workbook(file) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
            if name == "Hidden":
                sheet.hide()
    return file


def test_workbook_with_multiple_tables_requires_sheet_name(model, tmp_path):
    march, april = ([["x", "month"], [1, name]] for name in ("March", "April"))
    file = write_workbook(
        tmp_path / "a#1.xlsx", Notes=[["By Ada"]], March=march, Hidden=april, Empty=[]
    )
    assert read_column(model, file, "month") == ["March"]
    file = write_workbook(tmp_path / "b#1.xlsx", March=march, April=april)
    assert "several tables, in the sheets 'March', 'April'" in run_expecting_input_error(
        "predict", model, file
    )
    assert read_column(model, f"{file}#April", "month") == ["April"]
    assert "no sheet 'May'" in run_expecting_input_error("predict", model, f"{file}#May")


@pytest.mark.parametrize(
    ("old", "new", "expected_message"),
    [
        ("<v>7</v>", "<f>A1</f>", "'B2' is a formula with no stored result"),
        ("<v>7</v>", "<v>seven</v>", "'B2' is corrupt: 'seven' is not a number"),
        ('r="B2"', 'r="B2" t="s"', "'B2' is corrupt: its shared string index is '7'"),
        ('r="B2"', 'r="ZZZZ2"', "exceeds the xlsx limit of 16384 columns"),
        ('<row r="2"', '<row r="99999999999"', "exceeds the xlsx limit of 1048576 rows"),
        ("</sheetData>", "", "sheet1.xml' is corrupt: mismatched tag"),
        ("<v>7</v>", "<v>" * 100, "nested deeper"),
        (
            "</sheetData>",
            '<row r="999999"><c r="XFD999999"><v>1</v></c></row>',
            "limit of 1000000000 cells",
        ),
    ],
)
def test_corrupt_or_oversized_sheet_is_rejected(model, tmp_path, old, new, expected_message):
    valid_file = write_workbook(tmp_path / "a.xlsx", One=[["x", "z"], [1, 7]])
    with (
        zipfile.ZipFile(valid_file) as source,
        zipfile.ZipFile(tmp_path / "b.xlsx", "w") as corrupt_archive,
    ):
        for name in source.namelist():
            text = source.read(name).decode()
            corrupt_archive.writestr(
                name, text.replace(old, new) if "worksheets/" in name else text
            )
    assert expected_message in run_expecting_input_error("predict", model, tmp_path / "b.xlsx")


def test_placeholder_formula_results_are_rejected(model, tmp_path):
    def write_formulas(results):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["x", "double"])
            for x, result in enumerate(results):
                sheet.write(x + 1, 0, x)
                sheet.write_formula(x + 1, 1, f"=2*A{x + 2}", value=result)
        return tmp_path / "a.xlsx"

    assert read_column(model, write_formulas([0, 2, 4]), "double") == ["0", "2", "4"]
    message = run_expecting_input_error("predict", model, write_formulas([0, 0, 0]))
    assert "'B2' is a formula with no stored result" in message


@pytest.mark.parametrize(
    "rewrite_entry",
    [
        lambda *texts: [text.replace("workbook.xml", "book2.xml") for text in texts],
        lambda *texts: [text.replace("xl/", "other/parts/") for text in texts],
        lambda name, xml: [name.replace("/", "\\"), xml],
        lambda name, xml: [name, xml.replace('"worksheets/', '"../XL/./worksheets/')],
        lambda name, xml: [name, xml.replace('Target="xl/', 'Target="/xl/')],
    ],
    ids=["workbook name", "directory name", "backslashes", "relative target", "absolute target"],
)
def test_workbook_parts_are_found_by_their_relationships(model, tmp_path, rewrite_entry):
    standard_file = write_workbook(tmp_path / "a.xlsx", One=[["x", "city"], [1, "Oslo"]])
    with zipfile.ZipFile(standard_file) as source, zipfile.ZipFile(tmp_path / "b", "w") as target:
        for name in source.namelist():
            target.writestr(*rewrite_entry(name, source.read(name).decode()))
    assert read_column(model, tmp_path / "b", "city") == ["Oslo"]


def test_truncated_workbook_and_other_zip_archives_are_identified(model, tmp_path):
    workbook_bytes = write_workbook(tmp_path / "a.xlsx", One=[["x", "z"], [1, 7]]).read_bytes()
    (tmp_path / "b.xlsx").write_bytes(workbook_bytes[:-100])
    assert "zip archive is corrupt or truncated" in run_expecting_input_error(
        "predict", model, tmp_path / "b.xlsx"
    )
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", "x\n1\n")
    assert "not an xlsx workbook; extract it" in run_expecting_input_error(
        "predict", model, tmp_path / "a.zip"
    )


def test_json_values_nested_keys_and_layouts_are_parsed(model, tmp_path):
    rows = [
        {"x": 1, "at": {"city": 'a"}{'}},
        {"at": {"zip": "007", "city": 2**70}, "x": float("nan")},
        {"x": "2", "tags": [1, {"a": 2}]},
        {"x": float("-inf"), "at": {"city": True}},
        {},
    ]
    file = tmp_path / "rows"
    for text in ["\r\n\r\n".join(map(json.dumps, rows)), "\ufeff" + json.dumps(rows, indent=2)]:
        file.write_text(text)
        assert read_column(model, file, "at.city") == ['a"}{', str(2**70), "", "true", ""]
        assert read_column(model, file, "x") == ["1", "", "2", "-inf", ""]


def test_multi_chunk_json_keeps_key_absent_from_later_rows(model, tmp_path):
    file = tmp_path / "rows.jsonl"
    file.write_text('{"x": 1, "id": 0}\n' + "".join(f'{{"id": {i}}}\n' for i in range(1, 70_000)))
    assert read_column(model, file, "id") == list(map(str, range(70_000)))


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ('{"x": 1}\n{"x": }', "row 2: parse error"),
        ('{"x": 1}\n{"x": 2', "row 2: the JSON object is never closed"),
        ('[{"x": 1},', "or the file is truncated"),
        ('{"x": 1}\n7', "row 2: expected a JSON object"),
        ('{"x": 1, "x": 2}', "row 1: duplicate key 'x'"),
        ('{"z": 1}', "no column 'x'"),
        ("{}", "no values"),
        ('{"x": ' + "[" * 99 + "}", "nested deeper"),
    ],
)
def test_invalid_json_is_rejected_with_row_number(model, tmp_path, text, expected_message):
    (tmp_path / "a.jsonl").write_text(text)
    assert expected_message in run_expecting_input_error("predict", model, tmp_path / "a.jsonl")


@pytest.mark.parametrize(("number_format", "first_day"), [("[h]:mm:ss", -1), ("h:mm", 45322)])
def test_time_format_beyond_one_day_is_an_ordered_feature(number_format, first_day, tmp_path):
    days = [index * 7 % 200 / 32 for index in range(200)]
    with xlsxwriter.Workbook(file := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["time", "y"])
        cell_format = book.add_format({"num_format": number_format})
        sheet.write_column(1, 0, [first_day + day for day in days], cell_format)
        sheet.write_column(1, 1, days)
    model = run_train(file, "y", tmp_path / "m", *QUICK_OPTIONS, "--learners", "boosting")
    assert json.loads(run_adagrow("inspect", model, "--json").stdout)["metrics"]["r2"] > 0.9
