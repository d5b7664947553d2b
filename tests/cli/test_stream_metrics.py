"""Group AUC, calibration, and the approximate AUC of large files."""

import json

import numpy as np
import pandas as pd
import pytest
import stream_helpers
from conftest import run_adagrow, run_predict, run_train, write_csv
from sklearn import metrics
from stream_helpers import DEEPFM_OPTIONS

click_log = stream_helpers.click_log


def compute_group_auc(frame):
    users = [rows for _, rows in frame.groupby("user_id") if rows["click"].nunique() == 2]
    scores = [metrics.roc_auc_score(rows["click"], rows["p"]) for rows in users]
    return np.average(scores, weights=[len(rows) for rows in users])


def test_gauc_and_calibration_match_reference(click_log, tmp_path):
    model = run_train(click_log, "click", tmp_path / "m", *DEEPFM_OPTIONS)
    frame = pd.read_csv(click_log).assign(p=run_predict(model, click_log)["probability_1"])
    scores = json.loads(
        run_adagrow("evaluate", model, click_log, "--json", "--user", "user_id").stdout
    )
    assert scores["gauc"] == pytest.approx(compute_group_auc(frame), abs=1e-5)
    assert (scores["gauc_users"], scores["gauc_user_share"]) == (40, 1)
    assert scores["calibration"] == pytest.approx(frame["p"].mean() / frame["click"].mean(), 1e-4)
    bin_errors = (
        (frame["p"] - frame["click"]).groupby(pd.qcut(frame["p"], 20), observed=True).mean()
    )
    assert scores["calibration_error"] == pytest.approx(bin_errors.abs().mean(), abs=2e-3)


def test_approximate_auc_with_rare_positives_is_within_error_bound(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=1_200_000)
    frame = pd.DataFrame({"x": x, "user_id": rng.integers(0, 2**40, 50)[np.arange(len(x)) % 50]})
    frame["click"] = (rng.logistic(size=len(x)) < 1.5 * x - 8).astype(int)
    frame.to_parquet(data := tmp_path / "many.parquet")
    subset_file = write_csv(frame[:60_000], tmp_path / "some.csv")
    options = ("--stream", "--search-space", "auto_ensemble", "--ignore", "user_id")
    (config := tmp_path / "linear.toml").write_text('[[candidate]]\nname = "linear"')
    options += ("--config", config, "--max-iterations", 1, "--learning-rate", 0.1)
    model = run_train(subset_file, "click", tmp_path / "m", *options)
    scores = json.loads(run_adagrow("evaluate", model, data, "--json", "--user", "user_id").stdout)
    p = run_predict(model, data)["probability_1"]
    assert 0 < scores["auc_error_bound"] < 1e-3
    assert abs(scores["auc"] - metrics.roc_auc_score(frame["click"], p)) < scores["auc_error_bound"]
    assert scores["average_loss"] == pytest.approx(metrics.log_loss(frame["click"], p), rel=1e-4)
    assert scores["gauc_user_share"] == 0.5
    assert 10 < scores["gauc_users"] < 40
    assert scores["gauc"] == pytest.approx(scores["auc"], abs=0.03)
