"""Compares CSV reading with pyarrow.csv on three 1 GB files, each read in a new process."""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from commands import run_command

ROW_COUNT = 100_000
# pyarrow's second read is much faster, because its memory pool is already allocated.
PYARROW_SCRIPT = """import pyarrow.csv, sys, timeit
print(min(timeit.repeat(lambda: pyarrow.csv.read_csv(sys.argv[1]), repeat=2, number=1)))"""


def make_tables() -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(0)
    words = np.array(
        [f"{a}{b}{command}" for a in "bdfgklmnprst" for b in "aeiou" for command in "lmnrstx"]
    )

    def make_columns(name: str, count: int, make_column: Callable[[], object]) -> dict[str, object]:
        return {f"{name}{i}": make_column() for i in range(count)}

    def make_numeric_columns(count: int) -> dict[str, object]:
        return make_columns("x", count, lambda: rng.normal(0, 100, ROW_COUNT).round(4))

    def make_sentences() -> list[str]:
        return [", ".join(row) for row in rng.choice(words, (ROW_COUNT, 12))]

    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1500, ROW_COUNT), "D")
    counts = make_columns("n", 10, lambda: rng.poisson(20, ROW_COUNT))
    categories = make_columns("c", 10, lambda: rng.choice(words, ROW_COUNT))
    label = {"y": rng.integers(0, 2, ROW_COUNT)}
    return {
        "numbers": pd.DataFrame(label | make_numeric_columns(30)),
        "mixed": pd.DataFrame(
            label | make_numeric_columns(5) | counts | categories | {"day": days}
        ),
        "quoted text": pd.DataFrame(
            label | make_numeric_columns(2) | make_columns("t", 2, make_sentences)
        ),
    }


def write_csv(table: pd.DataFrame, file: Path, min_bytes: float) -> None:
    header, rows = table.to_csv(index=False).encode().split(b"\n", 1)
    with file.open("wb") as output:
        output.write(header + b"\n")
        while output.tell() < min_bytes:
            output.write(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bin", type=Path)
    parser.add_argument("--bytes", type=float, default=1e9)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    print("| File | pyarrow.csv | Parsing | Parsing and type inference |\n|---|---|---|---|")
    for name, table in make_tables().items():
        with tempfile.TemporaryDirectory() as directory:
            file = Path(directory) / "table.csv"
            write_csv(table, file, args.bytes)
            commands = [[sys.executable, "-c", PYARROW_SCRIPT, file]]
            commands += [
                [args.bin / "bench_commands", stage, "", file] for stage in ("read", "infer")
            ]
            runs = [
                [float(run_command(*command)) for command in commands] for _ in range(args.repeats)
            ]
        pyarrow_seconds, *adagrow_seconds = map(statistics.median, zip(*runs, strict=True))
        ratios = " | ".join(
            f"{seconds:.2f} s, {seconds / pyarrow_seconds:.2f}" for seconds in adagrow_seconds
        )
        print(f"| {name} | {pyarrow_seconds:.2f} s | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
