"""Optimization targets: --metric, decision thresholds, class weights and multiple labels."""

import numpy as np
import pandas as pd
import pytest
from conftest import (
    QUICK_OPTIONS,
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


def make_claims(row_count, seed):
    """Return two inputs, a label per task, P(`fraud`) as `chance`, and the median of `cost`."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(0, 1, (2, row_count))
    probability = 1 / (1 + np.exp(2.6 - 1.2 * a - 0.6 * b))
    scores = np.c_[2.5 + 0 * a, 0.9 * a, 0.9 * b - 0.5] + rng.gumbel(size=(row_count, 3))
    median = 50 + 10 * a
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "chance": probability,
            "median": median,
            "fraud": np.where(rng.random(row_count) < probability, "yes", "no"),
            "even": np.where(a + rng.logistic(size=row_count) > 0, "yes", "no"),
            "kind": np.array(["car", "fire", "flood"])[scores.argmax(axis=1)],
            "cost": median + 10 * (rng.lognormal(0, 1.2, row_count) - 1),
            "grade": np.digitize(a + rng.normal(0, 0.5, row_count), [-1, 0, 1]),
        }
    )


TRAIN_FRAME, TEST_FRAME = make_claims(3000, 0), make_claims(20_000, 1)


@pytest.fixture(scope="module")
def test_file(tmp_path_factory):
    return write_csv(TEST_FRAME, tmp_path_factory.mktemp("claims") / "test.csv")


def write_training_file(directory, label):
    return write_csv(TRAIN_FRAME[["a", "b", *label.split(",")]], directory / "train.csv")


def train_on_claims(directory, label, *options):
    return run_train(
        write_training_file(directory, label), label, directory / "model", *FAST_OPTIONS, *options
    )


def compute_f1(predictions):
    return metrics.f1_score(TEST_FRAME.fraud == "yes", predictions)


def test_probabilities_are_calibrated_and_f1_tunes_threshold(tmp_path, test_file):
    model = tmp_path / "model"
    data = write_training_file(tmp_path, "fraud")
    result = run_adagrow(
        "train", data, "--label", "fraud", "--model-dir", model, "--metric", "f1", *FAST_OPTIONS
    )
    assert ", f1 0." in result.stderr
    predictions = run_predict(model, test_file)
    p = predictions.probability_yes
    deciles = pd.qcut(p, 10)
    assert (p - TEST_FRAME.chance).groupby(deciles, observed=True).mean().abs().max() < 0.05

    threshold = run_inspect(model)["labels"][0]["decision_threshold"]
    assert f"threshold {threshold:.4g}" in run_adagrow("inspect", model).stdout
    assert ((predictions.prediction == "yes") != (p > threshold)).sum() <= 1
    best_f1 = max(compute_f1(TEST_FRAME.chance > cutoff) for cutoff in np.arange(0.1, 0.5, 0.02))
    assert compute_f1(predictions.prediction == "yes") > max(
        best_f1 - 0.03, compute_f1(p > 0.5) + 0.05
    )
    scores = run_evaluate(model, test_file)
    assert scores["f1"] == pytest.approx(compute_f1(predictions.prediction == "yes"))
    assert scores["accuracy"] == pytest.approx((predictions.prediction == TEST_FRAME.fraud).mean())

    resumed = run_adagrow(
        "train", data, "--label", "fraud", "--model-dir", model, "--metric", "f1", *FAST_OPTIONS
    )
    assert f"threshold {threshold:.4g}" in resumed.stdout
    assert run_inspect(model)["labels"][0]["decision_threshold"] == threshold


def test_threshold_is_not_tuned_for_insignificant_gain(tmp_path):
    model = train_on_claims(tmp_path, "even", "--metric", "accuracy")
    assert run_inspect(model)["labels"][0]["decision_threshold"] is None


def test_explicit_decision_threshold_overrides_tuning(tmp_path, test_file):
    model = train_on_claims(tmp_path, "fraud", "--metric", "f1", "--decision-threshold", 0.7)
    for options, threshold in [((), 0.7), (("--decision-threshold", 0.05), 0.05)]:
        predictions = run_predict(model, test_file, *options)
        assert (
            (predictions.prediction == "yes") != (predictions.probability_yes > threshold)
        ).sum() <= 1
    assert "strictly between" in run_expecting_input_error(
        "evaluate", model, test_file, "--decision-threshold", 1
    )


def test_stepwise_training_tunes_threshold_on_validation_rows(tmp_path):
    options = ("--search-space", "simple_dnn", "--max-iterations", 1, "--metric", "f1")
    data = write_training_file(tmp_path, "fraud")
    assert "--holdout" in run_expecting_input_error(
        "train", data, "--label=fraud", "--model-dir", tmp_path, *options
    )
    model = run_train(data, "fraud", tmp_path / "m", *options, "--holdout", 0.5)
    assert run_inspect(model)["labels"][0]["decision_threshold"] < 0.4


def test_macro_f1_tuning_favors_rare_classes(tmp_path, test_file):
    model = train_on_claims(tmp_path, "kind", "--metric", "f1")
    predictions = run_predict(model, test_file)
    argmax_classes = (
        predictions.filter(like="probability").idxmax(axis=1).str.removeprefix("probability_")
    )
    tuned_f1 = metrics.f1_score(TEST_FRAME.kind, predictions.prediction, average="macro")
    assert tuned_f1 > metrics.f1_score(TEST_FRAME.kind, argmax_classes, average="macro") + 0.04
    assert run_evaluate(model, test_file)["f1"] == pytest.approx(tuned_f1)


def test_multiclass_auc_is_one_vs_rest(tmp_path, test_file):
    model = train_on_claims(tmp_path, "kind", "--metric", "auc")
    p = run_predict(model, test_file).filter(like="probability")
    expected = metrics.roc_auc_score(TEST_FRAME.kind, p, multi_class="ovr")
    assert run_evaluate(model, test_file)["auc"] == pytest.approx(expected, rel=1e-4)


def test_mae_metric_predicts_median(tmp_path, test_file):
    model = train_on_claims(tmp_path, "cost", "--metric", "mae")
    predictions = run_predict(model, test_file)
    assert list(predictions.columns) == ["prediction"]
    assert (
        predictions.prediction - TEST_FRAME["median"]
    ).abs().mean() < 2  # Predicting the mean gives 10.
    expected = metrics.mean_absolute_error(TEST_FRAME.cost, predictions.prediction)
    assert run_evaluate(model, test_file)["mae"] == pytest.approx(expected, rel=1e-4)
    assert f"MAE {run_inspect(model)['metrics']['mae']:.5g}" in run_adagrow("inspect", model).stdout


@pytest.mark.parametrize(
    ("metric", "columns"),
    [("rmse", ["prediction"]), ("pinball", ["quantile_0.1", "quantile_0.5", "quantile_0.9"])],
)
def test_regression_metric_treats_integer_label_as_numeric(metric, columns, tmp_path, test_file):
    assert (
        list(run_predict(train_on_claims(tmp_path, "grade", "--metric", metric), test_file).columns)
        == columns
    )


@pytest.mark.parametrize(("weights", "odds"), [("yes=4,no=1", 4), ("balanced", None)])
def test_class_weights_multiply_odds_but_do_not_weight_metrics(weights, odds, tmp_path, test_file):
    out_of_fold_file = tmp_path / "oof.csv"
    model = train_on_claims(
        tmp_path, "fraud", "--class-weight", weights, "--out-of-fold", out_of_fold_file
    )
    odds = odds or (TRAIN_FRAME.fraud == "no").sum() / (TRAIN_FRAME.fraud == "yes").sum()
    predictions = run_predict(model, test_file)
    ratio = (
        predictions.probability_yes
        / predictions.probability_no
        * (1 - TEST_FRAME.chance)
        / TEST_FRAME.chance
    )
    assert ratio.median() == pytest.approx(odds, rel=0.3)
    accuracy = (predictions.prediction == TEST_FRAME.fraud).mean()
    assert run_evaluate(model, test_file)["accuracy"] == pytest.approx(accuracy)
    accuracy = (pd.read_csv(out_of_fold_file).prediction == TRAIN_FRAME.fraud).mean()
    assert run_inspect(model)["metrics"]["accuracy"] == pytest.approx(accuracy, rel=1e-5)


def test_task_is_inferred_per_label(tmp_path, test_file):
    model = train_on_claims(tmp_path, "fraud,cost,kind")
    report = run_inspect(model)
    assert [label["task"] for label in report["labels"]] == ["binary", "regression", "multiclass"]
    assert [column["name"] for column in report["columns"]] == ["a", "b"]
    assert run_evaluate(model, test_file)["auc/fraud"] > 0.75


@pytest.mark.parametrize(
    ("label", "expected"),
    [('"cost, net"', ["cost, net"]), ('["cost, net", "fraud"]', ["cost, net", "fraud"])],
)
def test_label_name_may_contain_comma(label, expected, tmp_path):
    frame = TRAIN_FRAME[["a", "cost", "fraud"]].head(200).rename(columns={"cost": "cost, net"})
    (tmp_path / "c.toml").write_text(f"label = {label}\n")
    data = write_csv(frame, tmp_path / "d.csv")
    run_adagrow(
        "train",
        data,
        "--config",
        tmp_path / "c.toml",
        "--model-dir",
        tmp_path / "m",
        *QUICK_OPTIONS,
    )
    assert [label["columns"][0] for label in run_inspect(tmp_path / "m")["labels"]] == expected


def test_metric_and_class_weight_are_per_head(tmp_path):
    (tmp_path / "c.toml").write_text(
        '[[head]]\nlabel = "fraud"\nmetric = "f1"\nclass_weight = "yes=0.5"\n'
        '[[head]]\nlabel = "cost"\nmetric = "mae"\n'
    )
    data, model = write_training_file(tmp_path, "fraud,cost"), tmp_path / "m"
    result = run_adagrow(
        "train", data, "--config", tmp_path / "c.toml", "--model-dir", model, *FAST_OPTIONS
    )
    assert ", f1/fraud 0." in result.stderr
    assert ", mae/cost " in result.stderr
    assert run_inspect(model)["labels"][0]["decision_threshold"] < 0.3
    assert "cost/prediction" in run_predict(model, data)


@pytest.mark.parametrize(
    ("label", "options", "expected_message"),
    [
        ("cost", "--metric auc", "task regression, which the metric auc does not support"),
        ("fraud", "--metric mae", "task binary, which the metric mae does not support"),
        (
            "grade",
            "--metric mae --task poisson",
            "task poisson, which the metric mae does not support",
        ),
        ("cost", "--metric mae --quantiles 0.2", "mae requires quantiles [0.5], not [0.2]"),
        (
            "cost",
            "--metric rmse --quantiles 0.2",
            "task quantile, which the metric rmse does not support",
        ),
        ("cost", "--metric mape", "mape"),
        ("cost", "--class-weight balanced", "binary or multiclass"),
        ("fraud", "--class-weight maybe=2", "'maybe' is not a class of 'fraud'"),
        ("fraud", "--class-weight yes=-1", "CLASS=WEIGHT"),
        ("fraud", "--class-weight 3", "CLASS=WEIGHT"),
        ("fraud", "--class-weight yes=2,YES=3", "twice"),
        ("kind", "--decision-threshold 0.3", "binary or multilabel"),
        ("fraud", "--label=fraud,coast", "no column 'coast'"),
    ],
)
def test_incompatible_metric_or_class_weight_is_rejected(
    label, options, expected_message, tmp_path
):
    label_options = () if options.startswith("--label") else ("--label", label)
    arguments = (
        write_training_file(tmp_path, label),
        *label_options,
        "--model-dir",
        tmp_path / "m",
        *options.split(),
    )
    assert expected_message in run_expecting_input_error("train", *arguments)
