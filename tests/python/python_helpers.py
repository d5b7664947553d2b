"""Helpers that the tests of the Python package share."""

import sys

import numpy as np
import pandas as pd
from conftest import make_customers, run_process

QUICK_OPTIONS = {"preset": "fast", "max_iterations": 1, "epochs": 8, "folds": 2}
BOOSTING_OPTIONS = {
    "preset": "fast",
    "max_iterations": 1,
    "folds": 2,
    "learners": ["boosting"],
    "n_jobs": 1,
}


def make_regression(row_count=400, seed=0):
    """Return the columns a and b, and the label 2a + b plus noise of standard deviation 1."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(row_count, 2)), columns=["a", "b"])
    return table, (2 * table.a + table.b + rng.normal(size=row_count)).rename("target")


def make_features_and_label(label, row_count=300, seed=0):
    frame = make_customers(row_count, seed)
    return frame.drop(columns=["spend", "churn", "tier"]), frame[label]


def run_python(*arguments, **run_options):
    return run_process(sys.executable, *arguments, **run_options).stdout
