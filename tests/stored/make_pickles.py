"""Writes small pickles and their predictions, which every later release must load and reproduce.

    ./dev exec python tests/stored/make_pickles.py tests/stored/format_N/pickles

Run it once for each new format version. The directory of a released version never changes.
"""

import json
import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import adagrow
from adagrow import feature_column

ROW_COUNT = 120
PREDICTED_ROW_COUNT = 8
FEATURE_NAMES = ["age", "income", "city"]
SMALL_SEARCH = {
    "preset": "fast",
    "folds": 2,
    "max_iterations": 1,
    "epochs": 2,
    "learners": ["networks"],
    "n_jobs": 1,
}


def make_table():
    rng = np.random.default_rng(0)
    age, income = rng.normal(size=(2, ROW_COUNT)).round(3)
    city = rng.choice(["Lima", "Oslo", "Pune"], ROW_COUNT)
    spend = (2 * age - income + (city == "Oslo") + rng.normal(0, 0.3, ROW_COUNT)).round(3)
    tier = np.select([spend < -1, spend < 1], ["low", "middle"], "high")
    return pd.DataFrame({"age": age, "income": income, "city": city, "spend": spend, "tier": tier})


def train_multi_head_model(table):
    heads = [adagrow.RegressionHead(name="spend"), adagrow.MultiClassHead(name="tier")]
    with tempfile.TemporaryDirectory() as model_dir:
        estimator = adagrow.Estimator(
            adagrow.MultiHead(heads, [1.0, 2.0]),
            adagrow.simple_dnn.Generator(layer_size=2),
            max_iteration_steps=5,
            model_dir=model_dir,
        )
        labels = {"spend": table["spend"], "tier": table["tier"]}
        return estimator.train((table[FEATURE_NAMES], labels), steps=5).load_model()


def make_objects(table):
    from sklearn.linear_model import LinearRegression

    features = table[FEATURE_NAMES]
    classifier = adagrow.Classifier(**SMALL_SEARCH).fit(features, table["tier"])
    regressor = adagrow.Regressor(**SMALL_SEARCH).fit(features, table["spend"])
    external = adagrow.Regressor(candidates={"ols": LinearRegression()}, **SMALL_SEARCH)
    external.fit(features, table["spend"])
    assert list(external.model_.external_members) == ["ols"]
    city = feature_column.categorical_column_with_hash_bucket("city", 8)
    return {
        "classifier": classifier,
        "regressor": regressor,
        "external_member": external,
        "model": classifier.model_,
        "multi_head_model": train_multi_head_model(table),
        "unfitted": adagrow.Classifier(
            feature_columns=[feature_column.indicator_column(city)],
            search_space="simple_dnn",
            max_iterations=1,
            max_iteration_steps=5,
            n_jobs=1,
        ),
    }


def main(output_directory):
    output_directory.mkdir(parents=True)
    table = make_table()
    table.to_csv(output_directory / "table.csv", index=False)
    rows = table[FEATURE_NAMES].head(PREDICTED_ROW_COUNT)
    predictions = {}
    for name, value in make_objects(table).items():
        (output_directory / f"{name}.pickle").write_bytes(pickle.dumps(value, protocol=5))
        if name != "unfitted":
            methods = ["predict", "predict_proba"] if hasattr(value, "classes_") else ["predict"]
            predictions[name] = {method: getattr(value, method)(rows) for method in methods}
    text = json.dumps(predictions, default=np.ndarray.tolist)
    (output_directory / "predictions.json").write_text(text + "\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
