"""Write a synthetic Criteo-style click log: a label, 13 counts and 26 heavy-tailed categoricals.

usage: clicks.py DIRECTORY ROWS [DAY]

The click logit has main effects, products of the latent vectors of pairs of categorical features,
a three-way interaction, and counts whose effect depends on a category. These effects are the same
on all days, but each day introduces new ids in the columns of the highest cardinality.
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

CARDINALITIES = [1400, 550, 2_000_000, 800_000, 300, 24, 12_000, 630, 3, 90_000, 5600, 1_800_000]
CARDINALITIES += [3100, 27, 15_000, 1_200_000, 10, 5600, 2100, 4, 1_500_000, 18, 15, 280_000]
CARDINALITIES += [105, 140_000]
INTERACTING_PAIRS = [(0, 1), (4, 5), (7, 13), (16, 24), (21, 22), (8, 12), (10, 19), (1, 18)]
COUNT_FEATURE_COUNT = 13
ROWS_PER_FILE = 500_000

Ids = NDArray[np.uint64]
Values = NDArray[np.float64]


def hash_ids(ids: Ids, salt: int) -> Ids:
    bits = (ids + np.uint64(salt * 0x9E3779B97F4A7C15 % 2**64)) * np.uint64(0xBF58476D1CE4E5B9)
    return (bits ^ (bits >> np.uint64(29))) * np.uint64(0x94D049BB133111EB) >> np.uint64(32)


def compute_effect(ids: Ids, salt: int) -> Values:
    """Returns a deterministic pseudorandom value for each id, with mean 0 and variance 1."""
    return np.asarray((hash_ids(ids, salt) / 2**32 - 0.5) * 12**0.5)


def format_ids(ids: Ids, salt: int, missing: NDArray[np.bool_]) -> pa.Array:
    """Returns each id's hash as eight hexadecimal digits, or null where `missing` is true."""
    digits = hash_ids(ids, salt).astype(np.uint32).tobytes().hex().encode()
    return pa.array(np.frombuffer(digits, "S8"), mask=missing).cast(pa.string())


def make_clicks(row_count: int, seed: int, day: int = 0) -> pa.Table:
    rng = np.random.default_rng([seed, day])
    ids = [
        ((cardinality + 1) ** rng.random(row_count)).astype(np.uint64)
        for cardinality in CARDINALITIES
    ]
    for column, cardinality in zip(ids, CARDINALITIES, strict=True):
        if cardinality > 100_000:
            column[column % np.uint64(5) == 0] += np.uint64(day << 32)
    latent_values = rng.standard_normal((COUNT_FEATURE_COUNT, row_count))

    logit = -1.5 + sum(0.16 * compute_effect(column, 100 + j) for j, column in enumerate(ids))
    for k, (a, b) in enumerate(INTERACTING_PAIRS * 2):
        logit += 0.2 * compute_effect(ids[a], 200 + k) * compute_effect(ids[b], 300 + k)
    logit += (
        0.3
        * compute_effect(ids[8], 401)
        * compute_effect(ids[19], 402)
        * compute_effect(ids[16], 403)
    )
    logit += (
        0.3 * latent_values[0] - 0.3 * np.abs(latent_values[1]) + 0.3 * np.sin(2 * latent_values[2])
    )
    logit += (
        0.3 * latent_values[3] * compute_effect(ids[5], 404)
        + 0.2 * latent_values[4] * latent_values[5]
    )

    columns = {"click": pa.array((rng.logistic(size=row_count) < logit).astype(np.int32))}
    for i, latent in enumerate(latent_values):
        counts = np.exp(2 + i % 4 + 1.2 * latent).astype(np.int32)
        columns[f"I{i + 1}"] = pa.array(counts, mask=rng.random(row_count) < 0.1 * (i % 3))
    for j, column in enumerate(ids):
        missing = rng.random(row_count) < 0.1 if j % 6 == 2 else np.zeros(row_count, bool)
        columns[f"C{j + 1}"] = format_ids(column, j, missing)
    return pa.table(columns)


def write_clicks(directory: Path, row_count: int, day: int = 0) -> list[Path]:
    """Writes Parquet files of ROWS_PER_FILE rows, reusing existing ones, and returns the paths."""
    directory.mkdir(parents=True, exist_ok=True)
    files = []
    for part, first_row in enumerate(range(0, row_count, ROWS_PER_FILE)):
        file_row_count = min(ROWS_PER_FILE, row_count - first_row)
        files.append(directory / f"day{day}-{part:04}-{file_row_count}.parquet")
        if not files[-1].exists():
            pq.write_table(make_clicks(file_row_count, part, day), directory / "unfinished")
            (directory / "unfinished").rename(files[-1])
    return files


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    write_clicks(Path(sys.argv[1]), *map(int, sys.argv[2:]))
