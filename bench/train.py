"""Time a complete `adagrow train` on one and on two threads, and print one JSON line.

    train.py BIN_DIR DATA LABEL [TRAIN OPTIONS...]

FLOP counts include only matrix products, while the time is that of the entire process: startup,
reading, embeddings, validation, ensembling and saving. Each time is the median of three runs, which
alternate between the thread counts.
"""

import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from commands import run_command


def main(bin_directory: Path, data: str, label: str, options: list[str]) -> None:
    adagrow = bin_directory / "adagrow"
    peak = json.loads(run_command(bin_directory / "bench_step", "--peak"))["peak_gflops"]
    seconds: dict[str, list[float]] = {"1": [], "2": []}
    predictions = set()
    with tempfile.TemporaryDirectory() as model:
        train_arguments = [
            "train",
            data,
            "--label",
            label,
            "--model-dir",
            model,
            "--overwrite",
            *options,
        ]
        for threads in 3 * list(seconds):
            start_time = time.perf_counter()
            run_command(adagrow, *train_arguments, "--threads", threads)
            seconds[threads].append(time.perf_counter() - start_time)
            predictions.add(run_command(adagrow, "predict", model, data, "--threads", threads))
        flop = json.loads(run_command(adagrow, "inspect", model, "--json"))["flop"]
    one_thread_seconds, two_thread_seconds = map(median, seconds.values())
    result = {
        "seconds_1_thread": round(one_thread_seconds, 2),
        "seconds_2_threads": round(two_thread_seconds, 2),
        "speedup": round(one_thread_seconds / two_thread_seconds, 2),
        "identical_predictions": len(predictions) == 1,
        "gflops": round(flop / one_thread_seconds / 1e9, 1),
        "peak_gflops": peak,
        "fraction_of_peak": round(flop / one_thread_seconds / 1e9 / peak, 3),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3], sys.argv[4:])
