"""Measures the CPU time for each cell to convert and featurize each column type."""

import argparse
import functools
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import adagrow

COLUMN_COUNT = 20
REPEAT_COUNT = 5
TRAINING_ROW_COUNT = 6000  # Enough for the full number of quantile bins.


def make_columns(row_count: int, rng: np.random.Generator) -> dict[str, object]:
    seconds = pd.to_timedelta(rng.integers(0, 10**8, row_count), "s")
    timestamps = (pd.Timestamp("2022-01-01") + seconds).as_unit("us")
    categories = [f"category {index}" for index in range(100)]
    return {
        "float64": rng.normal(size=row_count),
        "float32": rng.normal(size=row_count).astype(np.float32),
        "Boolean": rng.random(row_count) < 0.5,
        "categorical": pd.Categorical.from_codes(rng.integers(0, 100, row_count), categories),
        "timestamp": timestamps,
        "zoned timestamp": timestamps.tz_localize("UTC").tz_convert("Europe/Oslo"),
    }


def fit_smallest_model(frame: pd.DataFrame, rng: np.random.Generator) -> adagrow.Model:
    """Returns a network of one unit, so that the time of `predict` is that of the features."""
    estimator = adagrow.Regressor(
        n_jobs=1, search_space="simple_dnn", layer_size=1, max_iterations=1, max_iteration_steps=1
    )
    return estimator.fit(frame[:TRAINING_ROW_COUNT], rng.normal(size=TRAINING_ROW_COUNT)).model_


def measure_cpu_seconds(function: Callable[[], object]) -> float:
    start_time = time.process_time()
    function()
    return time.process_time() - start_time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    row_count = parser.parse_args().rows
    rng = np.random.default_rng(0)
    columns = [make_columns(row_count, rng) for _ in range(COLUMN_COUNT)]
    print("| Type | pandas | Polars | Parquet |\n|---|---|---|---|")
    baselines: list[float] = []
    for type_name in columns[0]:
        frame = pd.DataFrame({f"c{i}": column[type_name] for i, column in enumerate(columns)})
        model = fit_smallest_model(frame, rng)
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "rows.parquet")
            frame.to_parquet(path)
            calls = [
                functools.partial(model.predict, x) for x in (frame, pl.from_pandas(frame), path)
            ]
            seconds = [min(measure_cpu_seconds(f) for _ in range(REPEAT_COUNT)) for f in calls]
        baselines = baselines or seconds
        cells = [
            f"{1e9 * value / frame.size:.1f} ns ({value / baseline:.2f})"
            for value, baseline in zip(seconds, baselines, strict=True)
        ]
        print(f"| {type_name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
