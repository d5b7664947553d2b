"""Invalid input exits with status 2, reports its cause and remedy, and modifies no file."""

import pytest
from conftest import (
    QUICK_OPTIONS,
    read_all_files,
    run_adagrow,
    run_expecting_input_error,
    write_csv,
)

REGRESSION_CSV = "x,y\n" + "".join(f"{i},{i}.5\n" for i in range(50))

INVALID_TRAINING_CASES = [
    ("", [], ["is empty"]),
    ("x,y\n", [], ["no rows"]),
    ("x,yy\n1,2\n", ["--label", "yyy"], ["no column 'yyy'", "did you mean 'yy'"]),
    ("x,y\n1,a\n2,a\n", [], ["only one value, 'a'"]),
    ("x,y\n1,\n2,NA\n", [], ["missing in every row"]),
    ("y\n1\n2\n", [], ["no feature column besides the label"]),
    ("x,y\n1,a\n1,b\n", [], ["'x' (constant)"]),
    (REGRESSION_CSV + "1,oops\n", [], ["t.csv, row 51, column 'y': 'oops'", "--task"]),
    ("x,y\n1,\n2,3\n3,inf\n", ["--task", "regression"], ["row 3, column 'y': 'inf'"]),
    ("x,y\n1,a\n2,b\n3,c\n", ["--task", "binary"], ["3 values", "--task multiclass"]),
    ("x,y\n1,a\n2,b,c\n", [], ["row 2 has 3 cells"]),
    ("x,w,y\n1,1,a\n2,-1,b\n", ["--weight", "w"], ["row 2, column 'w': '-1'"]),
    ("x,y\n01/02/2024,a\n01/03/2024,b\n", [], ["row 1, column 'x'", "--date-order"]),
    (REGRESSION_CSV, ["--ignore", "z"], ["no column 'z'", "--ignore"]),
    (REGRESSION_CSV, ["--ignore", "x", "--categorical", "x"], ["more than one of"]),
    (REGRESSION_CSV, ["--preset", "quick"], ["--preset", "fast, default, best"]),
    (REGRESSION_CSV, ["--threads", "-1"], ["--threads", "'-1' is not an integer from 0 to 4096"]),
    (REGRESSION_CSV, ["--time-limit", "nan"], ["--time-limit"]),
    (REGRESSION_CSV, ["--search-space", "simple_dn"], ["did you mean 'simple_dnn'"]),
    (REGRESSION_CSV, ["--sede", "1"], ["did you mean '--seed'"]),
    (
        REGRESSION_CSV,
        ["--learners", "networks", "--optimizer", "sgd", "--learning-rate", "1e9"],
        ["diverged", "--learning-rate"],
    ),
    ("x,y\n" + "".join(f"{i},c{i // 2}\n" for i in range(10_002)), [], ["limit of 5000 classes"]),
    (",".join(["y"] * 50_001) + "\n", [], ["limit is 50000"]),
    ("PK\x03\x04junk", [], ["zip archive is corrupt", "save it again as xlsx, or as CSV"]),
    ("PAR1\x15junk", [], ["cannot read", "t.csv"]),
]


@pytest.mark.parametrize(
    ("text", "options", "expected_fragments"),
    INVALID_TRAINING_CASES,
    ids=[case[2][0] for case in INVALID_TRAINING_CASES],
)
def test_invalid_training_input_is_rejected_and_existing_model_is_unchanged(
    text, options, expected_fragments, model, tmp_path
):
    before = read_all_files(model)
    (tmp_path / "t.csv").write_text(text)
    label = [] if "--label" in options else ["--label", "y"]
    message = run_expecting_input_error(
        "train", tmp_path / "t.csv", *label, "--model-dir", model, "--overwrite", *options
    )
    assert all(word in message for word in expected_fragments), message
    assert read_all_files(model) == before


def test_invalid_paths_are_rejected(data, model, tmp_path):
    train_arguments = ("train", "--label", "churn", "--model-dir")
    assert "absent.csv: No such file" in run_expecting_input_error(
        *train_arguments, tmp_path / "new", tmp_path / "absent.csv"
    )
    assert not (tmp_path / "new").exists()
    (tmp_path / "empty").mkdir()
    assert "holds no data files" in run_expecting_input_error(
        *train_arguments, tmp_path / "new", tmp_path / "empty"
    )
    assert "as the model directory" in run_expecting_input_error(*train_arguments, data, data)
    assert "holds no model" in run_expecting_input_error("predict", tmp_path, data)
    assert "does not exist" in run_expecting_input_error(
        "predict", model, data, "--output", tmp_path / "no" / "p.csv"
    )
    assert "would overwrite an input file" in run_expecting_input_error(
        "predict", model, data, "--output", data
    )
    assert "would overwrite a file of the model" in run_expecting_input_error(
        "predict", model, data, "--output", model / "adagrow.json"
    )


def test_truncated_gzip_file_is_rejected(customers, tmp_path):
    data = write_csv(customers, tmp_path / "a.csv.gz")
    data.write_bytes(data.read_bytes()[:-200])
    assert "cannot read" in run_expecting_input_error(
        "train", data, "--label", "churn", "--model-dir", tmp_path / "m"
    )


def test_failed_prediction_preserves_existing_output(customers, data, model, tmp_path):
    output = tmp_path / "out.csv"
    assert run_adagrow("predict", model, data, "--output", output).stdout == ""
    without_age = write_csv(customers.drop(columns="age"), tmp_path / "b.csv")
    assert "no column 'age'" in run_expecting_input_error(
        "predict", model, without_age, "--output", output
    )
    assert output.read_text() == run_adagrow("predict", model, data).stdout


def test_evaluate_rejects_unknown_class(customers, model, tmp_path):
    customers.loc[4, "churn"] = "maybe"
    message = run_expecting_input_error("evaluate", model, write_csv(customers, tmp_path / "b.csv"))
    assert "row 5, column 'churn': unknown class 'maybe' (expected one of 'no', 'yes')" in message


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (
            "\n[network]\nwdth = 3",
            "line 3: unknown option 'network.wdth'; did you mean 'network.width'",
        ),
        ("epochs = 3", "did you mean 'network.epochs'"),
        ("folds = 1", "line 1, folds: '1' is not an integer from 2 to 100"),
        ("seed = [1, 2]", "one value"),
        ("seed = ", "not valid TOML"),
    ],
)
def test_invalid_config_file_is_rejected(text, expected_message, data, tmp_path):
    (tmp_path / "c.toml").write_text(text)
    options = ("--label", "churn", "--model-dir", tmp_path / "m", "--config", tmp_path / "c.toml")
    assert expected_message in run_expecting_input_error("train", data, *options, *QUICK_OPTIONS)


def test_invalid_usage_is_rejected(data):
    assert "did you mean 'train'" in run_expecting_input_error("trian")
    assert "--model-dir" in run_expecting_input_error("train", data, "--label", "churn")
    assert "--label" in run_expecting_input_error("train", data, "--model-dir", data.parent / "m")
    assert "--help" in run_expecting_input_error()
