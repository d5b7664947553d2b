"""Errors and warnings about leaks, constant models, ignored input and requests without effect."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from python_helpers import BOOSTING_OPTIONS, make_regression
from sklearn import datasets

import adagrow

# Any warning that a test does not expect fails it.
pytestmark = pytest.mark.filterwarnings("error::adagrow.errors.AdagrowWarning")

TABLE, TARGET = make_regression()


def fit_regressor(table, target=TARGET, **options):
    return adagrow.Regressor(**BOOSTING_OPTIONS | options).fit(table, target)


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: (x, x.target),
        lambda x: (x, x[["target"]]),
        lambda x: (x[:3], x.target[:3]),
        lambda x: (x, x.target.tolist()),
        lambda x: (x, x.target.to_numpy(np.float32)),
        lambda x: (x.rename(columns={"target": "price"}), x.target),
        lambda x: (x, np.c_[x.a + x.b, x.target]),
        lambda x: (x.to_numpy(), x.target),
        lambda x: (pl.from_pandas(x), pl.from_pandas(x)["target"]),
        lambda x: (pa.Table.from_pandas(x), pa.array(x.target)),
        lambda x: (x.to_dict("list"), x.target.tolist()),
        lambda x: (x.to_dict("records"), x.target.tolist()),
    ],
)
def test_label_among_the_features_is_an_error(convert, tmp_path):
    with pytest.raises(adagrow.InputError, match=r"'(target|price|x2)' equals the label.*`ignore`"):
        fit_regressor(*convert(TABLE.assign(target=TARGET)), model_dir=tmp_path / "model")
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        (TARGET > 0, TARGET > 0),
        (TARGET > 0, (TARGET > 0).astype(int)),
        ((TARGET > 0).astype(float), TARGET > 0),
        (pd.cut(TARGET, 3, labels=["low", "middle", "high"]),) * 2,
    ],
)
def test_class_among_the_features_is_an_error(column, labels):
    with pytest.raises(adagrow.InputError, match="'outcome' equals the label"):
        adagrow.Classifier(**BOOSTING_OPTIONS).fit(TABLE.assign(outcome=column), labels)


def test_estimator_rejects_the_label_among_the_features(tmp_path):
    estimator = adagrow.Estimator(adagrow.RegressionHead(), "simple_dnn", 5, model_dir=tmp_path)
    with pytest.raises(adagrow.InputError, match="'target' equals the label"):
        estimator.train(lambda: (TABLE.assign(target=TARGET), TARGET), steps=1)


def test_label_may_equal_a_column_that_is_no_feature():
    positive_target = TARGET.abs()
    table = TABLE.assign(target=positive_target)
    for options in ({"ignore": ["target"]}, {"weight": "target"}, {"group": "target"}):
        assert fit_regressor(table, positive_target, **options).model_.report["metrics"]["r2"] < 0.9
    adagrow.Regressor(**BOOSTING_OPTIONS).fit(TABLE, positive_target, sample_weight=positive_target)


@pytest.mark.filterwarnings("ignore::adagrow.errors.ConstantModelWarning")
def test_feature_of_a_tiny_table_may_equal_the_label():
    table = pd.DataFrame({"a": [0, 0, 1, 1] * 2, "b": [0, 1, 0, 1] * 2})
    model = adagrow.Classifier(**BOOSTING_OPTIONS).fit(table, [0, 0, 1, 1] * 2)
    assert model.classes_.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("table", "target", "name"),
    [
        (TABLE.assign(total=3 * TARGET + 1), TARGET, "total"),
        (TABLE.assign(total=3 * TARGET + 1), np.c_[TABLE.a + TABLE.b, TARGET], "total"),
        (np.c_[TABLE, TARGET], TARGET.to_numpy(), "x2"),
        (pd.DataFrame({"only": TARGET}), TARGET, "only"),
    ],
)
def test_suspected_leakage_warns(table, target, name):
    with pytest.warns(adagrow.LeakageWarning, match=f"1 column: '{name}'.*`ignore`") as records:
        fit_regressor(table, target)
    assert [record.filename for record in records] == [__file__]


def test_leakage_of_a_rare_class_warns():
    table, _ = make_regression(20_000)
    labels = np.arange(len(table)) % 1000 == 0
    with pytest.warns(adagrow.LeakageWarning, match="1 column: 'refund'"):
        adagrow.Classifier(**BOOSTING_OPTIONS).fit(table.assign(refund=25.0 * labels), labels)


@pytest.mark.parametrize("name", ["wine", "breast_cancer", "diabetes"])
def test_clean_data_raises_no_warning(name):
    features, labels = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
    model = (adagrow.Regressor if name == "diabetes" else adagrow.Classifier)(**BOOSTING_OPTIONS)
    with warnings.catch_warnings(record=True, action="always") as records:
        model.fit(features, labels).predict(features)
    assert not records


def test_constant_model_warns(tmp_path):
    (tmp_path / "OSS_STOP_SIGNAL").touch()
    with pytest.warns(adagrow.AdagrowWarning) as records:
        model = fit_regressor(TABLE, model_dir=tmp_path)
    assert "oss_stop_hook" in str(records.pop(adagrow.ConstantModelWarning).message)
    assert len(set(model.predict(TABLE))) == 1


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (7, "constant"),
        (np.nan, "no values"),
        ([f"u{row}x" for row in range(len(TABLE))], "identifier"),
        ([[row % 3, 5] for row in range(len(TABLE))], "list values"),
        (["broken", *(TABLE.a * TABLE.b)[1:]], "'broken' read as missing"),
    ],
)
def test_ignored_input_warns_unless_it_is_requested(values, reason):
    with pytest.warns(adagrow.IgnoredInputWarning, match=rf"'extra' \({reason}"):
        fit_regressor(TABLE.assign(extra=values))
    fit_regressor(TABLE.assign(extra=values), ignore=["extra"])


def test_rows_without_a_label_warn(tmp_path):
    estimator = adagrow.Estimator(adagrow.RegressionHead(), "simple_dnn", 5, model_dir=tmp_path)
    with pytest.warns(adagrow.IgnoredInputWarning, match="2 rows with a missing label"):
        estimator.train((TABLE, TARGET.where(TARGET.index >= 2)), steps=5)


def test_larger_budget_on_a_finished_search_warns(tmp_path):
    model = fit_regressor(TABLE, model_dir=tmp_path, max_iterations=None)
    expected_step = model.model_.report["global_step"]
    with pytest.warns(
        adagrow.AdagrowWarning, match="nothing was trained.*`time_limit`.*`overwrite`"
    ):
        model.set_params(time_limit=300, max_iterations=20).fit(TABLE, TARGET)
    assert model.model_.report["global_step"] == expected_step


@pytest.mark.parametrize(
    "options",
    [
        {"learning_rate": 0.1},
        {"replication": "async"},
        {"decimal_mark": "comma"},
        {"exporters": ["final"]},
    ],
)
def test_option_without_effect_warns(options):
    with pytest.warns(adagrow.AdagrowWarning, match=f"`{next(iter(options))}` has no effect"):
        fit_regressor(TABLE, **options)


@pytest.mark.parametrize(("argument", "option"), [("sample_weight", "weight"), ("groups", "group")])
def test_argument_of_fit_conflicts_with_its_option(argument, option):
    values = 1 + np.arange(len(TABLE)) % 5
    model = adagrow.Regressor(**BOOSTING_OPTIONS, **{option: "extra"})
    with pytest.raises(
        adagrow.InputError, match=f"{argument} conflicts with the option `{option}`"
    ):
        model.fit(TABLE.assign(extra=values), TARGET, **{argument: values})
