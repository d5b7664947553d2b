"""Options that are set after training take effect, and every copy of the model keeps them."""

import copy
import json
import pickle
import threading
import urllib.request
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from conftest import COMMAND_TIMEOUT_SECONDS, run_predict, write_csv
from python_helpers import BOOSTING_OPTIONS, make_regression
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

import adagrow

TABLE, TARGET = make_regression()
THRESHOLD = 0.15


@pytest.fixture(scope="module")
def classifier():
    return adagrow.Classifier(**BOOSTING_OPTIONS).fit(TABLE, TARGET > 2)


@pytest.fixture(scope="module")
def trained_directory(classifier, tmp_path_factory):
    directory = tmp_path_factory.mktemp("trained")
    classifier.save(directory)
    return directory


@pytest.fixture(scope="module")
def expected_classes(classifier):
    expected = classifier.predict_proba(TABLE)[:, 1] > THRESHOLD
    assert expected.sum() > classifier.predict(TABLE).sum()
    return expected


def predict_over_http(directory, **options):
    body = json.dumps({"instances": TABLE.to_dict("records")}).encode()
    with (
        adagrow.Server(directory, 0, **options) as server,
        urllib.request.urlopen(f"{server.url}:predict", body, COMMAND_TIMEOUT_SECONDS) as response,
    ):
        return [row["prediction"] == "True" for row in json.load(response)["predictions"]]


def test_every_copy_keeps_the_decision_threshold(trained_directory, expected_classes, tmp_path):
    model = adagrow.load(trained_directory, decision_threshold=THRESHOLD)
    model.save(tmp_path / "saved")
    saved = adagrow.load(tmp_path / "saved")
    for duplicate in (model, saved, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(duplicate.predict(TABLE), expected_classes)
        assert duplicate.report["labels"][0]["decision_threshold"] == THRESHOLD
        assert duplicate.report["labels"][0]["note"].count("threshold was changed") == 1
        (names,) = onnxruntime.InferenceSession(duplicate.to_onnx()).run(
            ["prediction"], {name: TABLE[[name]].to_numpy() for name in TABLE}
        )
        np.testing.assert_array_equal(names == "True", expected_classes)
    command_output = run_predict(tmp_path / "saved", write_csv(TABLE, tmp_path / "rows.csv"))
    for classes in (
        command_output.prediction,
        predict_over_http(tmp_path / "saved"),
        predict_over_http(trained_directory, decision_threshold=THRESHOLD),
    ):
        np.testing.assert_array_equal(classes, expected_classes)


def test_student_directory_keeps_the_decision_threshold(trained_directory, tmp_path):
    teacher = adagrow.load(trained_directory, decision_threshold=THRESHOLD, threads=1)
    teacher.distill(TABLE[:60], tmp_path / "student", preset="fast", epochs=2)
    student = adagrow.load(tmp_path / "student")
    positive_probabilities = student.predict_proba(TABLE)[:, 1]
    assert ((positive_probabilities > THRESHOLD) & (positive_probabilities < 0.5)).any()
    np.testing.assert_array_equal(student.predict(TABLE), positive_probabilities > THRESHOLD)


def test_saved_model_keeps_the_date_order(tmp_path):
    dates = pd.date_range("2023-01-01", periods=365)
    training = pd.DataFrame({"date": dates.strftime("%d/%m/%Y")})
    adagrow.Regressor(**BOOSTING_OPTIONS).fit(training, dates.month).save(tmp_path / "trained")
    adagrow.load(tmp_path / "trained", date_order="month-first").save(tmp_path / "saved")
    for name, month in (("trained", 11), ("saved", 2)):
        prediction = adagrow.load(tmp_path / name).predict({"date": "02/11/2023"})
        assert prediction == pytest.approx([month], abs=1)


def test_save_warns_of_what_it_cannot_store(trained_directory, tmp_path):
    with pytest.warns(adagrow.AdagrowWarning, match="`header_row`"):
        adagrow.load(trained_directory, header_row=3).save(tmp_path / "header")
    mixed = adagrow.Regressor(**BOOSTING_OPTIONS, candidates={"ols": LinearRegression()})
    mixed.fit(TABLE, TARGET)
    with pytest.warns(adagrow.AdagrowWarning, match="external members.*'ols'"):
        mixed.save(tmp_path / "mixed")


def test_threshold_of_a_fitted_classifier_can_be_set_and_unset(classifier, expected_classes):
    changed = copy.copy(classifier).set_params(decision_threshold=THRESHOLD)
    np.testing.assert_array_equal(changed.predict(TABLE), expected_classes)
    changed.decision_threshold = None
    np.testing.assert_array_equal(changed.predict(TABLE), classifier.predict(TABLE))


def list_threads_started_by(function):
    """Return the ids of the threads that exist only while `function` runs."""
    is_done, thread_ids = threading.Event(), set()

    def list_threads():
        return {path.name for path in Path("/proc/self/task").iterdir()}

    def poll_threads():
        while not is_done.is_set():
            thread_ids.update(list_threads())

    poller = threading.Thread(target=poll_threads)
    existing_ids = list_threads()  # Includes joined threads of `fit` that have yet to exit.
    poller.start()
    try:
        function()
    finally:
        is_done.set()
        poller.join(COMMAND_TIMEOUT_SECONDS)
    return thread_ids - existing_ids - list_threads() - {str(poller.native_id)}


def test_n_jobs_applies_to_the_fitted_model():
    model = adagrow.Regressor(**BOOSTING_OPTIONS | {"n_jobs": 4}).fit(TABLE, TARGET)
    rows = np.tile(TABLE.to_numpy(), (250, 1))
    model.set_params(n_jobs=1)
    for predictor in (model, model.model_, pickle.loads(pickle.dumps(model))):
        assert not list_threads_started_by(lambda p=predictor: p.predict(rows))


def test_assigned_option_applies_to_the_next_fit():
    model = adagrow.Regressor(**BOOSTING_OPTIONS)
    model.folds = 3
    assert model.folds == model.get_params()["folds"] == clone(model).folds == 3
    assert model.fit(TABLE, TARGET).model_.report["folds"] == 3
    with pytest.warns(adagrow.AdagrowWarning, match="did you mean 'folds'"):
        model.fold = 4


def test_immutable_objects_reject_assigned_options(classifier, tmp_path):
    with pytest.raises(AttributeError, match=r"adagrow\.load"):
        classifier.model_.decision_threshold = THRESHOLD
    estimator = adagrow.Estimator(adagrow.RegressionHead(), "automatic", model_dir=tmp_path)
    with pytest.raises(AttributeError, match="folds"):
        estimator.folds = 3


def test_failed_fit_keeps_the_previous_model(classifier):
    model = copy.copy(classifier)
    with pytest.raises(adagrow.InputError, match="only one class"):
        model.fit(TABLE[["b"]], ["same"] * len(TABLE))
    np.testing.assert_array_equal(model.predict(TABLE), classifier.predict(TABLE))
