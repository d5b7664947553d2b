"""Predictions are calibrated in the large for every head, at any scale of labels and weights."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.special import expit, softmax

import adagrow

FAST = {"preset": "fast", "n_jobs": 1, "random_state": 0, "max_iterations": 1}
QUICK = FAST | {"epochs": 8}


def make_weighted_rows(rng, row_count=1000):
    """Return features, a standard normal signal, and weights that depend on the signal."""
    features = rng.normal(size=(row_count, 3))
    signal = (features[:, 0] + features[:, 1]) / np.sqrt(2)
    return features, signal, np.exp(0.4 * signal + rng.normal(0, 0.3, row_count))


NUMERIC_LABELS = {
    "regression": ("regression", lambda rng, z: 1e9 * (3 + z + rng.normal(size=len(z)))),
    "tiny": ("regression", lambda rng, z: 1e-9 * (3 + z + rng.normal(size=len(z)))),
    "zero_inflated": ("regression", lambda rng, z: np.maximum(0, z + rng.normal(size=len(z)))),
    "lognormal": ("regression", lambda rng, z: np.exp(0.8 * z + rng.normal(0, 0.7, len(z)))),
    "counts": ("poisson", lambda rng, z: rng.poisson(np.exp(0.5 * z))),
    "large_counts": ("poisson", lambda rng, z: rng.poisson(1e7 * np.exp(0.5 * z))),
    "poisson_rates": ("poisson", lambda rng, z: rng.poisson(20 * np.exp(0.5 * z)) / 1e9),
    "fractions": ("logistic", lambda rng, z: rng.binomial(10, expit(z - 1)) / 10),
    "logistic_rates": ("logistic", lambda rng, z: rng.poisson(20 * np.exp(0.5 * z)) / 1e7),
}


@pytest.mark.parametrize("name", NUMERIC_LABELS)
def test_weighted_mean_prediction_matches_weighted_mean_label(name):
    rng = np.random.default_rng(0)
    task, make_labels = NUMERIC_LABELS[name]
    features, signal, weights = make_weighted_rows(rng)
    labels = make_labels(rng, signal)
    model = adagrow.Regressor(task=task, **QUICK).fit(features, labels, sample_weight=weights)
    predictions = model.predict(features)
    assert predictions @ weights == pytest.approx(labels @ weights, rel=0.03)
    assert np.corrcoef(predictions, signal)[0, 1] > 0.75  # A constant would be calibrated too.


@pytest.mark.parametrize("class_count", [2, 4])
def test_weighted_mean_probabilities_match_class_fractions(class_count):
    rng = np.random.default_rng(0)
    features, signal, weights = make_weighted_rows(rng, 2000)
    logits = np.outer(signal, np.linspace(0, 1, class_count)) - np.linspace(0, 3, class_count)
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    model = adagrow.Classifier(**QUICK).fit(features, labels, sample_weight=weights)
    expected = np.bincount(labels, weights)
    assert weights @ model.predict_proba(features) == pytest.approx(expected, rel=0.05)
    assert np.corrcoef(model.predict_proba(features)[:, -1], softmax(logits, 1)[:, -1])[0, 1] > 0.7


def test_weighted_mean_probabilities_match_multilabel_fractions():
    rng = np.random.default_rng(0)
    features, signal, weights = make_weighted_rows(rng, 2000)
    labels = (rng.random((2000, 3)) < expit(signal[:, None] - [0, 1.5, 3])).astype(int)
    model = adagrow.Classifier(**QUICK).fit(features, labels, sample_weight=weights)
    assert weights @ model.predict_proba(features) == pytest.approx(weights @ labels, rel=0.05)


def test_count_weighted_classes_predict_the_event_count():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(600, 3))
    population = rng.integers(200_000, 2_000_000, 600)
    rates = 2e-5 * np.exp(0.5 * features[:, 0])
    events = rng.poisson(rates * population)
    model = adagrow.Classifier(**QUICK).fit(
        np.vstack([features, features]),
        np.repeat([1, 0], 600),
        sample_weight=np.concatenate([events, population - events]),
    )
    predictions = model.predict_proba(features)[:, 1]
    assert predictions @ population == pytest.approx(events.sum(), rel=0.03)
    assert np.corrcoef(predictions, rates)[0, 1] > 0.9


@pytest.mark.parametrize("options", [{"metric": "mae"}, {"quantiles": [0.1, 0.5, 0.9]}])
def test_quantiles_cover_their_fraction_of_new_labels(options):
    rng = np.random.default_rng(0)
    features, signal, weights = make_weighted_rows(rng, 12_000)
    labels = 1e6 * (signal + rng.exponential(size=12_000))
    model = adagrow.Regressor(**QUICK, **options)
    model.fit(features[:2000], labels[:2000], sample_weight=weights[:2000])
    is_covered = labels[2000:, None] <= model.predict(features[2000:]).reshape(10_000, -1)
    coverage = np.average(is_covered, axis=0, weights=weights[2000:])
    assert coverage == pytest.approx(options.get("quantiles", [0.5]), abs=0.04)


@pytest.mark.filterwarnings("error::adagrow.IgnoredInputWarning")
@pytest.mark.parametrize("task", ["regression", "poisson", "logistic", "quantile", "binary"])
def test_weight_scale_and_rows_of_weight_zero_change_nothing(task):
    rng = np.random.default_rng(0)
    features, signal, weights = make_weighted_rows(rng, 300)
    labels = rng.binomial(8, expit(signal)) / 8

    def fit_and_predict(rows, row_labels, row_weights):
        if task == "binary":
            model = adagrow.Classifier(**QUICK).fit(rows, row_labels > 0.5, row_weights)
            return model.predict_proba(features)
        model = adagrow.Regressor(task=task, **QUICK).fit(rows, row_labels, row_weights)
        return model.predict(features)

    expected = fit_and_predict(features, labels, weights)
    for scale in (1e-12, 3e9):
        np.testing.assert_allclose(fit_and_predict(features, labels, scale * weights), expected)
    positions = rng.integers(0, 300, 500)
    actual = fit_and_predict(
        np.insert(features, positions, 5000.0, axis=0),
        np.insert(labels, positions, -1.0),
        np.insert(weights, positions, 0.0),
    )
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    ("options", "outlier", "outlier_count"),
    [
        ({"metric": "mae"}, 9_999_999_999, 1),
        ({"metric": "mae"}, 1e15, 18),
        ({"quantiles": [0.25, 0.5, 0.75]}, -1e12, 3),
    ],
)
def test_median_is_robust_to_outlier_labels(options, outlier, outlier_count):
    rng = np.random.default_rng(0)
    features, test_features = rng.normal(size=(2, 600, 2))
    labels = 300_000 + 80_000 * features[:, 0] + rng.normal(0, 8_000, 600)
    labels[:outlier_count] = outlier
    model = adagrow.Regressor(**FAST, **options).fit(features, labels)
    medians = np.median(model.predict(test_features).reshape(600, -1), axis=1)
    assert np.abs(medians - 300_000 - 80_000 * test_features[:, 0]).mean() < 6_000
    # The reported loss counts the outliers in full.
    expected_loss = abs(outlier) * outlier_count / 600 / 2
    assert model.model_.report["metrics"]["average_loss"] == pytest.approx(expected_loss, rel=0.02)


def test_median_of_a_rare_segment_with_huge_labels_is_learned():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(1500, 2))
    expected = np.where(features[:, 0] > 1.6, 50_000, 50)
    labels = expected * rng.uniform(0.9, 1.1, 1500)
    predictions = adagrow.Regressor(metric="mae", **FAST).fit(features, labels).predict(features)
    assert np.median(predictions[expected > 50]) == pytest.approx(50_000, rel=0.1)


@pytest.fixture(scope="module")
def heavy_tailed():
    """Return a model of exp(3x), with test features and labels."""
    rng = np.random.default_rng(0)
    features = pd.DataFrame(rng.normal(size=(4000, 2)), columns=["x", "z"])
    labels = np.exp(3 * features.x + rng.normal(0, 0.1, 4000))
    model = adagrow.Regressor(**FAST).fit(features[:2000], labels[:2000])
    return model, features[2000:], labels[2000:].to_numpy()


@pytest.fixture(scope="module")
def zero_inflated():
    """Return a model whose squared error rules out the log link, with test features and labels."""
    rng = np.random.default_rng(0)
    features = pd.DataFrame(rng.normal(size=(1000, 2)), columns=["x", "z"])
    labels = np.maximum(0, features.x)
    model = adagrow.Regressor(metric="rmse", **QUICK).fit(features[:500], labels[:500])
    return model, 2 * features[500:], 2 * labels[500:].to_numpy()


def test_heavy_tailed_label_has_small_relative_errors(heavy_tailed):
    model, features, labels = heavy_tailed
    predictions = model.predict(features)
    assert predictions.min() > 0
    assert np.median(abs(predictions / labels - 1)) < 0.3


def test_non_negative_label_is_clamped_and_signed_label_is_not(zero_inflated):
    model, features, _ = zero_inflated
    assert model.predict(features).min() == 0
    signed = adagrow.Regressor(**QUICK).fit(features, features.x + 3)
    assert (features.x + 3).min() < 0
    assert signed.predict(pd.DataFrame({"x": [-5.0], "z": [0.0]}))[0] < 0


@pytest.mark.parametrize("fixture", ["heavy_tailed", "zero_inflated"])
def test_link_and_clamp_apply_to_every_output(fixture, request, tmp_path):
    estimator, features, labels = request.getfixturevalue(fixture)
    expected = estimator.predict(features)
    estimator.save(tmp_path / "model")
    model = adagrow.load(tmp_path / "model")
    np.testing.assert_array_equal(model.predict(features), expected)

    squared_error = np.mean((expected - labels) ** 2)
    assert model.evaluate(features, labels)["average_loss"] == pytest.approx(squared_error, 1e-4)

    explanation = model.explain(features[:50])
    totals = np.ravel(explanation.baselines) + explanation.contributions.reshape(50, -1).sum(axis=1)
    np.testing.assert_allclose(totals, expected[:50], rtol=1e-5, atol=1e-6)

    session = onnxruntime.InferenceSession(model.to_onnx())
    inputs = {name: features[[name]].to_numpy() for name in features}
    np.testing.assert_allclose(session.run(None, inputs)[0], expected, rtol=1e-4, atol=1e-5)
