"""scikit-learn estimators as candidates and members of an ensemble."""

import http.client
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from conftest import COMMAND_TIMEOUT_SECONDS, run_expecting_input_error, write_csv
from python_helpers import make_features_and_label
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor

import adagrow

SMALL_OPTIONS = {"preset": "fast", "max_iterations": 1, "folds": 3, "learners": ["boosting"]}
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(size=(240, 4)), columns=list("abcd"))
X["kind"] = RNG.choice(list("pqr"), len(X))
Y = X[list("abcd")].sum(axis=1) + X.kind.map({"p": 0, "q": 2, "r": 1})


@pytest.fixture(scope="module")
def fitted():
    pool = {"linear": LinearRegression(), "constant": DummyRegressor()}
    return adagrow.Regressor(**SMALL_OPTIONS, candidates=pool).fit(X, Y)


def test_best_external_candidate_gets_full_weight(fitted):
    leaderboard = fitted.leaderboard().set_index("name")
    assert leaderboard.weight["t0_external_linear"] == pytest.approx(1, abs=0.05)
    assert list(fitted.model_.external_members) == ["linear"]
    assert len(fitted.model_.external_members["linear"].estimators) == 3
    assert not hasattr(fitted.candidates["linear"], "coef_")
    assert fitted.score(X, Y) > 0.999


def test_external_candidate_is_scored_out_of_fold():
    noise = np.random.default_rng(1).normal(size=len(X))
    model = adagrow.Regressor(**SMALL_OPTIONS, candidates=[KNeighborsRegressor(1)]).fit(X, noise)
    assert model.leaderboard().set_index("name").rmse["t0_external_KNeighborsRegressor0"] > 1


@pytest.mark.parametrize("edges", [[3], [2.5, 3.5]])
def test_external_classifier_trains_with_sample_weights(edges):
    classes = np.digitize(Y, edges)
    model = adagrow.Classifier(**SMALL_OPTIONS, candidates={"logit": LogisticRegression(C=100)})
    model.fit(X, classes, sample_weight=np.random.default_rng(1).uniform(1, 2, len(X)))
    assert model.leaderboard().name[1] == "t0_external_logit"
    assert model.score(X, classes) > 0.95


def test_load_requires_the_same_fitted_members(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    with pytest.raises(adagrow.MissingMemberError, match=r"'linear'.*not supplied"):
        adagrow.load(tmp_path / "model")
    other_model = adagrow.Regressor(**SMALL_OPTIONS, candidates={"linear": LinearRegression()}).fit(
        X, -Y
    )
    with pytest.raises(adagrow.MissingMemberError, match="another run"):
        adagrow.load(tmp_path / "model", members=other_model.model_.external_members)
    assert "external" in run_expecting_input_error(
        "predict", tmp_path / "model", write_csv(X, tmp_path / "x.csv")
    )
    assert adagrow.inspect(tmp_path / "model")["members"] == fitted.model_.report["members"]

    members = pickle.loads(pickle.dumps(fitted.model_.external_members))
    loaded = adagrow.load(tmp_path / "model", members=members)
    np.testing.assert_array_equal(loaded.predict(X), fitted.predict(X))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(X), fitted.predict(X))


def test_server_predicts_with_external_members(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    request = json.dumps({"instances": X[:2].to_dict("records")})
    with adagrow.Server(tmp_path / "model", 0, members=fitted.model_.external_members) as server:
        connection = http.client.HTTPConnection(
            "127.0.0.1", server.port, timeout=COMMAND_TIMEOUT_SECONDS
        )
        connection.request("POST", "/v1/models/model:predict", request)
        response = json.load(connection.getresponse())
        connection.close()
    assert np.ravel(response["predictions"]) == pytest.approx(fitted.predict(X[:2]))


def test_auto_ensemble_pool_accepts_external_estimators(tmp_path):
    pool = [LinearRegression(), adagrow.DNNEstimator([4])]
    head = adagrow.RegressionHead()
    estimator = adagrow.AutoEnsembleEstimator(head, pool, model_dir=tmp_path, epochs=3)
    assert estimator.train((X, Y)).evaluate((X, Y))["r2"] > 0.999
    assert list(estimator.load_model().external_members) == ["LinearRegression0"]


def test_external_candidate_exception_propagates():
    with pytest.raises(ValueError, match="fit_intercept") as exception_info:
        adagrow.Regressor(
            **SMALL_OPTIONS, candidates={"bad": LinearRegression(fit_intercept=3)}
        ).fit(X, Y)
    assert "'bad'" in exception_info.value.__notes__[0]
    with pytest.raises(adagrow.InputError, match="predict_proba"):
        adagrow.Classifier(**SMALL_OPTIONS, candidates=[LinearRegression()]).fit(
            *make_features_and_label("churn")
        )
