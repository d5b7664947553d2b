"""Reported scores estimate the score on new rows, and name the rows that they hold for."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import scipy.stats
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

import adagrow

FAST = {"preset": "fast", "n_jobs": 1, "random_state": 0}
BOOSTING = FAST | {"learners": ["boosting"], "max_iterations": 1}


def get_results(model):
    return {result["scheme"]: result for result in model.model_.report["validation"]}


def test_mean_auc_of_shuffled_labels_is_one_half():
    """The shapes are (rows, columns, positives): small, wide, imbalanced, and plain."""
    shapes = [(100, 5, 50), (120, 100, 60), (1000, 8, 20), (400, 10, 120)]
    results = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        row_count, column_count, positive_count = shapes[seed % len(shapes)]
        features = rng.normal(size=(row_count, column_count))
        labels = rng.permutation(row_count) < positive_count
        model = adagrow.Classifier(epochs=10, **FAST).fit(features, labels)
        results.append(get_results(model)["random"])
    # The mean's standard error is 0.009.
    assert np.mean([result["metrics"]["auc"] for result in results]) == pytest.approx(
        0.5, abs=0.025
    )
    intervals = [result["intervals"]["auc"] for result in results]
    assert np.mean([entry["lower"] <= 0.5 <= entry["upper"] for entry in intervals]) > 0.8


def test_confidence_interval_has_the_binomial_width():
    relative_widths = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        features = rng.normal(size=(1000, 2))
        labels = rng.random(1000) < expit(2 * features[:, 0])
        report = adagrow.Classifier(**BOOSTING).fit(features, labels).model_.report
        (result,) = report["validation"]
        accuracy, interval = result["metrics"]["accuracy"], result["intervals"]["accuracy"]
        assert result["metrics"] == report["metrics"]
        assert (interval["lower"] + interval["upper"]) / 2 == pytest.approx(accuracy)
        standard_error = np.sqrt(accuracy * (1 - accuracy) / 1000)
        relative_widths.append((interval["upper"] - accuracy) / standard_error)
    assert np.mean(relative_widths) == pytest.approx(scipy.stats.t.ppf(0.975, 19), rel=0.2)


def test_incomplete_bag_is_scored_on_its_finished_folds():
    rng = np.random.default_rng(0)
    features, test_features = rng.normal(size=(2, 2000, 2))
    model = adagrow.Classifier(max_steps=1, **FAST).fit(features, features.sum(axis=1) > 0)
    expected = model.score(test_features, test_features.sum(axis=1) > 0)
    assert expected > 0.9
    assert model.model_.report["metrics"]["accuracy"] == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("options", [{}, {"holdout": 0.4}], ids=["folds", "holdout"])
@pytest.mark.parametrize("copy_counts", [(2, 2), (1, 20)], ids=["doubled", "oversampled"])
def test_duplicate_rows_do_not_inflate_the_score(copy_counts, options):
    rng = np.random.default_rng(0)
    features, labels = rng.normal(size=(600, 6)), rng.random(600) < 0.3
    rows = np.repeat(np.arange(600), np.take(copy_counts, labels.astype(int)))
    model = adagrow.Classifier(max_iterations=2, epochs=8, **FAST, **options)
    report = model.fit(features[rows], labels[rows]).model_.report
    assert report["validation"][0]["scheme"] == "distinct_rows"
    assert report["metrics"]["auc"] < 0.62


def test_rows_that_coincide_by_chance_are_split_at_random():
    """Holding out whole cells of a parity function would make it impossible to learn."""
    rng = np.random.default_rng(0)
    features = rng.integers(0, 4, (2000, 3))
    labels = features.sum(axis=1) % 2
    model = adagrow.Classifier(**BOOSTING).fit(features, labels)
    assert list(get_results(model)) == ["random"]
    assert model.model_.report["metrics"]["accuracy"] > 0.95


@pytest.fixture(scope="module")
def recurring_rows():
    """Return a model of records drawn with replacement, and the records with their labels."""
    rng = np.random.default_rng(0)
    records = pd.DataFrame(rng.normal(size=(1500, 3)).round(3), columns=["a", "b", "c"])
    records["shop"] = rng.choice([f"s{index}" for index in range(12)], 1500)
    labels = (rng.random(1500) < expit(records.a)).to_numpy()
    rows = rng.integers(0, 1500, 1200)
    model = adagrow.Classifier(**BOOSTING).fit(records.iloc[rows], labels[rows])
    return model, records, labels, np.isin(np.arange(1500), rows)


def test_repeated_rows_keep_their_labels_and_have_their_own_score(recurring_rows):
    model, records, labels, was_seen = recurring_rows
    probabilities = model.predict_proba(records)[:, 1]
    assert log_loss(labels[was_seen], probabilities[was_seen]) < 0.05
    results = get_results(model)
    assert list(results) == ["distinct_rows", "random"]
    for scheme, rows in [("distinct_rows", ~was_seen), ("random", slice(None))]:
        expected = roc_auc_score(labels[rows], probabilities[rows])
        assert results[scheme]["metrics"]["auc"] == pytest.approx(expected, abs=0.05)
    next_shops = [f"s{(int(shop[1:]) + 1) % 12}" for shop in records.shop]
    # A change in any one column makes a row new.
    for changed in (records.assign(c=records.c + 0.01), records.assign(shop=next_shops)):
        assert log_loss(labels[was_seen], model.predict_proba(changed[was_seen])[:, 1]) > 0.4


def test_repeated_rows_are_saved_explained_and_exported(recurring_rows, tmp_path):
    estimator, records, _, _ = recurring_rows
    expected = estimator.predict_proba(records)
    estimator.save(tmp_path / "model")
    model = adagrow.load(tmp_path / "model")
    np.testing.assert_array_equal(model.predict_proba(records), expected)

    explanation = model.explain(records[:20])
    totals = np.ravel(explanation.baselines) + explanation.contributions.reshape(20, -1).sum(axis=1)
    np.testing.assert_allclose(expit(totals), expected[:20, 1], atol=1e-5)

    session = onnxruntime.InferenceSession(model.to_onnx())
    inputs = {name: records[[name]].to_numpy() for name in records}
    np.testing.assert_allclose(session.run(["probabilities"], inputs)[0], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "format_id"),
    [("patient_id", "P{:05d}".format), ("patient_id", int), ("customer", "name {}".format)],
)
def test_repeated_entities_get_a_score_for_new_entities(name, format_id):
    rng = np.random.default_rng(0)
    entities = np.repeat(np.arange(200), 6)
    table = pd.DataFrame({name: list(map(format_id, entities)), "x": rng.normal(size=1200)})
    model = adagrow.Classifier(**BOOSTING).fit(table, rng.integers(0, 2, 200)[entities])
    first, second = model.model_.report["validation"]
    assert first["metrics"]["accuracy"] > 0.85
    assert (second["scheme"], second["column"], second["differs"]) == ("group", name, True)
    assert second["metrics"]["accuracy"] < 0.65
    for page in (model.model_._repr_html_(), model.model_.to_html()):
        assert "new values of" in page


@pytest.mark.parametrize("is_unix_time", [False, True])
def test_time_series_gets_a_score_for_later_rows(is_unix_time):
    rng = np.random.default_rng(0)
    dates = pd.date_range("2020-01-01", periods=600, unit="s")
    table = pd.DataFrame({"timestamp": dates.astype("int64") if is_unix_time else dates})
    labels = 0.2 * np.arange(600) + rng.normal(size=600)
    results = get_results(adagrow.Regressor(**BOOSTING).fit(table, labels))
    assert results["random"]["metrics"]["r2"] > 0.99
    assert results["time"]["metrics"]["r2"] < 0
    assert results["time"]["differs"]
    assert results["time"]["holds_for"] == "later values of 'timestamp'"


def test_irrelevant_date_and_id_columns_do_not_differ():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"date": pd.date_range("2020-01-01", periods=2000)})
    table = table.assign(user_id=rng.integers(0, 100, 2000), x=rng.normal(size=2000))
    model = adagrow.Regressor(**BOOSTING).fit(table, table.x + rng.normal(size=2000))
    results = get_results(model)
    assert list(results) == ["random", "time", "group"]
    assert not any(result["differs"] for result in results.values())
    assert "later values of" not in model.model_.to_html()
