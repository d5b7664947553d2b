"""adagrow.Classifier and adagrow.Regressor, the scikit-learn interface."""

import json
import pickle

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import run_predict, run_train, write_csv
from python_helpers import QUICK_OPTIONS, make_features_and_label
from sklearn import metrics
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import adagrow

SMALL_OPTIONS = {
    "preset": "fast",
    "max_iterations": 1,
    "folds": 2,
    "learners": ["boosting"],
    "n_jobs": 1,
}
EXPECTED_FAILED_CHECKS = {
    "check_sample_weight_equivalence_on_dense_data": "repeated rows are assigned to different folds"
}


@parametrize_with_checks(
    [adagrow.Classifier(**SMALL_OPTIONS), adagrow.Regressor(**SMALL_OPTIONS)],
    expected_failed_checks=lambda _: EXPECTED_FAILED_CHECKS,
)
def test_scikit_learn_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def fitted():
    return adagrow.Classifier(**QUICK_OPTIONS).fit(*make_features_and_label("tier"))


@pytest.mark.parametrize("label", ["tier", "churn", "spend"])
def test_data_frame_gives_same_model_as_command_line(label, tmp_path):
    x, y = make_features_and_label(label)
    data = write_csv(x.assign(**{label: y}), tmp_path / "customers.csv")
    flags = [
        argument
        for key, value in QUICK_OPTIONS.items()
        for argument in ("--" + key.replace("_", "-"), value)
    ]
    expected = run_predict(run_train(data, label, tmp_path / "cli", *flags), data)
    estimator = (adagrow.Regressor if label == "spend" else adagrow.Classifier)(
        **QUICK_OPTIONS
    ).fit(x, y)
    estimator.save(tmp_path / "python")
    pd.testing.assert_frame_equal(run_predict(tmp_path / "python", data), expected)
    cli_model = adagrow.load(tmp_path / "cli")
    np.testing.assert_array_equal(cli_model.predict(x), estimator.predict(x))
    np.testing.assert_array_equal(cli_model.predict(data), estimator.predict(x))


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        lambda x: pl.from_pandas(x).with_columns(pl.col("city").cast(pl.Categorical)),
        pa.Table.from_pandas,
        lambda x: x.convert_dtypes(),
        lambda x: x.convert_dtypes(dtype_backend="pyarrow"),
        lambda x: x.astype(object),
        lambda x: x.assign(joined=x.joined.dt.tz_localize("Asia/Tokyo")),
        lambda x: x.astype({"city": "category"})[x.columns[::-1]],
        lambda x: x.to_numpy(),
        lambda x: x.to_numpy().tolist(),
        lambda x: x.to_dict("records"),
        lambda x: x.to_dict("list"),
        lambda x: {name: x[name] for name in x},
    ],
)
def test_every_table_type_gives_same_predictions(fitted, convert):
    x, _ = make_features_and_label("tier", 40, seed=1)
    expected = fitted.predict_proba(x)
    np.testing.assert_array_equal(fitted.predict_proba(convert(x)), expected)
    np.testing.assert_array_equal(fitted.model_.predict_proba(convert(x)), expected)


def test_single_row_prediction_equals_batch_prediction(fitted):
    x, _ = make_features_and_label("tier", 40, seed=1)
    expected = fitted.predict_proba(x)[7:8]
    for row in (x[7:8], x.iloc[7], x.iloc[7].to_dict(), x.to_numpy()[7]):
        np.testing.assert_array_equal(fitted.model_.predict_proba(row), expected)


def test_polars_input_trains_same_model(fitted):
    x, y = make_features_and_label("tier")
    polars_model = adagrow.Classifier(**QUICK_OPTIONS).fit(pl.from_pandas(x), pl.from_pandas(y))
    assert list(polars_model.feature_names_in_) == list(x.columns)
    np.testing.assert_array_equal(polars_model.predict_proba(x), fitted.predict_proba(x))


@pytest.mark.parametrize(
    "classes",
    [
        np.array([True, False]),
        np.array([10, -1, 2], np.int8),
        np.array([2.0, 1.0]),
        np.array([2**60 + 1, 2**60]),
        np.array(["10", "9", "b", "C"]),
        np.array(["NA", "null", "yes", "Y"]),
        np.array(["Cat", "cat", "", " cat"], object),
        np.array(["1", "1.0", "01"]),
        np.array(["None", "none", "True", "true", "false"]),
    ],
    ids=str,
)
def test_label_values_and_dtype_round_trip(classes, tmp_path):
    codes = np.arange(160) % len(classes)
    x, y = np.c_[codes, np.sin(np.arange(160))], classes[codes]
    model = adagrow.Classifier(**SMALL_OPTIONS | {"learners": ["forests"]}).fit(x, y)
    assert model.predict(x).dtype == y.dtype
    np.testing.assert_array_equal(model.predict(x), y)
    np.testing.assert_array_equal(model.classes_[model.predict_proba(x).argmax(1)], y)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(adagrow.load(tmp_path / "model").predict(x), y)


def test_pipeline_and_grid_search_are_supported():
    x = np.random.default_rng(0).normal(size=(200, 3))
    y = x[:, 0] * 3 + 1
    pipeline = make_pipeline(StandardScaler(), adagrow.Regressor(**SMALL_OPTIONS))
    assert cross_val_score(pipeline, x, y, cv=2).min() > 0.8
    search = GridSearchCV(pipeline, {"regressor__ignore": [[0], [1]]}, cv=2).fit(x, y)
    assert search.best_params_ == {"regressor__ignore": [1]}


def test_pickle_round_trips_and_metrics_match_scikit_learn(fitted):
    x, y = make_features_and_label("tier", seed=2)
    probabilities = pickle.loads(pickle.dumps(fitted)).predict_proba(x)
    np.testing.assert_array_equal(probabilities, fitted.predict_proba(x))
    actual_metrics = fitted.model_.evaluate(x, y)
    assert actual_metrics["average_loss"] == pytest.approx(
        metrics.log_loss(y, probabilities), rel=1e-4
    )
    assert actual_metrics["accuracy"] == pytest.approx(fitted.score(x, y))


def test_sample_weights_resolve_conflicting_labels():
    x = np.tile(np.linspace(0, 1, 100), 2)[:, None]
    y = np.r_[x[:100, 0], x[100:, 0] + 10]
    model = adagrow.Regressor(**SMALL_OPTIONS).fit(x, y, sample_weight=np.repeat([1, 9], 100))
    assert np.mean(model.predict(x) - x[:, 0]) == pytest.approx(9, abs=0.5)


def test_each_group_is_in_one_fold(tmp_path):
    x, y = make_features_and_label("churn")
    groups = np.array([f"g{row % 17}" for row in range(len(x))])
    model = adagrow.Classifier(**SMALL_OPTIONS, out_of_fold=tmp_path / "folds.csv").fit(
        x, y, groups=groups
    )
    assert (pd.read_csv(tmp_path / "folds.csv").groupby(groups).fold.nunique() == 1).all()
    assert len(model.predict(x)) == len(model.predict(x.to_numpy())) == len(x)


def test_reported_score_is_computed_on_eval_set():
    held_out = make_features_and_label("churn", seed=3)
    x, y = make_features_and_label("churn")
    model = adagrow.Classifier(**SMALL_OPTIONS).fit(x, y, np.ones(len(y)), eval_set=held_out)
    assert model.model_.report["metrics"]["accuracy"] == pytest.approx(model.score(*held_out))


def test_numeric_column_with_category_dtype_is_categorical():
    x, y = make_features_and_label("churn")
    model = adagrow.Classifier(**SMALL_OPTIONS).fit(x.astype({"age": "category"}), y)
    assert {c["name"]: c["kind"] for c in model.model_.report["columns"]}["age"] == "categorical"


@pytest.mark.parametrize("categories", [["aB3x", "Ab3X"], ["Polish", "polish"]], ids=str)
def test_declared_categories_that_differ_in_case_stay_distinct(categories):
    codes, other = np.random.default_rng(0).integers(0, 2, (2, 400))
    x = pd.DataFrame({"campaign": pd.Categorical.from_codes(codes, categories), "other": other})
    y = codes ^ other  # Neither column alone relates to the label.
    model = adagrow.Classifier(**SMALL_OPTIONS | {"learners": ["forests"]}).fit(x, y)
    assert model.score(x, y) == 1


def test_quantile_and_multi_output_regression():
    x, y = make_features_and_label("spend")
    low, high = adagrow.Regressor(**SMALL_OPTIONS, quantiles=[0.1, 0.9]).fit(x, y).predict(x).T
    assert np.mean((low <= y) & (y <= high)) > 0.7
    two_outputs = (
        adagrow.Regressor(**SMALL_OPTIONS).fit(x, pd.DataFrame({"a": y, "b": -y})).predict(x)
    )
    assert np.corrcoef(two_outputs.T)[0, 1] < -0.9


def test_explain_importance_and_distill():
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["noise", "cause"])
    model = adagrow.Regressor(**SMALL_OPTIONS).fit(x, x.cause * 10).model_
    explanation = model.explain(x)
    np.testing.assert_allclose(
        (explanation.baselines + explanation.contributions.sum(2))[:, 0],
        model.predict(x),
        atol=1e-3,
    )
    assert explanation.columns[np.abs(explanation.contributions).sum((0, 1)).argmax()] == "cause"
    assert model.importance().index[0] == model.importance(x, x.cause * 10).index[0] == "cause"
    student, comparison = model.distill(x, preset="fast")
    assert metrics.r2_score(model.predict(x), student.predict(x)) > 0.95
    assert comparison["student"]["models"] <= comparison["teacher"]["models"]


def test_onnx_and_html_export():
    x = np.random.default_rng(0).normal(size=(100, 2))
    model = adagrow.Classifier(**SMALL_OPTIONS).fit(x, x[:, 0] > x[:, 1]).model_
    session = onnxruntime.InferenceSession(model.to_onnx())
    columns = {
        value_info.name: x[:, [int(value_info.name[1:])]] for value_info in session.get_inputs()
    }
    (exported,) = session.run(["probabilities"], columns)
    np.testing.assert_allclose(exported, model.predict_proba(x), atol=1e-5)
    assert model.report["members"][0]["name"] in model.to_html()


def test_leaderboard_lists_member_weights(fitted):
    leaderboard = fitted.leaderboard().set_index("name")
    assert leaderboard.index[0] == "ensemble"
    assert leaderboard.log_loss.iloc[0] == pytest.approx(
        fitted.model_.report["metrics"]["average_loss"]
    )
    for member in fitted.model_.report["members"]:
        assert leaderboard.weight[member["name"]] == member["weight"]


def test_notebook_html_escapes_names():
    x, y = make_features_and_label("churn")
    model = adagrow.Classifier(**SMALL_OPTIONS).fit(
        x.rename(columns={"age": "<b id=1>"}), y.rename("<i>")
    )
    page = model._repr_mimebundle_()["text/html"]
    assert "&lt;b id=1&gt;" in page
    assert "<b id=1>" not in page
    assert "<i>" not in page


def test_tf_config_in_environment_is_ignored(monkeypatch):
    cluster = {"chief": ["localhost:1"], "worker": ["localhost:2"]}
    task = {"type": "worker", "index": 0}
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": cluster, "task": task}))
    x, y = make_features_and_label("churn")
    assert adagrow.Classifier(**SMALL_OPTIONS, save_summary_steps=0).fit(x, y).score(x, y) > 0.6


def test_existing_model_dir_requires_overwrite(tmp_path):
    model = adagrow.Classifier(**SMALL_OPTIONS, model_dir=tmp_path / "model").fit(
        *make_features_and_label("churn")
    )
    with pytest.raises(adagrow.InputError, match="not empty"):
        model.save(tmp_path / "model")
    with pytest.raises(adagrow.InputError, match="`overwrite`"):
        model.fit(*make_features_and_label("tier"))
    assert adagrow.inspect(tmp_path / "model")["labels"][0]["columns"] == ["churn"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fold": 3}, "did you mean 'folds'"),
        ({"folds": 1}, "folds: '1' is not"),
        ({"preset": "quick"}, "preset"),
        ({"categorical": ["--threads"]}, "no column '--threads'"),
        ({"seed": 1}, "random_state"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(ValueError, match=message):
        adagrow.Classifier(**options).fit(*make_features_and_label("churn"))


def test_missing_column_is_reported_by_name(fitted):
    with pytest.raises(adagrow.InputError, match="no column 'income'"):
        fitted.predict(make_features_and_label("tier")[0].drop(columns="income"))


@pytest.mark.parametrize("classes", [["1", "2", "10"], ["True", "False"], [1, 2, 10]])
def test_saved_model_keeps_the_type_of_its_classes(classes, tmp_path):
    x = np.random.default_rng(0).normal(size=(200, 2))
    y = np.array(classes)[np.digitize(x[:, 0], [-0.5, 0.5]) % len(classes)]
    classifier = adagrow.Classifier(**QUICK_OPTIONS).fit(x, y)
    classifier.save(tmp_path / "model")
    assert adagrow.load(tmp_path / "model").predict(x).tolist() == classifier.predict(x).tolist()
