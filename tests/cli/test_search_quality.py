"""Accuracy bounds for the whole automatic search, on synthetic tables with a known true function.

The metric is the normalized excess risk on test rows: (loss - Bayes loss) / (loss of the best
constant - Bayes loss). It is 0 for the true function and 1 for a constant. It is computed from the
true conditional mean or class probabilities, so label noise in the test rows does not affect it.
"""

import numpy as np
import pandas as pd
import pytest
from conftest import run_predict, run_train, write_csv
from scipy.special import expit, rel_entr, softmax

TEST_ROW_COUNT = 5000


def make_uniform_features(rng, row_count, column_count):
    return pd.DataFrame(rng.random((row_count, column_count)).round(4)).add_prefix("x")


def make_smooth_regression(rng, row_count):
    """Friedman's first function, with 3 irrelevant columns. Networks fit it best."""
    x = make_uniform_features(rng, row_count, 8)
    mean = 10 * np.sin(np.pi * x.x0 * x.x1) + 20 * (x.x2 - 0.5) ** 2 + 10 * x.x3 + 5 * x.x4
    return x.assign(y=mean + rng.normal(size=row_count)), mean.to_numpy()


def make_step_regression(rng, row_count):
    """An interaction of two thresholds plus two square waves. Boosted trees fit it best."""
    x = make_uniform_features(rng, row_count, 6)
    mean = 2 * ((x.x0 > 0.35) & (x.x1 < 0.6)) + np.floor(23 * x.x2) % 2 + np.floor(17 * x.x3) % 2
    return x.assign(y=mean + rng.normal(0, 0.5, row_count)), mean.to_numpy()


def sample_classes(rng, features, probabilities):
    classes = (np.log(probabilities) + rng.gumbel(size=probabilities.shape)).argmax(axis=1)
    return features.assign(y=[f"c{index}" for index in classes]), probabilities


def make_high_cardinality_binary(rng, row_count):
    """The effects of 300 merchants and of 400 (region, product) pairs need target encoding."""
    merchant = rng.integers(0, 300, row_count)
    region, product = rng.integers(0, 20, (2, row_count))
    x = make_uniform_features(rng, row_count, 2)
    logit = rng.normal(0, 1, 300)[merchant] + rng.normal(0, 2, (20, 20))[region, product]
    probability = expit(logit + 3 * (x.x0 - 0.5))
    categories = pd.DataFrame({"merchant": merchant, "region": region, "product": product})
    features = x.join(categories.map("k{}".format))
    return sample_classes(rng, features, np.c_[1 - probability, probability])


def make_lookup_multiclass(rng, row_count):
    """Each cell of a 4 x 4 x 4 x 4 grid has a random one of six classes. Forests fit it best."""
    coordinates = rng.integers(0, 4, (row_count, 4))
    cell_classes = rng.integers(0, 6, 256)[coordinates @ [1, 4, 16, 64]]
    features = pd.DataFrame(coordinates + 0.5).add_prefix("x")
    return sample_classes(rng, features, 0.94 * np.eye(6)[cell_classes] + 0.01)


def make_mixed_multiclass(rng, row_count):
    """Four classes, whose logits mix smooth terms, thresholds and a categorical column."""
    x = make_uniform_features(rng, row_count, 6)
    group = rng.integers(0, 6, row_count)
    logits = np.c_[
        3 * np.sin(6 * x.x0 + 3 * x.x1),
        16 * (x.x1 - 0.5) * (x.x2 - 0.5),
        4 * ((x.x3 > 0.6) & (x.x0 < 0.7)) - 1,
        (group % 3 - 1) * 4 * x.x2,
    ]
    features = x.assign(group=[f"g{index}" for index in group])
    return sample_classes(rng, features, softmax(logits, axis=1))


def measure_excess_risk(make_table, row_count, directory, *options):
    """Train on `row_count` rows, and return the normalized excess risk on TEST_ROW_COUNT others."""
    frame, bayes_predictions = make_table(np.random.default_rng(0), row_count + TEST_ROW_COUNT)
    train_file = write_csv(frame[:row_count], directory / "train.csv")
    test_file = write_csv(frame[row_count:].drop(columns="y"), directory / "test.csv")
    predictions = run_predict(run_train(train_file, "y", directory / "model", *options), test_file)
    expected = bayes_predictions[row_count:]
    if expected.ndim == 1:
        return np.mean((predictions.prediction.to_numpy() - expected) ** 2) / expected.var()
    probabilities = predictions[[f"probability_c{i}" for i in range(expected.shape[1])]].to_numpy()
    return rel_entr(expected, probabilities).sum() / rel_entr(expected, expected.mean(axis=0)).sum()


# Each comment gives the range over several values of --seed, then the value of a restricted search.
# The margin above that range allows for different rounding on other CPUs.
CASES = [
    # 0.0035 to 0.0037; 0.0147 without networks.
    (make_smooth_regression, 2000, "fast", 0.0046),
    # 0.076 to 0.079; 0.123 without boosting.
    (make_step_regression, 2000, "fast", 0.088),
    # 0.246 to 0.254; 0.631 without boosting, and 0.647 with --max-iterations 1.
    (make_high_cardinality_binary, 6000, "fast", 0.28),
    # 0.034 to 0.044; 0.103 without forests.
    (make_lookup_multiclass, 1500, "fast", 0.06),
    # 0.088 to 0.092; 0.102 with --max-iterations 1, and 0.142 without networks.
    (make_mixed_multiclass, 2000, "default", 0.099),
]


@pytest.mark.parametrize(("make_table", "row_count", "preset", "max_excess_risk"), CASES)
def test_excess_risk_is_within_bound(make_table, row_count, preset, max_excess_risk, tmp_path):
    options = ("--preset", preset, "--threads", 1)
    assert measure_excess_risk(make_table, row_count, tmp_path, *options) < max_excess_risk
