"""The HTML report of `adagrow inspect --html`."""

from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from conftest import (
    QUICK_OPTIONS,
    make_customers,
    run_adagrow,
    run_expecting_input_error,
    run_inspect,
    run_train,
    select_label,
    write_csv,
)
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix


class ReportParser(HTMLParser):
    def __init__(self, model):
        super().__init__()
        self.open_tags, self.tags, self.attributes, self.texts = [], set(), set(), {}
        file = model.parent / "report.html"
        assert run_adagrow("inspect", model, "--html", file).stdout == ""
        self.source = file.read_text()
        self.feed(self.source)
        assert not self.open_tags
        assert not {"script", "img", "link", "iframe", "a"} & self.tags
        assert not [a for a in self.attributes if a in ("src", "href") or a.startswith("on")]
        assert "url(" not in self.source
        assert "nan" not in self.source

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)
        if tag != "meta":
            self.open_tags.append(tag)

    def handle_endtag(self, tag):
        assert self.open_tags.pop() == tag

    def handle_data(self, data):
        self.texts.setdefault(self.open_tags[-1] if self.open_tags else "", []).append(data)


SEARCH_SECTIONS = ["Ensemble growth", "Members", "Learning curves", "Feature importance"]


def test_classifier_report_escapes_names_and_has_correct_diagnostics(customers, tmp_path):
    column, class_name = '<img src=x onerror="f()">', "</table><script>&amp;"
    customers = customers.rename(columns={"age": column}).replace({"churn": {"yes": class_name}})
    out_of_fold_file = tmp_path / "out_of_fold.csv"
    data = write_csv(customers, tmp_path / "customers.csv")
    model = run_train(
        data, "churn", tmp_path / "<b>model", *QUICK_OPTIONS, "--out-of-fold", out_of_fold_file
    )
    page = ReportParser(model)
    assert page.texts["h1"] == ["<b>model"]
    assert page.texts["h2"] == [*SEARCH_SECTIONS, "Calibration", "Confusion matrix"]
    report = run_inspect(model)
    assert {column, class_name, report["members"][0]["name"]} <= set(page.texts["th"])

    out_of_fold = pd.read_csv(out_of_fold_file)
    [diagnostics] = report["diagnostics"]
    classes = report["labels"][0]["classes"]
    confusion = confusion_matrix(customers.churn, out_of_fold.prediction, labels=classes)
    assert diagnostics["confusion"] == confusion.tolist()
    assert "".join(map(str, confusion.ravel())) in "".join(page.texts["td"])
    positive = out_of_fold["probability_" + classes[1]]
    observed, predicted = calibration_curve(customers.churn == classes[1], positive, n_bins=10)
    assert [b["observed"] for b in diagnostics["calibration"]] == pytest.approx(observed)
    assert [b["predicted"] for b in diagnostics["calibration"]] == pytest.approx(
        predicted, abs=1e-6
    )


def test_regression_report_has_residual_histogram(tmp_path):
    customers = select_label(make_customers(400, seed=0), "spend")
    out_of_fold_file = tmp_path / "out_of_fold.csv"
    data = write_csv(customers, tmp_path / "customers.csv")
    model = run_train(
        data, "spend", tmp_path / "model", *QUICK_OPTIONS, "--out-of-fold", out_of_fold_file
    )
    assert ReportParser(model).texts["h2"] == [*SEARCH_SECTIONS, "Calibration", "Residuals"]
    [diagnostics] = run_inspect(model)["diagnostics"]
    max_residual = diagnostics["residual_range"]
    residuals = (customers.spend - pd.read_csv(out_of_fold_file).prediction).clip(
        -max_residual, max_residual
    )
    counts, _ = np.histogram(
        residuals, len(diagnostics["residuals"]), (-max_residual, max_residual)
    )
    assert diagnostics["residuals"] == pytest.approx(counts / len(customers), abs=0.003)
    assert "would overwrite a file of the model" in run_expecting_input_error(
        "inspect", model, "--html", model / "adagrow.json"
    )
    assert "--json" in run_expecting_input_error(
        "inspect", model, "--html", tmp_path / "page.html", "--json"
    )


def test_classic_adanet_report_with_and_without_holdout(tmp_path):
    data = write_csv(make_customers(300, seed=0), tmp_path / "customers.csv")
    steps = ("--search-space", "simple_dnn", "--max-iterations", 2, "--max-iteration-steps", 60)
    page = ReportParser(run_train(data, "spend,tier", tmp_path / "heads", *steps, "--holdout", 0.3))
    assert {"Learning curves", "Residuals: spend", "Confusion matrix: tier"} <= set(
        page.texts["h2"]
    )
    assert (
        "--holdout"
        in ReportParser(run_train(data, "tier", tmp_path / "plain", *steps)).texts["code"]
    )


def test_report_with_many_classes_lists_most_frequent_confusions(tmp_path):
    x = np.random.default_rng(0).uniform(0, 40, 1200)
    frame = pd.DataFrame({"x": x, "y": [f"class {int(value)}" for value in x]})
    model = run_train(
        write_csv(frame, tmp_path / "many.csv"), "y", tmp_path / "model", *QUICK_OPTIONS
    )
    names = ReportParser(model).texts["th"]
    assert "(others)" in names
    assert sum(" predicted as " in name for name in names) == 10
    assert np.sum(run_inspect(model)["diagnostics"][0]["confusion"]) == len(frame)
