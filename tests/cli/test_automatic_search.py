"""Trees, target encoding, residual members and monotone constraints, on synthetic tables."""

import numpy as np
import pandas as pd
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
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss, root_mean_squared_error

FAST_OPTIONS = ("--preset", "fast")


def get_subnetworks(model):
    return [s for iteration in run_inspect(model)["iterations"] for s in iteration["subnetworks"]]


def write_train_test_split(frame, directory):
    half = len(frame) // 2
    return write_csv(frame[:half], directory / "train.csv"), write_csv(
        frame[half:], directory / "test.csv"
    )


def make_step_function_frame(row_count, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(row_count, 4)), columns=list("abcd"))
    signal = 2 * (frame.a > 0.3) * (frame.b < 0) + np.sin(3 * frame.c) + frame.c
    return frame.assign(y=signal + rng.normal(0, 0.3, row_count))


def test_boosting_matches_scikit_learn_rmse(tmp_path):
    frame = make_step_function_frame(4000)
    train_file, test_file = write_train_test_split(frame, tmp_path)
    model = run_train(train_file, "y", tmp_path / "m", "--learners", "boosting", *FAST_OPTIONS)
    x = frame.drop(columns="y")
    reference = HistGradientBoostingRegressor(random_state=0).fit(x[:2000], frame.y[:2000])
    reference_loss = root_mean_squared_error(frame.y[2000:], reference.predict(x[2000:]))
    assert run_evaluate(model, test_file)["rmse"] < 1.01 * reference_loss


def test_forests_match_scikit_learn_log_loss(tmp_path):
    x, y = make_classification(3000, 8, n_informative=6, n_classes=5, random_state=0)
    train_file, test_file = write_train_test_split(
        pd.DataFrame(x).add_prefix("x").assign(y=y), tmp_path
    )
    model = run_train(train_file, "y", tmp_path / "m", "--learners", "forests", *FAST_OPTIONS)
    reference = ExtraTreesClassifier(random_state=0).fit(x[:1500], y[:1500])
    reference_loss = log_loss(y[1500:], reference.predict_proba(x[1500:]))
    assert run_evaluate(model, test_file)["average_loss"] < reference_loss


def make_interaction_frame(row_count, seed=0):
    """The label depends on the (user, item) pair, and on neither column alone."""
    rng = np.random.default_rng(seed)
    user, item = rng.integers(0, 25, (2, row_count))
    probability = rng.choice([0.1, 0.9], (25, 25))[user, item]
    frame = pd.DataFrame({"user": user, "item": item}).map("c{}".format)
    return frame.assign(
        x=rng.normal(size=row_count), y=(rng.random(row_count) < probability).astype(int)
    )


def test_target_encoding_of_feature_crosses_learns_pure_interaction(tmp_path):
    train_file, test_file = write_train_test_split(make_interaction_frame(10_000), tmp_path)
    model = run_train(train_file, "y", tmp_path / "m", "--learners", "boosting", *FAST_OPTIONS)
    loss = run_evaluate(model, test_file)["average_loss"]
    assert loss < 0.41  # The Bayes log loss is 0.325; a constant predictor has 0.693.
    assert loss < run_inspect(model)["metrics"]["average_loss"] + 0.02


def test_shuffled_labels_score_no_better_than_constant_predictor(tmp_path):
    frame = make_interaction_frame(3000)
    rng = np.random.default_rng(1)
    frame["rare"] = [f"r{i}" for i in rng.integers(0, 1200, len(frame))]
    frame["y"] = rng.permutation(frame.y)
    # A forced mean ensemble keeps every member, so that residual members have an offset.
    options = ("--preset", "best", "--folds", 3, "--epochs", 4, "--force-grow")
    config = tmp_path / "mean.toml"
    config.write_text('[[ensembler]]\nkind = "mean"\n')
    data = write_csv(frame, tmp_path / "a.csv")
    forced = run_train(
        data,
        "y",
        tmp_path / "f",
        *options,
        "--config",
        config,
        "--ensemble-strategies",
        "all",
        "--max-iterations",
        5,
    )
    trained_subnetworks = get_subnetworks(forced)
    assert any(
        "offset" in s["hparams"] and s["hparams"].get("target_encoding_count")
        for s in trained_subnetworks
    )
    assert any(
        "offset" in s["hparams"] and "activation" in s["hparams"] for s in trained_subnetworks
    )
    constant_loss = log_loss(frame.y, np.full(len(frame), frame.y.mean()))
    assert min(s["loss"] for s in trained_subnetworks) > 0.995 * constant_loss
    default_model = run_train(data, "y", tmp_path / "m", *FAST_OPTIONS)
    assert run_inspect(default_model)["metrics"]["average_loss"] > 0.995 * constant_loss


def test_residual_member_is_stored_with_its_offset(tmp_path):
    train_file, test_file = write_train_test_split(make_step_function_frame(6000), tmp_path)
    options = (
        "--learners",
        "networks,boosting",
        "--epochs",
        3,
        "--max-iterations",
        4,
        *FAST_OPTIONS,
    )
    model = run_train(train_file, "y", tmp_path / "m", *options, "--valid", test_file)
    report = run_inspect(model)
    assert any("_on_" in member["name"] for member in report["members"])
    assert run_evaluate(model, test_file)["rmse"] == pytest.approx(
        report["metrics"]["rmse"], rel=1e-6
    )


def test_candidate_pruning_is_independent_of_thread_count(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(12_000, 12))).add_prefix("x")
    frame["y"] = (frame.sum(axis=1) + rng.logistic(size=len(frame)) > 0).astype(int)
    data = write_csv(frame, tmp_path / "a.csv")
    options = (*FAST_OPTIONS, "--max-iterations", 3, "--epochs", 4)
    one_thread, four_threads = (
        run_train(data, "y", tmp_path / str(n), *options, "--threads", n) for n in (1, 4)
    )
    assert any("pruned after 2 folds" in s["end_reason"] for s in get_subnetworks(one_thread))
    assert run_inspect(one_thread) == run_inspect(four_threads)
    assert (
        run_adagrow("predict", one_thread, data).stdout
        == run_adagrow("predict", four_threads, data).stdout
    )


@pytest.mark.parametrize("task", ["regression", "binary"])
def test_predictions_are_monotone_in_constrained_columns(task, tmp_path):
    frame = make_step_function_frame(1500)
    frame["shop"] = np.random.default_rng(2).choice(list("pqrstu"), len(frame))
    frame.loc[::20, "c"] = np.nan
    if task == "binary":
        frame["y"] = (frame.y > 0.5).astype(int)
    data = write_csv(frame, tmp_path / "a.csv")
    constrained = run_train(
        data, "y", tmp_path / "constrained", "--monotone", "c=+,b=-", "--folds", 2
    )
    unconstrained = run_train(
        data, "y", tmp_path / "unconstrained", "--learners", "boosting", "--folds", 2, *FAST_OPTIONS
    )
    rows = make_step_function_frame(1000, seed=1).assign(shop="q")

    def get_prediction_deltas(model, column):
        sweep = pd.concat(rows.assign(**{column: value}) for value in np.linspace(-4, 4, 25))
        predicted = run_predict(model, write_csv(sweep, tmp_path / "sweep.csv")).iloc[:, -1]
        return np.diff(predicted.to_numpy().reshape(25, -1), axis=0)

    assert (
        get_prediction_deltas(constrained, "c").min()
        >= 0
        < get_prediction_deltas(constrained, "c").max()
    )
    assert (
        get_prediction_deltas(constrained, "b").max()
        <= 0
        > get_prediction_deltas(constrained, "b").min()
    )
    assert get_prediction_deltas(unconstrained, "c").min() < 0


@pytest.mark.parametrize(
    ("label", "options", "message"),
    [
        ("tier", ("age=+",), "this multiclass task has 3"),
        ("churn", ("city=+",), "'city' is categorical"),
        ("churn", ("agee=+",), "did you mean 'age'"),
        ("churn", ("age",), "expected COLUMN=+ or COLUMN=-; got 'age'"),
        ("churn", ("age=+,age=-",), "twice"),
        ("churn", ("age=+", "--learners", "forests"), "is not supported by the learner forests"),
        (
            "churn",
            ("age=+", "--search-space", "simple_dnn"),
            "--monotone applies only to the automatic search",
        ),
    ],
)
def test_invalid_monotone_constraint_is_rejected(label, options, message, customers, tmp_path):
    data = write_csv(
        customers.assign(tier=np.resize(list("abc"), len(customers))), tmp_path / "a.csv"
    )
    arguments = ("train", data, "--label", label, "--model-dir", tmp_path / "m")
    assert message in run_expecting_input_error(*arguments, "--monotone", *options)


def test_uninformative_text_column_barely_increases_error(tmp_path):
    frame = make_step_function_frame(1600)
    rng = np.random.default_rng(3)
    words = ["".join(letters) for letters in rng.choice(list("abcdefghij"), (500, 6))]
    frame["remark"] = [" ".join(row) for row in rng.choice(words, (len(frame), 8))]
    train_file, test_file = write_train_test_split(frame, tmp_path)
    with_text = run_train(train_file, "y", tmp_path / "with_text", *FAST_OPTIONS)
    without_text = run_train(
        train_file, "y", tmp_path / "without_text", "--ignore", "remark", *FAST_OPTIONS
    )
    assert run_inspect(with_text)["columns"][-1]["kind"] == "text"
    assert (
        run_evaluate(with_text, test_file)["rmse"]
        < 1.1 * run_evaluate(without_text, test_file)["rmse"]
    )
