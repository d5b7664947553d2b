"""Synthetic click logs and options for the tests of --stream."""

import numpy as np
import pandas as pd
import pytest
from conftest import write_csv

SMALL_OPTIONS = ("--stream", "--hidden-units", 16, "--embedding-width", 4, "--threads", 1)
DEEPFM_OPTIONS = (*SMALL_OPTIONS, "--builders", "deepfm", "--epochs", 2)


def make_click_log(row_count, seed, first_item=0):
    """Each item has a fixed effect on the logit, independent of `seed`."""
    rng = np.random.default_rng(seed)
    item = first_item + rng.integers(0, 60, row_count)
    user = rng.integers(0, 40, row_count)
    price = rng.normal(size=row_count).round(3)
    logit = 2.5 * np.sin(item * 12.9898) - price + np.cos(user)
    click = (rng.logistic(size=row_count) < logit).astype(int)
    return pd.DataFrame({"user_id": user, "item": [f"i{i}" for i in item], "price": price}).assign(
        click=click
    )


@pytest.fixture
def click_log(tmp_path):
    return write_csv(make_click_log(3000, 0), tmp_path / "log.csv")
