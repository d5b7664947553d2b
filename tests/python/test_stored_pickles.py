"""Pickles that released versions wrote still load. tests/stored/make_pickles.py writes them."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

STORED_DIRECTORY = Path(__file__).resolve().parents[1] / "stored"
FEATURE_NAMES = ["age", "income", "city"]
FITTED_NAMES = ["classifier", "regressor", "external_member", "model", "multi_head_model"]

# The fixtures hold scikit-learn objects of the version that was current when they were written.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.fixture(params=["format_1"])
def pickle_directory(request):
    return STORED_DIRECTORY / request.param / "pickles"


@pytest.fixture
def table(pickle_directory):
    return pd.read_csv(pickle_directory / "table.csv")


def load_pickle(directory, name):
    return pickle.loads((directory / f"{name}.pickle").read_bytes())


def assert_predictions_match(actual, expected):
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        for head_name in expected:
            assert_predictions_match(actual[head_name], expected[head_name])
    elif np.asarray(expected).dtype.kind == "f":
        # The tolerance allows for CPUs with other SIMD instruction sets.
        np.testing.assert_allclose(actual[: len(expected)], expected, rtol=1e-4, atol=1e-5)
    else:
        assert actual[: len(expected)].tolist() == expected


@pytest.mark.parametrize("name", FITTED_NAMES)
def test_pickle_predicts_as_recorded_also_after_pickling_again(pickle_directory, table, name):
    recorded = json.loads((pickle_directory / "predictions.json").read_text())[name]
    loaded = load_pickle(pickle_directory, name)
    assert "predict" in recorded
    for predictor in (loaded, pickle.loads(pickle.dumps(loaded))):
        for method, expected in recorded.items():
            assert_predictions_match(getattr(predictor, method)(table[FEATURE_NAMES]), expected)


def test_fitted_classifier_keeps_its_attributes(pickle_directory, table):
    classifier = load_pickle(pickle_directory, "classifier")
    features = table[FEATURE_NAMES]
    assert classifier.classes_.tolist() == ["high", "low", "middle"]
    assert classifier.feature_names_in_.tolist() == FEATURE_NAMES
    assert classifier.n_features_in_ == len(FEATURE_NAMES)
    np.testing.assert_array_equal(
        classifier.predict_proba(features.to_numpy()), classifier.predict_proba(features)
    )


def test_external_member_keeps_its_fold_estimators(pickle_directory):
    members = load_pickle(pickle_directory, "external_member").model_.external_members
    class_names = [type(estimator).__name__ for estimator in members["ols"].estimators]
    assert class_names == ["LinearRegression"] * 2


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("classifier", "tier"),
        ("regressor", "spend"),
        ("external_member", "spend"),
        ("unfitted", "tier"),
    ],
)
def test_estimator_can_be_cloned_and_refitted(pickle_directory, table, name, label):
    features = table[FEATURE_NAMES]
    estimator = load_pickle(pickle_directory, name)
    cloned = clone(estimator)
    assert cloned.get_params()["max_iterations"] == 1
    with pytest.raises(NotFittedError):
        cloned.predict(features)
    np.testing.assert_array_equal(
        cloned.fit(features, table[label]).predict(features),
        estimator.fit(features, table[label]).predict(features),
    )
