"""Compares `fit` on a DataFrame with `adagrow train`, and times the import and Ctrl-C."""

import argparse
import io
import os
import signal
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
from commands import run_command

import adagrow


def read_clocks() -> np.ndarray:
    """Returns wall-clock seconds, and the CPU seconds of this process and its exited children."""
    return np.array([time.perf_counter(), sum(os.times()[:4])])


def measure_import_milliseconds(code: str) -> float:
    script = f"import time; t = time.perf_counter(); {code}; print(time.perf_counter() - t)"
    return 1000 * statistics.median(
        float(run_command(sys.executable, "-c", script)) for _ in range(5)
    )


def measure_interrupt_latency(
    model: adagrow.Classifier, x: pd.DataFrame, y: pd.Series, delay_seconds: float
) -> float:
    timer = threading.Timer(delay_seconds, os.kill, [os.getpid(), signal.SIGINT])
    start_time = time.perf_counter()
    timer.start()
    try:
        model.fit(x, y)
    except KeyboardInterrupt:
        return time.perf_counter() - start_time - delay_seconds
    timer.cancel()
    return float("nan")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bin", type=Path)
    parser.add_argument("data", help="a CSV file")
    parser.add_argument("label", help="the name of a class label column")
    parser.add_argument("--preset", default="fast")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    executable = args.bin / "adagrow"
    x = pd.read_csv(args.data, float_precision="round_trip")
    y = x.pop(args.label)
    model = adagrow.Classifier(preset=args.preset)

    cli_times, python_times = [], []
    with tempfile.TemporaryDirectory() as directory:
        options = ["--label", args.label, "--preset", args.preset, "--model-dir", directory]
        for _ in range(args.repeats):
            start_time = read_clocks()
            run_command(executable, "train", args.data, *options, "--overwrite")
            cli_times.append(read_clocks() - start_time)
            model.fit(x, y)
            python_times.append(read_clocks() - start_time - cli_times[-1])
        expected = pd.read_csv(
            io.StringIO(run_command(executable, "predict", directory, args.data))
        )
    columns = [f"probability_{name}" for name in model.classes_]
    difference = np.abs(model.predict_proba(x) - expected[columns].to_numpy()).max()
    fit, train = np.median(python_times, axis=0), np.median(cli_times, axis=0)
    for clock, fit_seconds, train_seconds in zip(("wall", "CPU"), fit, train, strict=True):
        print(
            f"{clock}: fit {fit_seconds:.2f} s, adagrow train {train_seconds:.2f} s, "
            f"ratio {fit_seconds / train_seconds:.3f}"
        )
    print(f"maximum probability difference: {difference:.1e}")
    latencies = [
        measure_interrupt_latency(model, x, y, fraction * fit[0]) for fraction in (0.1, 0.4, 0.7)
    ]
    print("Ctrl-C took", ", ".join(f"{seconds:.2f}" for seconds in latencies), "s")
    for code in ("import adagrow", "from adagrow import load"):
        print(f"{code}: {measure_import_milliseconds(code):.0f} ms")


if __name__ == "__main__":
    main()
