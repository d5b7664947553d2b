"""Train, predict, evaluate and inspect, with scikit-learn as the independent reference."""

import numpy as np
import pandas as pd
import pytest
from conftest import (
    BIN,
    QUICK_OPTIONS,
    make_customers,
    read_model_files,
    run_adagrow,
    run_evaluate,
    run_inspect,
    run_predict,
    run_process,
    run_train,
    select_label,
    write_csv,
)
from sklearn import datasets, metrics
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import train_test_split


def make_weighted_customers(row_count, seed, label):
    frame = select_label(make_customers(row_count, seed), label)
    return frame.assign(w=np.random.default_rng(seed).uniform(0.5, 3, row_count))


def compute_reference_metrics(test_frame, label, output):
    y, weights = test_frame[label], {"sample_weight": test_frame.w}
    if label == "spend":
        return {
            "average_loss": metrics.mean_squared_error(y, output.prediction, **weights),
            "rmse": metrics.root_mean_squared_error(y, output.prediction, **weights),
            "mae": metrics.mean_absolute_error(y, output.prediction, **weights),
            "r2": metrics.r2_score(y, output.prediction, **weights),
            "label/mean": np.average(y, weights=test_frame.w),
            "prediction/mean": np.average(output.prediction, weights=test_frame.w),
        }
    probabilities = output[[f"probability_{name}" for name in sorted(set(y))]].to_numpy("float32")
    expected = {
        "average_loss": metrics.log_loss(y, probabilities, **weights),
        "accuracy": metrics.accuracy_score(y, output.prediction, **weights),
        "f1": metrics.f1_score(y, output.prediction, average="macro", **weights),
    }
    if label == "churn":
        y, predicted_positive, p = y == "yes", output.prediction == "yes", output.probability_yes
        positive_rate = np.average(y, weights=test_frame.w)
        expected |= {
            "auc": metrics.roc_auc_score(y, p, **weights),
            "average_precision": metrics.average_precision_score(y, p, **weights),
            "precision": metrics.precision_score(y, predicted_positive, **weights),
            "recall": metrics.recall_score(y, predicted_positive, **weights),
            "f1": metrics.f1_score(y, predicted_positive, **weights),
            "accuracy_baseline": max(positive_rate, 1 - positive_rate),
            "label/mean": positive_rate,
            "prediction/mean": np.average(p, weights=test_frame.w),
            "calibration": np.average(p, weights=test_frame.w) / positive_rate,
        }
    return expected


@pytest.mark.parametrize(
    ("label", "task"), [("spend", "regression"), ("churn", "binary"), ("tier", "multiclass")]
)
def test_each_task_outperforms_gradient_boosting_and_matches_reference_metrics(
    label, task, tmp_path
):
    train_frame, test_frame = (
        make_weighted_customers(2000, 0, label),
        make_weighted_customers(2000, 1, label),
    )
    model = run_train(
        write_csv(train_frame, tmp_path / "a.csv"), label, tmp_path / "m", "--weight", "w"
    )
    test_file = write_csv(test_frame, tmp_path / "b.csv")
    actual_metrics = run_evaluate(model, test_file)
    assert actual_metrics.pop("loss") == pytest.approx(actual_metrics["average_loss"])
    if task == "binary":
        pr_auc = actual_metrics.pop("auc_precision_recall")
        assert pr_auc == pytest.approx(actual_metrics["average_precision"], abs=1e-3)
        assert abs(actual_metrics["prediction/mean"] - actual_metrics["label/mean"]) <= (
            actual_metrics.pop("calibration_error") + 1e-9
        )
    assert actual_metrics == pytest.approx(
        compute_reference_metrics(test_frame, label, run_predict(model, test_file)), rel=1e-4
    )

    def encode_features(frame):
        return frame[["age", "income"]].assign(
            oslo=frame.city == "Oslo", day=frame.joined.dt.dayofweek
        )

    if task == "regression":
        reference_model = HistGradientBoostingRegressor(early_stopping=True, random_state=0)
        predictions = reference_model.fit(encode_features(train_frame), train_frame[label]).predict(
            encode_features(test_frame)
        )
        reference_loss = metrics.mean_squared_error(
            test_frame[label], predictions, sample_weight=test_frame.w
        )
    else:
        reference_model = HistGradientBoostingClassifier(early_stopping=True, random_state=0)
        predictions = reference_model.fit(
            encode_features(train_frame), train_frame[label]
        ).predict_proba(encode_features(test_frame))
        reference_loss = metrics.log_loss(
            test_frame[label], predictions, sample_weight=test_frame.w
        )
    assert actual_metrics["average_loss"] < reference_loss

    report = run_inspect(model)
    assert (report["labels"][0]["task"], report["rows"]) == (task, 2000)
    assert report["metrics"]["average_loss"] == pytest.approx(
        actual_metrics["average_loss"], rel=0.15
    )
    assert {c["name"]: c["kind"] for c in report["columns"]} == {
        "customer_id": "ignored",
        "age": "numeric",
        "income": "numeric",
        "city": "categorical",
        "joined": "date",
    }


def test_network_ensemble_is_accurate_on_handwritten_digits(tmp_path):
    frame = datasets.load_digits(as_frame=True).frame
    train_frame, test_frame = train_test_split(
        frame, test_size=0.25, random_state=1, stratify=frame.target
    )
    model = run_train(
        write_csv(train_frame, tmp_path / "a.csv"),
        "target",
        tmp_path / "m",
        "--learners",
        "networks",
    )
    assert run_evaluate(model, write_csv(test_frame, tmp_path / "b.csv"))["accuracy"] > 0.97

    report = run_inspect(model)
    assert len(report["members"]) > 1
    assert all(member["weight"] > 0 for member in report["members"])
    best_candidates = [
        iteration["candidates"][iteration["best_candidate_index"]]
        for iteration in report["iterations"]
    ]
    objectives = [candidate["loss"] + candidate["penalty"] for candidate in best_candidates]
    assert objectives[-1] < objectives[0]
    first_hparams, *later_hparams = (
        [s["hparams"] for s in iteration["subnetworks"]] for iteration in report["iterations"]
    )
    for size in ("depth", "width"):
        assert max(h[size] for iteration in later_hparams for h in iteration) > max(
            h[size] for h in first_hparams
        )


def test_shuffled_labels_score_no_better_than_constant_predictor(tmp_path):
    frame = select_label(make_customers(3000, 0), "churn")
    frame["churn"] = np.random.default_rng(0).permutation(frame.churn.to_numpy())
    frame["shop"] = "s" + (frame.customer_id % 700).astype(str)
    rate = (frame.churn == "yes").mean()
    constant_loss = -rate * np.log(rate) - (1 - rate) * np.log(1 - rate)
    model = run_train(write_csv(frame, tmp_path / "a.csv"), "churn", tmp_path / "m")
    assert run_inspect(model)["metrics"]["average_loss"] == pytest.approx(constant_loss, rel=0.005)


def test_model_depends_on_seed_but_not_thread_count(data, tmp_path):
    def train_and_read_files(name, *options):
        return read_model_files(
            run_train(data, "churn", tmp_path / name, "--max-iterations", 2, *options)
        )

    single_thread_files = train_and_read_files("one", "--threads", 1)
    assert train_and_read_files("two", "--threads", 2) == single_thread_files
    assert train_and_read_files("five", "--threads", 5) == single_thread_files
    assert train_and_read_files("seeded", "--seed", 1).keys() != single_thread_files.keys()


def test_predict_accepts_any_column_order_missing_values_and_unseen_categories(
    customers, data, model, tmp_path
):
    expected = run_predict(model, data)
    assert list(expected) == ["prediction", "probability_no", "probability_yes"]
    shuffled = customers[["joined", "city", "income", "age"]].assign(note="x").iloc[::-1]
    actual = (
        run_predict(model, write_csv(shuffled, tmp_path / "b.csv"))
        .iloc[::-1]
        .reset_index(drop=True)
    )
    pd.testing.assert_frame_equal(actual, expected, atol=1e-6)

    edge_case_file = tmp_path / "edge_cases.csv"
    edge_case_file.write_text(
        "age,income,city,joined\n,,,\nNA,1e308,Atlantis,1850-01-01\n-inf,-5,Oslo,\n"
    )
    assert run_predict(model, edge_case_file).iloc[:, 1:].sum(
        axis=1, skipna=False
    ).tolist() == pytest.approx([1] * 3)
    edge_case_file.write_text("age,income,city,joined\n")
    assert len(run_predict(model, edge_case_file)) == 0


def test_sample_weights_resolve_conflicting_labels(tmp_path):
    frame = pd.DataFrame({"x": np.arange(600) // 2 % 7, "y": ["a", "b"] * 300, "w": [1, 4] * 300})
    data = write_csv(frame, tmp_path / "a.csv")
    model = run_train(data, "y", tmp_path / "m", "--weight", "w", "--preset", "fast")
    assert run_predict(model, data).probability_b.to_numpy() == pytest.approx(0.8, abs=0.05)


def test_labels_with_large_offset_keep_their_precision(tmp_path):
    x = np.linspace(0, 1, 500)
    frame = pd.DataFrame({"x": x, "y": 1.7e12 + 10 * x})
    data = write_csv(frame, tmp_path / "a.csv")
    model = run_train(data, "y", tmp_path / "m", "--preset", "fast")
    assert (run_predict(model, data).prediction - frame.y).abs().max() < 0.3


@pytest.mark.parametrize("row_count", [2, 3, 10])
def test_tiny_tables_with_singleton_class_train(row_count, tmp_path):
    frame = pd.DataFrame({"x": range(row_count), "y": ["rare"] + ["common"] * (row_count - 1)})
    data = write_csv(frame, tmp_path / "a.csv")
    output = run_predict(run_train(data, "y", tmp_path / "m"), data)
    assert (output.probability_rare + output.probability_common).tolist() == pytest.approx(
        [1] * row_count
    )


@pytest.mark.parametrize("optimizer", ["sgd", "momentum", "adagrad", "adam", "adamw", "ftrl"])
def test_each_optimizer_trains_at_its_default_learning_rate(optimizer, tmp_path):
    data = write_csv(select_label(make_customers(1500, 0), "spend"), tmp_path / "a.csv")
    options = ("--optimizer", optimizer, "--preset", "fast", "--max-iterations", 1, "--folds", 3)
    report = run_inspect(run_train(data, "spend", tmp_path / "m", *options))
    assert report["iterations"][0]["subnetworks"][0]["hparams"]["optimizer"] == optimizer
    assert report["metrics"]["r2"] > 0.6


def test_flags_override_config_file(data, tmp_path):
    config = tmp_path / "adagrow.toml"
    config.write_text('label = "churn"\nignore = ["city"]\n[network]\nwidth = 24\ndepth = 1\n')
    run_adagrow(
        "train",
        data,
        "--depth",
        2,
        "--config",
        config,
        "--model-dir",
        tmp_path / "m",
        *QUICK_OPTIONS,
    )
    report = run_inspect(tmp_path / "m")
    hparams = report["iterations"][0]["subnetworks"][0]["hparams"]
    assert (hparams["width"], hparams["depth"]) == (24, 2)
    assert {"name": "city", "kind": "ignored", "note": "listed in --ignore"} in report["columns"]


def test_time_limit_stops_unbounded_run(data, tmp_path):
    options = ("--epochs", 1_000_000, "--time-limit", 0.5)
    assert (
        "time limit"
        in run_inspect(run_train(data, "churn", tmp_path / "m", *options))["stop_reason"]
    )


def test_cpp_training_example_predicts_expected_rents(tmp_path):
    output = run_process(BIN / "example_train", tmp_path / "m").stdout
    assert [float(line) for line in output.split()[1:]] == pytest.approx([1000, 1200], rel=0.05)
