"""Cross-validation folds, holdout rows and the file of out-of-fold predictions."""

import numpy as np
import pandas as pd
import pytest
from conftest import (
    QUICK_OPTIONS,
    read_all_files,
    run_adagrow,
    run_evaluate,
    run_expecting_input_error,
    run_inspect,
    run_predict,
    run_train,
    write_csv,
)
from sklearn import metrics

FAST_OPTIONS = ("--preset", "fast", "--max-iterations", 1, "--threads", 1)


def train_with_out_of_fold(frame, directory, *options):
    """Train on the label `y`; return the model and its out-of-fold predictions."""
    model, file = directory / "model", directory / "model" / "oof.csv"
    run_train(write_csv(frame, directory / "data.csv"), "y", model, "--out-of-fold", file, *options)
    out_of_fold = pd.read_csv(file)
    assert len(out_of_fold) == len(frame)
    return model, out_of_fold


def make_visits():
    """The features identify the patient, and the label is random per patient."""
    rng = np.random.default_rng(0)
    patient = rng.permutation(np.repeat(np.arange(120), rng.integers(3, 15, 120)))
    biometrics = rng.normal(0, 1, (120, 4))[patient] + rng.normal(0, 0.01, (len(patient), 4))
    frame = pd.DataFrame(biometrics, columns=list("abcd"))
    return frame.assign(patient=patient, y=(rng.random(120) < 0.4)[patient].astype(int))


def make_drifting_frame(row_count, seed, first_day=0, last_day=400):
    """The effect of `a` drifts from -1 to 1 over 400 days. The rows are unsorted."""
    rng = np.random.default_rng(seed)
    day = rng.integers(first_day, last_day, row_count)
    a, b = rng.normal(0, 1, (2, row_count))
    y = (day / 200 - 1) * a + b + rng.normal(0, 0.3, row_count)
    date = pd.Timestamp("2023-01-01") + pd.to_timedelta(day, "D")
    return pd.DataFrame({"date": date, "a": a, "b": b, "y": y})


def test_out_of_fold_rows_align_with_input_and_reproduce_score(customers, tmp_path):
    frame = customers.rename(columns={"churn": "y"})
    frame.loc[[0, 7, 399], "y"] = None
    model, out_of_fold = train_with_out_of_fold(frame, tmp_path, *QUICK_OPTIONS)
    assert list(out_of_fold.columns) == ["fold", "prediction", "probability_no", "probability_yes"]
    assert out_of_fold.isna().all(axis=1).equals(frame.y.isna())
    assert set(out_of_fold.fold.dropna()) == {0, 1}
    expected = metrics.log_loss(frame.y.dropna(), out_of_fold.probability_yes.dropna())
    assert run_inspect(model)["metrics"]["average_loss"] == pytest.approx(expected, rel=1e-4)

    (model / "oof.csv").unlink()  # Resuming a finished run rewrites the file.
    pd.testing.assert_frame_equal(
        train_with_out_of_fold(frame, tmp_path, *QUICK_OPTIONS)[1], out_of_fold
    )


def test_out_of_fold_file_cannot_overwrite_data_or_model(data, model, tmp_path):
    valid = write_csv(pd.read_csv(data), tmp_path / "valid.csv")
    before = read_all_files(tmp_path)
    arguments = (
        "train",
        data,
        "--label",
        "churn",
        "--model-dir",
        model,
        "--valid",
        valid,
        *QUICK_OPTIONS,
    )
    for file in (data, valid, model, model / "checkpoint", model / "model.ckpt-99", data / "x.csv"):
        assert "--out-of-fold" in run_expecting_input_error(*arguments, "--out-of-fold", file)
    assert read_all_files(tmp_path) == before


def test_group_folds_prevent_leakage(tmp_path):
    frame = make_visits()
    model, out_of_fold = train_with_out_of_fold(
        frame, tmp_path, *FAST_OPTIONS, "--group", "patient"
    )
    assert out_of_fold.fold.groupby(frame.patient).nunique().max() == 1
    assert np.ptp(out_of_fold.fold.value_counts()) <= 10
    assert np.ptp(frame.y.groupby(out_of_fold.fold).mean()) < 0.04
    report = run_inspect(model)
    assert report["columns"][-1]["kind"] == "ignored"
    assert report["metrics"]["auc"] < 0.7
    assert (
        len(run_predict(model, write_csv(frame.drop(columns="patient"), tmp_path / "new.csv"))) > 0
    )
    leaky, _ = train_with_out_of_fold(frame, tmp_path, *FAST_OPTIONS, "--overwrite")
    assert run_inspect(leaky)["metrics"]["auc"] > 0.9


def test_holdout_contains_complete_groups(tmp_path):
    frame = make_visits()
    model, out_of_fold = train_with_out_of_fold(
        frame, tmp_path, *QUICK_OPTIONS, "--group", "patient", "--holdout", 0.2
    )
    is_holdout = out_of_fold.fold.isna()
    assert is_holdout.groupby(frame.patient).nunique().max() == 1
    assert is_holdout.sum() == run_inspect(model)["validation_rows"]
    assert is_holdout.mean() == pytest.approx(0.2, abs=0.02)


def test_time_folds_validate_forward_and_final_model_uses_latest_rows(tmp_path):
    frame = make_drifting_frame(3000, 0)
    model, out_of_fold = train_with_out_of_fold(frame, tmp_path, *FAST_OPTIONS, "--time", "date")
    spans = frame.date.groupby(out_of_fold.fold.fillna(-1)).agg(["min", "max"])
    assert len(spans) == 1 + run_inspect(model)["folds"] > 2
    assert (spans["min"].to_numpy()[1:] > spans["max"].to_numpy()[:-1]).all()
    is_scored = out_of_fold.fold.notna()
    expected = (
        metrics.mean_squared_error(frame.y[is_scored], out_of_fold.prediction[is_scored]) ** 0.5
    )
    report = run_inspect(model)
    assert report["metrics"]["rmse"] == pytest.approx(expected, rel=1e-4)
    iteration = report["iterations"][-1]
    loss = iteration["candidates"][iteration["best_candidate_index"]]["loss"]
    assert loss**0.5 * frame.y.std(ddof=0) == pytest.approx(expected, rel=0.03)
    future = write_csv(make_drifting_frame(1000, 1, 400, 420), tmp_path / "future.csv")
    assert run_evaluate(model, future)["rmse"] < 0.55


def test_time_folds_never_train_on_future_rows(tmp_path):
    frame = make_drifting_frame(2000, 0)
    is_late = frame.date > frame.date.quantile(0.97)
    frame["y"] += 5 * is_late
    _, out_of_fold = train_with_out_of_fold(frame, tmp_path, *FAST_OPTIONS, "--time", "date")
    assert (frame.y - out_of_fold.prediction)[is_late].mean() > 4


@pytest.mark.parametrize("date_format", ["%d.%m.%Y", "%Y-%m", "%Y%m%d"])
def test_time_holdout_contains_latest_rows(date_format, tmp_path):
    frame = make_drifting_frame(600, 0)
    formatted = frame.assign(date=frame.date.dt.strftime(date_format))
    model, out_of_fold = train_with_out_of_fold(
        formatted, tmp_path, *QUICK_OPTIONS, "--time", "date", "--holdout", 0.25
    )
    is_holdout = frame.date > frame.date[out_of_fold.fold.notna()].max()
    assert is_holdout.sum() == run_inspect(model)["validation_rows"] == pytest.approx(150, abs=30)
    assert not set(formatted.date[is_holdout]) & set(formatted.date[~is_holdout])


def test_validation_files_are_scored_and_do_not_change_model(customers, data, model, tmp_path):
    valid = write_csv(customers.sample(150, random_state=0).assign(age=40), tmp_path / "valid.csv")
    validated_model = run_train(data, "churn", tmp_path / "other", *QUICK_OPTIONS, "--valid", valid)
    report = run_inspect(validated_model)
    assert (report["measured_on"], report["validation_rows"]) == ("validation", 150)
    assert report["metrics"]["auc"] == pytest.approx(run_evaluate(validated_model, valid)["auc"])
    pd.testing.assert_frame_equal(run_predict(validated_model, valid), run_predict(model, valid))


@pytest.mark.parametrize("holdout", [(), ("--holdout", 0.2)])
@pytest.mark.parametrize("options", [(), ("--group", "g"), ("--time", "g")])
def test_ten_rows_with_singleton_class_can_be_split(options, holdout, tmp_path):
    frame = pd.DataFrame({"x": np.arange(10) / 3, "g": np.arange(10) // 2, "y": list("aaaabbbbbc")})
    model, out_of_fold = train_with_out_of_fold(
        frame, tmp_path, "--preset", "fast", "--metric", "f1", *options, *holdout
    )
    assert out_of_fold.fold.count() >= 4
    total = run_predict(model, tmp_path / "data.csv").filter(like="probability").sum(axis=1)
    assert total.to_numpy() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("--group town", "no column 'town'"),
        ("--group churn", "same column"),
        ("--group same", "same value in every training row"),
        ("--time same", "same value in every training row"),
        ("--time city", "row 1, column 'city'"),
        ("--time income", "column 'income': '' is not a date or number"),
        ("--time joined --group city", "conflicts"),
        ("--group city --categorical city", "more than one"),
        ("--group city --search-space simple_dnn", "holds out none"),
    ],
)
def test_invalid_group_or_time_column_is_rejected(options, expected_message, customers, tmp_path):
    data = write_csv(customers.assign(same=1), tmp_path / "d.csv")
    arguments = ("train", data, "--label", "churn", "--model-dir", tmp_path / "m")
    assert expected_message in run_expecting_input_error(*arguments, *options.split())


def test_result_states_the_validation_and_a_differing_score_for_later_rows(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=400)})
    data = write_csv(frame.assign(y=np.arange(400) + rng.normal(size=400)), tmp_path / "data.csv")
    options = ("--label", "y", "--model-dir", tmp_path / "model", "--seed", 7, *QUICK_OPTIONS)
    output = run_adagrow("train", data, *options).stdout
    assert "Validation: scheme random, 2 folds, preset fast, seed 7" in output
    assert "For later values of 'day': RMSE" in output
    assert "set --time day" in output
    output = run_adagrow("train", data, *options, "--overwrite", "--time", "day").stdout
    assert "Validation: scheme time by 'day', 2 folds, preset fast, seed 7" in output
    report = run_inspect(tmp_path / "model")
    assert [(entry["scheme"], entry["column"]) for entry in report["validation"]] == [
        ("time", "day")
    ]
