"""Times every command through every interface, on a small and a large synthetic table.

The command line and C++ read files, Python reads a DataFrame, and HTTP reads JSON. All times except
HTTP's include loading the model.
"""

import argparse
import functools
import http.client
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from commands import run_command

import adagrow

COMMANDS = ("train", "predict", "explain", "evaluate", "importance", "inspect", "export", "distill")
INTERFACES = ("CLI", "C++", "Python", "HTTP")
EXPLAINED_ROW_COUNT = 200
ROWS_PER_REQUEST = 20_000


def make_table(row_count: int) -> pd.DataFrame:
    rng = np.random.default_rng(row_count)
    numbers = rng.normal(size=(row_count, 12))
    table = pd.DataFrame((100 * numbers).round(2)).add_prefix("x")
    score = np.sin(2 * numbers[:, 0]) + numbers[:, 1] * numbers[:, 2] + rng.normal(size=row_count)
    for cardinality in (3, 10, 40, 1000):
        codes = rng.zipf(1.3, row_count) % cardinality
        table[f"c{cardinality}"] = [f"level {code}" for code in codes]
        score += 0.5 * rng.normal(size=cardinality)[codes]
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1500, row_count), "D")
    return table.assign(
        day=days.strftime("%Y-%m-%d"), y=np.where(score > np.median(score), "yes", "no")
    )


def measure_seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


class TableBenchmark:
    """A table, and the model that `train` writes for the other commands to use."""

    def __init__(self, bin_directory: Path, directory: Path, row_count: int) -> None:
        self.bin_directory = bin_directory
        self.directory = directory
        self.model = directory / "model"
        self.table = make_table(row_count)
        self.table.to_csv(directory / "all.csv", index=False)
        self.table[:EXPLAINED_ROW_COUNT].to_csv(directory / "few.csv", index=False)

    def get_data_file(self, subcommand: str) -> Path:
        return self.directory / ("few.csv" if subcommand == "explain" else "all.csv")

    def time_cli(self, subcommand: str) -> float:
        model, data, output = self.model, self.get_data_file(subcommand), self.directory / "out"
        overwrite_options = ["--preset", "fast", "--overwrite", "--model-dir"]
        arguments: dict[str, list[str | Path]] = {
            "train": ["train", data, "--label", "y", *overwrite_options, model],
            "predict": ["predict", model, data, "--output", output],
            "explain": ["predict", model, data, "--explain", "--output", output],
            "inspect": ["inspect", model, "--html", output],
            "export": ["export", model, "--output", output],
            "distill": ["distill", model, data, *overwrite_options, model / "student"],
        }
        command = [
            self.bin_directory / "adagrow",
            *arguments.get(subcommand, [subcommand, model, data]),
        ]
        return measure_seconds(lambda: run_command(*command))

    def time_cpp(self, subcommand: str) -> float:
        command = [
            self.bin_directory / "bench_commands",
            subcommand,
            self.model,
            self.get_data_file(subcommand),
        ]
        return float(run_command(*command))

    def time_python(self, subcommand: str) -> float:
        table, load = self.table, functools.partial(adagrow.load, self.model)
        calls: dict[str, Callable[[], object]] = {
            "train": lambda: adagrow.Classifier(preset="fast").fit(
                table.drop(columns="y"), table.y
            ),
            "predict": lambda: load().predict_proba(table),
            "explain": lambda: load().explain(table[:EXPLAINED_ROW_COUNT]),
            "evaluate": lambda: load().evaluate(table),
            "importance": lambda: load().importance(table),
            "inspect": lambda: load().to_html(),
            "export": lambda: load().to_onnx(),
            "distill": lambda: load().distill(table, preset="fast"),
        }
        return measure_seconds(calls[subcommand])

    def time_http(self, subcommand: str) -> float | None:
        if subcommand != "predict":
            return None
        starts = range(0, len(self.table), ROWS_PER_REQUEST)
        batches = [self.table[start : start + ROWS_PER_REQUEST] for start in starts]
        bodies = [
            f'{{"instances": {batch.to_json(orient="records")}}}'.encode() for batch in batches
        ]
        with adagrow.Server(self.model, port=0) as server:
            connection = http.client.HTTPConnection("127.0.0.1", server.port)

            def post_request(body: bytes) -> bytes:
                connection.request("POST", "/v1/models/model:predict", body)
                response = connection.getresponse()
                text = response.read()
                assert response.status == http.HTTPStatus.OK, text
                return text

            seconds = measure_seconds(lambda: [post_request(body) for body in bodies])
            connection.close()
        return seconds


def format_best_time(measure: Callable[[], float | None]) -> str:
    """Formats the minimum time of up to five runs, stopping once they total two seconds."""
    runs: list[float] = []
    while len(runs) < 5 and sum(runs) < 2:
        if (seconds := measure()) is None:
            return ""
        runs.append(seconds)
    return f"{min(runs):.3g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bin", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 300_000])
    parser.add_argument("--commands", nargs="+", default=COMMANDS, help="the first must be train")
    args = parser.parse_args()
    for arguments in (["--version"], ["cluster"], ["completion", "bash"]):
        run = functools.partial(run_command, args.bin / "adagrow", *arguments)
        print(
            f"adagrow {arguments[0]}: {format_best_time(functools.partial(measure_seconds, run))} s"
        )
    print(f"\n| Rows | Command | {' | '.join(INTERFACES)} |\n{'|---' * (2 + len(INTERFACES))}|")
    for row_count in args.rows:
        with tempfile.TemporaryDirectory() as directory:
            benchmark = TableBenchmark(args.bin, Path(directory), row_count)
            for subcommand in args.commands:
                timers = (
                    benchmark.time_cli,
                    benchmark.time_cpp,
                    benchmark.time_python,
                    benchmark.time_http,
                )
                times = [format_best_time(functools.partial(timer, subcommand)) for timer in timers]
                print(f"| {row_count:,} | {subcommand} | {' | '.join(times)} |", flush=True)


if __name__ == "__main__":
    main()
