"""Time classic AdaNet on a synthetic table, and print one JSON line for each measurement.

    adanet.py BIN_DIR

The table is a CSV file with 50,000 rows and 54 numeric columns. Times are CPU seconds on one
thread, and each is the minimum of three runs.

simple_dnn  A complete `adagrow train` with six iterations. FLOP counts include only the
            subnetworks' matrix products; time and memory are those of the entire process.
growth      The time of the iteration that adds member 20 relative to the one that adds member 2,
            with force_grow, learned mixture weights and two candidates of two hidden layers.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from commands import measure_resource_usage, run_command

ROW_COUNT, COLUMN_COUNT, RUN_COUNT = 50_000, 54, 3
COMMON_CONFIG = """
label = "y"
threads = 1
overwrite = true
network.batch_size = 256
adanet.max_iteration_steps = 500
"""
SIMPLE_DNN_CONFIG = """
max_iterations = 6
adanet.search_space = "simple_dnn"
adanet.layer_size = {width}
adanet.learn_mixture_weights = true
"""
GROWTH_CONFIG = """
max_iterations = 20
adanet.force_grow = true
ensembler = [{{optimizer = "adam"}}]
candidate = [{{hidden_units = [{width}, {width}]}}, {{hidden_units = [{width}, {width}]}}]
"""


def write_table(path: Path, class_count: int) -> Path:
    """Writes normally distributed features, labeled by a random network of three hidden layers."""
    rng = np.random.default_rng(0)
    layers = [rng.normal(0, n**-0.5, (n, 16)) for n in (COLUMN_COUNT, 16, 16)]
    output_layer = rng.normal(0, 1, (16, class_count))
    with path.open("w") as file:
        print(*(f"x{i}" for i in range(COLUMN_COUNT)), "y", sep=",", file=file)
        # Write in chunks, because a child process inherits this process's peak memory usage.
        for _ in range(ROW_COUNT // 1000):
            hidden = rows = rng.normal(0, 1, (1000, COLUMN_COUNT))
            for layer in layers:
                hidden = np.abs(hidden @ layer)
                hidden = (hidden - hidden.mean(0)) / hidden.std(0)
            for row, label in zip(rows, (hidden @ output_layer).argmax(1), strict=True):
                print(*(f"{x:.4f}" for x in row), f"c{label}", sep=",", file=file)
    return path


def measure_simple_dnn(
    bin_directory: Path, data: Path, config: Path, model: Path
) -> dict[str, float]:
    adagrow = bin_directory / "adagrow"
    train_command = (adagrow, "train", data, "--config", config, "--model-dir", model)
    seconds, megabytes = zip(
        *(measure_resource_usage(*train_command) for _ in range(RUN_COUNT)), strict=True
    )
    peak = json.loads(run_command(bin_directory / "bench_step", "--peak"))["peak_gflops"]
    report = json.loads(run_command(adagrow, "inspect", model, "--json"))
    gflops = report["flop"] / min(seconds) / 1e9
    return {
        "members": len(report["members"]),
        "seconds": round(min(seconds), 2),
        "peak_mb": round(max(megabytes), 1),
        "gflops": round(gflops, 1),
        "peak_gflops": peak,
        "fraction_of_peak": round(gflops / peak, 3),
    }


def measure_growth(bin_directory: Path, data: Path, config: Path, model: Path) -> dict[str, float]:
    runs = [
        run_command(bin_directory / "bench_iterations", data, config, model).split()
        for _ in range(RUN_COUNT)
    ]
    second, twentieth = np.array(runs, float).min(0)[[1, 19]]
    return {
        "seconds_member_2": round(second, 4),
        "seconds_member_20": round(twentieth, 4),
        "ratio": round(twentieth / second, 3),
    }


def main(bin_directory: Path, directory: Path) -> None:
    config = directory / "config.toml"
    for class_count in (2, 7):
        data = write_table(directory / "table.csv", class_count)
        for measure, settings, width in (
            (measure_simple_dnn, SIMPLE_DNN_CONFIG, 256),
            (measure_growth, GROWTH_CONFIG, 128),
            (measure_growth, GROWTH_CONFIG, 32),
        ):
            config.write_text(COMMON_CONFIG + settings.format(width=width))
            name = measure.__name__.removeprefix("measure_")
            case = {"bench": name, "classes": class_count, "layer_size": width}
            print(
                json.dumps(case | measure(bin_directory, data, config, directory / "model")),
                flush=True,
            )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as directory:
        main(Path(sys.argv[1]), Path(directory))
