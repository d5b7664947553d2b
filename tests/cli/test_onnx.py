"""ONNX Runtime, run on the exported file, must agree with `adagrow predict`."""

import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from conftest import (
    QUICK_OPTIONS,
    make_customers,
    run_adagrow,
    run_expecting_input_error,
    run_inspect,
    run_predict,
    run_train,
    select_label,
    write_csv,
)

onnxruntime.set_default_logger_severity(4)
STEPWISE_OPTIONS = (
    "--search-space",
    "simple_dnn",
    "--max-iterations",
    2,
    "--max-iteration-steps",
    40,
)


def export_session(model, *options):
    file = model.with_suffix(".onnx")
    run_adagrow("export", model, "--format", "onnx", "--output", file, *options)
    onnx.checker.check_model(file, full_check=True)
    assert {node.domain for node in onnx.load(file).graph.node} <= {"", "ai.onnx.ml"}
    session_options = onnxruntime.SessionOptions()
    session_options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(file, session_options)


def run_session(session, frame):
    feed = {}
    for value_info in session.get_inputs():
        cells = frame[[value_info.name]]
        is_string = value_info.type == "tensor(string)"
        feed[value_info.name] = (
            cells.fillna("").to_numpy(object) if is_string else cells.to_numpy(float)
        )
    names = [value_info.name for value_info in session.get_outputs()]
    return dict(zip(names, session.run(None, feed), strict=True))


def read_csv_as_strings(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False, na_values=[""])


def assert_onnx_matches_predict(model, data, *options, label_scale=100):
    session = export_session(model, *options)
    expected = run_predict(model, data, *options)
    outputs = run_session(session, read_csv_as_strings(data))
    assert any(
        name.endswith("probabilities") or values.dtype == float for name, values in outputs.items()
    ), "no numeric output to compare"
    for name, values in outputs.items():
        prefix = name.removesuffix("prediction").removesuffix("probabilities")
        if name.endswith("probabilities"):
            classes = json.loads(session.get_modelmeta().custom_metadata_map[prefix + "classes"])
            columns = [f"{prefix}probability_{c}" for c in classes]
            np.testing.assert_allclose(values, expected[columns], atol=1e-4)
        elif values.dtype == object:
            assert values.tolist() == expected[name].astype(str).tolist()
        elif values.dtype == float:
            head_predictions = expected[[c for c in expected if c.startswith(prefix)]]
            np.testing.assert_allclose(
                values.reshape(head_predictions.shape), head_predictions, atol=1e-4 * label_scale
            )
    return session


def make_extended_customers(row_count, seed):
    frame = make_customers(row_count, seed)
    rng = np.random.default_rng(seed)
    frame["branch"] = rng.integers(0, 12, row_count)
    frame["plan"] = np.where(frame.spend > 520, "Gold Plus", rng.choice(["basic", ""], row_count))
    frame.loc[::17, "joined"] = pd.NaT
    return frame


@pytest.fixture(scope="module")
def unseen_rows_csv(tmp_path_factory):
    """Test rows with extreme numbers and with categories that training does not have."""
    frame = make_extended_customers(120, seed=1).astype({"age": float, "branch": object})
    frame.loc[:5, "age"] = [np.nan, np.inf, -np.inf, 1e300, -5, 1e-300]
    frame.loc[6:12, "city"] = ["Quito", "", "OSLO", "zürich", "ZÜRICH", " Lima", "NA"]
    frame.loc[13:16, "branch"] = ["3.0", "99", "", "null"]
    frame.loc[17:19, "plan"] = ["gold plus", "N/A", "BASIC"]
    return write_csv(frame, tmp_path_factory.mktemp("unseen_rows") / "new.csv")


def train_on_customers(directory, label, *options):
    data = write_csv(
        select_label(make_extended_customers(500, seed=0), label), directory / "customers.csv"
    )
    return run_train(data, label, directory / "model", "--categorical", "branch", *options)


@pytest.mark.parametrize(
    ("label", "options"),
    [
        ("churn", ("--learners", "boosting", "--max-iterations", 3)),
        ("tier", ("--learners", "boosting", "--max-iterations", 2)),
        ("tier", ("--learners", "forests", "--max-iterations", 1)),
        ("churn", ("--learners", "forests", "--max-iterations", 1)),
        ("spend", ("--max-iterations", 4)),
    ],
)
def test_bagged_trees_with_target_encoding_match_predict(tmp_path, unseen_rows_csv, label, options):
    model = train_on_customers(tmp_path, label, "--folds", 2, "--epochs", 8, *options)
    assert run_inspect(model)["members"]
    session = assert_onnx_matches_predict(model, unseen_rows_csv)
    inputs = {
        value_info.name: value_info.type.removeprefix("tensor")
        for value_info in session.get_inputs()
    }
    string_inputs = dict.fromkeys(["city", "joined", "branch", "plan"], "(string)")
    assert inputs == {"age": "(double)", "income": "(double)", **string_inputs}


@pytest.mark.parametrize(
    ("activation", "embedding"),
    [("selu", "periodic"), ("mish", "piecewise-linear"), ("silu", "none"), ("tanh", "periodic")],
)
def test_networks_match_predict(tmp_path, unseen_rows_csv, activation, embedding):
    network = ("--learners", "networks", "--activation", activation, "--embedding", embedding)
    model = train_on_customers(tmp_path, "tier", *QUICK_OPTIONS, *network, "--width", 16)
    assert run_inspect(model)["members"]
    assert_onnx_matches_predict(model, unseen_rows_csv)


@pytest.mark.parametrize(
    "options",
    [("--quantiles", "0.1,0.5,0.9"), ("--task", "poisson"), ("--metric", "mae")],
)
def test_numeric_heads_match_predict(tmp_path, unseen_rows_csv, options):
    assert_onnx_matches_predict(
        train_on_customers(tmp_path, "spend", *QUICK_OPTIONS, *options), unseen_rows_csv
    )


@pytest.mark.parametrize("weights", ["scalar", "vector", "matrix"])
def test_multi_head_classic_adanet_matches_predict(tmp_path, unseen_rows_csv, weights):
    data = write_csv(make_extended_customers(300, seed=0), tmp_path / "customers.csv")
    mixture = ("--mixture-weight-type", weights, "--learn-mixture-weights", "--use-bias")
    options = (*STEPWISE_OPTIONS, *mixture, "--force-grow", "--categorical", "branch")
    model = run_train(data, "spend,churn,tier", tmp_path / "model", *options)
    session = assert_onnx_matches_predict(model, unseen_rows_csv, "--decision-threshold", 0.3)
    assert len(session.get_outputs()) == 5


def test_multilabel_head_matches_predict(tmp_path):
    frame = make_customers(300, seed=0)
    frame = frame.assign(tags=frame.churn + "|" + frame.tier).drop(columns=["churn", "tier"])
    data = write_csv(frame, tmp_path / "tags.csv")
    model = run_train(data, "tags", tmp_path / "model", *QUICK_OPTIONS, "--task", "multilabel")
    outputs = run_session(assert_onnx_matches_predict(model, data), read_csv_as_strings(data))
    assert (outputs["prediction"] == (outputs["probabilities"] > 0.5)).all()


def test_pretrained_member_matches_predict(tmp_path, unseen_rows_csv):
    pretraining_data = write_csv(
        select_label(make_extended_customers(200, seed=2), "spend"), tmp_path / "earlier.csv"
    )
    run_train(
        pretraining_data, "spend", tmp_path / "old", *QUICK_OPTIONS, "--categorical", "branch"
    )
    config = tmp_path / "pool.toml"
    config.write_text(f'[[candidate]]\nname = "old"\nmodel_dir = "{tmp_path / "old"}"\n')
    pool = ("--search-space", "auto_ensemble", "--max-iterations", 1, "--max-iteration-steps", 5)
    assert_onnx_matches_predict(
        train_on_customers(tmp_path, "spend", *pool, "--config", config), unseen_rows_csv
    )


DATE_FORMATS = [
    "%Y-%m-%d",
    "%Y/%-m/%-d %H:%M",
    "%Y-%m-%dT%H:%M:%S.%fZ",
    "%Y-%m-%dT%H:%M:%S+13:30",
    "%Y-%m-%d %H:%M:%S,%f-1145",
    "%Y-%m-%d %H:%M -08",
    "%Y-%m-%d %H:%M:%S UTC",
    "%Y-%m-%dt%H:%M:%Sz",
    "%Y%m%d",
    "0001-01-%d",
    "%d %b 0096",
    "{} %-I:%M %p",
    "{} %I:%M:%S%p",
    "%d-%b-%y",
    "%B %-d, %Y",
    "%-dth %^B %Y, %H:%M",
]


@pytest.mark.parametrize(
    ("order", "date_format", "offsets"),
    [
        ("day-first", "%d.%m.%Y", [""]),
        ("month-first", "%m/%d/%y", ["Z"]),
        ("month-first", "%m/%d/%Y", ["-08:00", "+05:30"]),
    ],
)
def test_date_features_match_predict_for_each_format(tmp_path, order, date_format, offsets):
    rng = np.random.default_rng(0)
    timestamps = pd.Timestamp("1960-01-01") + pd.to_timedelta(rng.uniform(0, 3e4, 600), "D")
    calendar_effect = (timestamps.dayofweek % 2) + (timestamps.day % 7 > 3) + (timestamps.hour > 11)
    label = calendar_effect + timestamps.dayofyear / 100 + timestamps.year / 20
    texts = timestamps.round("s").astype(str) + rng.choice(offsets, 600).astype(object)
    data = write_csv(pd.DataFrame({"when": texts, "y": label}), tmp_path / "dates.csv")
    model = run_train(data, "y", tmp_path / "model", *QUICK_OPTIONS, "--learners", "boosting")

    boundary_timestamps = pd.to_datetime(
        ["2023-12-31 23:30", "2024-01-01 00:10", "2024-02-29 22:00"]
    )
    cells = [
        m.strftime(f.format(date_format))
        for f in DATE_FORMATS
        for m in [*timestamps[:20], *boundary_timestamps]
    ]
    test_frame = pd.DataFrame({"when": [*cells, "", "NaT", "n/a", " NA"], "other": 1})
    session = assert_onnx_matches_predict(
        model, write_csv(test_frame, tmp_path / "new.csv"), "--date-order", order, label_scale=1
    )
    assert len(run_session(session, test_frame[:0])["prediction"]) == 0
    for invalid_date in ["2023-02-29", "2023-13-01", "1 Smarch 2023", "soon", "2023-01-01 25:00"]:
        with pytest.raises(Exception, match="column 'when' has a cell that is not a date"):
            run_session(session, pd.DataFrame({"when": ["2024-01-01", invalid_date]}))
    # The training data has no day and month order.
    with pytest.raises(Exception, match="column 'when' has a cell that is not a date"):
        run_session(export_session(model), pd.DataFrame({"when": ["01/02/2024"]}))


@pytest.mark.parametrize("distilled", [False, True])
def test_export_preserves_monotone_constraint(tmp_path, distilled):
    model = train_on_customers(tmp_path, "churn", "--monotone", "income=+", "--preset", "fast")
    if distilled:
        teacher, model = model, tmp_path / "student"
        run_adagrow(
            "distill", teacher, tmp_path / "customers.csv", "--model-dir", model, "--preset", "fast"
        )
    rows = read_csv_as_strings(tmp_path / "customers.csv")[:20]
    incomes = np.geomspace(100, 1e5, 200)
    grid = rows.loc[rows.index.repeat(len(incomes))].assign(income=np.tile(incomes, len(rows)))
    deltas = np.diff(
        run_session(export_session(model), grid)["probabilities"][:, 1].reshape(len(rows), -1)
    )
    assert deltas.min() >= 0
    assert deltas.max() > 0


def test_unsupported_export_is_rejected_with_column_name(customers, tmp_path):
    file = tmp_path / "model.onnx"
    data = write_csv(customers.assign(review=customers.city + " was fine"), tmp_path / "text.csv")
    model = run_train(data, "churn", tmp_path / "text", *QUICK_OPTIONS, "--text", "review")
    assert "column 'review' is text" in run_expecting_input_error("export", model, "--output", file)
    data = write_csv(customers.rename(columns={"age": "prediction"}), tmp_path / "clash.csv")
    model = run_train(data, "churn", tmp_path / "clash", *QUICK_OPTIONS)
    assert "column 'prediction'" in run_expecting_input_error("export", model, "--output", file)
    streamed = run_train(data, "churn", tmp_path / "streamed", "--stream", "--max-iterations", 1)
    assert "column 'city' with a hash function" in run_expecting_input_error(
        "export", streamed, "--output", file
    )
    assert not file.exists()
    assert "would overwrite a file of the model" in run_expecting_input_error(
        "export", model, "--output", model / "adagrow.json"
    )
    assert "onnx" in run_expecting_input_error(
        "export", model, "--format", "pmml", "--output", file
    )
