"""Each head from training to prediction, with every metric checked against scikit-learn."""

import json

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
    write_csv,
)
from sklearn import metrics

FAST_OPTIONS = ("--preset", "fast", "--max-iterations", 2)
TAGS = ["cheap", "new", "sale"]


def make_sales(row_count, seed):
    """Return three inputs, a weight, and a label for each task."""
    rng = np.random.default_rng(seed)
    a, b, c = rng.uniform(-1, 1, (3, row_count))
    noise = rng.normal(0, 1, (8, row_count))
    flags = np.array([a + 0.2 * noise[0] > 0, b + 0.2 * noise[1] > 0.4, a * c > 0.1]).T
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "c": c,
            "w": rng.uniform(0.5, 2, row_count),
            "price": 5000 + 1000 * (a * b + c) + 50 * noise[2],
            "margin": 0.01 * (a - b) + 0.001 * noise[3],
            "delay": 100 + 20 * a + 5 * (1.2 + b) * noise[4],
            "visits": rng.poisson(np.exp(2 + a - b * b)),
            "share": 1 / (1 + np.exp(-2 * a - b - 0.2 * noise[5])),
            "sold": np.where(a + c + 0.3 * noise[6] > 0, "sold", "kept"),
            "size": np.array(["S", "M", "L"])[np.digitize(b + 0.1 * noise[7], [-0.3, 0.3])],
            "tags": [";".join(np.array(TAGS)[row]) for row in flags],
            **dict(zip(TAGS, flags.T, strict=True)),
        }
    )


TRAIN_FRAME, TEST_FRAME = make_sales(1500, 0), make_sales(1500, 1)
WEIGHT_ARGUMENTS = {"sample_weight": TEST_FRAME.w}


def train_and_evaluate(directory, labels, *options, heads=(), train_frame=TRAIN_FRAME):
    """Train on the inputs and `labels`; return the model, its predictions and its metrics."""
    columns = ["a", "b", "c", "w", *labels]
    if heads:
        options = (*options, "--config", write_head_config(directory, heads))
    model, test_file = directory / "m", write_csv(TEST_FRAME[columns], directory / "test.csv")
    run_adagrow(
        "train",
        write_csv(train_frame[columns], directory / "train.csv"),
        "--model-dir",
        model,
        *FAST_OPTIONS,
        *options,
    )
    assert all(label in run_adagrow("inspect", model).stdout for label in labels)
    return model, run_predict(model, test_file), run_evaluate(model, test_file)


def write_head_config(directory, heads):
    sections = ("".join(f"{k} = {json.dumps(v)}\n" for k, v in head.items()) for head in heads)
    (directory / "c.toml").write_text("".join(f"[[head]]\n{section}" for section in sections))
    return directory / "c.toml"


def make_approx(expected):
    return pytest.approx(expected, rel=2e-4)


def compute_error_metrics(y, predictions, suffix=""):
    return {
        f"rmse{suffix}": metrics.mean_squared_error(y, predictions, **WEIGHT_ARGUMENTS) ** 0.5,
        f"mae{suffix}": metrics.mean_absolute_error(y, predictions, **WEIGHT_ARGUMENTS),
        f"r2{suffix}": metrics.r2_score(y, predictions, **WEIGHT_ARGUMENTS),
    }


def compute_regression_metrics(y, predictions, loss):
    def compute_weighted_mean(values):
        return np.average(values, weights=TEST_FRAME.w, axis=0).mean()

    means = {
        "label/mean": compute_weighted_mean(y),
        "prediction/mean": compute_weighted_mean(predictions),
    }
    return {
        "average_loss": compute_weighted_mean(loss),
        "loss": compute_weighted_mean(loss),
        **means,
        **compute_error_metrics(y, predictions),
    }


def compute_pr_auc(y, p, weights):
    """Integrate precision over recall numerically, between scikit-learn's points."""
    false_positive_rate, true_positive_rate, _ = metrics.roc_curve(y, p, sample_weight=weights)
    true_positives, false_positives = (
        true_positive_rate * weights[y].sum(),
        false_positive_rate * weights[~y].sum(),
    )
    steps = (np.arange(200)[:, None] + 0.5) / 200
    tp, fp = (counts[:-1] + steps * np.diff(counts) for counts in (true_positives, false_positives))
    return (tp / (tp + fp)).mean(axis=0) @ np.diff(true_positive_rate)


def compute_ranking_metrics(y, p, weights, suffix=""):
    y, p, weights = map(np.asarray, (y, p, weights))
    return {
        f"auc{suffix}": metrics.roc_auc_score(y, p, sample_weight=weights),
        f"auc_precision_recall{suffix}": compute_pr_auc(y, p, weights),
    }


def compute_threshold_metrics(y, predicted_classes, weights, suffix):
    return {
        f"{name}{suffix}": getattr(metrics, f"{name}_score")(
            y, predicted_classes, sample_weight=weights
        )
        for name in ("accuracy", "precision", "recall")
    }


def test_multi_output_regression_with_different_label_scales(tmp_path):
    labels = ["price", "margin"]
    _, output, actual_metrics = train_and_evaluate(
        tmp_path, labels, heads=[{"label": labels, "weight": "w"}]
    )
    assert list(output) == ["prediction_price", "prediction_margin"]
    y = TEST_FRAME[labels].to_numpy()
    expected = compute_regression_metrics(y, output.to_numpy(), (y - output.to_numpy()) ** 2)
    for label in labels:
        expected |= compute_error_metrics(
            TEST_FRAME[label], output[f"prediction_{label}"], f"/{label}"
        )
        assert actual_metrics[f"r2/{label}"] > 0.95
    assert actual_metrics == make_approx(expected)


@pytest.mark.parametrize("compute_full_loss", [True, False])
def test_poisson_head_metrics_and_deviance(compute_full_loss, tmp_path):
    head = {
        "label": "visits",
        "task": "poisson",
        "weight": "w",
        "compute_full_loss": compute_full_loss,
    }
    _, output, actual_metrics = train_and_evaluate(tmp_path, ["visits"], heads=[head])
    y, rate = TEST_FRAME.visits, output.prediction
    clipped_y = np.maximum(y, 1)
    stirling = np.where(y > 1, y * np.log(clipped_y) - y + np.log(2 * np.pi * clipped_y) / 2, 0)
    assert actual_metrics == make_approx(
        compute_regression_metrics(y, rate, rate - y * np.log(rate) + compute_full_loss * stirling)
    )
    bayes_deviance = metrics.mean_poisson_deviance(y, np.exp(2 + TEST_FRAME.a - TEST_FRAME.b**2))
    assert metrics.mean_poisson_deviance(y, rate) < 1.1 * bayes_deviance


def test_logistic_head_metrics(tmp_path):
    options = ("--label", "share", "--task", "logistic", "--weight", "w")
    _, output, actual_metrics = train_and_evaluate(tmp_path, ["share"], *options)
    y, p = TEST_FRAME.share, output.prediction
    assert actual_metrics == make_approx(
        compute_regression_metrics(y, p, -y * np.log(p) - (1 - y) * np.log1p(-p))
    )
    assert actual_metrics["r2"] > 0.95


def test_quantiles_have_nominal_coverage_and_never_cross(tmp_path):
    options = ("--label", "delay", "--quantiles", "0.9,0.1,0.5,0.501", "--weight", "w")
    model, output, actual_metrics = train_and_evaluate(tmp_path, ["delay"], *options)
    levels, y = [0.1, 0.5, 0.501, 0.9], TEST_FRAME.delay
    assert list(output) == [f"quantile_{q}" for q in levels]
    assert (np.diff(output, axis=1) >= 0).all()
    is_covered = y.between(output["quantile_0.1"], output["quantile_0.9"])
    expected = {"coverage": np.average(is_covered, weights=TEST_FRAME.w)}
    for q, (name, predictions) in zip(levels, output.items(), strict=True):
        expected[f"pinball_loss/{name}"] = metrics.mean_pinball_loss(
            y, predictions, alpha=q, **WEIGHT_ARGUMENTS
        )
        expected[f"coverage/{name}"] = np.average(y <= predictions, weights=TEST_FRAME.w)
        assert actual_metrics[f"coverage/{name}"] == pytest.approx(q, abs=0.05)
    loss = np.mean([expected[f"pinball_loss/{name}"] for name in output])
    mean = np.average(y, weights=TEST_FRAME.w)
    assert actual_metrics == make_approx(
        expected | {"average_loss": loss, "loss": loss, "label/mean": mean}
    )
    true_quantile = 100 + 20 * TEST_FRAME.a + 5 * (1.2 + TEST_FRAME.b) * 1.2816
    bayes_loss = metrics.mean_pinball_loss(y, true_quantile, alpha=0.9, **WEIGHT_ARGUMENTS)
    assert actual_metrics["pinball_loss/quantile_0.9"] < 1.12 * bayes_loss
    assert "pinball loss" in run_adagrow("inspect", model).stdout


def test_binary_head_with_vocabulary_name_and_threshold(tmp_path):
    head = {"label": "sold", "label_vocabulary": ["sold", "kept"], "thresholds": [0.3]}
    head |= {"name": "n", "weight": "w", "loss_reduction": "sum", "standardize": False}
    _, output, actual_metrics = train_and_evaluate(tmp_path, ["sold"], heads=[head])
    assert list(output) == ["prediction", "probability_sold", "probability_kept"]
    y, p = TEST_FRAME.sold == "kept", output.probability_kept
    expected = compute_threshold_metrics(y, p > 0.3, TEST_FRAME.w, "/positive_threshold_0.3/n")
    expected |= compute_threshold_metrics(y, p > 0.5, TEST_FRAME.w, "/n") | compute_ranking_metrics(
        y, p, TEST_FRAME.w, "/n"
    )
    loss = metrics.log_loss(y, p, **WEIGHT_ARGUMENTS)
    expected |= {"average_loss": loss, "average_loss/n": loss, "loss": loss * TEST_FRAME.w.sum()}
    assert {key: actual_metrics[key] for key in expected} == make_approx(expected)
    assert actual_metrics["auc/n"] > 0.95


@pytest.mark.parametrize("labels", [["tags"], TAGS])
def test_multilabel_head_from_list_column_or_indicator_columns(labels, tmp_path):
    head = {"label": labels, "weight": "w", "thresholds": [0.7]}
    head |= {"classes_for_class_based_metrics": ["new"]}
    head |= {"task": "multilabel"} if labels == ["tags"] else {}
    _, output, actual_metrics = train_and_evaluate(tmp_path, labels, heads=[head])
    assert list(output) == ["prediction", *(f"probability_{tag}" for tag in TAGS)]
    probabilities = output.iloc[:, 1:].to_numpy()
    predicted_tags = ["|".join(np.array(TAGS)[row > 0.5]) for row in probabilities]
    assert output.prediction.fillna("").tolist() == predicted_tags
    y, p, w = TEST_FRAME[TAGS].to_numpy().ravel(), probabilities.ravel(), np.repeat(TEST_FRAME.w, 3)
    loss = metrics.log_loss(y, p, sample_weight=w)
    assert actual_metrics == make_approx(
        {
            "average_loss": loss,
            "loss": loss,
            "average_precision": metrics.average_precision_score(y, p, sample_weight=w),
            "f1": metrics.f1_score(y, p > 0.5, sample_weight=w),
            "probability_mean/new": np.average(output.probability_new, weights=TEST_FRAME.w),
            **compute_ranking_metrics(y, p, w),
            **compute_ranking_metrics(TEST_FRAME.new, output.probability_new, TEST_FRAME.w, "/new"),
            **compute_threshold_metrics(y, p > 0.7, w, "/positive_threshold_0.7"),
        }
    )
    assert actual_metrics["auc"] > 0.97


def test_multi_head_trains_on_partially_labeled_rows(tmp_path):
    row_indices = np.arange(len(TRAIN_FRAME))
    train_frame = TRAIN_FRAME.assign(
        price=TRAIN_FRAME.price.where(row_indices % 2 == 0),
        size=TRAIN_FRAME["size"].where(row_indices % 3 > 0),
    )
    heads = [
        {"label": "price", "weight": "w", "head_weight": 2},
        {"label": "size", "name": "fit"},
        {"label": "delay", "task": "quantile", "head_weight": 0.5},
    ]
    model, output, actual_metrics = train_and_evaluate(
        tmp_path, ["price", "size", "delay"], heads=heads, train_frame=train_frame
    )
    assert list(output) == [
        "price/prediction",
        "fit/prediction",
        *(f"fit/probability_{size}" for size in "LMS"),
        *(f"delay/quantile_{q}" for q in (0.1, 0.5, 0.9)),
    ]
    squared_error = metrics.mean_squared_error(
        TEST_FRAME.price, output["price/prediction"], **WEIGHT_ARGUMENTS
    )
    true_class_probabilities = output.filter(like="probability").to_numpy()[
        pd.get_dummies(TEST_FRAME["size"])
    ]
    cross_entropy = -np.log(true_class_probabilities).mean()
    total = 2 * squared_error + cross_entropy + 0.5 * actual_metrics["loss/delay"]
    expected = {"loss/price": squared_error, "average_loss/fit": cross_entropy}
    expected |= {"loss": total, "average_loss": total}
    assert {key: actual_metrics[key] for key in expected} == make_approx(expected)
    assert actual_metrics["r2/price"] > 0.95
    assert actual_metrics["accuracy/fit"] > 0.85
    assert actual_metrics["coverage/delay"] == pytest.approx(0.8, abs=0.08)
    report = run_inspect(model)
    assert report["unlabelled_rows"] == 0
    assert [label["task"] for label in report["labels"]] == ["regression", "multiclass", "quantile"]
    assert report["labels"][0]["note"] == "missing label in 750 cells (empty)"


@pytest.mark.parametrize(
    ("heads", "options", "expected_message"),
    [
        ([{"label": "price"}], ["--label", "sold"], "--label conflicts with [[head]]"),
        ([{"label": "price"}], ["--task", "binary"], "--task conflicts with [[head]]"),
        ([{"label": "price"}, {"name": "x"}], [], "[[head]] 2 has no label"),
        ([{"label": "price", "treshold": 0.5}], [], "did you mean 'head.thresholds'"),
        (
            [{"label": "price", "thresholds": [0.5]}],
            [],
            "thresholds requires a binary or multilabel task",
        ),
        ([{"label": "sold", "thresholds": [1]}], [], "thresholds must be strictly between 0 and 1"),
        ([{"label": "sold", "loss_reduction": "none"}], [], "not one of sum_over_batch_size, sum"),
        ([{"label": "sold", "head_weight": 2}], [], "there is only one"),
        ([{"label": "sold", "class_separator": ";"}], [], "class_separator"),
        ([{"label": "sold", "label_vocabulary": ["sold", "x"]}], [], "unknown class 'kept'"),
        ([{"label": "size", "task": "binary", "label_vocabulary": [*"SML"]}], [], "3 names"),
        ([{"label": ["a", "b"], "task": "quantile"}], [], "a separate [[head]] for each column"),
        ([{"label": ["a", "a"]}], [], "'a' twice"),
        ([{"label": ["a", "b"], "task": "multilabel"}], [], "row 1, column 'a'"),
        ([{"label": "sold", "weight": ["w", "share"]}], [], "has 2 weight columns"),
        ([{"label": TAGS, "classes_for_class_based_metrics": ["old"]}], [], "'old'"),
        ([{"label": "a"}, {"label": "b", "name": "a"}], [], "two heads have the name 'a'"),
        ([{"label": "a"}, {"label": "b", "loss_reduction": "sum"}], [], "loss_reduction"),
        (
            [],
            ["--label", "a", "--task", "poisson"],
            "is not a valid poisson label (expected: number from 0 to 1e18)",
        ),
        (
            [],
            ["--label", "price", "--task", "logistic"],
            "is not a valid logistic label (expected: number from 0 to 1)",
        ),
        (
            [],
            ["--label", "a", "--quantiles", "0.5,0.5"],
            "must be strictly ascending, not [0.5, 0.5]",
        ),
        ([], ["--label", "a", "--quantiles", "90"], "--quantiles"),
        ([], ["--label", "a", "--task", "regression", "--quantiles", "0.5"], "a quantile task"),
        ([], ["--label", "visits", "--categorical", "visits"], "set --task multiclass"),
        ([], ["--label", "visits", "--numeric", "visits"], "set --task regression"),
    ],
)
def test_invalid_head_is_rejected_before_training(heads, options, expected_message, tmp_path):
    data, model = write_csv(TRAIN_FRAME[:50], tmp_path / "t.csv"), tmp_path / "m"
    arguments = ("--config", write_head_config(tmp_path, heads), *options)
    assert expected_message in run_expecting_input_error(
        "train", data, "--model-dir", model, *arguments
    )
    assert not model.exists()


def test_missing_label_tokens_are_reported_and_boolean_labels_match_across_files(tmp_path):
    def write_table(name, labels):
        return write_csv(TRAIN_FRAME[["a", "b"]].assign(y=labels).astype(str), tmp_path / name)

    text_labels = (
        TRAIN_FRAME.cheap.astype(str)
        .mask(TRAIN_FRAME.index < 3, "None")
        .mask(TRAIN_FRAME.index == 3, ".")
    )
    text_file, model = write_table("words.csv", text_labels), tmp_path / "m"
    result = run_adagrow("train", text_file, "--label", "y", "--model-dir", model, *QUICK_OPTIONS)
    assert "missing label in 4 cells ('.', 'None')" in result.stderr
    integer_labels = TRAIN_FRAME.cheap.astype(int).astype(str).mask(TRAIN_FRAME.index < 4, "-")
    assert run_evaluate(model, write_table("digits.csv", integer_labels)) == run_evaluate(
        model, text_file
    )
